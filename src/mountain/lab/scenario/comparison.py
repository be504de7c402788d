"""The tables that say what a run compares, and what it expects to find."""

# ruff: noqa: RUF012 (msgspec copies empty defaults)

from typing import Annotated, Literal

from msgspec import Meta

from mountain.lab.scenario.values import MAX_DURATION_S, Name, Seconds, Side, Sysctls, Table
from mountain.results.thresholds import Threshold

Metric = Literal[
    "goodput_mbit",
    "fair_share",
    "jain",
    "retransmits",
    "sent_mbit",
    "transfer_s",
    "transfer_p95_s",
    "transfer_max_s",
    "page_s",
    "unfinished",
    "persist_stalls",
    "recovery_s",
    "lost",
    "loss_percent",
    "rtt_mean_ms",
    "rtt_p95_ms",
    "rtt_p99_ms",
    "rtt_max_ms",
    "queue_mean_ms",
    "queue_p95_ms",
    "queue_p99_ms",
    "queue_max_ms",
    "calls_share",
    "calls_share_swing",
    "calls_moved",
    "calls_broken",
    "calls_rtt_p90_ms",
    "calls_jitter_p90_ms",
]


class Expectation(Threshold, kw_only=True, omit_defaults=True):
    metric: Metric
    of: Name | None = None
    direction: Side | None = None
    path: Name | None = None
    from_s: Seconds = 0
    until_s: Seconds = MAX_DURATION_S
    above: str | None = None
    each: Literal["flow", "server"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.above is not None and self.above in (self.arm, *self.baselines):
            raise ValueError("above must name another arm than arm and relative_to")
        if self.metric.startswith("calls_share") != bool(self.path):
            raise ValueError("calls_share and calls_share_swing need a path, and no other metric")
        key = "each" if self.each else self.direction and "direction"
        if key and (self.of_probe or self.metric.startswith("calls_")):
            raise ValueError(f"{key} is for metrics of flows, and {self.metric} is none")

    @property
    def of_probe(self) -> bool:
        return self.metric.startswith(("lost", "loss_", "rtt_", "queue_"))

    @property
    def arms(self) -> set[str]:
        return {arm for arm in (self.arm, self.above, *self.baselines) if arm}

    def subject(self, metric: str, worst: str | None = None) -> str:
        """What it measures, given a name for the metric and, with `each`, the worst part's."""
        words = [
            metric,
            self.of and f"of `{self.of}`",
            self.direction and f"of all {self.direction}loads",
            self.each and f"of the worst {self.each}",
            worst and f"(`{worst}`)",
            self.path and f"on path {self.path}",
            self.above and f"above {self.above}",
            self.from_s and f"from {self.from_s:g} s",
            self.until_s != MAX_DURATION_S and f"until {self.until_s:g} s",
        ]
        return " ".join(str(word) for word in words if word)


class Arm(Table, kw_only=True):
    """What sets an arm apart: the client's settings, and what controls the queue."""

    congestion_control: Name | None = None
    sysctl: Sysctls = {}
    server_congestion_control: Name | None = None
    stock: bool = False
    bottleneck_qdisc: Literal["fq_codel", "cake"] | None = None
    idle: bool = False
    router_cake_percent: Annotated[float, Meta(ge=1, le=1000)] | None = None
    shaper: Literal["router", "client"] | None = None
    shaper_arguments: list[Annotated[str, Meta(pattern=r"^[ -~]{1,64}\Z")]] = []
    shaper_remembers: bool = False

    def __post_init__(self) -> None:
        if (self.shaper_arguments or self.shaper_remembers) and not self.shaper:
            raise ValueError("shaper_arguments and shaper_remembers need shaper")
