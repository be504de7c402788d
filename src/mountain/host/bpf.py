"""Have mountaind run, as BPF, the brakes that the kernel lacks."""

import time
from collections.abc import Collection

from mountain.base import brakes, sysctl
from mountain.base.errors import MountainError
from mountain.base.release import version_key
from mountain.base.text import listed
from mountain.host import overrides, services
from mountain.host.plan import Plan
from mountain.host.system import System

PARTS = ("bbr3", "download-brake")
_OLDEST = "6.1"
_OPTIONS = f"{brakes.RUN}/brakes.options"  # which the unit reads


def obstacle(system: System) -> str | None:
    """As far as can be told without root or mountaind."""
    if version_key(system.release)[:2] < version_key(_OLDEST):
        return f"the brakes need Linux {_OLDEST} or later, and this is {system.release}"
    if not system.path("/sys/kernel/btf/vmlinux").exists():
        return "this kernel lacks BTF (CONFIG_DEBUG_INFO_BTF), which the brakes need"
    return None


def running(system: System) -> list[str]:
    return [part for part, on in zip(PARTS, brakes.loaded(system.root), strict=True) if on]


def options(system: System, parts: Collection[str], warnings: list[str]) -> list[str]:
    """mountaind's, for these parts, as far as the administrator's sysctls allow."""
    found = []
    if "bbr3" in parts:
        found.append("--bbr3")
        own = overrides.choice(system, sysctl.CONTROL)
        # A file that names bbr3 is read before ours is there. It may also mean someone else's.
        if not own or (own.value == "bbr3" and not brakes.maker("bbr3", system.root)):
            found.append("--default")
        else:
            warnings.append(own.warning)
    if "download-brake" in parts:
        if (own := overrides.choice(system, brakes.SWITCH)) and own.value == "0":
            warnings.append(own.warning)
        else:
            found.append("--download-brake")
    return found


def plan_run(system: System, parts: Collection[str]) -> Plan:
    """Run these, and no others."""
    plan = Plan()
    if not (wanted := options(system, parts, plan.warnings)):
        if running(system) or system.path(_OPTIONS).exists():
            plan.add("unload the brakes' BPF programs", stop, system)
        return plan
    names = [part for part in PARTS if f"--{part}" in wanted]
    if (running(system), system.read(_OPTIONS)) != (names, _line(wanted)):
        plan.add(f"load {listed(names)} as BPF", _start, system, wanted)
        if running(system) and (before := system.read(_OPTIONS)):
            plan.on_failure(_start, system, before.partition("=")[2].split())
        elif not running(system):
            plan.on_failure(stop, system)
        return plan
    # These may have been changed since. A restart would let go of every open download.
    ours = brakes.bbr3(system.root)
    if "--default" in wanted and ours and system.sysctl(sysctl.CONTROL) != ours:
        plan.add(f"set {sysctl.CONTROL} = {ours}", system.set_sysctl, sysctl.CONTROL, ours)
    if "--download-brake" in wanted and brakes.read(brakes.SWITCH, system.root) == "0":
        daemon = services.daemon(system) or brakes.PACKAGED
        plan.add("switch the download brake back on", system.run, daemon, "--set", "rx_brake=1")
    return plan


def stop(system: System) -> None:
    services.stop(system, services.BRAKES)
    system.path(_OPTIONS).unlink(missing_ok=True)
    # One that was started by hand may still run, or may have been killed.
    if running(system) and (why := services.complaint(system, services.daemon(system), "--undo")):
        raise MountainError(why)


def _line(words: list[str]) -> str:
    return f"OPTIONS={' '.join(words)}"


def _start(system: System, words: list[str]) -> None:
    system.write(_OPTIONS, f"{_line(words)}\n")
    started = time.time()
    if not services.restart(system, services.BRAKES):
        error = services.failure(system, services.BRAKES, started, *words)
        system.path(_OPTIONS).unlink(missing_ok=True)
        raise error
