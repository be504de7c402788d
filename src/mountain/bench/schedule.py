"""The order of the steps."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mountain.bench.arms import Arm
from mountain.bench.request import Request

Phase = Literal["idle", "upload", "download", "command", "ping"]

_ROUNDS = 3  # with two, the verdict misses most gains of a fifth


@dataclass(frozen=True)
class Step:
    phase: Phase
    scenario: str
    target: int  # its place among the run's targets
    arm: Arm
    repeat: int

    def __str__(self) -> str:
        return f"{self.scenario}, {self.arm.name}, run {self.repeat}"


def steps(request: Request, arms: Sequence[Arm]) -> list[Step]:
    """Each round is the baseline, the other arms and the baseline again, so that drift shows."""
    kinds: list[tuple[Phase, str, int]]
    if request.mode == "ping":
        suffix = " with every CPU loaded" if request.cpu_load else ""
        kinds = [("ping", f"ping {name}{suffix}", i) for i, name in enumerate(request.targets)]
    elif request.mode == "while":
        kinds = [("idle", "idle", 0), ("command", "loaded", 0)]
    else:
        kinds = [("idle", "idle", 0), ("upload", "upload", 0), ("download", "download", 0)]
    compared = len(arms) > 1
    rounds = request.rounds or (_ROUNDS if compared or request.mode != "ping" else 1)
    repeats: Counter[str] = Counter()
    found = []
    for arm in [*arms, *arms[:compared]] * rounds:
        repeats[arm.name] += 1
        found += [Step(*kind, arm, repeats[arm.name]) for kind in kinds]
    return found


def seconds(step: Step, request: Request) -> float:
    if step.phase == "ping":
        return request.count * request.interval_s
    return request.idle_s if step.phase == "idle" else request.load_s
