"""What `mountain lab run` shows at its end: the thresholds and the report."""

import itertools
import math
from pathlib import Path

import click
import msgspec

from mountain.lab.expect import Check
from mountain.report import export, outputs, runs, summary, tables
from mountain.report.page import html
from mountain.report.trials import inputs_of
from mountain.results import Trial


def present(folder: Path, trials: list[Trial], checks: list[Check], *, as_json: bool) -> None:
    inputs = inputs_of(trials)
    report = summary.summarize(inputs)
    page = folder / runs.PAGE
    if as_json:
        page.write_text(html(tables.sections(report), inputs), encoding="utf-8")
        document = msgspec.json.decode(export.as_json(report))
        document |= {"thresholds": checks, "page": str(page)}
        click.echo(msgspec.json.format(msgspec.json.encode(document)))
        return
    for scenario, own in itertools.groupby(checks, key=lambda check: check.scenario):
        click.echo(f"Thresholds of {scenario}")
        for check in own:
            click.echo(f"  {'met   ' if check.passed else 'MISSED'}  {_describe(check)}")
        click.echo()
    outputs.present(report, inputs, "table", [page])


def _describe(check: Check) -> str:
    wanted = check.expectation
    value = check.values[wanted.arm]
    bounds = [
        f"{sign} {bound:.4g}"
        for sign, bound in ((">=", check.low), ("<=", check.high))
        if bound is not None
    ]
    measured = "not measured" if value is None else f"{value:.4g}"
    if value == math.inf:
        measured = "endless, since a flow finished no transfer"
    subject = wanted.subject(wanted.metric, check.worst)
    return f"{wanted.arm}: {subject} is {measured}, wanted {' and '.join(bounds)}"
