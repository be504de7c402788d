"""The profile: which parts are on, now and after each boot."""

import json
from collections.abc import Collection
from dataclasses import dataclass

from mountain.base import brakes, sysctl
from mountain.host import bpf, choices, devices, lossy, overrides, services, shaper
from mountain.host.plan import Plan
from mountain.host.system import System

HOOK = "/usr/lib/mountain/hook"
_BEFORE = "/run/mountain/before.json"  # what we have changed since boot, with its old value


@dataclass(frozen=True)
class Switch:
    key: str
    on: str
    off: str


SWITCHES = {
    "bbr3": Switch(sysctl.CONTROL, "bbr3", "cubic"),
    "fq": Switch("net.core.default_qdisc", "fq", "fq_codel"),
    "download-brake": Switch(brakes.SWITCH, "1", "0"),
    "napi": Switch("net.mountain.napi_budget", "1", "0"),
    "ecmp": Switch("net.mountain.ecmp", "1", "0"),
}


def is_switched_off(system: System) -> bool:
    """Whether the kernel was booted with mountain=off, however that was spelled."""
    values = [word[9:] for word in system.boot_arguments if word.startswith("mountain=")]
    return bool(values) and values[-1].lower().startswith(("of", "n", "0", "f"))


def has_congestion_control(system: System, name: str) -> bool:
    return brakes.maker(name, system.root) == "ours" and not is_switched_off(system)


def is_present(system: System, part: str) -> bool:
    """In the kernel or its modules. BPF does not count."""
    if part == "fq":  # it is for bbr3's sake, and unpatched it drops bursts that fq_codel delivers
        patched = any(is_present(system, each) for each in ("download-brake", "napi", "ecmp"))
        return patched and is_present(system, "bbr3")
    if part == "bbr3":
        return has_congestion_control(system, "bbr3")
    return bool(system.sysctl(SWITCHES[part].key))


def could_load(system: System) -> bool:
    """Whether this kernel takes the brakes as BPF."""
    return not (is_switched_off(system) or bpf.obstacle(system))


def can_load(system: System) -> bool:
    """With what is installed now."""
    return system.has_systemd and bool(services.daemon(system)) and could_load(system)


def plan_apply(system: System, parts: Collection[str] = SWITCHES) -> Plan:
    """A part that was neither enabled nor disabled stays as the kernel has it."""
    on = choices.enabled(system, SWITCHES)
    chosen = [part for part in parts if part in on | choices.disabled(system)]
    plan = plan_parts(system, chosen, on, loads=can_load(system))
    if set(chosen) & set(_lacking(system, on)) and (reason := bpf.obstacle(system)):
        plan.warnings.append(reason)
    # An upgrade applies the whole profile. The timer may run another copy, which stays old.
    if set(parts) == set(SWITCHES) and lossy.old_units(system):
        plan.add("replace lossy's routes and timer with the kernel's list", lossy.migrate, system)
        plan.warnings.append(
            "lossy no longer uses routes, which could bypass a VPN. "
            "A kernel or module from before this upgrade leaves it off"
        )
    return plan


def plan_reset(system: System) -> Plan:
    """Put back all that the profile and the shaper have changed since boot."""
    plan, before = Plan(), system.read_json(_BEFORE)
    if services.daemon(system):  # or systemd would list it until the next boot
        plan.add(f"stop {services.PROFILE}", services.stop, system, services.PROFILE)
    plan.extend(shaper.plan_stop(system))
    plan.extend(bpf.plan_run(system, ()))
    for switch in SWITCHES.values():
        if switch.key in before:
            _plan_value(plan, system, switch.key, before[switch.key])
    _plan_threads(plan, system, on=True)
    return plan


def plan_parts(system: System, parts: Collection[str], on: Collection[str], *, loads: bool) -> Plan:
    """Switch these parts. `on` is all that shall be on, for the brakes share one mountaind."""
    plan, as_bpf = Plan(), _lacking(system, on) if loads else []
    # What is loaded stays, if it is wanted and could not be loaded again.
    stays = not loads and set(bpf.running(system)) <= set(_lacking(system, on))
    if set(parts) & set(bpf.PARTS) and not stays:
        plan.extend(bpf.plan_run(system, as_bpf))
    for part in parts:
        switch, present = SWITCHES[part], is_present(system, part)
        if not present and (part in bpf.PARTS or switch.key not in system.read_json(_BEFORE)):
            continue
        wanted = present and part in on
        if part == "napi":
            _plan_threads(plan, system, on=wanted)
        if own := overrides.choice(system, switch.key):
            plan.warnings.append(own.warning)
            continue
        if part == "fq" and wanted and devices.forwards(system):
            plan.warnings.append("fq stays off: this machine forwards, which fq_codel does better")
            wanted = False
        if wanted and part in bpf.running(system):  # it gives way to a module of the same name
            plan.add(f"set {switch.key} = {switch.on}", _set, system, switch.key, switch.on)
        elif wanted:
            _plan_value(plan, system, switch.key, switch.on)
        elif system.sysctl(switch.key) == switch.on:
            earlier = system.read_json(_BEFORE).get(switch.key, switch.on)
            _plan_value(plan, system, switch.key, switch.off if earlier == switch.on else earlier)
    return plan


def _lacking(system: System, on: Collection[str]) -> list[str]:
    return [part for part in bpf.PARTS if part in on and not is_present(system, part)]


def _plan_value(plan: Plan, system: System, key: str, value: str) -> None:
    old = system.sysctl(key)
    if old in ("", value):
        return
    plan.add(f"set {key} = {value}", _set, system, key, value)
    if key == SWITCHES["fq"].key:
        for device in devices.with_default_qdisc(system, old):
            plan.add(f"replace {old} with {value} on {device}", devices.renew_qdisc, system, device)


def _plan_threads(plan: Plan, system: System, *, on: bool) -> None:
    """Only the kernel knows which devices are safe to thread, so we undo just our own changes."""
    threaded, before = devices.threaded(system), system.read_json(_BEFORE)
    for device in devices.hardware(system):
        if on and device not in threaded and _thread_note(system, device) in before:
            plan.add(f"receive in threads on {device}", devices.set_threaded, system, device, True)
        elif not on and device in threaded:
            plan.add(f"receive in softirq on {device}", _unthread, system, device)


def _thread_note(system: System, device: str) -> str:
    return f"threaded {devices.attribute(system, device, 'ifindex')}"  # udev may rename it


def _unthread(system: System, device: str) -> None:
    _remember(system, _thread_note(system, device), "1")
    devices.set_threaded(system, device, False)


def _set(system: System, key: str, value: str) -> None:
    _remember(system, key, system.sysctl(key))
    system.set_sysctl(key, value)


def _remember(system: System, key: str, value: str) -> None:
    system.write(_BEFORE, json.dumps({key: value} | system.read_json(_BEFORE)))
