"""Causes of jitter that no part of Mountain can remove."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from mountain.host import devices
from mountain.host.system import System

_WEAK_DBM = -70
_STALLED_PERCENT = {"cpu": 25, "memory": 5}  # of the last minute


@dataclass(frozen=True)
class Cause:
    cause: str
    advice: str


def causes(system: System) -> list[Cause]:
    found: list[Cause] = []
    wireless = devices.wireless(system)
    for device in devices.hardware(system):
        if devices.attribute(system, device, "carrier") == "1":
            found += _wifi(system, device) if device in wireless else _ethernet(system, device)
    for resource, limit in _STALLED_PERCENT.items():
        stalled = re.search(r"some .*avg60=([\d.]+)", system.read(f"/proc/pressure/{resource}"))
        if stalled and float(stalled[1]) >= limit:
            cause = f"programs waited for {resource} during {stalled[1]}% of the last minute"
            found.append(Cause(cause, "`top` shows what is using it"))
    return found


def _wifi(system: System, device: str) -> Iterator[Cause]:
    if not system.has("iw"):
        yield Cause(f"{device} may be saving power", "to find out: sudo apt-get install iw")
        return
    if "Power save: on" in system.ask("iw", "dev", device, "get", "power_save"):
        yield Cause(
            f"Wi-Fi power saving is on for {device}, so packets can wait 100 ms for it to wake",
            f"sudo iw dev {device} set power_save off, or wifi.powersave=2 in NetworkManager",
        )
    link = system.ask("iw", "dev", device, "link")
    if (signal := re.search(r"signal: (-\d+)", link)) and int(signal[1]) < _WEAK_DBM:
        cause = f"{device} has a weak signal, {signal[1]} dBm, so frames are often sent again"
        yield Cause(cause, "move closer to the access point, or use a cable")
    if re.search(r"freq: 24\d\d\b", link):
        yield Cause(f"{device} is on the crowded 2.4 GHz band", "use 5 or 6 GHz")


def _ethernet(system: System, device: str) -> Iterator[Cause]:
    if devices.attribute(system, device, "duplex") == "half":
        yield Cause(f"{device} is at half duplex", "check the cable and the switch's port")
    if "enabled - active" in system.ask("ethtool", "--show-eee", device):
        yield Cause(
            f"Energy-Efficient Ethernet lets {device} sleep between packets",
            f"sudo ethtool --set-eee {device} eee off",
        )
