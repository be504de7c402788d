"""What the commands that change this machine share."""

import json

import click

from mountain.base.progress import say
from mountain.host.plan import Plan
from mountain.host.system import System


def machine() -> System:
    return System()


def finish(system: System, plan: Plan, dry_run: bool, as_json: bool) -> None:
    early = len(plan.warnings)
    for warning in plan.warnings:
        say(f"Warning: {warning}")
    if plan.steps and not dry_run:
        system.require_root()
        plan.carry_out(lambda description: say(f"* {description}"))
    for warning in plan.warnings[early:]:
        say(f"Warning: {warning}")
    changes = plan.changes
    outcome = [] if dry_run and changes else plan.outcome
    if as_json:
        summary = {"dry_run": dry_run, "changes": changes, "warnings": plan.warnings}
        click.echo(json.dumps(summary | {"outcome": outcome}, indent=2))
    elif dry_run and changes:
        click.echo("\n".join(f"would: {change}" for change in changes))
    else:
        click.echo("\n".join(outcome) or ("Done." if changes else "Nothing to change."))
