"""Each direction of a scenario's link over time, with defaults, changes and traces worked in."""

import math
from dataclasses import dataclass

from msgspec.structs import asdict, replace

from mountain.errors import MountainError
from mountain.lab import traces
from mountain.lab.scenario import SIDES, Direction, Scenario, Side

FRAME_BYTES = 1514
DEFAULT_BUFFER_MS = 100
# tbf cannot stop: an outage in a table of rates passes a packet a second.
OUTAGE_MBIT = 0.012
MAX_CHANGES = 100_000


@dataclass(frozen=True)
class Timeline:
    """`steps` holds (time in seconds, the direction from then on); the first is at time 0.

    With `deliveries` the link follows them, and each step's rate is their mean.
    """

    steps: list[tuple[float, Direction]]
    deliveries: traces.Deliveries | None

    @property
    def first(self) -> Direction:
        return self.steps[0][1]


def timelines(scenario: Scenario, seed: int) -> dict[Side, Timeline]:
    return {side: _timeline(scenario, side, seed) for side in SIDES}


def _timeline(scenario: Scenario, side: Side, seed: int) -> Timeline:
    given = scenario.link.direction(side)
    duration_s = scenario.duration_s
    edits: list[tuple[float, dict[str, object]]] = []
    deliveries = None
    mean_mbit = given.rate_mbit
    if given.trace:
        trace = traces.load(given.trace, column=given.trace_column, side=side, seed=seed)
        mean_mbit = max(trace.mean_mbit(duration_s), OUTAGE_MBIT)
        if isinstance(trace, traces.Deliveries):
            deliveries = trace
        else:
            rates = trace.schedule(duration_s)
            edits += [(at_s, {"rate_mbit": max(mbit, OUTAGE_MBIT)}) for at_s, mbit in rates]

    for change in (each for each in scenario.change if not each.path):
        conditions = asdict(change.up if side == "up" else change.down)
        edit: dict[str, object] = {} if change.rtt_ms is None else {"delay_ms": change.rtt_ms / 2}
        edit |= {key: value for key, value in conditions.items() if value is not None}
        every_s = change.every_s or duration_s
        count = math.ceil((duration_s - change.at_s) / every_s) if edit else 0
        edits += [(change.at_s + i * every_s, edit) for i in range(min(count, MAX_CHANGES + 1))]
    if len(edits) > MAX_CHANGES:
        raise MountainError(f"link.{side} changes more than {MAX_CHANGES} times in one trial")

    buffer_bytes = given.buffer_bytes
    if mean_mbit and not buffer_bytes:
        buffer_ms = DEFAULT_BUFFER_MS if given.buffer_ms is None else given.buffer_ms
        buffer_bytes = max(round(mean_mbit * buffer_ms * 125), 2 * FRAME_BYTES)
    state = replace(
        given,
        rate_mbit=mean_mbit,
        delay_ms=scenario.link.rtt_ms / 2 if given.delay_ms is None else given.delay_ms,
        buffer_bytes=buffer_bytes,
        buffer_ms=None,
        trace=None,
    )
    steps = {0.0: state}
    for at_s, edit in sorted(edits, key=lambda timed: timed[0]):
        steps[at_s] = state = replace(state, **edit)
    return Timeline(list(steps.items()), deliveries)
