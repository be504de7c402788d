"""Describe a guest's network, and get the shell script that builds it.

A node is a network namespace, and a cable joins two of them. Each node collects its settings,
so that one ip, one tc and one nft apply them all: starting programs is most of what a large
network costs.
"""

import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from mountain.base import brakes, sysctl

# With ARP off a device sends to its own address, so one address for all needs no neighbours.
MAC = "02:00:00:00:00:01"
MOUNTAIND = "/run/mountaind"  # in a guest that runs the brakes as BPF
# Without its last three options, virtio transmits outside virtual time.
VIRTIO = "virtio-net-pci,ioeventfd=off,tx=timer,x-txtimer=1000"
_CHOICES = '"; the choices are $(cat /proc/sys/net/ipv4/tcp_available_congestion_control)"'
_HIDDEN_FROM_TTL = 16


@dataclass
class Node:
    """`ip`, `tc` and `nft` hold commands for those programs, which run in that order.

    `first` is shell for before them, and `shell` runs when every node's devices are up.
    """

    name: str | None  # None: the guest's first namespace
    version: int
    first: list[str] = field(default_factory=list)
    ip: list[str] = field(default_factory=list)
    tc: list[str] = field(default_factory=list)
    nft: list[str] = field(default_factory=list)
    shell: list[str] = field(default_factory=list)

    def sysctl(self, settings: Mapping[str, str | int], *, if_present: bool = False) -> None:
        for key, value in settings.items():
            path = "/proc/sys/" + key.replace(".", "/")
            where = self.name or "the guest"
            refusal = f"mountain-lab: error: this kernel refuses {key} = {value} on {where}"
            choices = _CHOICES if key == sysctl.CONTROL else ""
            word = shlex.quote(str(value))
            as_bpf = f"{{ [ -e {brakes.RUN}/rx_brake ] && {MOUNTAIND} --set rx_brake={word}; }} || "
            self.first.append(
                as_bpf * (key == brakes.SWITCH)
                + f"[ ! -e {path} ] || " * if_present
                + f"printf '%s\\n' {word} >{path} || "
                f"{{ echo {shlex.quote(refusal)}{choices}; exit 1; }}"
            )

    def forward(self) -> None:
        key = "net.ipv4.ip_forward" if self.version == 4 else "net.ipv6.conf.all.forwarding"
        self.sysctl({key: 1})

    def up(self, device: str, address: str | None = None, *, arp: bool = False) -> None:
        """Without `arp`, which only a real NIC needs, it sends nothing of its own accord."""
        self.ip += [] if arp else [f"link set {device} arp off addrgenmode none"]
        self.ip.append(f"link set {device} up")
        if address:
            prefix = "24" if self.version == 4 else "64 nodad"
            self.ip.append(f"address add {address}/{prefix} dev {device}")

    def neighbour(self, address: str, device: str, mac: str = MAC) -> None:
        self.ip.append(f"neighbour add {address} lladdr {mac} dev {device}")

    def default_route(self, device: str, via: str | None = None, table: int | str = "main") -> None:
        gateway = f" via {via}" if via else ""
        self.ip.append(f"route add default{gateway} dev {device} table {table}")

    def chain(self, name: str, hook: str, *rules: str, family: str = "inet") -> None:
        """`hook` is what follows `type`, such as "filter hook input priority filter"."""
        self.nft += [f"add table {family} lab", f"add chain {family} lab {name} {{ type {hook}; }}"]
        self.nft += [f"add rule {family} lab {name} {rule}" for rule in rules]

    def masquerade(self, device: str) -> None:
        self.chain("out", "nat hook postrouting priority srcnat", f"oifname {device} masquerade")

    def hide(self) -> None:
        """Make up for the hop that forwarding takes, so that traceroute sees a bridge."""
        ttl = "ip ttl" if self.version == 4 else "ip6 hoplimit"
        rules = (f"{ttl} {n} {ttl} set {n + 1}" for n in range(_HIDDEN_FROM_TTL, 0, -1))
        far = f"{ttl} > {_HIDDEN_FROM_TTL} accept"
        self.chain("hide", "filter hook prerouting priority raw", far, *rules)

    def script(self) -> Iterator[str]:
        """All but `shell`."""
        where = f" -netns {self.name}" if self.name else ""
        if self.first:
            yield self.run("sh", "-ec", "\n".join(self.first))
        yield from _batch(f"ip -{self.version}{where}", self.ip)
        yield from _batch(f"tc{where}", self.tc)
        if self.nft:
            yield self.run("nft", "; ".join(self.nft))

    def run(self, *command: str) -> str:
        """The line of shell that runs a command on this node."""
        return shlex.join(["ip", "netns", "exec", self.name, *command] if self.name else command)


