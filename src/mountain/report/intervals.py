"""The uncertainty of a difference between two sets of values. scipy is imported on first use."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mountain.results.stats import Floats


@dataclass
class Estimate:
    value: float
    error: float  # the standard error
    freedom: float  # degrees of freedom

    def interval(self, confidence: float) -> tuple[float, float]:
        from scipy.special import stdtrit

        half = float(stdtrit(self.freedom, (1 + confidence) / 2)) * self.error
        return self.value - half, self.value + half


def independent(a: Floats, b: Floats) -> Estimate:
    """Welch's estimate of b - a, from values whose errors average out."""
    var_a, var_b = float(a.var(ddof=1)) / len(a), float(b.var(ddof=1)) / len(b)
    spread = var_a**2 / (len(a) - 1) + var_b**2 / (len(b) - 1)
    freedom = (var_a + var_b) ** 2 / spread if spread else len(a) + len(b) - 2
    return Estimate(float(b.mean() - a.mean()), math.sqrt(var_a + var_b), freedom)


def paired(a: Floats, b: Floats) -> Estimate:
    """b - a, from values that met the same events in the same order."""
    changes = b - a
    error = float(changes.std(ddof=1)) / math.sqrt(len(changes))
    return Estimate(float(changes.mean()), error, len(changes) - 1)


def wandering(a: Floats, b: Floats) -> Estimate:
    """b - a, for a path that may have changed between the two as much as it did within each.

    Drift does not average out, so the error is that of one value and not that of their mean.
    """
    return replace(independent(a, b), error=math.sqrt(a.var(ddof=1) + b.var(ddof=1)))


def beside_trend(a: Floats, a_s: Floats, b: Floats, b_s: Floats) -> tuple[Estimate, Estimate]:
    """Fit one straight drift to both. Return b - a, and the drift from first value to last."""
    values, times = np.concatenate([a, b]), np.concatenate([a_s, b_s])
    is_b = np.concatenate([np.zeros(len(a)), np.ones(len(b))])
    design = np.column_stack([np.ones(len(values)), is_b, (times - times.min()) / np.ptp(times)])
    fit = np.linalg.lstsq(design, values, rcond=None)[0]
    freedom = len(values) - 3
    variance = float(np.square(values - design @ fit).sum()) / freedom
    errors = np.sqrt(variance * np.diag(np.linalg.inv(design.T @ design)))
    difference, drift = (Estimate(float(fit[i]), float(errors[i]), freedom) for i in (1, 2))
    return difference, drift
