"""Figures that need a look inside a connection: response times, memory and an outage."""

import json
import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lossy_bench import guest, network
from lossy_bench.figure import Figure
from mountain.lab.vm import Machine


def exchanges(machine: Machine, repeats: int) -> Iterator[Figure]:
    def percentiles(control: str) -> list[float]:
        runs = [_client(machine, "lossy", control, "exchange") for _ in range(repeats)]
        return [float(np.median(np.percentile(runs, rank, axis=1))) for rank in (50, 99)]

    stock = percentiles("cubic")
    for control in ("cubic", "hybla", "veno", "bbr", "bbr3", "lossy"):
        p50, p99 = stock if control == "cubic" else percentiles(control)
        limit = stock[1] / 2 if control == "lossy" else None
        yield Figure(f"request and response, {control}: median, s", p50)
        yield Figure(f"request and response, {control}: p99, s", p99, high=limit)


def memory(machine: Machine, repeats: int) -> Iterator[Figure]:
    runs = [_client(machine, "lossy-far", "lossy", "memory") for _ in range(repeats)]
    for end in ("sender", "receiver"):
        peak = statistics.median(run[end] for run in runs)
        yield Figure(f"lossy-far: peak memory of the {end}, MB", peak / 1e6)


def outage(machine: Machine, repeats: int) -> Iterator[Figure]:
    runs = [_client(machine, "lossy-harm:outage", "lossy", "outage") for _ in range(repeats)]
    # No sender can know of an outage for an RTT, and each goes on sending its window.
    first = statistics.median(run["packets"][0] for run in runs)
    yield Figure("outage: packets in the first second", first)
    most = max(max(run["packets"][1:]) for run in runs)
    yield Figure("outage: most packets in any later second", most, high=5)
    later = statistics.median(sum(run["packets"][1:]) for run in runs)
    yield Figure("outage: packets in all later seconds", later)
    resumed_s = statistics.median(run["resumed_s"] for run in runs)
    yield Figure("outage: seconds from its end to the next MB", resumed_s, high=guest.OUTAGE_S)


def _client(machine: Machine, spec: str, control: str, client: str) -> Any:
    program = shlex.join([sys.executable, "-I", "-S", guest.__file__])
    with tempfile.TemporaryDirectory(prefix="mountain-") as work:
        machine.run(
            f"""{network.script(spec, control)}
            mkfifo /run/ready
            ip netns exec server {program} serve >/run/ready &
            read -r _ </run/ready
            ip netns exec client {program} {client} {network.SERVER} >result""",
            Path(work),
        )
        return json.loads(Path(work, "result").read_text())
