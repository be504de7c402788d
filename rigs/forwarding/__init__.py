"""A bare router with two uplinks, fed with prepared frames: what a packet and a flow cost it.

    lan ---- router ==== up1, up2

All three wires end in the first namespace, which sends the frames and drops what comes back.
"""

import struct
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

from mountain.lab import samples
from mountain.vm import tools
from mountain.vm.machine import Machine, work_folder
from mountain.vm.network import MAC, Network, address_of, sysctls

FLOWS = 64
ROUNDS = 9
_INJECT = Path(__file__).with_name("inject")
_EDGE_MAC, _NOBODY_MAC = "02:00:00:00:00:02", "02:00:00:00:00:03"
_WIRES = ("lan", "up1", "up2")
_SYN, _ACK = 0x02, 0x10
# How the router hashes: (policy, the sender's qdisc). fq leaves a hash in each packet, as
# a NIC does, which spares stock Linux most of its own hashing.
HASHING = {"addresses": (0, "noqueue"), "ports": (1, "noqueue"), "NIC": (1, "fq")}


@dataclass(frozen=True)
class Case:
    version: int
    nat: bool
    hashing: str
    protocol: str
    outward: bool  # over the multipath route, or else a reply


def _router(version: int, *, nat: bool, on: bool) -> str:
    network = Network(version)
    edge, router = network[None], network["router"]
    router.forward()
    router.sysctl({"net.ipv4.fib_multipath_hash_seed": 1})  # the second hop takes longer to find
    router.sysctl({"net.netfilter.nf_conntrack_checksum": 0})  # a NIC would have checked
    router.sysctl({"net.mountain.ecmp": 1} if on else {})
    for n, wire in enumerate(_WIRES):
        network.cable(None, wire, "router", wire, _EDGE_MAC)
        edge.up(wire)
        router.up(wire, address_of(version, n, 1))
    hops = " ".join(f"nexthop via {address_of(version, n, 2)} dev up{n}" for n in (1, 2))
    router.ip.append(f"route add default {hops}")
    if nat:
        rule = f'oifname "up*" snat to {address_of(version, 1, 1)}'
        family = "ip" if version == 4 else "ip6"
        router.chain("out", "nat hook postrouting priority srcnat", rule, family=family)
    return f"{network.script()}sleep 2"


def _checksum(header: bytes) -> int:
    return -sum(struct.unpack(f"!{len(header) // 2}H", header)) % 0xFFFF


def _line(case: Case, port: int, flags: int, flows: int, rounds: int, to: str = MAC) -> str:
    """A line for inject/. The flows' own ports start at 1024, and the server's at `port`."""
    inside = address_of(case.version, *((1, 1) if case.nat and not case.outward else (0, 2)))
    ends = [(inside, 1024, 1000), (address_of(case.version, 9, 9), port, 5000)]
    (source, source_port, sequence), (target, target_port, heard) = (
        ends if case.outward else ends[::-1]
    )
    body = struct.pack("!HH", source_port, target_port)
    if case.protocol == "tcp":
        numbers = sequence + (not flags & _SYN), heard + 1 if flags & _ACK else 0
        body += struct.pack("!IIBBHHH", *numbers, 5 << 4, flags, 65535, 0, 0)
    else:
        body += struct.pack("!HH12x", 20, 1)
    protocol = 6 if case.protocol == "tcp" else 17
    addresses = ip_address(source).packed + ip_address(target).packed
    if case.version == 4:
        start = struct.pack("!BBHIBB", 0x45, 0, 20 + len(body), 0x4000, 64, protocol)
        packet = b"\x08\x00" + start + struct.pack("!H", _checksum(start + addresses))
    else:
        packet = b"\x86\xdd" + struct.pack("!IHBB", 6 << 28, len(body), protocol, 64)
    frame = bytes.fromhex((to + _EDGE_MAC).replace(":", "")) + packet + addresses
    offsets = (len(frame), len(frame) + 2) if case.outward else (len(frame) + 2, len(frame))
    wire = "lan" if case.outward else "up1"
    return f"{wire} {flows} {rounds} {offsets[0]} {offsets[1]} {(frame + body).hex()}"


