"""This machine's routes with several next hops, and what the kernel has learnt of each hop."""

from dataclasses import dataclass
from pathlib import Path

from mountain.base import programs, sysctl
from mountain.base.programs import Row

VERSIONS = (4, 6)
_HASHED_PORTS = 0x30  # in fib_multipath_hash_fields


@dataclass(frozen=True)
class Figures:
    load_mbit: float
    load_swing_mbit: float
    least_rtt_ms: float | None
    delay_ms: float
    jitter_ms: float
    unanswered: float  # a fraction of handshakes
    link_cost_ms: float
    cost_ms: float
    flows: int
    new_flows: int
    recent_new_flows: float


@dataclass
class Hop:
    device: str
    gateway: str | None
    weight: int
    down: bool
    figures: Figures | None  # None until a flow has used the route
    share: float | None = None  # of the route's recent new flows


@dataclass(frozen=True)
class Group:
    """Hops, and all the destinations of one table that are routed over them."""

    version: int
    table: str
    destinations: list[str]
    hops: list[Hop]
    by_ports: bool  # otherwise a pair of hosts stays on one hop


@dataclass(frozen=True)
class State:
    supported: bool
    enabled: bool
    cost_weight: int
    wary_s: int
    groups: list[Group]


def listing(version: int, *words: str) -> list[Row]:
    return programs.rows("ip", f"-{version}", *words)


def setting(name: str) -> int:
    """0 for one that this kernel lacks."""
    return int(sysctl.read(name) or 0)


def gateway_of(hop: Row) -> str | None:
    gateway: str | None = hop.get("gateway") or hop.get("via", {}).get("host")
    return gateway


def read() -> State:
    path = Path("/proc/thread-self/net/mountain_paths")
    wary_s, figures = parse(path.read_text()) if path.exists() else (0, {})
    return State(
        supported=path.exists(),
        enabled=bool(setting("net.mountain.ecmp")),
        cost_weight=setting("net.ipv4.lowpower_power_cost_weight"),
        wary_s=wary_s,
        groups=[group for version in VERSIONS for group in _groups(version, figures)],
    )


def parse(text: str) -> tuple[int, dict[tuple[str, str | None], Figures]]:
    """/proc/net/mountain_paths: the seconds of wariness left, and figures by device and gateway."""
    wary, header, *rows = (line.split() for line in text.splitlines())
    found = {}
    for device, gateway, *values in rows:
        row = dict(zip(header[2:], map(int, values), strict=True))
        found[device, None if gateway == "-" else gateway] = Figures(
            load_mbit=row["load_kbit"] / 1000,
            load_swing_mbit=row["swing_kbit"] / 1000,
            least_rtt_ms=row["nearest_us"] / 1000 or None,
            delay_ms=row["delay_us"] / 1000,
            jitter_ms=row["jitter_us"] / 1000,
            unanswered=row["unanswered_ppm"] / 1e6,
            link_cost_ms=row["link_us"] / 1000,
            cost_ms=row["cost_us"] / 1000,
            flows=row["flows"],
            new_flows=row["placed"],
            recent_new_flows=row["placed_lately"] / 256,
        )
    return int(wary[1]), found


def _groups(version: int, figures: dict[tuple[str, str | None], Figures]) -> list[Group]:
    policy = setting(f"net.ipv{version}.fib_multipath_hash_policy")
    fields = setting(f"net.ipv{version}.fib_multipath_hash_fields")
    by_ports = policy == 1 or (policy == 3 and fields & _HASHED_PORTS == _HASHED_PORTS)
    routes = listing(version, "route", "show", "table", "all")
    # With nexthop_compat_mode off, a route names only its group.
    objects = {}
    if any("nhid" in route for route in routes):
        objects = {each["id"]: each for each in programs.rows("ip", "nexthop")}

    groups: dict[str, Group] = {}
    for route in routes:
        members = route.get("nexthops") or [
            objects.get(member["id"], {}) | member
            for member in objects.get(route.get("nhid"), {}).get("group", ())
        ]
        if len(members) > 1:
            table = str(route.get("table", "main"))
            group = Group(version, table, [], _hops(members, figures), by_ports)
            groups.setdefault(repr((table, members)), group).destinations.append(route["dst"])
    return list(groups.values())


def _hops(members: list[Row], figures: dict[tuple[str, str | None], Figures]) -> list[Hop]:
    hops = [
        Hop(
            device=member.get("dev", ""),
            gateway=gateway_of(member),
            weight=member.get("weight", 1),
            down=bool({"dead", "linkdown"} & set(member.get("flags", ()))),
            figures=figures.get((member.get("dev", ""), gateway_of(member))),
        )
        for member in members
    ]
    recent = [hop.figures.recent_new_flows if hop.figures else 0 for hop in hops]
    for hop, own in zip(hops, recent, strict=True):
        hop.share = own / sum(recent) if sum(recent) else None
    return hops
