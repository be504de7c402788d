"""Turn the paths that a user names into inputs."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from mountain.base.errors import MountainError
from mountain.base.text import printable
from mountain.report.model import Input
from mountain.report.readers import read_log
from mountain.report.trials import inputs_of
from mountain.results import SUFFIX, load_run, load_trial


def load(paths: Sequence[Path]) -> list[Input]:
    """Run folders, single trials and logs, named so that no two of a scenario are alike."""
    found: list[tuple[Input, Path]] = []  # each with a longer name, in case its own is taken
    logs: list[list[Input]] = []
    trials = [path for path in paths if path.name.endswith(SUFFIX)]
    for path in paths:
        if path.is_dir():
            found += [(each, path / each.name) for each in inputs_of(load_run(path))]
        elif path not in trials:
            logs.append(read_log(path))
            found += [(each, path) for each in logs[-1]]
        elif path is trials[0]:  # together they are one run
            chosen = sorted(map(load_trial, dict.fromkeys(trials)), key=lambda t: t.started)
            found += [(each, path.parent / each.name) for each in inputs_of(chosen)]
    _set_apart(logs)
    uses = Counter((each.scenario, each.name) for each, _ in found)
    seen: Counter[tuple[str | None, str]] = Counter()
    for each, longer in found:
        name = each.name if uses[each.scenario, each.name] == 1 else str(longer)
        seen[each.scenario, name] += 1
        number = seen[each.scenario, name]
        each.name = name if number == 1 else f"{name} ({number})"
    return [each for each, _ in found]


def _set_apart(logs: list[list[Input]]) -> None:
    """Name a scenario after what tells the tests of one file apart, so that like meets like."""
    telling: set[tuple[str, str]] = set()
    for log in logs:
        traits = {(each.source, *trait) for each in log for trait in each.traits.items()}
        values = Counter((source, key) for source, key, _ in traits)
        telling |= {trait for trait, count in values.items() if count > 1}
    tools = any(len({each.source for each in log}) > 1 for log in logs)
    for each in chain.from_iterable(logs):
        words = [value for key, value in each.traits.items() if (each.source, key) in telling]
        each.scenario = ", ".join(filter(None, [each.source * tools, *words])) or None


def of_scenario(inputs: Sequence[Input], scenario: str) -> list[Input]:
    if chosen := [each for each in inputs if each.scenario == scenario]:
        return chosen
    known = ", ".join(dict.fromkeys(each.scenario for each in inputs if each.scenario))
    raise MountainError(printable(f"no scenario {scenario}; these results have {known or 'none'}"))


def name_of(inputs: Sequence[Input], wanted: str) -> str:
    """The input that the user means by an arm's name or a log's path."""
    names = dict.fromkeys(each.name for each in inputs)
    for name in (wanted, str(Path(wanted)), Path(wanted).name):
        if name in names:
            return name
    raise MountainError(printable(f"no input is called {wanted}; choose from {', '.join(names)}"))
