"""Does the machine work as well as it did under the old kernel?"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mountain.host.multipath import gateway_of
from mountain.host.system import System

_CLASSES = {
    "graphics": ("drm/card[0-9]*", "graphics/fb[0-9]*"),
    "input": ("input/input[0-9]*",),
    "storage": ("block/*",),
    "network": ("net/*",),
}
_HOT_PLUGGED = ("usb", "bluetooth", "mmc", "thunderbolt")
_BUS_HOST = "0019"  # of linux/input.h


class Binding(NamedTuple):
    kind: str
    driver: str
    device: str  # its modalias, which outlasts a change of socket or of numbering
    removable: bool


def bindings(system: System) -> list[Binding]:
    """The driver of each such device, and of every controller on the way to it."""
    found = set()
    top = system.path("/sys/devices").resolve()
    for kind, patterns in _CLASSES.items():
        for leaf in (leaf for each in patterns for leaf in system.glob(f"/sys/class/{each}")):
            if _is_firmware_button(system, leaf):
                continue
            removable = False
            for node in reversed(leaf.resolve().parents):
                if node.is_relative_to(top):
                    removable = removable or _is_removable(system, node)
                    if (node / "driver").is_symlink() and not _is_hub(node):
                        driver = (node / "driver").readlink().name
                        found.add(Binding(kind, driver, system.read(node / "modalias"), removable))
    return sorted(found)


def missing(system: System, before: list[Binding]) -> list[str]:
    """Drivers that are no longer bound. A device that has been unplugged needs none."""
    drivers: dict[str, set[str]] = {}
    for node in system.glob("/sys/bus/*/devices/*"):
        bound = drivers.setdefault(system.read(node / "modalias"), set())
        if (node / "driver").is_symlink():
            bound.add((node / "driver").readlink().name)
    return sorted(
        {
            f"the {old.kind} driver {old.driver} is not bound"
            for old in before
            if old.driver not in drivers.get(old.device, ())
            if not old.removable or (old.device and old.device in drivers)
        }
    )


def has_default_route(system: System) -> bool:
    return any(_default_hops(system))


def network_works(system: System, *, routed: bool) -> bool:
    """Whether a gateway answers or, on a machine that had none, any link with an address hears."""
    if any(_answers(system, hop) for hop in _default_hops(system)):
        return True
    return not routed and any(
        link.get("addr_info") and _hears(system, link["ifname"])
        for link in system.rows("ip", "address", "show", "up", "scope", "global")
        if "ifname" in link
    )


def _bus(node: Path) -> str:
    return (node / "subsystem").readlink().name if (node / "subsystem").is_symlink() else ""


def _is_firmware_button(system: System, leaf: Path) -> bool:
    """Power, lid and brightness. Their drivers have other names and buses on 7.3 than on 6.12."""
    through_hid = any(_bus(node) == "hid" for node in leaf.resolve().parents)
    return system.read(leaf / "id/bustype") == _BUS_HOST and not through_hid


def _is_removable(system: System, node: Path) -> bool:
    if node.name == "virtual":  # made by a program, as Bluetooth LE mice are
        return True
    return _bus(node) in _HOT_PLUGGED or system.read(node / "removable") == "removable"


def _is_hub(node: Path) -> bool:
    """The generic driver of whole USB devices, whose root hubs are named after the kernel."""
    return (node / "driver").readlink().name == "usb"


def _default_hops(system: System) -> Iterator[dict[str, Any]]:
    for family in ("-4", "-6"):
        for route in system.rows("ip", family, "route", "show", "table", "all", "default"):
            if route.get("dst") == "default" and route.get("type", "unicast") == "unicast":
                yield from (hop for hop in route.get("nexthops", [route]) if "dev" in hop)


def _hears(system: System, device: str) -> bool:
    folder = f"/sys/class/net/{device}"
    received = system.read(f"{folder}/statistics/rx_packets")
    return device != "lo" and system.read(f"{folder}/carrier") == "1" and received not in ("", "0")


def _answers(system: System, hop: dict[str, Any]) -> bool:
    device, gateway = hop["dev"], gateway_of(hop)
    if gateway:
        neighbour = system.rows("ip", "neighbour", "show", gateway, "dev", device)
        if not any("lladdr" in row or "NOARP" in row.get("state", ()) for row in neighbour):
            # An idle machine may not have asked yet. This sends only ARP or a solicitation.
            system.call("ip", "neighbour", "replace", gateway, "dev", device, "use")
            return False
    return _hears(system, device)
