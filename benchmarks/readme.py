"""Which stored figures the README's table repeats."""

import re
from typing import NamedTuple

import click

from benchmarks import figures


class Headline(NamedTuple):
    words: str  # that only its row of the README has
    part: str
    case: str
    name: str
    unit: str
    columns: tuple[str, str]  # stock Linux, then Mountain
    plain_bbr3: bool = False  # whether the row gives that arm too

    def cells(self) -> str:
        """How the row must end."""
        stored = figures.load(figures.path_of(self.part))
        (row,) = (each for each in stored if (each.case, each.name) == (self.case, self.name))

        def shown(arm: str) -> str:
            value = row.values[arm] or 0
            return f"{value:,.0f} {self.unit}" if value >= 10 else f"{value:.2g} {self.unit}"

        aside = f"(plain BBRv3: {shown('bbr3vanilla')}) " if self.plain_bbr3 else ""
        return aside + "| {} | {} |".format(*map(shown, self.columns))


# fmt: off
HEADLINES = [
    Headline("A game's p99", "brakes/game-night", "`game-night`", "p99 ping from 3 s, ms", "ms",
             ("stock", "mountain")),
    Headline("under four downloads", "brakes/download", "`download`",
             "Mean queueing delay from 3 s, ms", "ms", ("no-rx-brake", "mountain")),
    Headline("under four uploads", "brakes/upload", "`wan`", "Mean queueing delay, ms", "ms",
             ("stock", "bbr3"), plain_bbr3=True),
    Headline("capacity falls", "brakes/upload", "`drop`", "p95 ping, ms", "ms",
             ("stock", "bbr3"), plain_bbr3=True),
    Headline("a family's", "shaper/family", "`family`", "p95 ping from 5 s, ms", "ms",
             ("stock", "shaper")),
    Headline("packet flood", "napi/flood-virtio", "Alone", "p99 wake-up delay, µs", "µs",
             ("softirq", "mountain")),
    Headline("new calls", "paths/bulk", "`bulk`, NAT, IPv4",
             "p90 ping of new calls from 5 s until 15 s, ms", "ms", ("hashing", "mountain")),
    Headline("20% loss", "lossy/lossy", "`lossy`", "Speed, Mbit/s", "Mbit/s",
             ("cubic", "lossy-both")),
]
# fmt: on
PARTS = list(dict.fromkeys(each.part for each in HEADLINES))


def rendered(readme: str) -> str:
    for each in HEADLINES:
        row = rf"(?m)^(\|.*{re.escape(each.words)}.*?)(\(plain BBRv3: .*\) )?(\|[^|\n]*){{2}}\|$"
        readme, rows = re.subn(row, rf"\g<1>{each.cells()}", readme)
        if rows != 1:
            raise click.ClickException(f'the README must have one row with "{each.words}"')
    return readme
