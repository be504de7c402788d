"""Scenarios' thresholds as figures, and whether a verdict could be chance."""

import math
from collections.abc import Mapping, Sequence

from benchmarks import names
from benchmarks.chance import MOST_RUNS, could_be_chance
from benchmarks.figures import Figure, figure, judge
from mountain.lab import expect
from mountain.lab.scenario import Expectation, Scenario
from mountain.results import Trial
from mountain.results.thresholds import Threshold

Scenarios = dict[str, Scenario]


def judged_arms(scenario: Scenario) -> list[str]:
    return [arm for arm in scenario.arms if any(arm in each.arms for each in scenario.expect)]


def figures(
    chosen: Scenarios, trials: Sequence[Trial], cases: Mapping[str, str] | None = None
) -> list[Figure]:
    """`cases` has titles for scenarios. Thresholds on one measurement share its row."""
    rows: dict[tuple[str, str], Figure] = {}
    for name, scenario in chosen.items():
        for check in expect.check(name, scenario, trials):
            values = {arm: math.nan if v is None else v for arm, v in check.values.items()}
            title = names.of(check.expectation, check.worst)
            shown = {arm: value for arm, value in values.items() if arm != "idle"}
            new = figure((cases or {}).get(name, f"`{name}`"), title, shown, check.runs)
            new.on = f"Linux {trials[0].kernel}"
            verdict = judge(_target(check.expectation), values)
            verdict.too_close = check.runs >= MOST_RUNS and _in_doubt(check, scenario, trials)
            rows.setdefault((name, title), new).verdicts.append(verdict)
    return list(rows.values())


def _target(wanted: Expectation) -> Threshold:
    """Without what it measures, which the row's name says."""
    return Threshold(**{field: getattr(wanted, field) for field in Threshold.__struct_fields__})


def arms_in_doubt(name: str, scenario: Scenario, trials: Sequence[Trial]) -> list[str]:
    doubtful = [c for c in expect.check(name, scenario, trials) if _in_doubt(c, scenario, trials)]
    return sorted({arm for check in doubtful for arm in check.expectation.arms})


def _in_doubt(check: expect.Check, scenario: Scenario, trials: Sequence[Trial]) -> bool:
    wanted = check.expectation
    by_run: dict[int, dict[str, float]] = {}
    for trial in trials:
        if trial.scenario == check.scenario and trial.arm in wanted.arms:
            value = expect.measure(trial, scenario, wanted, check.worst)
            by_run.setdefault(trial.repeat, {})[trial.arm] = value
    met = [
        wanted.is_met({arm: v - values.get(wanted.above or "", 0) for arm, v in values.items()})
        for values in by_run.values()
        if values.keys() == wanted.arms
    ]
    return not (check.passed and all(met)) and could_be_chance(met.count(check.passed), len(met))
