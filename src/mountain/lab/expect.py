"""Check a scenario's thresholds against the medians of its trials."""

import itertools
import math
import statistics
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from mountain import results
from mountain.lab import calls
from mountain.lab.scenario import MAX_DURATION_S, Expectation, Scenario
from mountain.lab.timeline import FRAME_BYTES, timelines
from mountain.report.stats import goodput_mbit, latency, received_bytes

_PAYLOAD_BYTES = {4: 1448, 6: 1428}
_RECOVERED_SHARE = 0.9
_RECOVERY_WINDOW_S = 0.2
_OF_THE_WHOLE_TRIAL = ("retransmits", "sent_mbit", "transfer_s", "recovery_s")


class Check(msgspec.Struct, kw_only=True):
    scenario: str
    expectation: Expectation
    values: dict[str, float | None]  # the metric, for every arm that ran
    runs: int  # the fewest among the arms that it names
    low: float | None
    high: float | None
    passed: bool


def _arms(wanted: Expectation) -> set[str]:
    return {arm for arm in (wanted.arm, wanted.above, wanted.relative_to) if arm}


def caveats(scenario: Scenario, arms: Sequence[str]) -> Iterator[str]:
    """Where a run of these arms will not check what the scenario's thresholds seem to say."""
    names = {flow.label for flow in scenario.flow}
    names |= {each.name for each in scenario.probe} | {each.name for each in scenario.calls}
    for wanted in scenario.expect:
        if missing := _arms(wanted) - set(arms):
            for arm in sorted(missing):
                yield f"thresholds that name the arm {arm} are not checked, since it does not run"
            continue
        if wanted.of and wanted.of not in names:
            yield f"a threshold is of {wanted.of}, but no flow, probe or calls have that name"
        windowed = wanted.from_s or wanted.until_s != MAX_DURATION_S
        if windowed and wanted.metric in _OF_THE_WHOLE_TRIAL:
            yield f"{wanted.metric} is of the whole trial, whatever from_s and until_s say"


def check(name: str, scenario: Scenario, trials: Sequence[results.Trial]) -> Iterator[Check]:
    """Each threshold whose arms were all run. A metric with no samples fails."""
    by_arm: dict[str, list[results.Trial]] = {}
    for trial in trials:
        if trial.scenario == name:
            by_arm.setdefault(trial.arm, []).append(trial)

    for wanted in scenario.expect:
        named = _arms(wanted)
        if named - by_arm.keys():
            continue
        medians = {
            arm: float(np.median([measure(trial, scenario, wanted) for trial in own]))
            for arm, own in by_arm.items()
        }
        floor = medians.pop(wanted.above) if wanted.above else 0
        values = {arm: value - floor for arm, value in medians.items()}
        unit = values[wanted.relative_to] if wanted.relative_to else 1
        low = None if wanted.min is None else wanted.min * unit - wanted.slack
        high = None if wanted.max is None else wanted.max * unit + wanted.slack
        value = values[wanted.arm]
        yield Check(
            scenario=name,
            expectation=wanted,
            values={arm: None if math.isnan(v) else v for arm, v in values.items()},
            runs=min(len(by_arm[arm]) for arm in named),
            low=low,
            high=high,
            passed=(low is None or value >= low) and (high is None or value <= high),
        )


def measure(trial: results.Trial, scenario: Scenario, wanted: Expectation) -> float:
    """The metric in one trial, or NaN if nothing was measured."""
    if wanted.metric.startswith("calls_"):
        return calls.measure(trial.calls, wanted)
    window = wanted.from_s, wanted.until_s
    if wanted.metric == "lost" or wanted.metric.endswith("_ms"):
        probe = next((p for p in trial.probes if wanted.of in (None, p.name)), None)
        if probe is None:
            return math.nan
        if wanted.metric == "lost":
            counted = latency(probe, *window)
            return counted.lost if counted.sent else math.nan
        kind, statistic = wanted.metric.split("_", 1)
        if kind == "queue":
            probe = _less_base(probe, trial, scenario)
        value: float | None = getattr(latency(probe, *window), statistic)
        return math.nan if value is None else value

    flows = [f for f in trial.flows if (f.name == wanted.of if wanted.of else not f.cross_traffic)]
    if not any(max(f.start_s, wanted.from_s) < min(f.end_s, wanted.until_s) for f in flows):
        return math.nan
    rates = [goodput_mbit([flow], *window) for flow in flows]
    match wanted.metric:
        case "goodput_mbit":
            return goodput_mbit(flows, *window)
        case "fair_share":
            fair = goodput_mbit(trial.flows, *window) / len(trial.flows)
            return statistics.mean(rates) / fair if fair else math.nan
        case "jain":
            squares = sum(rate * rate for rate in rates)
            return sum(rates) ** 2 / (len(rates) * squares) if squares else math.nan
        case "retransmits":
            return sum(flow.retransmits or 0 for flow in flows)
        case "sent_mbit":
            return sum(
                (flow.packets_sent or 0) * FRAME_BYTES / 125_000 / (flow.end_s - flow.start_s)
                for flow in flows
            )
        case "transfer_s":
            times_s = [time_s for flow in flows for time_s in flow.transfer_s]
            return statistics.mean(times_s) if times_s else math.nan
        case _:
            return _recovery_s(flows, trial, scenario)


def _less_base(probe: results.Probe, trial: results.Trial, scenario: Scenario) -> results.Probe:
    """The probe's delays, less the link's own delay at the time."""
    sides = timelines(scenario, trial.seed or 0)
    if probe.one_way:
        direction = next(flow.direction for flow in trial.flows if flow.name == probe.name)
        sides = {direction: sides[direction]}
    base_ms = np.zeros(len(probe.sent_s))
    for timeline in sides.values():
        # A packet meets a change that is made while it is on its way.
        starts_s = [at_s for at_s, _ in timeline.steps]
        step = np.searchsorted(starts_s, probe.sent_s + base_ms / 1000, side="right") - 1
        base_ms += np.array([state.delay_ms for _, state in timeline.steps])[step]
    delays = zip(probe.delay_ms, base_ms.tolist(), strict=True)
    queued = [None if delay is None else delay - base for delay, base in delays]
    return msgspec.structs.replace(probe, delay_ms=queued)


def _recovery_s(flows: list[results.Flow], trial: results.Trial, scenario: Scenario) -> float:
    """The longest wait after a rise in capacity for a window of goodput near the new capacity."""
    steps = timelines(scenario, trial.seed or 0)[flows[0].direction].steps
    payload_share = _PAYLOAD_BYTES[scenario.link.ip] / FRAME_BYTES
    waits_s = []
    for (_, old), (at_s, new) in itertools.pairwise(steps):
        if not new.rate_mbit or new.rate_mbit <= (old.rate_mbit or 0):
            continue
        ends_s = np.arange(at_s + _RECOVERY_WINDOW_S, trial.duration_s, 0.01, dtype=np.float64)
        moved = received_bytes(flows, ends_s) - received_bytes(flows, ends_s - _RECOVERY_WINDOW_S)
        needed = _RECOVERED_SHARE * payload_share * new.rate_mbit * 125_000 * _RECOVERY_WINDOW_S
        waits_s.append(min(ends_s[moved >= needed], default=trial.duration_s) - at_s)
    return float(max(waits_s, default=math.nan))
