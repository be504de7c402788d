"""Figures from the lab's scenarios."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from lossy_bench.figure import Figure
from mountain.build.stock import build_stock
from mountain.lab import catalog, expect, run
from mountain.lab.vm import Machine
from mountain.report.stats import goodput_mbit

WORST_RUN_MBIT = 45
_FULL_RATE = ("lossy", "lossy-far")


def measure(
    machine: Machine, folder: Path, specs: Sequence[str], arms: Sequence[str], repeats: int
) -> Iterator[Figure]:
    """Every arm's median goodput, or its value of each metric that has a threshold."""
    for name, scenario in catalog.select(specs).items():
        jobs = run.jobs({name: scenario}, arms, repeats, seed=1)
        run.require_programs(jobs)
        trials = run.run(jobs, machine, folder, parallel=1)
        checks = list(expect.check(name, scenario, trials))
        for check in checks:
            wanted = check.expectation
            value = check.values[wanted.arm]
            label = f"{name}, {wanted.arm}: {wanted.metric}"
            yield Figure(label, float("nan") if value is None else value, check.low, check.high)
        shown = {(check.expectation.arm, check.expectation.metric) for check in checks}
        for arm in dict.fromkeys(trial.arm for trial in trials):
            for check in checks:
                metric, value = check.expectation.metric, check.values[arm]
                if (arm, metric) not in shown and value is not None:
                    shown.add((arm, metric))
                    yield Figure(f"{name}, {arm}: {metric}", value)
            rates = [
                goodput_mbit([flow for flow in trial.flows if not flow.cross_traffic])
                for trial in trials
                if trial.arm == arm
            ]
            if all(check.expectation.metric != "goodput_mbit" for check in checks):
                yield Figure(f"{name}, {arm}: goodput_mbit", statistics.median(rates))
            if name in _FULL_RATE and arm == "lossy-both":
                yield Figure(f"{name}, {arm}: worst run, Mbit/s", min(rates), WORST_RUN_MBIT)


def on_stock(folder: Path, repeats: int) -> Iterator[Figure]:
    """The targets are for the patched kernel, so these figures are only stated."""
    kernel = build_stock("uml", ["CONFIG_MOUNTAIN", "CONFIG_MOUNTAIN_LOSSY"])
    machine = Machine(kernel.image, user_mode=True)
    for figure in measure(machine, folder, ["lossy"], ["lossy-both"], repeats):
        yield Figure(f"module on stock Linux, {figure.name}", figure.value)
