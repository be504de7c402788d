"""Fetch packages of another Debian suite or architecture, without root.

apt gets a state of its own, so the system's sources, lists and pins are neither used nor changed.
The mirror and any proxy are the system's, and Debian's keyring must vouch for the suite.
"""

import contextlib
import re
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from mountain.base import programs, release
from mountain.base.errors import MountainError
from mountain.build import process

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
OWN_SOURCE = (
    "Download a Linux 6.12 tarball from kernel.org, and name it with --source FILE or, for make, "
    "as in `make demo MOUNTAIN_SOURCE=FILE`"
)

# Read after the system's own settings. Their hooks would refresh the system's caches.
_SETTINGS = """
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Default-Release;
#clear APT::Architectures;
APT::Architecture "{architecture}";
APT::Architectures {{ "{architecture}"; }};
APT::Get::AllowUnauthenticated "false";
Dir::Cache "{folder}";
Dir::State "{folder}";
Dir::State::status "{folder}/status";
Dir::Etc::SourceList "{folder}/sources.list";
Dir::Etc::SourceParts "{folder}/none";
Dir::Etc::Preferences "/dev/null";
Dir::Etc::PreferencesParts "{folder}/none";
"""


@dataclass(frozen=True)
class Archive:
    suite: str
    folder: Path

    def candidate(self, package: str) -> str:
        policy = self.run(f"looking for {package}", *release.policy_command(package))
        if version := release.versions(policy)[1]:
            return version
        raise MountainError(f"Debian's {self.suite} has no {package}; give your own with --source")

    def download(self, *packages: str, dependencies: bool = False) -> list[Path]:
        """The files last as long as the archive."""
        verb = ["install", "--download-only", "--no-install-recommends", "--yes"]
        job = f"fetching {', '.join(packages)} from {self.suite}"
        self.run(job, "apt-get", *(verb if dependencies else ["download"]), *packages)
        return sorted(self.folder.rglob("*.deb"))

    def run(self, job: str, program: str, *arguments: str) -> str:
        return process.run(job, [program, "-c", self.folder / "apt.conf", *arguments], self.folder)


@contextlib.contextmanager
def archive(
    scratch: Path, suite: str | None = None, architecture: str = "amd64"
) -> Iterator[Archive]:
    """Kept in a folder under `scratch`. By default the suite is the system's own."""
    programs.require({"apt-get": "apt", "apt-cache": "apt"})
    own_suite, mirror = _system_mirror()
    if not KEYRING.is_file():
        raise programs.missing({str(KEYRING): "debian-archive-keyring"})
    if suite and suite.endswith("-security"):  # an archive of its own, beside the main one
        mirror = f"{mirror.rstrip('/')}-security"
    with tempfile.TemporaryDirectory(prefix="apt-", dir=scratch) as name:
        found = Archive(suite or own_suite, Path(name).resolve())
        for folder in ("lists/partial", "archives/partial", "none"):
            (found.folder / folder).mkdir(parents=True)
        (found.folder / "status").touch()
        settings = _SETTINGS.format(folder=found.folder, architecture=architecture)
        (found.folder / "apt.conf").write_text(settings)
        options = f"signed-by={KEYRING} allow-insecure=no target=Packages"
        (found.folder / "sources.list").write_text(f"deb [{options}] {mirror} {found.suite} main\n")
        found.run(f"reading Debian's {found.suite}", "apt-get", "update", "--error-on=any")
        yield found


def _system_mirror() -> tuple[str, str]:
    """The suite and address of the first source that is a whole release of Debian."""
    command = ["apt-get", "indextargets", "--format", "$(CODENAME) $(REPO_URI)"]
    listing = process.run("asking apt", [*command, "Origin: Debian", "Label: Debian"], Path("/"))
    if found := re.search(r"^([a-z]+) (?!cdrom:)(\S+:\S+)$", listing, re.MULTILINE):
        return found[1], found[2]
    is_debian = release.of_system().get("ID") == "debian"
    advice = "Run `sudo apt-get update`" if is_debian else OWN_SOURCE
    raise MountainError(f"apt knows no Debian mirror. {advice}")
