"""The report as one HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2

from mountain.report.model import Input, by_scenario
from mountain.report.plots import plots
from mountain.report.tables import Section


def html(sections: Sequence[Section], inputs: list[Input]) -> str:
    # Inside an <img>, an SVG keeps its ids to itself and can run nothing.
    figures = {
        scenario: [
            (plot.title, base64.b64encode(plot.render("svg")).decode()) for plot in plots(group)
        ]
        for scenario, group in by_scenario(inputs).items()
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files("mountain.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        sections=sections, figures=figures, repeated=any(len(each.runs) > 1 for each in inputs)
    )
