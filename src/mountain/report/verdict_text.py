"""A comparison in words."""

from mountain.base.text import listed
from mountain.report.metrics import BLOCKS, METRICS
from mountain.report.verdict import Change, Comparison, Effect

_LABELS = {metric.key: metric.label for metric in METRICS}
_LARGE = {"percent": 10, "points": 1}
_TOO_WIDE = {"percent": 40, "points": 5}  # for an interval around zero to say anything
_BOUNDLESS = 1000  # percent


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


def rows(comparison: Comparison, runs: int) -> list[tuple[str, dict[str, str]]]:
    """For each metric: its name, and its cells by their column."""
    found = []
    for e in comparison.effects:
        judged = {"interval": _interval(e, e.change), "outcome": e.outcome}
        if e.outcome == "inconclusive" and e.change.high - e.change.low > _TOO_WIDE[e.unit]:
            few = "one run" if runs == 1 else f"{runs} runs"
            judged = {"interval": "-", "outcome": f"{few} cannot tell"}
        found.append((_LABELS[e.metric], {"change": _amount(e, e.change.value), **judged}))
    return found


def drifts(comparison: Comparison) -> list[str]:
    return [
        f"Drift: {_LABELS[e.metric]} moved {_amount(e, e.drift.value)} ({_interval(e, e.drift)}) "
        f"during the runs of {comparison.baseline} and {comparison.candidate}; "
        "the verdict allows for that."
        for e in comparison.effects
        if e.drift
    ]


def basis(comparison: Comparison) -> str:
    bases = {effect.basis for effect in comparison.effects}
    over = "the runs" if bases == {"runs"} else f"{BLOCKS} blocks of each run"
    over += ", or over the runs where blocks are too short" * (len(bases) > 1)
    text = f"Intervals hold with {comparison.confidence:.0%} confidence for all rows, over {over}."
    if comparison.sequential:
        text += " The sides did not take turns, so a change in the line itself would look the same."
    return text


def _doubts(comparison: Comparison) -> str:
    """Name the large changes that are too noisy to count, since a win may hide a price."""
    large = [
        effect
        for effect in comparison.effects
        if effect.outcome == "inconclusive" and abs(effect.change.value) >= _LARGE[effect.unit]
    ]
    return f" Too noisy to judge: {_listed(large)}." if large else ""


def _listed(effects: list[Effect]) -> str:
    return listed([f"{_LABELS[e.metric]} ({_amount(e, e.change.value)})" for e in effects])


def _amount(effect: Effect, value: float) -> str:
    if effect.unit == "points":
        return f"{value:+.2f} pt"
    if value >= 1e6:
        return "unbounded"
    return f"{value:+,.0f}%" if value >= 10 or -99 < value <= -10 else f"{value:+.1f}%"


def _interval(effect: Effect, change: Change) -> str:
    if change.low > 0 and change.high > max(_BOUNDLESS, 3 * change.value):
        return f"at least {_amount(effect, change.low)}"
    return f"{_amount(effect, change.low)} to {_amount(effect, change.high)}"
