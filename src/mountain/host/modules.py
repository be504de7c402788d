"""Add the congestion controls to the running kernel, through DKMS."""

import re
from pathlib import Path

from mountain.base import origin, programs
from mountain.base.errors import MountainError
from mountain.base.release import DKMS, version_key
from mountain.host import bpf, packages, profile, secure_boot, updates
from mountain.host.packages import Database, Offer
from mountain.host.plan import Plan
from mountain.host.system import System

OLDEST = "6.12"  # the first folder of kernel/patches, which the settings package lacks


def check_machine(system: System) -> None:
    packages.require_apt(system)
    release = system.release
    if packages.is_mountain(release) or profile.is_present(system, "download-brake"):
        raise MountainError(f"{release} is a Mountain kernel, and has these modules built in")
    if version_key(release)[:2] < version_key(OLDEST):
        raise MountainError(
            f"the modules need Linux {OLDEST} or later, and this is {release}; "
            f"{_another_kernel(system)}, or install without --modules-only"
        )
    if not system.path(f"/lib/modules/{release}/build").exists():
        headers = packages.HEADERS + release
        if packages.candidate(system, headers):
            raise programs.missing({"the kernel's headers": headers})
        raise MountainError(
            f"missing the headers of {release}, and apt does not have them; "
            f"{_another_kernel(system)}"
        )
    secure_boot.require_module_key(system)


def plan_modules(system: System, offer: Offer, builder: Path | None) -> Plan:
    check_machine(system)
    database = Database(system)
    plan, modules = database.plan_settings(offer), offer.require(DKMS)
    if not database.has(modules):
        plan.add("unload any BPF bbr3, whose name the module needs", bpf.stop, system)
        plan.on_failure(_apply_profile, system, plan)
        description = f"install {modules.name}, which compiles for {system.release}"
        plan.add(description, packages.install_or_purge, system, [modules])
        if system.path("/sys/module/mountain/initstate").exists():
            plan.warnings.append("the old modules stay loaded until the next boot")
    plan.add(
        f"load {', '.join(packages.MODULES)}", system.run, "modprobe", "--all", *packages.MODULES
    )
    # What there is to switch is known only once the modules are there.
    plan.add("apply the profile", _apply_profile, system, plan)
    plan.extend(updates.plan_builder(system, builder))
    plan.outcome += [
        "bbr3, bbr3vanilla and lossy are loaded; no reboot is needed.",
        "This kernel lacks threaded receive, adaptive ECMP, and lossy's "
        "faster handshakes and repairs. `mountain install` has them all.",
    ]
    return plan


def _another_kernel(system: System) -> str:
    """Advice that names only what apt has. These packages follow the distribution's updates."""
    named = re.search(r"-([a-z][a-z0-9-]*)$", system.release)
    flavours = (named[1] if named else "amd64", "amd64", "generic")
    for name in (f"{series}{flavour}" for flavour in flavours for series in ("", f"{OLDEST}-")):
        version = packages.candidate(system, packages.HEADERS + name)
        if version and version_key(origin.series_of(version)) >= version_key(OLDEST):
            both = f"{packages.IMAGE}{name} {packages.HEADERS}{name}"
            return f"run `sudo apt-get install {both}` and reboot"
    return f"run `sudo apt-get update`, or boot a Linux from {OLDEST} on whose headers you have"


def _apply_profile(system: System, outer: Plan) -> None:
    plan = profile.plan_apply(system)
    plan.carry_out()
    outer.warnings += plan.warnings
