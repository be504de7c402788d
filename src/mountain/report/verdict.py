"""Decide whether an input beats its baseline. docs/reference/report.md explains the method."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec
import numpy as np

from mountain.report import intervals
from mountain.report.intervals import Estimate
from mountain.report.metrics import BLOCKS, LOSS, METRICS, P95, Metric
from mountain.report.model import Direction, Input
from mountain.results.stats import Floats

CONFIDENCE = 0.99  # that all intervals of a scenario hold at once
_DRIFT_CONFIDENCE = 0.95
_LEAST_PERCENT = 2.0
_LEAST_POINTS = 0.1
_FLOOR = 1e-3  # stands in for zero, which has no logarithm
_LARGEST_LOG = 20.0

Basis = Literal["runs", "blocks"]


class Change(msgspec.Struct, kw_only=True):
    value: float
    low: float
    high: float


class Effect(msgspec.Struct, kw_only=True):
    """How the candidate differs from the baseline in one metric."""

    metric: str
    unit: Literal["percent", "points"]
    change: Change
    outcome: Literal["better", "worse", "same", "inconclusive"]
    drift: Change | None  # of both, from the first run to the last, where there clearly is one
    basis: Basis = "runs"


class Comparison(msgspec.Struct, kw_only=True):
    scenario: str | None
    baseline: str
    candidate: str
    outcome: Literal["better", "worse", "trade-off", "same", "inconclusive"] = "inconclusive"
    winner: str | None = None
    reason: str | None = None  # why it is inconclusive
    basis: Basis | None = None  # of the first effect
    confidence: float = CONFIDENCE
    effects: list[Effect] = []
    sequential: bool = False  # one side was measured after the other, on a path that can change


@dataclass
class _Finding:
    metric: Metric
    difference: Estimate
    drift: Estimate | None = None
    below_resolution: bool = False
    basis: Basis = "runs"


class _CannotTell(Exception):
    """The text says what is lacking."""


def compare(inputs: Sequence[Input], baseline: str | None = None) -> list[Comparison]:
    """Compare the inputs of one scenario with the named one, or else with the first."""
    base = next((each for each in inputs if each.name == baseline), inputs[0])
    others = [each for each in inputs if each is not base]
    return [_compare(base, other, len(others)) for other in others]


def _compare(a: Input, b: Input, pairs: int) -> Comparison:
    result = Comparison(scenario=a.scenario, baseline=a.name, candidate=b.name)
    result.sequential = _is_sequential(a, b)
    findings = []
    lacking = None
    for metric in METRICS:
        try:
            if finding := _find(metric, a, b):
                findings.append(finding)
        except _CannotTell as lack:
            if metric is not P95:  # the mean speaks for a short log's latency
                lacking = str(lack)
    if not findings:
        result.reason = lacking or "they have no kind of measurement in common"
        return result
    confidence = 1 - (1 - CONFIDENCE) / (len(findings) * pairs)  # Bonferroni
    result.effects = [_effect(finding, confidence) for finding in findings]
    result.basis = findings[0].basis
    outcomes = {effect.outcome for effect in result.effects}
    if {"better", "worse"} <= outcomes:
        result.outcome = "trade-off"
    elif "better" in outcomes:
        result.outcome, result.winner = "better", b.name
    elif "worse" in outcomes:
        result.outcome, result.winner = "worse", a.name
    elif outcomes == {"same"} and not lacking:
        result.outcome = "same"
    else:
        result.reason = lacking or "no difference stands out from the noise"
    return result


def _scaled(metric: Metric, values: Floats) -> Floats:
    return np.log(np.maximum(values, _FLOOR)) if metric.relative else values


def _per_run(metric: Metric, source: Input) -> tuple[Floats, Floats]:
    """Each run's value, and its start or NaN."""
    found = [(metric.values(run, 1), run.started_s) for run in source.runs]
    known = [(value[0], started) for value, started in found if value is not None]
    table = np.array(known, dtype=np.float64).reshape(-1, 2)
    return table[:, 0], table[:, 1]


def _is_sequential(a: Input, b: Input) -> bool:
    if "lab" in (a.source, b.source):
        return False
    a_s, b_s = ([r.started_s for r in each.runs if r.started_s is not None] for each in (a, b))
    return not (a_s and b_s) or max(a_s) <= min(b_s) or max(b_s) <= min(a_s)


