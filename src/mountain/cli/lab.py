import json
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mountain.build import FLAVOURS, build_kernel
from mountain.build.architectures import ARCHITECTURES, ARM64, NATIVE
from mountain.build.flavours import find_flavour, flavour_for
from mountain.cli import lab_nat, options

if TYPE_CHECKING:
    from mountain.vm.machine import Machine

THRESHOLD_MISSED = 3


class _Lab(click.Group):
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """`run nat` is another name of the command `nat`, whose options are not those of `run`."""
        name, found, rest = super().resolve_command(ctx, args)
        if found is run_:
            seen = run_.make_context(
                name, [*rest], resilient_parsing=True, ignore_unknown_options=True
            )
            if lab_nat.command.name in (seen.params.get("specs") or ()):
                return lab_nat.command.name, lab_nat.command, rest
        return name, found, rest


@click.group("lab", cls=_Lab, commands=[lab_nat.command])
def command() -> None:
    """Measure the kernel in a virtual network, without KVM or root."""


_kernel_options = options.together(
    click.option(
        "--flavour",
        type=click.Choice(list(FLAVOURS)),
        default="lab",
        show_default=True,
        help="debug adds sanitizers; uml is User-mode Linux, faster but with no CPU model.",
    ),
    click.option(
        "--arch",
        type=click.Choice([NATIVE.name, ARM64.name]),
        default=NATIVE.name,
        show_default=True,
        help="The guest's processor.",
    ),
    options.source(),
    options.kernel,
    click.option(
        "--debian",
        metavar="VERSION",
        help="Boot Debian's own Linux 6.1, 6.12, 6.18 or 7.3, with the brakes as BPF.",
    ),
    options.boot,
)


def _machine(
    flavour: str,
    arch: str,
    source: Path | None,
    series: str | None,
    kernel: Path | None,
    debian: str | None,
    boot: tuple[str, ...],
    **more: Any,
) -> "Machine":
    from mountain.vm import distribution
    from mountain.vm.machine import Machine, require_engine

    if debian:
        if kernel or series or source or flavour != "lab":
            raise click.UsageError("--debian excludes --kernel, --series, --source and --flavour")
        processor = ARCHITECTURES[arch]
        require_engine(user_mode=False, arch=processor)
        image = distribution.image(debian, processor)
        return Machine(image, boot_arguments=boot, arch=processor, **more)
    options.require_one_kernel(kernel, source, series)
    flavour = flavour_for(flavour, arch)
    recipe = find_flavour(flavour)
    require_engine(user_mode=recipe.user_mode, arch=recipe.arch)
    image = kernel or build_kernel(flavour, source, series).image
    return Machine(image, recipe.user_mode, boot_arguments=boot, arch=recipe.arch, **more)


@command.command("list")
@options.as_json()
def list_(as_json: bool) -> None:
    """List the shipped scenarios and their variants."""
    from mountain.lab import catalog

    rows, indent = [], " " * 18
    for name in catalog.shipped():
        path = catalog.SHIPPED / f"{name}.toml"
        description, variants = catalog.summary(path)
        rows.append(
            {"name": name, "description": description, "variants": variants, "path": str(path)}
        )
        if not as_json:
            click.echo(f"{name:15} {description}")
            if variants:
                click.echo(click.wrap_text(f"variants: {', '.join(variants)}", 79, indent, indent))
    if as_json:
        click.echo(json.dumps({"scenarios": rows}, indent=2))


