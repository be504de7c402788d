import json
from pathlib import Path

import click

from mountain.base import progress
from mountain.build import build_kernel
from mountain.cli import options
from mountain.layout import builds, hotlist, router
from mountain.layout.symbols import Image

_FILE = options.EXISTING_FILE


def _text(path: Path | None) -> str:
    return path.read_text("utf-8-sig", "replace") if path else ""


@click.command("hotlist")
@options.source()
@click.option("--config", type=_FILE, help="A config fragment to lay over the lab's.")
@click.option("--setup", type=_FILE, help="A shell script that alters the router; not traced.")
@click.option("--workload", type=_FILE, help="A shell script to trace, in place of nat's packets.")
@click.option(
    "--coverage",
    type=click.FloatRange(0, 100, min_open=True),
    default=99.9,
    show_default=True,
    help="The percentage of instructions to cover.",
)
@click.option(
    "-o",
    "--out",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Write the list here, not to standard output.",
)
@options.as_json("Print each function's share as JSON.")
def command(
    source: Path | None,
    series: str | None,
    config: Path | None,
    setup: Path | None,
    workload: Path | None,
    coverage: float,
    out: Path | None,
    as_json: bool,
) -> None:
    """Profile the lab's NAT router, and list its hot functions for the stable layout."""
    if out and not out.parent.is_dir():
        raise click.BadParameter(f"there is no folder {out.parent}", param_hint="--out")
    router.require_programs()
    kernel = build_kernel("lab", source, series)
    if config:
        kernel = builds.derive(kernel, "hotlist", _text(config))
    image = Image(kernel.build_dir)
    traces = hotlist.profile(image, _text(setup), _text(workload))
    functions = hotlist.choose(traces, coverage / 100)
    covered = min(hotlist.coverage(each, functions) for each in traces)
    progress.say(f"{len(functions)} functions cover {covered:.2%} of the instructions.")
    text = hotlist.text(functions, kernel)
    if out:
        out.write_text(text)
    if as_json:
        counts = traces[0].instructions()
        for other in traces[1:]:
            counts += other.instructions()
        shares = {each.key: counts[each] / counts.total() for each in functions}
        click.echo(json.dumps({"coverage": covered, "shares": shares, "list": text}, indent=2))
    elif not out:
        click.echo(text, nl=False)
