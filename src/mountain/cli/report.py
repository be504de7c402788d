"""`mountain report`: tables and plots from a run."""

from pathlib import Path

import click


@click.command("report")
@click.argument("run", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of tables.")
def command(run: Path, as_json: bool) -> None:
    """Show and compare the results of a run."""
    from mountain.report.runs import present_run

    present_run(run, as_json=as_json)
