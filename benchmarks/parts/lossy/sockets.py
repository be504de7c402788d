"""Figures that need a look inside a connection: response times, memory and an outage."""

import json
import shlex
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from benchmarks.bench import Bench
from benchmarks.figures import Figure, figure
from benchmarks.parts.lossy import guest, network
from mountain.base import folders
from mountain.vm.machine import Machine, work_folder

_CONTROLS = ("lossy", "cubic", "hybla", "veno", "bbr", "bbr3")


def exchanges(bench: Bench) -> Iterator[Figure]:
    seen = {control: _clients(bench, "lossy", control, "exchange") for control in _CONTROLS}

    def times(rank: int) -> dict[str, float]:
        return {c: float(np.median(np.percentile(own, rank, axis=1))) for c, own in seen.items()}

    yield figure("", "Median response time, s", times(50), bench.runs)
    target = {"arm": "lossy", "relative_to": "cubic", "max": 0.5}
    yield figure("", "p99 response time, s", times(99), bench.runs, **target)


def memory(bench: Bench) -> Iterator[Figure]:
    seen = _clients(bench, "lossy-far", "lossy", "memory")
    for end in ("sender", "receiver"):
        peak = statistics.median(run[end] for run in seen) / 1e6
        yield figure("Memory", f"Peak at the {end}, MB", peak, bench.runs)


def outage(bench: Bench) -> Iterator[Figure]:
    seen = _clients(bench, "lossy-harm:outage", "lossy", "outage")
    # No sender can know of an outage for an RTT, and each goes on sending its window.
    first = statistics.median(run["packets"][0] for run in seen)
    most = max(max(run["packets"][1:]) for run in seen)
    later = statistics.median(sum(run["packets"][1:]) for run in seen)
    resumed_s = statistics.median(run["resumed_s"] for run in seen)
    row = partial(figure, "An outage", runs=bench.runs)
    yield row("Packets sent in its first second", first)
    yield row("Most packets in any later second", most, max=5)
    yield row("Packets in all later seconds", later)
    yield row("Time from its end to the next MB, s", resumed_s, max=guest.OUTAGE_S)


def _clients(bench: Bench, *how: str) -> list[Any]:
    return [_client(bench.machine(), *how) for _ in range(bench.runs)]


def _client(machine: Machine, spec: str, control: str, client: str) -> Any:
    path = f"PYTHONPATH={folders.PACKAGE.parent}"
    program = shlex.join(["env", path, sys.executable, "-BPS", guest.__file__])
    with work_folder() as work:
        machine.run(
            f"""{network.script(spec, control)}
            mkfifo /run/ready
            ip netns exec server {program} serve >/run/ready &
            read -r _ </run/ready
            ip netns exec client {program} {client} {network.SERVER} >result""",
            work,
        )
        return json.loads((work / "result").read_text())
