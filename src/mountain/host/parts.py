"""Is each part there, switched on, and doing something?"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from mountain.base import brakes, sysctl
from mountain.base.errors import MountainError
from mountain.host import (
    bpf,
    choices,
    deeds,
    devices,
    lossy,
    overrides,
    packages,
    profile,
    services,
    shaper,
)
from mountain.host.system import System

Counters = dict[str, int]

_COST_WEIGHT = "net.ipv4.lowpower_power_cost_weight"
_HOT_MODULES = ("nf_conntrack", "nf_nat", "nf_tables")
# The parts that only a Mountain kernel has, and what each is for.
KERNEL_ONLY = {
    "fq": "paces uploads without dropping UDP bursts",
    "napi": "keeps ping low while the CPU is busy",
    "ecmp": "puts new flows on the best of several uplinks",
    "lossy": "keeps long links fast despite random loss",
    "stable-layout": "keeps forwarding speed steady from build to build",
}


@dataclass(frozen=True)
class Reading:
    active: bool
    working: bool
    detail: str
    advice: str | None = None


@dataclass(frozen=True)
class Part:
    present: bool
    via: str | None  # "kernel", "module" or "bpf"; the shaper's is "daemon"
    active: bool
    working: bool  # it has acted since boot
    detail: str
    advice: str | None
    counters: Counters


def read_all(system: System) -> dict[str, Part]:
    counters, found = brakes.counters(system.root), {}
    for name, (prefix, read) in _READERS.items():
        own = {key: value for key, value in counters.items() if key.startswith(prefix)}
        via = _via(system, name)
        reading = read(system, own) if via else _absent(system, name)
        if not (reading.active or reading.advice):
            reading = _inactive(system, name)
        reading = replace(reading, working=reading.active and reading.working)
        found[name] = Part(bool(via), via, counters=own, **vars(reading))
    return found


def _via(system: System, name: str) -> str | None:
    if name in bpf.running(system):
        return "bpf"
    if name == shaper.NAME:
        return "daemon" if services.daemon(system) or shaper.state(system) else None
    if name == "stable-layout":
        return "kernel" if _has_layout(system) else None
    if name not in ("bbr3", "lossy"):
        return "kernel" if profile.is_present(system, name) else None
    if not profile.has_congestion_control(system, name):
        return None
    built_in = name in system.sysctl(sysctl.AVAILABLE_CONTROLS).split()
    signs = (f"/sys/module/{module}/initstate" for module in ("mountain", f"tcp_{name}"))
    return "kernel" if built_in and not any(map(system.read, signs)) else "module"


def _absent(system: System, name: str) -> Reading:
    if name == shaper.NAME:
        return _shaper(system, {})
    detail = KERNEL_ONLY.get(name) or bpf.obstacle(system)
    if profile.is_switched_off(system) and name != "stable-layout":
        advice = "boot without mountain=off"
    elif not detail:
        return _unloaded(system, name)
    elif packages.is_mountain(system.release):
        advice = "this kernel was built without it; `mountain install` builds today's"
    elif any(map(packages.is_mountain, packages.kernels(system))):
        advice = "boot the Mountain kernel"
    elif not system.has("apt-get"):
        advice = "build a kernel with `mountain patch`"
    elif name in ("bbr3", "lossy"):
        advice = "run `mountain install`, or `mountain install --modules-only`"
    else:
        advice = "run `mountain install`"
    return Reading(False, False, detail or "not loaded", advice)


def _unloaded(system: System, name: str) -> Reading:
    """A brake that this kernel can run as BPF."""
    detail, advice = "not loaded, but this kernel can run it", "run `sudo mountain enable`"
    if name in choices.disabled(system):
        detail, advice = "disabled", f"run `sudo mountain enable {name}`"
    elif not bpf.options(system, [name], []):
        return _inactive(system, name)
    elif choices.enabled(system, [name]):
        detail = f"enabled, but not loaded; `journalctl -u {services.BRAKES}` says why"
    if name == "bbr3" and brakes.maker(name, system.root) == "foreign":
        detail += "; this kernel's own bbr3 is not Mountain's"
    return Reading(False, False, detail, advice)


def _inactive(system: System, name: str) -> Reading:
    key = profile.SWITCHES[name].key
    detail = f"{key} is {brakes.read(key, system.root) or 0}"
    advice = f"run `sudo mountain enable {name}`"
    if name == "bbr3" and system.sysctl(key) == name:
        detail += ", but that one is not Mountain's"
    if own := overrides.choice(system, key):
        advice = f"take {key} out of {own.place}, then {advice}"
    elif name in choices.disabled(system):
        detail = "disabled"
    elif name == "fq" and devices.forwards(system):
        advice = "nothing to do: this machine forwards, which fq_codel does better"
    return Reading(False, False, detail, advice)


def _is_on(system: System, name: str) -> bool:
    switch = profile.SWITCHES[name]
    on = brakes.bbr3(system.root) if name == "bbr3" else switch.on
    return brakes.read(switch.key, system.root) == on


def _brake(active: bool, counters: Counters, prefix: str, transfer: str) -> Reading:
    own = {name.removeprefix(f"{prefix}_"): value for name, value in counters.items()}
    advice = deeds.advice(own) if active else None
    return Reading(active, bool(own.get("engaged")), deeds.deeds(own, transfer), advice)


def _bbr3(system: System, counters: Counters) -> Reading:
    return _brake(_is_on(system, "bbr3"), counters, "bbr3", "upload")


def _download_brake(system: System, counters: Counters) -> Reading:
    reading = _brake(_is_on(system, "download-brake"), counters, "rx", "download")
    if reading.active and system.sysctl("net.ipv4.tcp_timestamps") == "0":
        return Reading(False, False, "it needs TCP timestamps", "set net.ipv4.tcp_timestamps = 1")
    if skipped := counters.get("rx_skipped_no_timestamps"):
        return replace(reading, detail=f"{reading.detail}; {skipped:,} had no timestamps to go by")
    return reading


def _fq(system: System, counters: Counters) -> Reading:
    queues = devices.queues(system)
    ours = [each for each in queues if "fq" in each.kinds]
    details = [f"{each.packets:,} packets on {each.device}" for each in ours]
    details += [
        f"{each.device} keeps the {'+'.join(sorted(each.kinds))} that was set up for it"
        for each in queues
        if each.configured and each not in ours
    ]
    reading = Reading(
        _is_on(system, "fq") or bool(ours),
        any(each.packets for each in ours),
        "; ".join(details) or "no device that is up takes a qdisc",
    )
    if _is_on(system, "fq") and devices.forwards(system):
        advice = "this machine forwards now; `sudo mountain enable fq` puts fq_codel back"
        if not overrides.choice(system, profile.SWITCHES["fq"].key):
            return replace(reading, advice=advice)
    return reading


def _napi(system: System, counters: Counters) -> Reading:
    if system.read("/sys/module/mountain/parameters/threaded_napi") == "N":
        return Reading(False, False, "off since boot", "boot with mountain.threaded_napi=1")
    names, made = devices.threaded(system), counters.get("napi_threads_made", 0)
    if made and not names and "napi" not in choices.disabled(system):
        names = devices.wireless(system)  # their threads belong to a device that sysfs lacks
    if not (names or made):
        return Reading(False, False, "no device here can be threaded", "nothing to do")
    packets = sum(int(devices.attribute(system, n, "statistics/rx_packets") or 0) for n in names)
    detail = f"{packets:,} packets received in threads on {', '.join(names)}"
    return Reading(bool(names), bool(packets), detail)


def _ecmp(system: System, counters: Counters) -> Reading:
    flows, steered = counters.get("ecmp_new_flows", 0), counters.get("ecmp_steered", 0)
    detail = f"steered {steered:,} of {flows:,} new flows"
    if not flows:
        detail = "no flow has had several next hops to choose from"
    if _is_on(system, "ecmp") and system.sysctl(_COST_WEIGHT) == "0":
        return Reading(False, False, "the hash alone chooses", f"set {_COST_WEIGHT} above 0")
    return Reading(_is_on(system, "ecmp"), bool(flows), detail)


def _has_layout(system: System) -> bool:
    if config := system.read(f"/boot/config-{system.release}"):
        return "CONFIG_MOUNTAIN_STABLE_LAYOUT=y" in config
    return "__mountain_hot_start" in system.read("/proc/kallsyms")


def _layout(system: System, counters: Counters) -> Reading:
    """It has no switch and no counter of its own: what it serves is forwarded packets."""
    rows = [line.split() for line in system.read("/proc/net/snmp").splitlines()[:2]]
    ipv4 = dict(zip(*rows, strict=True)).get("ForwDatagrams", "0") if rows else "0"
    ipv6 = re.findall(r"Ip6OutForwDatagrams\s+(\d+)", system.read("/proc/net/snmp6"))
    if not (packets := sum(map(int, (ipv4, *ipv6)))):
        return Reading(True, False, "no packet has been forwarded yet")
    loose = [name for name in _HOT_MODULES if system.path(f"/sys/module/{name}/initstate").exists()]
    advice = f"modules are not kept in place; on a router, build in {', '.join(loose)}"
    return Reading(True, True, f"{packets:,} packets forwarded", advice if loose else None)


def _lossy(system: System, counters: Counters) -> Reading:
    used = counters.get("lossy_connections", 0)
    try:
        saved = lossy.destinations(system)
    except MountainError as error:
        return Reading(False, False, "its list cannot be read", str(error))
    if idle := [each.prefix for each in saved if not each.active]:
        detail = f"not in force for {', '.join(idle)}"
        return Reading(
            len(idle) < len(saved), bool(used), detail, "run `sudo mountain lossy apply`"
        )
    if not (saved or used):
        advice = "only for a long link that loses packets: `sudo mountain lossy add PREFIX`"
        return Reading(False, False, "no destination uses it", advice)
    return Reading(True, bool(used), f"destinations: {len(saved)}; connections: {used:,}")


def _shaper(system: System, counters: Counters) -> Reading:
    if found := shaper.state(system):
        return Reading(True, bool(found.get("decision")), shaper.describe(found))
    if shaper.is_enabled(system):
        advice = f"`journalctl -u {services.SHAPER}` says why"
        return Reading(False, False, "enabled, but not running", advice)
    advice = "if they raise your ping: `sudo mountain enable shaper`"
    return Reading(False, False, "covers QUIC and, on a router, other devices", advice)


_READERS: dict[str, tuple[str, Callable[[System, Counters], Reading]]] = {
    "bbr3": ("bbr3_", _bbr3),
    "fq": ("fq_", _fq),
    "download-brake": ("rx_", _download_brake),
    shaper.NAME: ("shaper_", _shaper),
    "napi": ("napi_", _napi),
    "ecmp": ("ecmp_", _ecmp),
    "lossy": ("lossy_", _lossy),
    "stable-layout": ("layout_", _layout),
}
