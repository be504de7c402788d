"""`mountain lab nat`, whose exit statuses are those that `git bisect run` understands."""

import json
import statistics
from pathlib import Path

import click

from mountain.base import progress
from mountain.base.errors import MountainError
from mountain.build import build_kernel, debian
from mountain.cli import options

BAD = 3
SKIP = 125
ABORT = 128  # any lower status would blame the commit for this machine's trouble


class _Bisecting(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            error.show()
            ctx.exit(ABORT)


@click.command("nat", cls=_Bisecting)
@click.argument("name", type=click.Choice(["nat"]), required=False, expose_value=False, metavar="")
@click.option(
    "--max-instructions",
    "limit",
    type=click.FloatRange(0, min_open=True),
    help="The most that a packet may cost.",
)
@click.option("--repeat", type=click.IntRange(1, 1000), default=3, show_default=True, help="Boots.")
@options.as_json()
@options.source()
@options.kernel
@options.boot
@click.pass_context
def command(
    context: click.Context,
    limit: float | None,
    repeat: int,
    as_json: bool,
    source: Path | None,
    series: str | None,
    kernel: Path | None,
    boot: tuple[str, ...],
) -> None:
    """Count the instructions that a NAT router spends on a packet, for git bisect.

    Exits with 3 over the limit, with 125 if the kernel does not build or boot, and with 128 after
    any other error. `mountain lab run nat` is the same command.
    """
    from mountain.layout import builds
    from mountain.vm.machine import GuestError

    try:
        options.require_one_kernel(kernel, source, series)
        runs = _measure(debian.tarball(series) if series else source, kernel, boot, repeat)
    except (MountainError, OSError, click.UsageError) as error:
        click.echo(f"Error: {error}", err=True)
        context.exit(SKIP if isinstance(error, builds.UnbuildableError | GuestError) else ABORT)

    cost = statistics.median(runs)
    passed = limit is None or cost <= limit
    if as_json:
        result = {"instructions_per_packet": cost, "runs": runs, "limit": limit, "passed": passed}
        click.echo(json.dumps(result, indent=2))
    else:
        spread = f" ({min(runs):.1f} to {max(runs):.1f} in {len(runs)} runs)" if runs[1:] else ""
        verdict = f", {'within' if passed else 'over'} the limit of {limit:g}" if limit else ""
        click.echo(f"{cost:.1f} instructions per forwarded packet{spread}{verdict}")
    context.exit(0 if passed else BAD)


def _measure(
    source: Path | None, image: Path | None, boot: tuple[str, ...], repeat: int
) -> list[float]:
    from mountain.layout import builds, nat, router
    from mountain.vm.machine import Machine

    router.require_programs()
    if not image and source and source.is_dir():
        image = builds.as_it_stands(source).image
    image = image or build_kernel("lab", source).image
    with progress.step("Forwarding packets"):
        machine = Machine(image, boot_arguments=boot)
        return [nat.instructions_per_packet(machine) for _ in range(repeat)]
