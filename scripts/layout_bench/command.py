"""Measure the figures of docs/layout.md, and exit with 1 if a target is missed."""

from collections.abc import Callable, Iterator
from functools import partial

import click

from layout_bench import bisection, ports, stability
from mountain.errors import MountainError

PARTS: dict[str, Callable[[], Iterator[tuple[str, bool]]]] = {
    "stability": stability.measure,
    "bisection": bisection.measure,
    **{name: partial(ports.measure, name) for name in ports.RECIPES},
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    missed = False
    try:
        for part in parts or PARTS:
            for target, met in PARTS[part]():
                click.echo(f"{'met   ' if met else 'MISSED'} {target}")
                missed |= not met
    except MountainError as error:
        raise click.ClickException(str(error)) from error
    raise SystemExit(missed)