@command.command("run")
@click.argument("specs", metavar="SCENARIO...", nargs=-1, required=True)
@click.option(
    "--arm",
    "arms",
    multiple=True,
    metavar="NAME",
    help="A congestion control, one of the scenario's arms, or mountain, stock, cake, router-cake, "
    "shaper, pc-shaper, mountain-shaper, no-rx-brake, hashing, lossy-both or idle; repeatable, "
    "the baseline first.  [default: the scenario's]",
)
@click.option(
    "--repeat", type=click.IntRange(1, 1000), default=3, show_default=True, help="Runs per arm."
)
@click.option("--seed", type=int, default=1, show_default=True, help="The first run's seed.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a scenario's key, as in link.rtt_ms=80; repeatable.",
)
@click.option(
    "--trace",
    "traces",
    multiple=True,
    type=options.EXISTING_FILE,
    help="Replay this trace in place of the scenario's; repeatable.",
)
@options.run_folder
@click.option("--jobs", type=click.IntRange(1), help="Guests at a time.  [default: one per core]")
@click.option("--keep-logs", is_flag=True, help="Save each guest's kernel log beside its trial.")
@options.as_json("Print the report and thresholds as JSON.")
@_kernel_options
def run_(
    specs: tuple[str, ...],
    arms: tuple[str, ...],
    repeat: int,
    seed: int,
    settings: tuple[str, ...],
    traces: tuple[Path, ...],
    out: Path | None,
    jobs: int | None,
    keep_logs: bool,
    as_json: bool,
    **kernel: Any,
) -> None:
    """Run scenarios, compare their arms and write a report.

    A SCENARIO is a shipped name or a TOML file, with an optional :VARIANT or :all.
    Exits with 3 if a threshold is missed.
    """
    from mountain import results
    from mountain.cli import lab_output
    from mountain.lab import catalog, expect, run

    scenarios = catalog.select(specs, settings=settings, traces=traces, seed=seed)
    todo = run.jobs(scenarios, arms, repeat, seed)
    caveats = (text for s in scenarios.values() for text in expect.caveats(s, arms or s.arms))
    for text in dict.fromkeys(caveats):
        click.echo(f"Note: {text}", err=True)
    run.require_programs(todo, ARCHITECTURES[kernel["arch"]])
    machine = _machine(**kernel)
    folder = out or results.new_run()
    trials = run.run(todo, machine, folder, parallel=jobs, keep_logs=keep_logs)
    checks = [c for name, s in scenarios.items() for c in expect.check(name, s, trials)]
    lab_output.present(folder, trials, checks, as_json=as_json)
    if not all(check.passed for check in checks):
        sys.exit(THRESHOLD_MISSED)


@command.command("shell", context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="[COMMAND]...", nargs=-1, type=click.UNPROCESSED)
@click.option("--scenario", "spec", metavar="NAME", help="Build this scenario's network first.")
@click.option(
    "--cpus", type=click.IntRange(1, 4), default=1, show_default=True, help="CPUs of a QEMU guest."
)
@click.option(
    "--virtual-time", is_flag=True, help="Skip idle time; timeouts then pass while you type."
)
@_kernel_options
def shell(words: tuple[str, ...], spec: str | None, **kernel: Any) -> None:
    """Boot the kernel into a root shell, or run COMMAND there.

    The guest has no outside network. On x86-64 it sees this machine's files, read-only;
    /run/tmp is writable. With --scenario, try: ip netns exec client ping server
    """
    from mountain.lab import bpf, catalog, plan
    from mountain.vm.machine import work_folder

    setup = ""
    if spec:
        scenarios = catalog.select([spec])
        if len(scenarios) > 1:
            raise click.BadParameter("choose one variant", param_hint="--scenario")
        setup = plan.network_only(*scenarios.values())
    program = shlex.join(words) if words else "/run/busybox setsid /run/busybox cttyhack bash"
    script = (
        f"{setup}\nexport TERM={shlex.quote(os.environ.get('TERM', 'vt100'))}\n"
        f"cd {shlex.quote(str(Path.cwd()))} 2>/dev/null || true\n{program}"
    )
    machine = _machine(**kernel)
    with work_folder() as work:
        if machine.unpatched:
            script = "\n".join([bpf.install(machine, work), bpf.START, script])
        sys.exit(machine.shell(script, work))
