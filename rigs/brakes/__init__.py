"""A guest in which programs put the brakes through their paces, on connections of their own."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mountain.base import folders, programs, sysctl
from mountain.build import daemon
from mountain.vm.machine import Machine, work_folder
from mountain.vm.network import MOUNTAIND, Network

_GUEST = Path(__file__).with_name("guest")


def run(machine: Machine, checks: Sequence[str], *, sanitized: bool = False) -> dict[str, Any]:
    """Each check is MODULE.FUNCTION in guest/. Returns what each saw, by the function's name."""
    with work_folder(mountaind=daemon.program(sanitized=sanitized)) as work:
        programs.output(
            *("clang", "-target", "bpf", "-O2", "-g", "-ffreestanding", "-c"),
            *("-I/usr/include/x86_64-linux-gnu", _GUEST / "others.bpf.c", "-o", work / "others.o"),
            package="clang",
        )
        path = f"PYTHONPATH={_GUEST.parent}:{folders.PACKAGE.parent}"
        command = shlex.join(["env", path, sys.executable, "-BS", "-m", "guest", *checks])
        machine.run(f"cp mountaind {MOUNTAIND}\n{_network()}\n{command} >seen", work)
        return dict(json.loads((work / "seen").read_text()))


def _network() -> str:
    network = Network()
    network["router"].forward()
    for number, host in enumerate(("client", "server"), 1):
        network.cable(host, "eth0", "router", host)
        network["router"].up(host, f"10.0.{number}.1")
        network[host].up("eth0", f"10.0.{number}.2")
        network[host].default_route("eth0")
        network[host].ip.append("link set lo up")
        network[host].shell.append("ethtool -K eth0 tso off gso off >/dev/null")
        network[host].sysctl({sysctl.CONTROL: "cubic", "net.ipv4.tcp_no_metrics_save": 1})
    return network.script()
