"""One measured number, and the target that it is held to."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    low: float | None = None
    high: float | None = None

    @property
    def missed(self) -> bool:
        """NaN, which stands for no measurement, misses any target."""
        return not (
            (self.low is None or self.value >= self.low)
            and (self.high is None or self.value <= self.high)
        )

    def __str__(self) -> str:
        bounds = ((">=", self.low), ("<=", self.high))
        target = " ".join(f"{sign} {bound:.4g}" for sign, bound in bounds if bound is not None)
        verdict = target and ("MISSED" if self.missed else "met")
        return f"{self.name:68} {self.value:9.2f}  {target:9} {verdict}".rstrip()
