"""A comparison in words."""

from mountain.report.metrics import BLOCKS, METRICS
from mountain.report.verdict import Change, Comparison, Effect

_LABELS = {metric.key: metric.label for metric in METRICS}
_LARGE = {"percent": 10, "points": 1}


def headline(comparison: Comparison) -> str:
    baseline, candidate = comparison.baseline, comparison.candidate
    gains, losses = (
        _listed([effect for effect in comparison.effects if effect.outcome == outcome])
        for outcome in ("better", "worse")
    )
    match comparison.outcome:
        case "better":
            return f"{candidate} is better than {baseline} in {gains}.{_doubts(comparison)}"
        case "worse":
            return f"{candidate} is worse than {baseline} in {losses}.{_doubts(comparison)}"
        case "trade-off":
            return (
                f"a trade-off: {candidate} is better than {baseline} in {gains}, worse in {losses}."
            )
        case "same":
            return f"{candidate} and {baseline} are the same for practical purposes."
        case "inconclusive":
            return f"inconclusive for {candidate} against {baseline}: {comparison.reason}."


def rows(comparison: Comparison) -> list[list[str]]:
    """For each metric: its name, the change, the interval and the outcome."""
    return [
        [_LABELS[e.metric], _amount(e, e.change.value), _interval(e, e.change), e.outcome]
        for e in comparison.effects
    ]


def drifts(comparison: Comparison) -> list[str]:
    return [
        f"Drift: {_LABELS[e.metric]} moved {_amount(e, e.drift.value)} ({_interval(e, e.drift)}) "
        f"during the runs of {comparison.baseline} and {comparison.candidate}; "
        "the verdict allows for that."
        for e in comparison.effects
        if e.drift
    ]


def basis(comparison: Comparison) -> str:
    over = "the runs" if comparison.basis == "runs" else f"{BLOCKS} blocks of each single run"
    return f"Intervals are {comparison.confidence:.0%} for all rows together, over {over}."


def _doubts(comparison: Comparison) -> str:
    """Name the large changes that are too noisy to count, since a win may hide a price."""
    large = [
        effect
        for effect in comparison.effects
        if effect.outcome == "inconclusive" and abs(effect.change.value) >= _LARGE[effect.unit]
    ]
    return f" Too noisy to judge: {_listed(large)}." if large else ""


def _listed(effects: list[Effect]) -> str:
    items = [f"{_LABELS[e.metric]} ({_amount(e, e.change.value)})" for e in effects]
    return " and ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def _amount(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return f"{value:+.2f} pt"
    if value >= 1e6:
        return "unbounded"
    return f"{value:+,.0f}%" if value >= 10 or -99 < value <= -10 else f"{value:+.1f}%"


def _interval(effect: Effect, change: Change) -> str:
    return f"{_amount(effect, change.low)} to {_amount(effect, change.high)}"
