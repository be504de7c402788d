"""Read the output of `iperf3 -J` and of `iperf3 --json-stream`."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
import numpy as np

from mountain.errors import MountainError
from mountain.report.model import Direction, Measurement, Transfer

CUT_OFF = "this iperf3 log is cut off: it has no final result"
SENDER_ONLY = "the log lacks the receiver's rate, so the sender's is shown"

_REVERSE = "_bidir_reverse"
_NEXT_DOCUMENT = re.compile(r"^[ \t]*(\{)|iperf3: ((?:error|interrupt).*)", re.MULTILINE)
_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e18)]


class _Sum(msgspec.Struct):
    start: float
    end: _Amount
    bits_per_second: _Amount
    omitted: bool = False
    retransmits: int | None = None
    packets: int | None = None
    lost_packets: int | None = None
    jitter_ms: _Amount | None = None


class _Sums(msgspec.Struct):
    sum: _Sum | None = None
    sum_sent: _Sum | None = None
    sum_received: _Sum | None = None
    sum_bidir_reverse: _Sum | None = None
    sum_sent_bidir_reverse: _Sum | None = None
    sum_received_bidir_reverse: _Sum | None = None


class _Settings(msgspec.Struct):
    reverse: int = 0


class _Start(msgspec.Struct):
    test_start: _Settings
    accepted_connection: Any = None  # only in a server's log


class _Test(msgspec.Struct):
    start: _Start
    intervals: list[_Sums]
    end: _Sums


def read_iperf3_json(text: str) -> list[Measurement]:
    """One measurement for each test in the text. An error that iperf3 reports is raised."""
    tests: list[dict[str, Any]] = []
    for document in _documents(text):
        event, data = document.get("event"), document.get("data")
        if error := data if event == "error" else document.get("error"):
            raise MountainError(f"iperf3 failed: {error}")
        if event is None:
            tests.append(document)
        elif event == "start":
            tests.append({"start": data, "intervals": [], "end": {}})
        elif event in ("interval", "end") and not (tests and "intervals" in tests[-1]):
            raise MountainError("this iperf3 stream is cut off: it has no start")
        elif event == "interval" and isinstance(tests[-1]["intervals"], list):
            tests[-1]["intervals"].append(data)
        elif event == "end":
            tests[-1]["end"] = data
    if not tests:
        raise MountainError(CUT_OFF)
    try:
        return [_measurement(test) for test in msgspec.convert(tests, list[_Test], strict=False)]
    except msgspec.ValidationError as error:
        raise MountainError(f"not a whole iperf3 result ({error})") from error


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Older versions write the second direction of --bidir under the keys of the first."""
    members: dict[str, Any] = {}
    for key, value in pairs:
        members[key + _REVERSE if key in members and key.startswith("sum") else key] = value
    return members


def _documents(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(object_pairs_hook=_members)
    position = 0
    while found := _NEXT_DOCUMENT.search(text, position):
        if found[2]:
            raise MountainError(f"iperf3 failed: {found[2].strip()}")
        try:
            document, position = decoder.raw_decode(text, found.start(1))
        except (ValueError, RecursionError) as error:
            raise MountainError(f"this iperf3 JSON is cut off or damaged ({error})") from error
        yield document


def _measurement(test: _Test) -> Measurement:
    result = Measurement()
    first: Direction = "down" if test.start.test_start.reverse else "up"
    result.transfers.append(_transfer(test, first, "", result.warnings))
    if test.end.sum_bidir_reverse or test.end.sum_sent_bidir_reverse:
        result.transfers.append(_transfer(test, "down", _REVERSE, result.warnings))
    return result


def _transfer(test: _Test, direction: Direction, suffix: str, warnings: list[str]) -> Transfer:
    sent: _Sum | None = getattr(test.end, f"sum_sent{suffix}")
    received: _Sum | None = getattr(test.end, f"sum_received{suffix}")
    udp: _Sum | None = getattr(test.end, f"sum{suffix}")
    on_server = test.start.accepted_connection is not None
    if on_server and direction == "down" and (own := sent or udp):
        warnings.append(SENDER_ONLY)
        rate, udp = own.bits_per_second, None  # nor does it know the loss
    elif received:
        rate = received.bits_per_second
    elif udp:  # older versions give a UDP client only the rate at which it was sent
        delivered = 1 - (udp.lost_packets or 0) / udp.packets if udp.packets else 1
        rate = udp.bits_per_second * (1 if on_server else delivered)
    else:
        raise MountainError(CUT_OFF)
    sums: list[_Sum | None] = [getattr(each, f"sum{suffix}") for each in test.intervals]
    steps = [step for step in sums if step and not step.omitted]
    return Transfer(
        direction=direction,
        goodput_mbit=rate / 1e6,
        edges_s=np.array([0, *(step.end for step in steps)], dtype=np.float64),
        rate_mbit=np.array([step.bits_per_second / 1e6 for step in steps], dtype=np.float64),
        rates_as_sent=on_server == (direction == "down"),
        retransmits=sent.retransmits if sent else None,
        packets_sent=udp.packets if udp else None,
        packets_lost=udp.lost_packets if udp else None,
        jitter_ms=udp.jitter_ms if udp else None,
    )
