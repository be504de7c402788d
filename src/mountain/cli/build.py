import json
from dataclasses import asdict
from pathlib import Path

import click

from mountain.build import FLAVOURS, build_kernel


@click.command("build")
@click.option(
    "--flavour",
    type=click.Choice(list(FLAVOURS)),
    default="lab",
    show_default=True,
    help="debug adds KASAN, UBSAN, lockdep and kmemleak.",
)
@click.option(
    "--source",
    type=click.Path(path_type=Path),
    help="A Linux tarball or tree, which is only read.  [default: Debian's linux-source-6.12]",
)
@click.option("--json", "as_json", is_flag=True, help="Print the release and all paths as JSON.")
def command(flavour: str, source: Path | None, as_json: bool) -> None:
    """Patch and compile Linux for the lab, and print the image's path."""
    kernel = build_kernel(flavour, source)
    click.echo(json.dumps(asdict(kernel), indent=2, default=str) if as_json else kernel.image)
