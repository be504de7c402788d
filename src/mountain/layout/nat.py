"""The `nat` scenario: how many instructions a NAT router spends on a packet."""

import re
import statistics

from mountain.layout import trace
from mountain.layout.router import router
from mountain.layout.symbols import Image
from mountain.vm.machine import Machine

BURST_PACKETS = 1000


def instructions_per_packet(machine: Machine, setup: str = "") -> float:
    """The median over one boot's bursts. In virtual time a nanosecond is an instruction."""
    with router(machine) as (guest, script, work):
        console = guest.run(f"{script}\n{setup}\n./nat measure", work)
    bursts = re.findall(r"^burst (\d+) (\d+) (\d+)$", console, re.MULTILINE)
    packets, loaded, quiet = (
        statistics.median(map(int, each)) for each in zip(*bursts, strict=True)
    )
    if not loaded:  # this Linux does not tell its idle time, so count what it runs
        traced = trace.record(Image(machine.image), machine.boot_arguments, setup)
        return traced.instructions().total() / packets
    return (loaded - quiet) / packets
