"""A self-built kernel gets no security updates. Notice when apt has newer source."""

import re
from dataclasses import dataclass
from pathlib import Path

from mountain.base import origin
from mountain.base.release import versions
from mountain.host import grub, packages
from mountain.host.plan import Plan
from mountain.host.system import STATE, System

BUILDER = f"{STATE}/builder"  # names the command that can build the next packages


@dataclass(frozen=True)
class Update:
    built_from: str
    available: str


def offered(system: System, series: str) -> str | None:
    """The source's version in the archive. To apt, one that is only installed is a candidate."""
    policy = packages.policy(system, f"linux-source-{series}")
    gone = "/dpkg/status" in policy and not re.search(r"(?m) Packages$", policy)
    return None if gone else versions(policy)[1]


def available(system: System, displaced: str | None = None) -> Update | None:
    if not (used := _in_use(system, displaced)):
        return None
    built, newest = packages.origin_of(system, used), offered(system, origin.series_of(used))
    if not (newest and built.lacks(newest)):
        return None
    if origin.upstream(newest) == origin.upstream(used):
        return Update(built.version, newest)
    return Update(origin.upstream(used), origin.upstream(newest))


def missing_source(system: System, displaced: str | None = None) -> str | None:
    """The package that would tell of fixes, if apt no longer has it or never had."""
    used = _in_use(system, displaced)
    if not used or offered(system, series := origin.series_of(used)):
        return None
    return f"linux-source-{series}"


def notices(system: System, displaced: str | None = None) -> list[str]:
    if not (used := _in_use(system, displaced)):
        return []
    localmod = " --localmod" if packages.origin_of(system, used).localmod else ""
    if update := available(system, displaced):
        return [
            f"Linux {update.available} is available, and your Mountain kernel is "
            f"{update.built_from}. To get its fixes, run "
            f"`mountain install --series {origin.series_of(used)}{localmod}`."
        ]
    if package := missing_source(system, displaced):
        return [
            f"apt has no {package}, so it cannot tell which fixes {used} lacks. "
            f"Run `mountain install{localmod}` with a newer --source or another --series."
        ]
    return []


def plan_builder(system: System, builder: Path | None) -> Plan:
    plan = Plan()
    if builder and system.read(BUILDER) != str(builder):
        plan.add(f"leave upgrades to {builder}", system.write, BUILDER, f"{builder}\n")
    return plan


def _in_use(system: System, displaced: str | None) -> str | None:
    """The Mountain kernel that counts: one that failed its trial protects nobody."""
    ours = [release for release in packages.kernels(system) if packages.is_mountain(release)]
    likely = (grub.next_trial(system), system.release, grub.default(system), displaced, *ours[-1:])
    return next((release for release in likely if release in ours), None)
