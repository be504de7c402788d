"""What a scenario file may say. docs/scenarios.md describes each key."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MAX_DURATION_S = 86_400

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,31}\Z")]
Seconds = Annotated[float, Meta(ge=0, le=MAX_DURATION_S)]
Millis = Annotated[float, Meta(ge=0, le=60_000)]
Interval = Annotated[float, Meta(ge=0.01, le=MAX_DURATION_S * 1000)]
Mbit = Annotated[float, Meta(ge=0.01, le=100_000)]
Bytes = Annotated[int, Meta(ge=1514, le=2**30)]
Side = Literal["up", "down"]
SIDES: tuple[Side, Side] = ("up", "down")


class _Table(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Conditions(_Table, kw_only=True):
    """The properties of one direction that can change while a trial runs."""

    rate_mbit: Mbit | None = None
    delay_ms: Millis | None = None
    jitter_ms: Millis | None = None
    loss_percent: Annotated[float, Meta(ge=0, le=100)] | None = None
    loss_burst_packets: Annotated[float, Meta(ge=1, le=10_000)] | None = None
    bunch_ms: tuple[Millis, Millis] | None = None
    buffer_bytes: Bytes | None = None


class Direction(Conditions, kw_only=True):
    qdisc: Literal["fifo", "fq_codel", "cake", "policer", "netem"] = "fifo"
    limit_packets: Annotated[int, Meta(ge=1, le=1_000_000)] | None = None
    buffer_ms: Millis | None = None
    burst_bytes: Bytes | None = None
    trace: str | None = None
    trace_column: str | None = None

    def __post_init__(self) -> None:
        if self.rate_mbit and self.trace:
            raise ValueError("give rate_mbit or trace, not both")
        if self.buffer_bytes and self.buffer_ms is not None:
            raise ValueError("give buffer_bytes or buffer_ms, not both")
        queued = self.buffer_bytes or self.buffer_ms or self.burst_bytes or self.qdisc != "fifo"
        if queued and not self.shaped:
            raise ValueError("a buffer or qdisc needs rate_mbit or trace")
        if self.limit_packets and self.qdisc != "netem":
            raise ValueError('limit_packets needs qdisc = "netem"')
        if self.trace and self.qdisc in ("policer", "fq_codel", "netem"):
            raise ValueError("a trace works with the qdiscs fifo and cake")

    @property
    def shaped(self) -> bool:
        return bool(self.rate_mbit or self.trace)


class Link(_Table, kw_only=True):
    rtt_ms: Millis = 0
    up: Direction = field(default_factory=Direction)
    down: Direction = field(default_factory=Direction)
    ip: Literal[4, 6] = 4
    nat: bool = False

    def direction(self, side: Side) -> Direction:
        return self.up if side == "up" else self.down


class Change(_Table, kw_only=True):
    at_s: Seconds
    every_s: Annotated[float, Meta(ge=0.01)] | None = None
    rtt_ms: Millis | None = None
    up: Conditions = field(default_factory=Conditions)
    down: Conditions = field(default_factory=Conditions)


class Shaper(_Table, kw_only=True):
    rate_mbit: Mbit
    burst_bytes: Bytes
    buffer_bytes: Bytes


class Host(_Table, kw_only=True):
    side: Literal["home", "internet"] | None = None
    congestion_control: Name | None = None
    qdisc: Literal["fq", "fq_codel", "pfifo_fast", "noqueue"] = "fq"
    shaper: Shaper | None = None
    sysctl: dict[Annotated[str, Meta(pattern=r"^net(\.[\w-]+)+\Z")], str | int] = {}


class _Ends(_Table, kw_only=True):
    client: Name = "client"
    server: Name = "server"
    start_s: Seconds = 0
    stop_s: Seconds | None = None


class Flow(_Ends, kw_only=True):
    name: Name | None = None
    protocol: Literal["tcp", "udp"] = "tcp"
    direction: Side = "up"
    count: Annotated[int, Meta(ge=1, le=256)] = 1
    stagger_s: Seconds = 0
    rate_mbit: Mbit | None = None
    size_bytes: Annotated[int, Meta(ge=16, le=2**40)] | None = None
    interval_ms: Interval | None = None
    reconnect: bool = False
    nodelay: bool = False
    read_mbit: Mbit | None = None
    window_clamp_bytes: Bytes | None = None

    def __post_init__(self) -> None:
        if self.rate_mbit and self.size_bytes and self.interval_ms:
            raise ValueError("give at most two of rate_mbit, size_bytes and interval_ms")
        if self.protocol == "udp":
            if not (self.rate_mbit or self.interval_ms):
                raise ValueError("a UDP flow needs rate_mbit or interval_ms")
            if (self.size_bytes or 0) > 65_000:
                raise ValueError("a UDP packet holds at most 65000 bytes")
            if self.reconnect or self.read_mbit or self.window_clamp_bytes:
                raise ValueError("reconnect, read_mbit and window_clamp_bytes are for TCP")
        elif not (self.size_bytes or self.rate_mbit) and (self.interval_ms or self.reconnect):
            raise ValueError("interval_ms and reconnect need size_bytes")

    @property
    def label(self) -> str:
        return self.name or f"{self.direction}load"


class Probe(_Ends, kw_only=True):
    name: Name = "ping"
    interval_ms: Interval = 20
    size_bytes: Annotated[int, Meta(ge=16, le=1400)] = 56


Metric = Literal[
    "goodput_mbit",
    "fair_share",
    "jain",
    "retransmits",
    "sent_mbit",
    "transfer_s",
    "recovery_s",
    "lost",
    "rtt_mean_ms",
    "rtt_p95_ms",
    "rtt_p99_ms",
    "queue_mean_ms",
    "queue_p95_ms",
    "queue_p99_ms",
]


class Expectation(_Table, kw_only=True):
    arm: str
    metric: Metric
    of: Name | None = None
    from_s: Seconds = 0
    until_s: Seconds = MAX_DURATION_S
    above: str | None = None
    relative_to: str | None = None
    min: float | None = None
    max: float | None = None
    slack: Annotated[float, Meta(ge=0)] = 0

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("a threshold needs min or max")


class Arm(_Table, kw_only=True):
    """What sets an arm apart: the client's settings, and the bottleneck's qdisc."""

    congestion_control: Name | None = None
    sysctl: dict[Annotated[str, Meta(pattern=r"^net(\.[\w-]+)+\Z")], str | int] = {}
    server_congestion_control: Name | None = None
    stock: bool = False
    bottleneck_qdisc: Literal["fq_codel", "cake"] | None = None
    idle: bool = False


class Scenario(_Table, kw_only=True):
    description: str = ""
    duration_s: Annotated[float, Meta(ge=0.1, le=MAX_DURATION_S)]
    arms: Annotated[list[Name], Meta(min_length=1)] = field(
        default_factory=lambda: ["stock", "mountain"]
    )
    mirror: bool = False
    cpu_load: Annotated[int, Meta(ge=0, le=64)] = 0
    link: Link = field(default_factory=Link)
    change: list[Change] = []
    host: Annotated[dict[Name, Host], Meta(max_length=32)] = {}
    flow: list[Flow] = []
    probe: Annotated[list[Probe], Meta(min_length=1)] = field(default_factory=lambda: [Probe()])
    arm: dict[Name, Arm] = {}
    expect: list[Expectation] = []

    def __post_init__(self) -> None:
        for name, side in (("client", "home"), ("server", "internet")):
            host = self.host.setdefault(name, Host())
            if host.side not in (None, side):
                raise ValueError(f"host.{name} is always on the side {side!r}")
            host.side = "home" if name == "client" else "internet"
        for name, host in self.host.items():
            if name in ("router", "isp"):
                raise ValueError(f"the host name {name!r} belongs to the lab's own routers")
            if host.side is None:
                raise ValueError(f'host.{name} needs side = "home" or "internet"')
        for ends in (*self.flow, *self.probe):
            self._check_ends(ends)
        for change in self.change:
            for side, conditions in zip(SIDES, (change.up, change.down), strict=True):
                changes_shaper = conditions.rate_mbit or conditions.buffer_bytes
                if changes_shaper and not self.link.direction(side).rate_mbit:
                    raise ValueError(f"a change of rate or buffer needs link.{side}.rate_mbit")
        if sum(flow.count for flow in self.flow) > 256:
            raise ValueError("a scenario has at most 256 flows")

    def _check_ends(self, ends: _Ends) -> None:
        for name, side in ((ends.client, "home"), (ends.server, "internet")):
            if name not in self.host or self.host[name].side != side:
                raise ValueError(f"there is no host {name!r} on the side {side!r}")
        last_start_s = ends.start_s
        if isinstance(ends, Flow):
            last_start_s += ends.stagger_s * (ends.count - 1)
        if last_start_s >= self.stop_s(ends):
            raise ValueError(f"a flow or probe starts at {last_start_s:g} s, not before its end")

    def stop_s(self, ends: _Ends) -> float:
        return self.duration_s if ends.stop_s is None else min(ends.stop_s, self.duration_s)
