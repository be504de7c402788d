"""Measure bbr3 and the download brake against their targets, into docs/figures.md."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click
from figures import checks, pages, parts, runs
from figures.pages import Table

from mountain.build import build_kernel
from mountain.cli.lab_output import subject
from mountain.lab import catalog, expect, run
from mountain.lab.scenario import Scenario
from mountain.lab.vm import Machine

PAGE = pages.DOCS / "figures.md"
BLOCKS = {
    "reference": "wan:reference drop:reference rival:reference random-loss:reference",
    "upload-gains": "wan shallow drop stream trace",
    "upload-harm": (
        "rival rival-joins:all rival-first:all wifi wifi:acks random-loss policer satellite "
        "reroute staggered transfers"
    ),
    "download-gains": "download:all staggered:down video live-video drop:down trace:down",
    "download-harm": (
        "rival:down wifi:down wifi:down-acks reroute:down random-loss:down random-loss:down-bbr "
        "satellite:down lan slow-reader transfers:down"
    ),
    "recorded": "trace trace:down",
    "both": "game-night:all",
    "crowd": "crowd:all",
    "sweep": "sweep",
    "cpu": "unshaped",
}
RECORDED = [
    "ATT-LTE-driving-2016.down",
    "ATT-LTE-driving-2016.up",
    "Verizon-LTE-short.down",
    "Verizon-LTE-short.up",
    "starlink-autobahn-throughput.csv",
]


@dataclass
class Bench:
    uml: Path | None
    qemu: Path | None
    recorded: Sequence[Path]
    repeats: int

    def measure(self, block: str) -> parts.Results:
        traces = self.recorded if block == "recorded" else ()
        scenarios = catalog.select(BLOCKS[block].split(), seed=runs.SEED, traces=traces)
        if block == "cpu":  # only QEMU counts instructions
            machine = Machine(self.qemu or build_kernel("lab").image)
        else:
            machine = runs.user_mode(self.uml)
        release, found = _check(scenarios, machine, 1 if block == "sweep" else self.repeats)
        missed = {c.scenario: scenarios[c.scenario] for c in found if not c.passed}
        if block == "sweep" and missed:
            found = [c for c in found if c.scenario not in missed]
            found += _check(missed, machine, runs.REPEATS)[1]
        for downloads in (False, True):  # their arms differ, so each has its own table
            if own := [c for c in found if (c.expectation.arm == "mountain") == downloads]:
                yield _table(own, scenarios, release)
        yield from map(checks.figure, found)


def _check(
    scenarios: dict[str, Scenario], machine: Machine, repeats: int
) -> tuple[str, list[expect.Check]]:
    """The kernel's release, and every threshold. An arm that none of them names runs once."""
    todo = run.jobs(scenarios, (), repeats, runs.SEED)
    trials = runs.trials([job for job in todo if job.repeat == 1 or runs.is_judged(job)], machine)
    return trials[0].kernel, [c for each in scenarios.items() for c in expect.check(*each, trials)]


def _table(found: Sequence[expect.Check], scenarios: dict[str, Scenario], release: str) -> Table:
    arms = list(dict.fromkeys(arm for c in found for arm in c.values if arm != "idle"))
    rows, previous = [], ""
    for check in found:
        wanted = check.expectation
        name = f"`{check.scenario}`" if check.scenario != previous else ""
        if name and check.scenario.startswith("sweep"):
            name += f" {scenarios[check.scenario].description}"
        previous = check.scenario
        cells = {arm: checks.number(check.values.get(arm)) for arm in arms}
        cells[wanted.arm] = f"**{cells[wanted.arm]}**"
        target = "; is ".join(filter(None, [checks.target(wanted), checks.share(check)]))
        verdict = "met" if check.passed else "**missed**"
        rows.append([name, subject(wanted), *cells.values(), str(check.runs), target, verdict])
    header = [f"Scenario, on {release}", "Metric", *(f"`{arm}`" for arm in arms)]
    return Table([*header, "Runs", "Target", ""], rows, labels=2)


@click.command(help=__doc__)
@click.argument("chosen", nargs=-1, type=click.Choice(list(BLOCKS)))
@click.option(
    "--traces",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help=f"For the part `recorded`: a folder with {', '.join(RECORDED)}.",
)
@click.option("--uml", type=runs.IMAGE, help="A uml image.")
@click.option("--qemu", type=runs.IMAGE, help="A lab image.")
@click.option("--repeat", type=click.IntRange(1, runs.REPEATS), default=runs.REPEATS)
def main(
    chosen: Sequence[str], traces: Path | None, uml: Path | None, qemu: Path | None, repeat: int
) -> None:
    if not traces and "recorded" in chosen:
        raise click.UsageError("the part `recorded` needs --traces")
    if not traces and not chosen:
        click.echo("Without --traces, the recorded links are not measured.", err=True)
        chosen = [block for block in BLOCKS if block != "recorded"]
    bench = Bench(uml, qemu, [traces / name for name in RECORDED] if traces else [], repeat)
    todo = {block: partial(bench.measure, block) for block in chosen or BLOCKS}
    parts.run(PAGE, todo, standard=runs.standard(uml, qemu, repeats=repeat))
