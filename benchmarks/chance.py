"""Tell a miss from chance."""

import math

from benchmarks.figures import Figure

FEWEST_RUNS = 6  # with which the sign test can decide
MOST_RUNS = 48
_CHANCE = 0.025


def could_be_chance(agreeing: int, runs: int) -> bool:
    """The sign test: would tosses of a coin often agree with the verdict as well as the runs do?"""
    return sum(math.comb(runs, n) for n in range(agreeing, runs + 1)) > _CHANCE * (1 << runs)


def in_doubt(measurements: list[Figure]) -> bool:
    """Whether a row that missed at first needs more measurements.

    A scenario's row never does, because the lab has already repeated its runs.
    """
    first, misses = measurements[0], sum(row.missed for row in measurements)
    untested = first.missed and (first.runs or 1) < FEWEST_RUNS
    return untested and could_be_chance(max(misses, len(measurements) - misses), len(measurements))


def middle(measurements: list[Figure]) -> Figure:
    """The median measurement of a row that missed at first, or the worse of the middle two."""
    target = next(verdict.target for verdict in measurements[0].verdicts if not verdict.met)

    def badness(row: Figure) -> tuple[bool, float]:
        value = row.values[target.arm] or 0
        return row.missed, -value if target.max is None else value

    row = sorted(measurements, key=badness)[len(measurements) // 2]
    for verdict in row.verdicts:
        verdict.too_close = in_doubt(measurements)
    row.runs = (row.runs or 1) * len(measurements)
    return row
