"""Add the congestion controls to the running kernel, through DKMS."""

from pathlib import Path

from mountain.errors import MountainError
from mountain.host import packages, profile, secure_boot, updates
from mountain.host.packages import Database, Offer
from mountain.host.plan import Plan
from mountain.host.system import System

SERIES = ("6.12", "7.3")  # the folders of kernel/patches, which the settings package lacks


def check_machine(system: System) -> None:
    packages.require_apt(system)
    release = system.release
    if packages.is_mountain(release) or profile.is_present(system, "download-brake"):
        raise MountainError(f"{release} is a Mountain kernel, and has these modules built in")
    if not release.startswith(tuple(f"{series}." for series in SERIES)):
        raise MountainError(
            f"the modules need Linux {' or '.join(SERIES)}, and this is {release}; boot "
            "Debian 12's linux-image-6.12-amd64 first, or install without --modules-only"
        )
    if not system.path(f"/lib/modules/{release}/build").exists():
        raise MountainError(
            f"missing the kernel's headers; run: sudo apt-get install linux-headers-{release}"
        )
    secure_boot.require_module_key(system)


def plan_modules(system: System, offer: Offer, builder: Path | None) -> Plan:
    check_machine(system)
    database = Database(system)
    settings, modules = offer.require(packages.SETTINGS), offer.require(packages.DKMS)
    plan = database.plan_settings(settings)
    if not database.has(modules):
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
        "This kernel lacks the download brake, threaded receive, adaptive ECMP, and lossy's "
        "faster handshakes and repairs. `mountain install` has them all.",
    ]
    return plan


def _apply_profile(system: System, outer: Plan) -> None:
    plan = profile.plan_apply(system)
    plan.carry_out()
    outer.warnings += plan.warnings
