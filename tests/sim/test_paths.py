"""Both brakes in the simulator, on named paths and on random ones."""

from dataclasses import replace
from statistics import median

import pytest

from mountain.base import folders

from . import cases, simulator

RANDOM_PATHS = 500


@pytest.fixture(scope="module")
def program(compiled):
    return compiled("kernel/sim", "sim")


@pytest.fixture(scope="module")
def measured(program):
    todo = [(name, use) for name in cases.CASES for use in cases.USES]
    described = [replace(cases.CASES[name][0], **cases.USES[use]) for name, use in todo]
    return dict(zip(todo, simulator.measure(program, described, (1, 2, 3)), strict=True))


@pytest.mark.parametrize("use", cases.USES)
@pytest.mark.parametrize("name", cases.CASES)
def test_a_named_path(measured, name, use):
    assert not cases.misses(name, use, measured)


def test_no_random_path_is_much_slower_than_stock(program):
    described = [cases.random_path(seed) for seed in range(RANDOM_PATHS)]
    shares = [simulator.share(each) for each in simulator.measure(program, described)]
    assert {seed: share for seed, share in enumerate(shares) if share < 0.85} == {}
    assert median(shares) >= 0.95


def test_every_decision_is_taken_on_some_path_and_is_in_the_manual(measured):
    counts = [each["mountain"] for each in measured.values()]
    reasons = [name for name in counts[0] if name.startswith("reason ")]
    assert reasons
    assert [name for name in reasons if not any(count[name] for count in counts)] == []
    page = (folders.kernel_dir().parent / "docs/reference/counters.md").read_text()
    assert [name for name in reasons if f"`rx_{name.split()[1]}`" not in page] == []


def test_a_run_does_not_depend_on_the_runs_before_it(program):
    lines = [cases.random_path(seed).text("mountain") for seed in range(40)]
    assert simulator.run(program, lines) == simulator.run(program, lines[::-1])[::-1]


def test_the_sanitizers_find_nothing(compiled):
    program = compiled("kernel/sim", "sim", sanitized=True)
    slow = [path for path, _ in cases.CASES.values() if path.data["mbit"] <= 50]
    lines = [replace(p, **use).text("mountain") for p in slow for use in cases.USES.values()]
    assert len(simulator.run(program, lines)) == len(lines) > 0
