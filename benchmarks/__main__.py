"""Measure the figures of docs/results, and render its pages from them."""

import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import msgspec

from benchmarks import CHECKOUT, figures, pages, parts, readme
from benchmarks.bench import Bench, Part, decided
from benchmarks.figures import Figure
from mountain.base import files, progress
from mountain.base.errors import MountainError
from mountain.build import debian, series

RUNS = CHECKOUT / "runs/benchmarks"
_SOURCES = ["kernel", "daemon", "rigs", "src", "benchmarks/*.py", "benchmarks/parts"]
_IMAGE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)
_FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command("list")
def list_parts() -> None:
    """Name the parts. Those of the README have a star."""
    for name in parts.find():
        click.echo(name + " *" * (name in readme.PARTS))


@main.command()
@click.argument("names", metavar="[PAGE | PAGE/PART]...", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every part, which takes many hours.")
@click.option("--repeat", "exact_runs", type=click.IntRange(1), help="Exactly this many runs.")
@click.option("--jobs", "parallel", type=click.IntRange(1), help="Guests at once.")
@click.option("--traces", type=_FOLDER, help="The folder of the recorded links.")
@click.option("--print-only", is_flag=True, help="Leave the stored figures as they are.")
@click.option("--seed", type=int, help="Draw other random paths, and only print.")
@click.option(
    "--kernel",
    "kernels",
    type=(str, _IMAGE),
    multiple=True,
    metavar="FLAVOUR IMAGE",
    help="Boot this image in place of a flavour, and only print.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def run(
    names: Sequence[str],
    everything: bool,
    print_only: bool,
    kernels: Sequence[tuple[str, Path]],
    as_json: bool,
    **options: Any,
) -> None:
    """Measure and store figures: by default, those of the README.

    The exit status is 1 if a target is missed or a part fails.
    """
    known = parts.find()
    chosen = _choose(known, list(known) if everything else names or readme.PARTS)
    if not options["traces"] and (recorded := {n for n in chosen if "/recorded" in n} - {*names}):
        progress.say("Without --traces, the recorded links are not measured.")
        chosen = [name for name in chosen if name not in recorded]
    usual = debian.default_series() == series.known_series()[0] and options["seed"] is None
    storing = usual and not kernels and not print_only
    if not storing:
        progress.say("The stored figures stay as they are.")
    folder = RUNS / files.fingerprint(CHECKOUT, _SOURCES)
    bench = Bench(folder, storing, kernels=dict(kernels), **options)

    measured: dict[str, list[Figure]] = {}
    for name in chosen:
        progress.say(f"Measuring {name}")
        try:
            measured[name] = _measure(name, known[name], replace(bench, folder=folder / name))
        except (MountainError, OSError, subprocess.SubprocessError) as error:
            progress.say(f"Error in {name}: {error}")
        else:
            click.echo(f"\n## {name}\n\n{pages.tables(measured[name])}\n", err=as_json)
    if as_json:
        click.echo(msgspec.json.format(msgspec.json.encode(measured)))
    trouble = [f"{name} was not measured" for name in chosen if name not in measured]
    for name, rows in measured.items():
        trouble += [f"{name} missed: {row.case} {row.name}" for row in rows if row.missed]
    if trouble:
        raise click.ClickException("\n".join(trouble))


def _choose(known: dict[str, Part], names: Sequence[str]) -> list[str]:
    chosen = []
    for name in names:
        if not (found := [each for each in known if name in (each, each.partition("/")[0])]):
            raise click.UsageError(f"there is no page or part {name}; `list` names them")
        chosen += found
    return list(dict.fromkeys(chosen))


def _measure(name: str, part: Part, bench: Bench) -> list[Figure]:
    """A part that has been measured for the docs on these sources is not measured again."""
    if not bench.storing:
        return decided(part, bench)
    kept = bench.folder / f"figures-{bench.exact_runs or 'decided'}.jsonl"
    if kept.exists():
        progress.say(f"It was measured earlier. To measure it again, delete {bench.folder}")
    else:
        figures.save(kept, decided(part, bench))
    figures.save(figures.path_of(name), rows := figures.load(kept))
    return rows


@main.command()
def render() -> None:
    """Write the stored figures into the pages and the README."""
    texts = {page: pages.rendered(page) for page in sorted(pages.RESULTS.glob("*.md"))}
    front = CHECKOUT / "README.md"
    texts[front] = readme.rendered(front.read_text("utf-8"))
    for page, text in texts.items():
        if text != page.read_text("utf-8"):
            files.write(page, text.encode())
            progress.say(f"Wrote {page.relative_to(CHECKOUT)}")


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
