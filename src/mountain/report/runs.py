"""Report a folder of trials, as the lab and the bench do when they finish."""

import sys
from pathlib import Path

import msgspec

from mountain.report import page, tables, terminal
from mountain.report.summary import summarize
from mountain.report.text import printable
from mountain.report.trials import inputs_of
from mountain.results import load_run


def present_run(run: Path, *, as_json: bool = False) -> Path:
    """Print the run's tables or JSON, write its page, and end with the page's path.

    Beside JSON the path goes to standard error, so that standard output stays one document.
    """
    inputs = inputs_of(load_run(run))
    report = summarize(inputs)
    sections = tables.sections(report)
    if as_json:
        print(msgspec.json.format(msgspec.json.encode(report)).decode())
    else:
        terminal.show(sections)
    path = run / "report.html"
    path.write_text(page.html(sections, inputs), encoding="utf-8")
    print(f"Report: {printable(str(path))}", file=sys.stderr if as_json else sys.stdout)
    return path
