"""The report as one HTML page that needs no other file, no script and no network."""

import base64
from collections.abc import Sequence
from importlib import resources

import jinja2

from mountain.report.model import Input, by_scenario
from mountain.report.plots import Plot, plots
from mountain.report.tables import Section

_PHONE_INCHES = 4.2
_CAPTIONS = {
    "rtt": "Ping, or RTT, is how long a packet takes there and back. Low and flat is good.",
    "goodput": "Goodput is the data that arrived.",
    "cdf": "Further left is better. The right half magnifies the slowest replies.",
    "runs": "If all arms move together, the line itself was changing.",
    "tcp": (
        "Cwnd is how many packets the sender allows itself on the way, and pacing is how fast it "
        "sends them. The peer's window is the receiver's limit, which the download brake lowers. "
        "In ProbeRTT, BBR pauses to measure the empty path."
    ),
}


def _data_url(plot: Plot, *, for_phones: bool = False) -> str:
    # Inside an <img>, an SVG keeps its ids to itself and can run nothing.
    svg = plot.render("svg", _PHONE_INCHES) if for_phones else plot.render("svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"


def html(sections: Sequence[Section], inputs: list[Input]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files("mountain.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        sections=sections,
        figures={scenario: plots(group) for scenario, group in by_scenario(inputs).items()},
        captions=_CAPTIONS,
        data_url=_data_url,
        repeated=any(len(each.runs) > 1 for each in inputs),
    )
