"""The command line of scripts/bench-lossy."""

import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import click

from lossy_bench import copies, scenarios, sockets
from lossy_bench.figure import Figure
from mountain.build import build_kernel
from mountain.errors import MountainError
from mountain.lab.vm import Machine, require_engine

TARGET_MISSED = 3
_SCENARIOS = {
    "plain": ["plain-delay:all", "plain-loss:all", "plain-rate:all"],
    "lossy": ["lossy"],
    "far": ["lossy-far:all"],
    "harm": ["lossy-harm:all"],
}
_SOCKETS = {"exchange": sockets.exchanges, "memory": sockets.memory, "outage": sockets.outage}
_PARTS = [*_SCENARIOS, *_SOCKETS, *copies.WAYS, "module"]
_existing = click.Path(exists=True, resolve_path=True, path_type=Path)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--kernel", type=_existing, help="A User-mode Linux image.  [default: build it]")
@click.option("--arm", "arms", multiple=True, help="Only this arm of the scenarios; repeatable.")
@click.option("--repeat", type=click.IntRange(1, 100), default=3, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), help="Keep trials here, and resume.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def main(
    parts: tuple[str, ...],
    kernel: Path | None,
    arms: tuple[str, ...],
    repeat: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """Measure the figures in docs/lossy.md. Exits with 3 if a target is missed."""
    figures = []
    try:
        require_engine(user_mode=True)
        machine = Machine(kernel or build_kernel("uml").image, user_mode=True)
        with tempfile.TemporaryDirectory(prefix="mountain-") as scratch:
            known = _parts(machine, out or Path(scratch), arms, repeat)
            for part in parts or known:
                for figure in known[part]():
                    figures.append(figure)
                    click.echo(figure, err=as_json)
    except (MountainError, OSError) as error:
        raise click.ClickException(str(error)) from error
    if as_json:
        rows = [
            asdict(f) | {"value": None if math.isnan(f.value) else f.value, "missed": f.missed}
            for f in figures
        ]
        click.echo(json.dumps({"figures": rows}, indent=2))
    if any(figure.missed for figure in figures):
        sys.exit(TARGET_MISSED)


def _parts(
    machine: Machine, folder: Path, arms: tuple[str, ...], repeat: int
) -> dict[str, Callable[[], Iterator[Figure]]]:
    parts: dict[str, Callable[[], Iterator[Figure]]] = {}
    for name, specs in _SCENARIOS.items():
        chosen = () if name == "plain" else arms
        parts[name] = partial(scenarios.measure, machine, folder, specs, chosen, repeat)
    parts |= {name: partial(measure, machine, repeat) for name, measure in _SOCKETS.items()}
    parts |= {way: partial(copies.measure, machine, way) for way in copies.WAYS}
    parts["module"] = partial(scenarios.on_stock, folder / "module", repeat)
    return parts
