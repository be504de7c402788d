"""The guest of the `nat` scenario: a NAT router, and the wire that feeds it in bursts."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from mountain.base import programs
from mountain.vm import tools
from mountain.vm.machine import Machine, require_engine, work_folder
from mountain.vm.network import Network, nic_on_hub

# The addresses and the tick are also in lab/guest/nat.
_TICK_US = 200_000
_CLIENTS = [f"10.9.1.{10 + client}" for client in range(25)]
_SERVER = "10.9.2.2"


def require_programs() -> None:
    programs.require({"ip": "iproute2", "nft": "nftables", "ethtool": "ethtool"})
    require_engine(user_mode=False)
    tools.program("nat")


@contextlib.contextmanager
def router(machine: Machine, *, bridged: bool = False) -> Iterator[tuple[Machine, str, Path]]:
    """Yield the machine with its NICs, the shell that makes it a router, and a work folder.

    eth0 is the LAN, or a port of it if `bridged`, and eth1 the WAN. eth2 stands for the hosts
    on both, and runs ./nat.
    """
    arguments = []
    for nic in range(3):
        arguments += nic_on_hub(f"nic{nic}", f"52:54:00:00:09:0{nic + 1}")
    arguments += ["-object", f"filter-buffer,id=tick,netdev=nic2,interval={_TICK_US}"]
    machine = replace(
        machine,
        boot_arguments=[*machine.boot_arguments, "ipv6.disable=1"],
        qemu_arguments=[*machine.qemu_arguments, *arguments],
        awaits_power_off=False,
    )
    with work_folder(nat=tools.program("nat")) as work:
        yield machine, _script(bridged), work


def _script(bridged: bool) -> str:
    network = Network()
    node = network[None]
    node.forward()
    node.sysctl({"net.core.default_qdisc": "fq_codel"})
    lan = "br0" if bridged else "eth0"
    if bridged:
        node.ip += [f"link add {lan} type bridge", f"link set eth0 master {lan} up"]
    for device, address in ((lan, "10.9.1.1"), ("eth1", "10.9.2.1"), ("eth2", None)):
        node.up(device, address, arp=True)
    for address, device in (*((client, lan) for client in _CLIENTS), (_SERVER, "eth1")):
        node.neighbour(address, device, "52:54:00:00:09:09")
    allowed = ("ct state established,related accept", f"iifname {lan} accept")
    node.chain("forward", "filter hook forward priority filter; policy drop", *allowed, family="ip")
    node.chain(
        "out", "nat hook postrouting priority srcnat", "oifname eth1 masquerade", family="ip"
    )
    node.shell += ["ethtool -K eth2 gro off", "echo The router is set up.", "/run/busybox sleep 3"]
    return network.script()
