"""The shaper, beside no shaper and a cake that is told the rate."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from benchmarks import CHECKOUT
from benchmarks.bench import Bench, Part, shipped
from benchmarks.figures import Figure, figure
from benchmarks.parts.brakes import recorded
from mountain.base import brakes
from mountain.build import daemon
from mountain.lab import catalog, expect, plan
from mountain.lab.scenario import Expectation
from mountain.vm.machine import work_folder
from mountain.vm.network import sysctls

QUARTER_S = 900
HOURLY = {
    "p95 queueing delay, ms": Expectation(arm="shaper", metric="queue_p95_ms", min=0),
    "Mean time of a download, s": Expectation(
        arm="shaper", metric="transfer_s", of="download", min=0
    ),
    "Mean time of an upload, s": Expectation(arm="shaper", metric="transfer_s", of="upload", min=0),
}


def hour(bench: Bench) -> Iterator[Figure]:
    ((name, scenario),) = catalog.select(["shaper-hour"]).items()
    trial = bench.trials({name: scenario}, first_runs=1)[0]
    for title, wanted in HOURLY.items():
        windows = (
            replace(wanted, from_s=n * QUARTER_S, until_s=(n + 1) * QUARTER_S) for n in range(4)
        )
        quarters = {
            f"Quarter {n}": expect.measure(trial, scenario, window)
            for n, window in enumerate(windows, 1)
        }
        yield figure(
            f"`{name}`", title, quarters, arm="Quarter 4", relative_to="Quarter 1", max=1.1
        )


def cost(bench: Bench) -> Iterator[Figure]:
    """Only QEMU counts instructions."""
    for name, scenario in catalog.select(["shaper", "shaper:100"]).items():
        with work_folder(mountaind=daemon.program()) as work:
            script = sysctls({brakes.SWITCH: 0}, "client")
            script += f"\n{sys.executable} -IS {CHECKOUT}/rigs/shaper_cost.py >seen"
            bench.machine("lab").run(plan.network_only(scenario) + script, work)
            seen = json.loads((work / "seen").read_text())
        case = f"`{name}`"
        yield figure(case, "mountaind's share of a CPU, %", seen["daemon_percent"], max=1)
        yield figure(case, "The same while the line is idle, %", seen["idle_percent"])
        yield figure(
            case, "What the kernel adds for cake and the packet socket, %", seen["kernel_percent"]
        )
        yield figure(case, "Memory of mountaind and its guard, MB", seen["memory_mb"], max=10)


PARTS: dict[str, Part] = {
    "family": shipped("family"),
    "steady": shipped("shaper shaper:bbr shaper:no-timestamps shaper:quic"),
    "slow": shipped("shaper:10 shaper:10-bbr shaper:10-no-timestamps shaper:10-quic"),
    "fast": shipped("shaper:100 shaper:100-bbr shaper:500"),
    "links": shipped("shaper:ipv6 shaper:pppoe shaper:modem cable cable:pie"),
    "steps": shipped("shaper-steps:all"),
    "recorded-down": partial(recorded, "shaper-trace", way="down"),
    "recorded-up": partial(recorded, "shaper-trace:up", way="up"),
    "noise": shipped("shaper-noise:all"),
    "start": shipped("shaper-start:all"),
    "harm": shipped("shaper-harm:all"),
    "pc": shipped("shaper-pc:all"),
    "hour": hour,
    "cost": cost,
}