def _blocks(metric: Metric, a: Input, b: Input) -> tuple[Floats, Floats] | None:
    """Those of all runs of each side, if every run is long enough."""
    sides = []
    for source in a, b:
        runs = [each for run in source.runs if (each := metric.values(run, BLOCKS)) is not None]
        if len(runs) < len(source.runs):
            return None
        sides.append(_scaled(metric, np.concatenate(runs)))
    return sides[0], sides[1]


def _find(metric: Metric, a: Input, b: Input) -> _Finding | None:
    (values_a, a_s), (values_b, b_s) = _per_run(metric, a), _per_run(metric, b)
    if not len(values_a) or not len(values_b):
        return None
    if metric is LOSS and not values_a.any() and not values_b.any():
        return None
    if metric.direction:
        _check_senders(metric.direction, *((a, b) if values_a.mean() > values_b.mean() else (b, a)))
    x, y = _scaled(metric, values_a), _scaled(metric, values_b)
    # Only the lab's paths are known to stay as they are from one run to the next.
    steady = a.source == b.source == "lab"
    timed = not (np.isnan(a_s).any() or np.isnan(b_s).any())
    single = len(a.runs) == len(b.runs) == 1
    # A few runs before and after a change say little about the noise; their blocks say more.
    blocks = _blocks(metric, a, b) if single or (timed and _is_sequential(a, b)) else None
    if timed and not _is_sequential(a, b):
        if len(x) + len(y) < 4:
            raise _CannotTell("too few runs to tell a difference from drift; repeat them")
        finding = _Finding(metric, *intervals.beside_trend(x, a_s, y, b_s))
    elif blocks:
        within = (intervals.paired if steady else intervals.wandering)(*blocks)
        finding = _Finding(
            metric, replace(within, value=float(y.mean() - x.mean())), basis="blocks"
        )
    elif len(x) > 1 and len(y) > 1:
        finding = _Finding(metric, (intervals.independent if steady else intervals.wandering)(x, y))
    elif single:
        raise _CannotTell("too few samples for an interval; measure for longer, or repeat")
    else:
        raise _CannotTell("one side has a single run; repeat it")
    if metric is LOSS:
        finding.difference.error = max(finding.difference.error, _counting_error(a, b))
    elif metric.key.endswith("_ms"):
        step = max(probe.resolution_ms for probe in (*a.probes(), *b.probes()))
        finding.below_resolution = (
            step > 0 and float(abs(values_b.mean() - values_a.mean())) <= step
        )
    return finding


def _check_senders(direction: Direction, faster: Input, slower: Input) -> None:
    """A sender also counts what never arrived, so its figure can lose but hardly win."""
    ahead, behind = faster.transfers(direction), slower.transfers(direction)
    alike = all(t.goodput_as_sent and t.packets_sent is None for t in (*ahead, *behind))  # TCP
    if any(transfer.goodput_as_sent for transfer in ahead) and not alike:
        raise _CannotTell(f"{faster.name} tells what was sent, not what arrived")


def _counting_error(a: Input, b: Input) -> float:
    """The error that chance alone gives a difference in loss, even if all parts happen to agree."""
    sent = [sum(len(probe.delay_ms) for probe in each.probes()) for each in (a, b)]
    share = sum(len(probe.replies_ms) for probe in (*a.probes(), *b.probes())) / sum(sent)
    return 100 * math.sqrt(share * (1 - share) * (1 / sent[0] + 1 / sent[1]))


def _change(metric: Metric, estimate: Estimate, confidence: float) -> Change:
    value, low, high = (
        100 * math.expm1(min(x, _LARGEST_LOG)) if metric.relative else min(max(x, -100), 100)
        for x in (estimate.value, *estimate.interval(confidence))
    )
    return Change(value=value, low=low, high=high)


def _stands_out(change: Change, least: float) -> bool:
    return (change.low > 0 or change.high < 0) and abs(change.value) >= least


def _effect(finding: _Finding, confidence: float) -> Effect:
    metric = finding.metric
    least = _LEAST_PERCENT if metric.relative else _LEAST_POINTS
    change = _change(metric, finding.difference, confidence)
    drift = _change(metric, finding.drift, _DRIFT_CONFIDENCE) if finding.drift else None
    effect = Effect(
        metric=metric.key,
        unit="percent" if metric.relative else "points",
        change=change,
        outcome="inconclusive",
        drift=drift if drift and _stands_out(drift, least) else None,
        basis=finding.basis,
    )
    if finding.below_resolution:
        return effect
    if _stands_out(change, least):
        effect.outcome = "better" if (change.value > 0) == metric.higher_is_better else "worse"
    elif -least < change.low and change.high < least:
        effect.outcome = "same"
    return effect
