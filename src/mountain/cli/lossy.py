import json
from dataclasses import asdict

import click

from mountain.cli.plans import change_options
from mountain.host import lossy, routes

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_prefixes = click.argument("prefixes", metavar="PREFIX...", nargs=-1, required=True)


@click.group("lossy")
def command() -> None:
    """Use the congestion control lossy for chosen destinations."""


@command.command()
@_prefixes
@change_options
def add(prefixes: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Use lossy for new connections to and from PREFIX, also after a reboot."""
    _finish(lossy.plan_add([routes.parse(text) for text in prefixes]), dry_run, as_json)


@command.command()
@_prefixes
@change_options
def remove(prefixes: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Undo `add`. The boot units go with the last prefix."""
    _finish(lossy.plan_remove([routes.parse(text) for text in prefixes]), dry_run, as_json)


@command.command()
@change_options
@click.option("--quiet", "-q", is_flag=True, help="Print only warnings.")
def apply(dry_run: bool, as_json: bool, quiet: bool) -> None:
    """Make the routes match the saved list and the present gateways."""
    _finish(lossy.plan_apply(), dry_run, as_json, quiet=quiet)


@command.command("list")
@_json_option
def list_(as_json: bool) -> None:
    """Show the saved destinations, and whether their routes are in place."""
    found = lossy.destinations()
    if as_json:
        click.echo(json.dumps({"destinations": [asdict(entry) for entry in found]}, indent=2))
        return
    for entry in found:
        state = "active" if entry.active else "inactive; run `mountain lossy apply`"
        click.echo(f"{entry.prefix:20} {state}")
    if not found:
        click.echo("No destination uses lossy.")


def _finish(plan: lossy.Plan, dry_run: bool, as_json: bool, *, quiet: bool = False) -> None:
    if not dry_run:
        lossy.carry_out(plan)
    if as_json:
        summary = {"dry_run": dry_run, "changes": plan.describe(), "warnings": plan.warnings}
        click.echo(json.dumps(summary, indent=2))
        return
    for change in [] if quiet else plan.describe():
        click.echo(f"would: {change}" if dry_run else change)
    for warning in plan.warnings:
        click.echo(f"Warning: {warning}", err=True)
