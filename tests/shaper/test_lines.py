"""The shaper's reasoning in the simulator, on named lines and on random ones, and fuzzed."""

import subprocess
from statistics import median

import numpy as np
import pytest

from . import cases, drawn, simulator
from .simulator import NONE, SHAPER


@pytest.fixture(scope="module")
def program(compiled):
    return [compiled("tests/shaper", "sim")]


@pytest.mark.parametrize("name", cases.CASES)
def test_a_named_line(program, name):
    text, figures = cases.CASES[name]
    found = cases.medians(figures, simulator.run(program, cases.lines(text, (1, 2, 3))))
    assert [row for row in found if not row[2] <= row[1] <= row[3]] == []


@pytest.mark.parametrize("kind", ["clean", "managed"])
def test_random_lines_keep_their_speed(program, kind):
    lines = [text for found, text in map(drawn.line, range(100)) if found == kind]
    runs = simulator.run(program, [f"arm={arm} {text}" for text in lines for arm in (NONE, SHAPER)])
    shares = [
        min(shaped.mbit(way) / plain.mbit(way) for way in cases.WAYS if plain.mbit(way))
        for plain, shaped in zip(runs[::2], runs[1::2], strict=True)
    ]
    assert min(shares) >= 0.85
    assert median(shares) >= 0.94  # the limit is 3.5% to 6% below the capacity


def test_an_hour_of_changing_load_shows_no_drift(program):
    load = "flow down=1 count=3 bytes=4e6 every_ms=47000 flow down=0 bytes=2e6 every_ms=31000"
    text = cases.line(f"arm={SHAPER}", load, down=8, up=2, seconds=3600)
    (run,) = simulator.run(program, [text])
    quarters = [(start, start + 900) for start in range(0, 3600, 900)]
    assert np.ptp([run.p95_ms(*each) for each in quarters]) < 3
    assert run.limits == pytest.approx([2, 8], rel=0.15)


def test_the_sanitizers_find_nothing(compiled):
    program = [compiled("tests/shaper", "sim", sanitized=True)]
    lines = [f"arm={SHAPER} {drawn.line(seed)[1]}" for seed in range(15)]
    assert len(simulator.run(program, lines)) == len(lines)


def test_the_fuzzer_reaches_every_kind_of_packet_and_finds_nothing(compiled):
    program = compiled("tests/shaper", "fuzz", sanitized=True)
    for seed in range(10):
        printed = subprocess.check_output([program, str(seed), "200000"], text=True)
        assert min(map(int, printed.split())) > 1000
