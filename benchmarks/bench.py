"""What a part is given to measure with: guests, and the lab's trials."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks import chance
from benchmarks import scenarios as judging
from benchmarks.figures import Figure
from benchmarks.scenarios import Scenarios
from mountain.base import progress
from mountain.build import build_kernel
from mountain.build.flavours import find_flavour
from mountain.lab import catalog, run
from mountain.results import Trial
from mountain.vm.machine import Machine, require_engine

RUNS = 3
SEED = 1


@dataclass(frozen=True)
class Bench:
    folder: Path  # for this part's trials
    storing: bool = False  # whether the figures are for the docs
    exact_runs: int | None = None
    parallel: int | None = None
    kernels: Mapping[str, Path] = field(default_factory=dict)  # images in place of flavours
    traces: Path | None = None
    seed: int | None = None  # for drawing random paths

    @property
    def runs(self) -> int:
        return self.exact_runs or RUNS

    def machine(self, flavour: str = "uml", series: str | None = None) -> Machine:
        user_mode = find_flavour(flavour).user_mode
        require_engine(user_mode=user_mode)
        image = self.kernels.get(flavour) or build_kernel(flavour, series=series).image
        return Machine(image, user_mode=user_mode)

    def trials(
        self,
        chosen: Scenarios,
        machine: Machine | None = None,
        *,
        first_runs: int = RUNS,
        every_arm: bool = False,
        elsewhere: Mapping[str, Machine] | None = None,
    ) -> list[Trial]:
        """Unless `every_arm`, one that no target names runs once. A row in doubt gets more runs.

        `elsewhere` has the arms that run on another machine.
        """
        machine = machine or self.machine()
        runs = self.exact_runs or first_runs
        todo = [
            job
            for job in run.jobs(chosen, (), runs, SEED)
            if every_arm or job.repeat == 1 or job.arm in judging.judged_arms(job.scenario)
        ]
        trials: list[Trial] = []
        while todo:
            places = {job: (elsewhere or {}).get(job.arm, machine) for job in todo}
            for place in {id(each): each for each in places.values()}.values():
                trials += self._run([job for job in todo if places[job] is place], place)
            if self.exact_runs or runs >= chance.MOST_RUNS:
                break
            runs = max(2 * runs, RUNS)
            done = {(trial.scenario, trial.arm, trial.repeat) for trial in trials}
            todo = [
                job
                for name, scenario in chosen.items()
                if (arms := judging.arms_in_doubt(name, scenario, trials))
                for job in run.jobs({name: scenario}, arms, runs, SEED)
                if (name, job.arm, job.repeat) not in done
            ]
        return trials

    def compare(self, chosen: Scenarios, machine: Machine | None = None) -> list[Figure]:
        return judging.figures(chosen, self.trials(chosen, machine))

    def _run(self, todo: Sequence[run.Job], machine: Machine) -> list[Trial]:
        run.require_programs(todo, machine.arch)
        folder = self.folder / run.fingerprint(machine)[:12]
        return run.run(todo, machine, folder, parallel=self.parallel)


Part = Callable[[Bench], Iterable[Figure]]


def decided(part: Part, bench: Bench) -> list[Figure]:
    """Measure a part, and measure it again while a miss could be chance."""
    rows = [[row] for row in part(bench)]
    done = 1
    while not bench.exact_runs and done < chance.MOST_RUNS:
        if not (doubtful := [n for n, each in enumerate(rows) if chance.in_doubt(each)]):
            break
        wanted = max(2 * done, chance.FEWEST_RUNS)
        for number in range(done + 1, wanted + 1):
            progress.say(f"A miss could be chance: measurement {number} of {wanted}")
            again = list(part(replace(bench, folder=bench.folder / str(number))))
            for n in doubtful:
                rows[n].append(again[n])
        done = wanted
    return [chance.middle(each) if each[1:] else each[0] for each in rows]


def shipped(specs: str, flavour: str = "uml") -> Part:
    """The part that has a figure for each threshold of these scenarios."""
    return lambda bench: bench.compare(catalog.select(specs.split()), bench.machine(flavour))
