"""Draw a report's sections on standard output."""

from collections.abc import Sequence

import rich.table
from rich import box
from rich.console import Console

from mountain.report.tables import Section, Table


def show(sections: Sequence[Section]) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    for section in sections:
        console.print(section.title, style="bold", end=" ")
        console.print(f"({section.subtitle})", style="dim")
        for table in section.tables:
            console.print()
            drawn = _drawn(table)
            # In a narrow window, lines that run over beat figures that are cut short.
            drawn.width = _least_width(table) if _least_width(table) > console.width else None
            console.print(drawn, crop=False)
        console.print()
        for note in section.notes:
            console.print(note, style="dim")
        for warning in section.warnings:
            console.print(f"Warning: {warning}", style="yellow")
        for verdict in section.verdicts:
            console.print(f"Verdict: {verdict}", style="bold")
        if section.notes or section.warnings or section.verdicts:
            console.print()


def _least_width(table: Table) -> int:
    names, *figures = (
        max(map(len, cells)) for cells in zip(table.header, *table.rows, strict=True)
    )
    return min(names, 10) + sum(width + 2 for width in figures)


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    drawn.add_column(table.header[0], overflow="fold")
    for title in table.header[1:]:
        drawn.add_column(title, justify="right", no_wrap=True)
    for row in table.rows:
        drawn.add_row(*row)
    return drawn
