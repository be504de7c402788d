"""What a command will change, worked out in full before the first change."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import ParamSpec

from mountain.base.errors import MountainError

_P = ParamSpec("_P")


@dataclass(frozen=True)
class Step:
    description: str  # empty for one that only serves the others, and is no change of its own
    action: Callable[[], object]


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    outcome: list[str] = field(default_factory=list)  # true once the steps are done
    undo: list[Callable[[], object]] = field(default_factory=list)  # last first, if a step fails

    @property
    def changes(self) -> list[str]:
        return [step.description for step in self.steps if step.description]

    def add(
        self, description: str, action: Callable[_P, object], *args: _P.args, **kwargs: _P.kwargs
    ) -> None:
        self.steps.append(Step(description, partial(action, *args, **kwargs)))

    def on_failure(self, action: Callable[_P, object], *args: _P.args, **kwargs: _P.kwargs) -> None:
        """The action must be harmless if the step that it undoes was never reached."""
        self.undo.append(partial(action, *args, **kwargs))

    def extend(self, other: "Plan") -> None:
        self.steps += other.steps
        self.warnings += other.warnings
        self.outcome += other.outcome
        self.undo += other.undo

    def carry_out(self, announce: Callable[[str], None] = lambda description: None) -> None:
        try:
            for step in self.steps:
                if step.description:
                    announce(step.description)
                step.action()
        except BaseException:
            for action in reversed(self.undo):
                with contextlib.suppress(MountainError, OSError):
                    action()
            raise
