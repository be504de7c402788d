"""Take out all that Mountain put on the machine, but never the running kernel or the only one."""

import shutil

from mountain.base.brakes import OWN_COPY, PACKAGED
from mountain.base.errors import MountainError
from mountain.base.release import DKMS, PACKAGE, SETTINGS
from mountain.host import (
    choices,
    grub,
    lossy,
    own_copy,
    packages,
    pin,
    profile,
    stock,
    trial,
)
from mountain.host.plan import Plan
from mountain.host.system import STATE, System

_STATE = ("/etc/mountain", STATE, "/run/mountain")


def plan_uninstall(system: System) -> Plan:
    database = packages.Database(system)
    ours = database.ours()
    kernels = [name for name in ours if packages.release_of(name)]
    others = stock.kernels(system)
    if kernels and not others:
        raise MountainError(
            "Mountain's is the only kernel here; first run: sudo apt-get install linux-image-amd64"
        )
    plan = database.plan_repair() if ours else Plan()
    if grub.next_trial(system):
        plan.add("cancel the trial boot that is waiting", grub.cancel_trial, system)
    if any(packages.release_of(name) == system.release for name in kernels):
        plan.extend(_plan_leaving(system, pin.usual(system, others)))
        return plan

    if system.path(lossy.LIST).exists():
        plan.add("remove the destinations of `mountain lossy`", lossy.plan_clear(system).carry_out)
    plan.extend(profile.plan_reset(system))
    if system.path(choices.ENABLED).exists():  # or the packages' scripts would start them again
        plan.add(f"delete {choices.ENABLED}", shutil.rmtree, system.path(choices.ENABLED))
    # The settings go last: until the kernels are gone, they keep GRUB away from an untried one.
    for names in (
        kernels,
        *([name] for name in (DKMS, SETTINGS, PACKAGE) if name in ours),
    ):
        if names == [DKMS]:
            plan.add("unload the modules that no connection uses", _unload, system)
        if names:
            plan.add(f"remove {', '.join(names)}", packages.purge, system, names)
    if PACKAGE not in ours and (command := _removal(system)):
        plan.add(f"remove {PACKAGE}", system.run, *command, PACKAGE, shown=True)
    if own_copy.exists(system):
        plan.add(f"delete {OWN_COPY} and its units", own_copy.remove, system)
    for folder in _STATE:
        if system.path(folder).exists():
            plan.add(f"delete {folder}", shutil.rmtree, system.path(folder), ignore_errors=True)
    plan.outcome.append("Mountain is removed." if plan.steps else "Mountain is not installed.")
    return plan


def _removal(system: System) -> list[str]:
    """The command that removes our rpm or Arch package, if one is installed."""
    if not system.path(PACKAGED).exists():
        return []
    if not system.call("pacman", "--query", PACKAGE).returncode:
        return ["pacman", "--remove", "--nosave", "--noconfirm"]
    if system.call("rpm", "--query", PACKAGE).returncode:
        return []
    layered = system.path("/run/ostree-booted").exists()
    return ["rpm-ostree", "uninstall"] if layered else ["rpm", "--erase"]


def _plan_leaving(system: System, other: str) -> Plan:
    plan = Plan()
    if trial.load(system):
        plan.add("end the trial", trial.forget, system)
    if grub.absence(system) or not choices.has_settings(system):
        first = f"Choose {other} in the boot menu"
    else:
        pinned = grub.default(system)
        if pinned and not packages.is_mountain(pinned):
            other = pinned
        plan.add(f"make {other} the default kernel", pin.leave, system, other)
        first = f"Reboot, which starts {other}"
        if grub.own_default(system):
            first = f"Reboot into {other}"
    plan.outcome.append(
        f"{system.release} is running, so it stays for now. "
        f"{first}, and run `sudo mountain uninstall` again."
    )
    return plan


def _unload(system: System) -> None:
    for module in packages.MODULES:
        system.call("modprobe", "--remove", module)
