import json
from dataclasses import asdict

import click

from mountain.base.errors import MountainError
from mountain.cli import options, plans
from mountain.host import lossy
from mountain.host.plan import Plan

_prefixes = click.argument("prefixes", metavar="PREFIX...", nargs=-1, required=True)


@click.group("lossy")
def command() -> None:
    """Use the congestion control lossy for chosen destinations."""


@command.command()
@_prefixes
@options.changes
def add(prefixes: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Use lossy for new connections to and from PREFIX, also after a reboot."""
    _finish(lossy.plan_add(plans.machine(), list(map(lossy.parse, prefixes))), dry_run, as_json)


@command.command()
@_prefixes
@options.changes
def remove(prefixes: tuple[str, ...], dry_run: bool, as_json: bool) -> None:
    """Undo `add`. The files for the next boot go with the last prefix."""
    _finish(lossy.plan_remove(plans.machine(), list(map(lossy.parse, prefixes))), dry_run, as_json)


@command.command()
@options.changes
@click.option("--quiet", "-q", is_flag=True, help="Print only errors.")
def apply(dry_run: bool, as_json: bool, quiet: bool) -> None:
    """Give the saved list to the kernel, for example after editing it."""
    try:
        plan = lossy.plan_apply(plans.machine())
    except MountainError:  # a damaged list must not keep the old routes
        _finish(lossy.plan_tidying(plans.machine()), dry_run, as_json=False, quiet=True)
        raise
    _finish(plan, dry_run, as_json, quiet=quiet)


@command.command("list")
@options.as_json()
def list_(as_json: bool) -> None:
    """Show the saved destinations, and whether the kernel has them."""
    found = lossy.destinations(plans.machine())
    if as_json:
        click.echo(json.dumps({"destinations": [asdict(entry) for entry in found]}, indent=2))
        return
    for entry in found:
        state = "active" if entry.active else "inactive; run `mountain lossy apply`"
        click.echo(f"{entry.prefix:20} {state}")
    if not found:
        click.echo("No destination uses lossy.")


def _finish(plan: Plan, dry_run: bool, as_json: bool, *, quiet: bool = False) -> None:
    if not dry_run:
        plans.machine().require_root()
        plan.carry_out()
    if as_json:
        summary = {"dry_run": dry_run, "changes": plan.changes, "warnings": []}
        click.echo(json.dumps(summary, indent=2))
        return
    for change in [] if quiet else plan.changes:
        click.echo(f"would: {change}" if dry_run else change)
