"""The guest's network, as commands for ip, tc and nft.

    client ------+                      +------ server
                 router ---- link ---- isp
    other hosts -+                      +- other hosts

Each box is a network namespace. A direction is shaped where it enters the link,
a hop away from any sender, and then delayed, dropped and bunched on the last
hop, so that lost packets use up capacity as they do on a real line.
"""

import itertools
import shlex
from collections.abc import Iterator

from mountain.lab.scenario import SIDES, Direction, Host, Scenario, Side
from mountain.lab.timeline import FRAME_BYTES, Timeline

# The router that each direction leaves, and the one that it reaches.
ROUTERS: dict[Side, tuple[str, str]] = {"up": ("router", "isp"), "down": ("isp", "router")}
_FAR_SIDE = {"up": "internet", "down": "home"}
# With ARP off a device sends to its own address, so one address for all needs no neighbours.
MAC = "02:00:00:00:00:01"
# What makes a host stock. A kernel that lacks one of these is stock in that respect already.
_MOUNTAIN_SWITCHES = ("net.mountain.rx_brake",)
_CONTROL = "net.ipv4.tcp_congestion_control"


class Network:
    def __init__(self, scenario: Scenario, timelines: dict[Side, Timeline]) -> None:
        self._scenario = scenario
        self._timelines = timelines
        self._routers = ROUTERS
        self._ipv6 = scenario.link.ip == 6
        self._subnets = {name: number for number, name in enumerate(scenario.host, 1)}

    def address(self, host: str) -> str:
        return self._address(self._subnets[host], 2)

    def setup(self, *, stock_client: bool) -> list[str]:
        """The lines of shell that build the network."""
        hosts = self._scenario.host
        cables = [("router", "line", "isp", "line")]
        cables += [(name, "eth0", self._router(name), self._port(name)) for name in hosts]
        lines = wires(["router", "isp", *hosts], cables)
        for name, host in hosts.items():
            lines += self._host(name, host, ["eth0"], stock=stock_client or name != "client")
            lines += self._attach(name)
        for side in SIDES:
            lines += self._forward(ROUTERS[side][0])
            lines += batch("ip", ROUTERS[side][0], self._router_addresses(side))
        lines += self.qdiscs()
        if self._scenario.link.nat:
            lines.append(self._masquerade("router", self._link_device("up")))
        return lines

    def qdiscs(self) -> list[str]:
        lines = []
        for side, (entry, exit_) in self._routers.items():
            first = self._timelines[side].first
            lines += batch("tc", entry, self._shaper(side, first, "add"))
            lines += batch("tc", exit_, self._delay_lines(side, first, "add"))
        return lines

    def results(self) -> list[str]:
        """The lines of shell that save what the network has counted."""
        return [
            "[ ! -e /proc/net/mountain ] || ip netns exec client cat /proc/net/mountain >counters"
        ]

    def changes(self) -> list[tuple[float, str, str]]:
        """(time in seconds, namespace, tc command), in order of time."""
        found = []
        for side, timeline in self._timelines.items():
            for (_, old), (at_s, new) in itertools.pairwise(timeline.steps):
                for router, commands in zip(
                    self._routers[side], (self._shaper, self._delay_lines), strict=True
                ):
                    before, after = commands(side, old, "change"), commands(side, new, "change")
                    found += [(at_s, router, line) for line in after if line not in before]
        return sorted(found, key=lambda change: change[0])

    def _address(self, subnet: int, host: int) -> str:
        return f"fd00:{subnet}::{host}" if self._ipv6 else f"10.0.{subnet}.{host}"

    def _configure(self, device: str, subnet: int, host: int) -> list[str]:
        prefix = "64 nodad" if self._ipv6 else "24"
        return [
            f"link set {device} arp off addrgenmode none",
            f"link set {device} up",
            f"address add {self._address(subnet, host)}/{prefix} dev {device}",
        ]

    def _default_route(self, device: str) -> str:
        return f"route add {'::/0' if self._ipv6 else '0.0.0.0/0'} dev {device}"

    def _router(self, host: str) -> str:
        return "router" if self._scenario.host[host].side == "home" else "isp"

    def _port(self, host: str) -> str:
        return f"port{self._subnets[host]}"

    def _link_device(self, side: Side) -> str:
        """Where a direction enters the link: the veth, or the tun that the agent replays on."""
        return f"tun-{side}" if self._timelines[side].deliveries else "line"

    def _host(self, name: str, host: Host, devices: list[str], *, stock: bool) -> list[str]:
        settings = dict(host.sysctl)
        if host.congestion_control:
            settings[_CONTROL] = host.congestion_control
        elif stock:
            settings.setdefault(_CONTROL, "cubic")
        qdisc: str = host.qdisc
        if shaper := host.shaper:
            qdisc = f"tbf rate {round(shaper.rate_mbit * 1e6)}bit burst {shaper.burst_bytes}"
            qdisc += f" limit {shaper.buffer_bytes}"
        return [
            *sysctls(name, settings, _MOUNTAIN_SWITCHES if stock else ()),
            f"ip -netns {name} link set lo up",
            *(f"ip netns exec {name} ethtool -K {d} tso off gso off >/dev/null" for d in devices),
            *batch("tc", name, [f"qdisc replace dev {d} root {qdisc}" for d in devices]),
        ]

    def _attach(self, host: str) -> list[str]:
        address = self._configure("eth0", self._subnets[host], 2)
        return batch("ip", host, [*address, self._default_route("eth0")])

    def _forward(self, router: str) -> list[str]:
        forward = "net.ipv6.conf.all.forwarding" if self._ipv6 else "net.ipv4.ip_forward"
        return sysctls(router, {forward: 1}, ())

    def _masquerade(self, node: str, device: str) -> str:
        return nft(
            node,
            "add table inet nat",
            "add chain inet nat out { type nat hook postrouting priority srcnat; }",
            f"add rule inet nat out oifname {device} masquerade",
        )

    def _router_addresses(self, leaving: Side) -> list[str]:
        router = ROUTERS[leaving][0]
        number = 1 if leaving == "up" else 2
        commands = self._configure("line", 0, number)
        for subnet, side in enumerate(SIDES, 100):
            if self._timelines[side].deliveries:
                commands += [f"tuntap add tun-{side} mode tun"]
                commands += self._configure(f"tun-{side}", subnet, number)
        for name in self._scenario.host:
            if self._router(name) == router:
                commands += self._configure(self._port(name), self._subnets[name], 1)
        return [*commands, self._default_route(self._link_device(leaving))]

    def _shaper(self, side: Side, state: Direction, verb: str) -> list[str]:
        if not state.rate_mbit or (self._timelines[side].deliveries and state.qdisc == "fifo"):
            return []
        device = f"dev {self._link_device(side)}"
        rate = f"{round(state.rate_mbit * 1e6)}bit"
        if state.qdisc == "cake":
            return [f"qdisc {verb} {device} root cake bandwidth {rate}"]
        if state.qdisc == "policer":
            burst = state.burst_bytes or state.buffer_bytes
            police = f"police rate {rate} burst {burst} mtu 2000 drop index 1"
            if verb == "change":
                return [f"actions replace action {police}"]
            return [
                f"qdisc add {device} clsact",
                f"filter add {device} egress matchall action {police}",
            ]
        # Two packets, or 100 microseconds at rates where timers could not keep up with that.
        burst = state.burst_bytes or max(2 * FRAME_BYTES, round(state.rate_mbit * 12.5))
        tbf = f"tbf rate {rate} burst {burst} limit {state.buffer_bytes}"
        commands = [f"qdisc {verb} {device} root handle 1: {tbf}"]
        if state.qdisc == "fq_codel" and verb == "add":
            commands.append(f"qdisc add {device} parent 1:1 fq_codel")
        if state.qdisc == "netem":
            commands.append(f"qdisc {verb} {device} parent 1:1 handle 2: {netem(state)}")
        return commands

    def _delay_lines(self, side: Side, state: Direction, verb: str) -> list[str]:
        if state.qdisc == "netem":
            return []
        return [
            f"qdisc {verb} dev {self._port(name)} root {netem(state)}"
            for name, host in self._scenario.host.items()
            if host.side == _FAR_SIDE[side]
        ]