class Network:
    """`network[name]` is the node of that name, which exists from its first mention.

    It can add to another network, whose script has already made the nodes in `existing`.
    """

    def __init__(self, version: int = 4, mtu: int = 1500, existing: Collection[str] = ()) -> None:
        self._existing = existing
        self._version = version
        self._mtu = mtu
        self._nodes: dict[str | None, Node] = {}
        self._links: list[str] = []

    def __getitem__(self, name: str | None) -> Node:
        return self._nodes.setdefault(name, Node(name, self._version))

    def cable(
        self, node: str | None, device: str, peer: str | None, peer_device: str, mac: str = MAC
    ) -> None:
        """A veth pair. `mac` is the address of the first end."""
        near, far = (f" netns {name}" if self[name].name else "" for name in (node, peer))
        self._links.append(
            f"link add name {device}{near} address {mac} mtu {self._mtu} type veth "
            f"peer name {peer_device}{far} address {MAC} mtu {self._mtu}"
        )

    def tap(self, node: str, device: str) -> None:
        """One end of a cable whose frames a program carries."""
        settings = f"link set {device} address {MAC} mtu {self._mtu} txqueuelen 30000"
        self[node].ip += [f"tuntap add {device} mode tap", settings]

    def move(self, device: str, node: str) -> None:
        """Give a node one of the guest's own NICs."""
        self._links.append(f"link set {device} netns {self[node].name}")

    def script(self) -> str:
        namespaces = [
            f"netns add {name}" for name in self._nodes if name and name not in self._existing
        ]
        # Other namespaces may choose only among the allowed congestion controls.
        controls = "/proc/sys/net/ipv4/tcp_{}_congestion_control"
        allow = f"cat {controls.format('available')} >{controls.format('allowed')}"
        lines = [allow] if namespaces else []
        lines += _batch("ip", [*namespaces, *self._links])
        nodes = self._nodes.values()
        lines += (line for node in nodes for line in node.script())
        lines += (node.run("sh", "-ec", "\n".join(node.shell)) for node in nodes if node.shell)
        return "\n".join([*lines, ""])


def sysctls(settings: Mapping[str, str | int], node: str | None = None) -> str:
    """Shell that changes these at a later time than a network's script would."""
    (changed := Node(node, 4)).sysctl(settings)
    return "\n".join(changed.script())


def address_of(version: int, subnet: int, host: int) -> str:
    return f"10.0.{subnet}.{host}" if version == 4 else f"fd00:{subnet}::{host}"


def name_hosts(addresses: Mapping[str, str]) -> str:
    """Shell that gives the guest an /etc/hosts with these names, in place of this machine's."""
    lines = ["127.0.0.1 localhost", "::1 localhost", *(f"{a} {n}" for n, a in addresses.items())]
    mount = "[ ! -e /etc/hosts ] || /run/busybox mount -o bind /run/hosts /etc/hosts"
    return f"printf '%s\\n' {shlex.join(lines)} >/run/hosts\n{mount}\n"


def nic_on_hub(name: str, mac: str, model: str = VIRTIO) -> list[str]:
    """QEMU's arguments for a NIC with a real driver. All of a guest's hear each other."""
    device = f"{model},netdev={name},mac={mac},romfile="
    return ["-netdev", f"hubport,id={name},hubid=0", "-device", device]


def _batch(program: str, commands: list[str]) -> list[str]:
    return [f"{program} -batch - <<'END'", *commands, "END"] if commands else []