def instructions(machine: Machine, *, on: bool, full: bool = False) -> dict[Case, float]:
    """A forwarded packet's cost, less that of one which the router's first wire turns away.

    `machine` must count instructions. With `full`, the table has no room for the flows.
    """
    script: list[str] = []
    cases = []
    for version, nat in ((4, False), (4, True), (6, False), (6, True)):
        script.append(_router(version, nat=nat, on=on))
        for port, (hashing, (policy, qdisc)) in enumerate(HASHING.items(), 80):
            settings: dict[str, str | int] = {f"net.ipv{version}.fib_multipath_hash_policy": policy}
            script += [f"tc qdisc replace dev {wire} root {qdisc}" for wire in _WIRES]
            opening, timed = [], []
            for protocol in ("udp", "tcp"):
                out, back = (Case(version, nat, hashing, protocol, way) for way in (True, False))
                opening += [_line(out, port, _SYN, FLOWS, 1)]
                opening += [_line(back, port, _SYN | _ACK, FLOWS, 1)]
                for case in (out, back):
                    cases.append(case)
                    timed += [_line(case, port, _ACK, FLOWS, ROUNDS)]
                    timed += [_line(case, port, _ACK, FLOWS, ROUNDS, _NOBODY_MAC)]
            if full:  # one flow first, or there would be no hops to watch
                opening.insert(0, _line(out, 79, _SYN, 1, 1))
                settings["net.mountain.ecmp_max_flows"] = 1
            script.append(sysctls(settings, "router"))
            # In one go: minutes of virtual time can pass while a program starts.
            script += ["./inject >/run/times <<END", *opening, *timed, "END"]
            script.append(f"tail -n {len(timed)} /run/times >>times")
        # Every frame must have been forwarded, or the figures would be those of a drop.
        sent = len(HASHING) * 2 * FLOWS * (ROUNDS + 1)
        script += [
            "cd /sys/class/net; count=statistics/rx_packets",
            f"[ $(cat lan/$count) -ge {sent} ]",
            f"[ $(($(cat up1/$count) + $(cat up2/$count))) -ge {sent} ]",
            "cd /run/lab",
        ]
        if on:
            script.append("ip netns exec router grep -q 'ecmp_new_flows [1-9]' /proc/net/mountain")
        script += [*(f"ip link delete {wire}" for wire in _WIRES), "ip netns delete router"]
    with work_folder(inject=tools.program(_INJECT)) as work:
        machine.run("\n".join(script), work)
        lines = (work / "times").read_text().splitlines()
    # The quickest round is one that no timer has interrupted.
    each = [min(map(int, line.split())) / FLOWS for line in lines]
    return {case: a - b for case, a, b in zip(cases, each[::2], each[1::2], strict=True)}


@dataclass(frozen=True)
class Crowd:
    counters: dict[str, int]
    slab_kib: int  # while the flows are in the table
    slab_left_kib: int  # after the namespace has gone
    first_uplink: int  # packets


def crowd(machine: Machine, flows: int) -> Crowd:
    """One packet from each of many flows, while the second uplink has a high cost."""
    slab = "grep ^Slab: /proc/meminfo >>slab"
    settings: dict[str, str | int] = {"net.ipv4.fib_multipath_hash_policy": 1}
    settings["net.mountain.ecmp_link_cost.up2"] = 1000
    script = [
        _router(4, nat=False, on=True),
        sysctls(settings, "router"),
        slab,
        "./inject >/dev/null <<END",
        _line(Case(4, False, "ports", "udp", True), 80, 0, flows, 1),
        "END",
        slab,
        "ip netns exec router cat /proc/net/mountain >counters",
        "cat /sys/class/net/up1/statistics/rx_packets >first",
        "ip netns delete router; sleep 20",
        slab,
    ]
    with work_folder(inject=tools.program(_INJECT)) as work:
        machine.run("\n".join(script), work)
        before, during, after = map(int, (work / "slab").read_text().split()[1::3])
        counters = samples.read_counters(work / "counters")
        return Crowd(counters, during - before, after - before, int((work / "first").read_text()))