def netem(state: Direction) -> str:
    # netem's own limit of 1000 packets would be a second, hidden bottleneck.
    words = f"netem limit {state.limit_packets or 1_000_000} delay {state.delay_ms:f}ms"
    if state.jitter_ms:
        words += f" {state.jitter_ms:f}ms rate 100gbit"  # a rate keeps packets in order
    loss = state.loss_percent or 0
    if state.loss_burst_packets and 0 < loss < 100:
        # Gilbert's model: the chances of entering and leaving a state that loses everything.
        leave = min(100 / state.loss_burst_packets, 100 * (100 - loss) / loss)
        words += f" loss gemodel {leave * loss / (100 - loss):f}% {leave:f}%"
    else:
        words += f" loss {loss:f}%"
    if state.bunch_ms:
        words += " slot {:f}ms {:f}ms".format(*sorted(state.bunch_ms))
    return words


def wires(nodes: list[str], cables: list[tuple[str, str, str, str]]) -> list[str]:
    """Make the namespaces, and for each (node, device, peer, its device) a veth pair."""
    links = [
        f"link add name {device} netns {node} address {MAC} type veth "
        f"peer name {peer_device} netns {peer} address {MAC}"
        for node, device, peer, peer_device in cables
    ]
    return [
        # Other namespaces may choose only among the allowed congestion controls.
        "cd /proc/sys/net/ipv4",
        "cat tcp_available_congestion_control >tcp_allowed_congestion_control",
        'cd "$OLDPWD"',
        *batch("ip", None, [f"netns add {name}" for name in nodes]),
        *batch("ip", None, links),
    ]


def nft(namespace: str, *commands: str) -> str:
    return f"ip netns exec {namespace} nft {shlex.quote('; '.join(commands))}"


def batch(program: str, namespace: str | None, commands: list[str]) -> list[str]:
    if not commands:
        return []
    where = f" -netns {namespace}" if namespace else ""
    return [f"{program}{where} -batch - <<'END'", *commands, "END"]


def sysctls(namespace: str, settings: dict[str, str | int], off: tuple[str, ...]) -> list[str]:
    def script() -> Iterator[str]:
        for key in off:
            yield f"[ ! -e {_proc(key)} ] || echo 0 >{_proc(key)}"
        for key, value in settings.items():
            refusal = f"mountain-lab: error: this kernel refuses {key} = {value} on {namespace}"
            yield (
                f"printf '%s\\n' {shlex.quote(str(value))} >{_proc(key)} || "
                f"{{ echo {shlex.quote(refusal)}; exit 1; }}"
            )

    text = "\n".join(script())
    return [f"ip netns exec {namespace} sh -c {shlex.quote(text)}"] if text else []


def _proc(key: str) -> str:
    return "/proc/sys/" + key.replace(".", "/")
