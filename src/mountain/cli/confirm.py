import click

from mountain.cli import plans
from mountain.host import trial


@click.command("confirm")
@plans.change_options
def command(dry_run: bool, as_json: bool) -> None:
    """Make the running Mountain kernel the default, without waiting for its trial to end."""
    system = plans.machine()
    plans.finish(system, trial.plan_confirm(system), dry_run, as_json)
