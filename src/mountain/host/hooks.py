"""What systemd, udev, apt and dpkg run, as /usr/lib/mountain/hook. None may be made to fail."""

import sys

from mountain.errors import MountainError
from mountain.host import devices, grub, profile, trial, updates
from mountain.host.plan import Plan
from mountain.host.system import System


def run(system: System, arguments: list[str]) -> None:
    match arguments:
        case ["profile", *parts]:
            _attempt(profile.plan_apply(system, parts or profile.SWITCHES))
        case ["reset"]:
            _attempt(profile.plan_reset(system))
        case ["booted"]:
            # Routers and container hosts often turn forwarding on late in the boot.
            plan = profile.plan_apply(system, ["fq"] if devices.forwards(system) else [])
            _attempt(plan)
            trial.watch(system)
            grub.follow(system)
        case ["kernel-installed", release]:
            grub.follow(system, release)
        case ["kernel-removed"]:
            grub.follow(system)
        case ["updates"]:
            if update := updates.available(system):
                print(f"Mountain: {update}")
        case _:
            raise MountainError(f"no such hook: {' '.join(arguments)}")


def _attempt(plan: Plan) -> None:
    """A part that fails does not hold back the others."""
    for warning in plan.warnings:
        print(f"Mountain: {warning}")
    for step in plan.steps:
        try:
            step.action()
        except (MountainError, OSError) as error:
            print(f"Mountain could not {step.description}: {error}", file=sys.stderr)


if __name__ == "__main__":
    try:
        run(System(), sys.argv[1:])
    except (MountainError, OSError) as error:
        sys.exit(f"Mountain: {error}")
