"""Debian's Linux source, from the system or fetched without root."""

from pathlib import Path

from mountain import programs
from mountain.build import cache, process, progress
from mountain.errors import MountainError
from mountain.host import updates
from mountain.host.system import System

PACKAGE = updates.SOURCE
INSTALLED = Path(f"/usr/src/{PACKAGE}.tar.xz")


def tarball() -> Path:
    if INSTALLED.is_file():
        return INSTALLED
    return _fetched(PACKAGE)


def newest_tarball() -> Path:
    """For a kernel that will be installed, which must not lack fixes that apt knows of."""
    installed, candidate = updates.source_versions(System())
    if candidate in (None, installed):
        return tarball()
    return _fetched(f"{PACKAGE}-{cache.digest(candidate)}")


def _fetched(key: str) -> Path:
    entry = cache.folder("download", key)
    fetched = entry / INSTALLED.name
    if not fetched.is_file():
        with cache.locked():
            if not fetched.is_file():
                cache.claim(entry, f"Debian's {PACKAGE}")
                _download(entry / "partial", fetched)
    return fetched


def _download(scratch: Path, destination: Path) -> None:
    if not (programs.find("apt-get") and programs.find("dpkg-deb")):
        raise MountainError(f"cannot fetch {PACKAGE} without apt; give a Linux tree with --source")
    cache.remove(scratch)
    scratch.mkdir()
    try:
        with progress.step(f"Downloading {PACKAGE}"):
            process.run(
                f"fetching {PACKAGE} (run `sudo apt-get update`, or use --source)",
                ["apt-get", "download", PACKAGE],
                scratch,
            )
            unpack: list[str | Path] = ["dpkg-deb", "--extract", *scratch.glob("*.deb"), "."]
            process.run(f"unpacking {PACKAGE}", unpack, scratch)
        (scratch / "usr/src" / destination.name).replace(destination)
    finally:
        cache.remove(scratch)
