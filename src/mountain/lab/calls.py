"""Calls: many short flows, which show where a choice of paths sends new traffic."""

import json
import math
import random
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from mountain import results
from mountain.lab.multipath import SEEN_FILE
from mountain.lab.scenario import Calls, Expectation, Scenario

FIRST_PORT = 20_000
SWING_PERIOD_S = 2
_PROTOCOLS = {"tcp": socket.IPPROTO_TCP, "udp": socket.IPPROTO_UDP, "sctp": socket.IPPROTO_SCTP}


def _packets(group: Calls) -> int:
    return math.ceil(group.length_s * 1000 / group.interval_ms)


def _starts_s(scenario: Scenario, group: Calls, seed: int) -> list[float]:
    """One in each period, at a random moment of it."""
    draw = random.Random(f"{seed} {scenario.calls.index(group)}")
    return [
        group.start_s + (i + draw.random()) * group.every_ms / 1000
        for i in range(scenario.count_calls(group))
    ]


def plan(scenario: Scenario, addresses: dict[str, str], seed: int) -> Iterator[str]:
    """The lines of the agent's plan. Calls are numbered through all groups."""
    number = 0
    for port, group in enumerate(scenario.calls, FIRST_PORT):
        yield (
            f"calls 0 {group.client} {group.server} {addresses[group.server]} {port} 1 0 0 "
            f"{_PROTOCOLS[group.protocol]} {round(group.interval_ms * 1e6)} {_packets(group)}"
        )
        for start_s in _starts_s(scenario, group, seed):
            yield f"call {number} {round(start_s * 1e9)}"
            number += 1


def read(work: Path, scenario: Scenario, seed: int) -> list[results.Call]:
    dialled: dict[int, tuple[str, int]] = {}
    delays: dict[int, dict[int, float]] = defaultdict(dict)
    with (work / "samples").open() as lines:
        for kind, number, *values in map(str.split, lines):
            if kind == "dialled":
                dialled[int(number)] = values[0], int(values[1])
            elif kind == "echo":
                delays[int(number)].setdefault(int(values[0]), round(int(values[1]) / 1e6, 4))
    seen = _seen(work, scenario.path)

    calls: list[results.Call] = []
    for port, group in enumerate(scenario.calls, FIRST_PORT):
        # NAT keeps the port but not the address, and SCTP names no one address of its own.
        by_port = scenario.link.nat or group.protocol == "sctp"
        for start_s in _starts_s(scenario, group, seed):
            address, own_port = dialled.get(len(calls), ("", 0))
            taken = {path for source, path in seen[own_port, port] if by_port or source == address}
            calls.append(
                results.Call(
                    name=group.name,
                    protocol=group.protocol,
                    start_s=round(start_s, 6),
                    paths=sorted(taken),
                    delay_ms=[delays[len(calls)].get(i) for i in range(_packets(group))],
                )
            )
    return calls


def _seen(work: Path, paths: Iterable[str]) -> dict[tuple[int, int], list[tuple[str, str]]]:
    """For a source and a destination port, the source addresses and paths that had them."""
    seen = defaultdict(list)
    for path in paths:
        listing = json.loads((work / SEEN_FILE.format(path)).read_text())["nftables"]
        for element in listing[-1]["set"].get("elem", ()):
            address, source_port, port = element["concat"]
            seen[source_port, port].append((address, path))
    return seen


def measure(calls: Sequence[results.Call], wanted: Expectation) -> float:
    """A metric of the calls that start in the threshold's window, or NaN."""
    calls = [
        call
        for call in calls
        if wanted.from_s <= call.start_s < wanted.until_s and wanted.of in (None, call.name)
    ]
    if not calls:
        return math.nan
    answered = [[ms for ms in call.delay_ms if ms is not None] for call in calls]
    figures: list[float]
    match wanted.metric:
        case "calls_share":
            return _share(calls, wanted.path)
        case "calls_share_swing":
            periods = defaultdict(list)
            for call in calls:
                periods[(call.start_s - wanted.from_s) // SWING_PERIOD_S].append(call)
            return float(np.std([_share(own, wanted.path) for own in periods.values()]))
        case "calls_moved":
            return sum(len(call.paths) > 1 for call in calls)
        case "calls_broken":
            return sum(call.delay_ms[-1] is None for call in calls)
        case "calls_rtt_p90_ms":
            figures = [float(np.mean(own)) for own in answered if own]
        case _:
            figures = [float(np.mean(np.abs(np.diff(own)))) for own in answered if len(own) > 1]
    return float(np.percentile(figures, 90)) if figures else math.nan


def _share(calls: Sequence[results.Call], path: str | None) -> float:
    return sum(path in call.paths for call in calls) / len(calls)
