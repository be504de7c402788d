"""A self-built kernel gets no security updates. Notice when apt has newer source."""

import re
from dataclasses import dataclass
from pathlib import Path

from mountain.host import grub, packages, trial
from mountain.host.plan import Plan
from mountain.host.system import System, version_key

BUILDER = f"{trial.STATE}/builder"  # names the command that can build the next packages


def series_of(release: str) -> str:
    return ".".join(map(str, version_key(release)[:2]))


@dataclass(frozen=True)
class Update:
    built_from: str
    available: str

    def __str__(self) -> str:
        return (
            f"Linux {self.available} is available, and your Mountain kernel is {self.built_from}. "
            f"To get its fixes, run `mountain install --series {series_of(self.available)}`."
        )


def source_versions(system: System, series: str) -> tuple[str | None, str | None]:
    """The source package's installed version, and the one that apt would fetch."""
    policy = system.ask("apt-cache", "policy", f"linux-source-{series}")
    found = dict(re.findall(r"(Installed|Candidate): (\d\S*)", policy))
    return found.get("Installed"), found.get("Candidate")


def available(system: System) -> Update | None:
    """Compared with the Mountain kernel in use: one that failed its trial protects nobody."""
    ours = [release for release in packages.kernels(system) if packages.is_mountain(release)]
    likely = (grub.next_trial(system), system.release, grub.default(system), *ours[-1:])
    used = next((release for release in likely if release in ours), None)
    if not used or not (candidate := source_versions(system, series_of(used))[1]):
        return None
    built, offered = (version_key(text.split(":")[-1])[:3] for text in (used, candidate))
    if offered <= built:
        return None
    return Update(".".join(map(str, built)), ".".join(map(str, offered)))


def plan_builder(system: System, builder: Path | None) -> Plan:
    plan = Plan()
    if builder and system.read(BUILDER) != str(builder):
        plan.add(f"leave upgrades to {builder}", system.write, BUILDER, f"{builder}\n")
    return plan
