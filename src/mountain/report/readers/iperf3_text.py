"""Read what an iperf3 client or server prints without -J."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from mountain.errors import MountainError
from mountain.report.model import Direction, Measurement, Transfer
from mountain.report.readers.iperf3_json import CUT_OFF, SENDER_ONLY

_NUMBER = r"\d{1,15}(?:[.,]\d+)?"
_ROW_START = re.compile(r"\[\s*(\d+|SUM)\](?:\[([TR]X-[CS])\])?\s+\d[\d.,]*-")
_ROW = re.compile(
    rf"\s*({_NUMBER})\s+sec\s+{_NUMBER}\s+[KMGT]?Bytes\s+({_NUMBER})\s+([KMGT]?)(bits|Bytes)/sec(.*)"
)
_UDP = re.compile(rf"({_NUMBER})\s+ms\s+(-?\d{{1,15}})/\s*(\d{{1,15}})")
_RETRANSMITS = re.compile(r"\s*(\d{1,15})\s+sender")
_ERROR = re.compile(r"iperf3: (?!OUT OF ORDER)(?:error - )?(.+)")
_DOWN_ROLES = ("RX-C", "TX-S")


@dataclass
class _Row:
    end_s: float
    mbit: float
    rest: str


@dataclass
class _Stream:
    steps: list[_Row] = field(default_factory=list)
    sender: _Row | None = None
    receiver: _Row | None = None


@dataclass
class _Test:
    side: str | None = None  # "client" or "server"
    reverse: bool = False
    roles: dict[str | None, dict[str, _Stream]] = field(default_factory=dict)


def read_iperf3_text(lines: Iterable[str]) -> list[Measurement]:
    """One measurement for each test in the text. An error that iperf3 reports is raised."""
    tests = [_Test()]
    quoting_server = False
    for number, line in enumerate(lines, 1):
        if error := _ERROR.search(line):
            raise MountainError(f"iperf3 failed: {error[1].strip()}")
        if "Connecting to host " in line:
            tests.append(_Test("client"))
            quoting_server = False
        elif quoting_server or "Server output:" in line:
            quoting_server = True
        elif "Accepted connection from " in line:
            tests.append(_Test("server"))
        elif "Client connecting to " in line:
            raise MountainError("this is a log of iperf 2; only iperf3 is read")
        elif "Reverse mode" in line:
            tests[-1].reverse = True
        elif start := _ROW_START.search(line):
            if not (row := _ROW.match(line, start.end())):
                raise MountainError(f"line {number} is cut off or damaged: {line.strip()[:100]}")
            streams = tests[-1].roles.setdefault(start[2], {})
            _add(streams.setdefault(start[1], _Stream()), row)
    return [_measurement(test) for test in tests if test.side or test.roles or len(tests) == 1]


def _float(text: str) -> float:
    return float(text.replace(",", "."))


def _add(stream: _Stream, match: re.Match[str]) -> None:
    end, rate, prefix, unit, rest = match.groups()
    power = " KMGT".index(prefix or " ")
    scale = 1000**power if unit == "bits" else 8 * 1024**power
    row = _Row(_float(end), _float(rate) * scale / 1e6, rest)
    if "sender" in rest:
        stream.sender = row
    elif "receiver" in rest:
        stream.receiver = row
    elif "omitted" not in rest:
        stream.steps.append(row)


def _measurement(test: _Test) -> Measurement:
    if not test.roles:
        raise MountainError(CUT_OFF)
    result = Measurement()
    for role, streams in test.roles.items():
        total = streams.get("SUM") if len(streams) > 1 else next(iter(streams.values()))
        if total is None:
            raise MountainError(CUT_OFF)
        # A server knows only its own side; older ones print the other as zero.
        server_sent = test.side == "server" and bool(total.sender and total.sender.mbit)
        down = role in _DOWN_ROLES if role else test.reverse or server_sent
        if not role and not test.side and not test.reverse:
            result.warnings.append("the log's start is cut off, so it is taken for an upload")
        if down and test.side == "server":
            result.warnings.append(SENDER_ONLY)
        result.transfers.append(_transfer(total, "down" if down else "up", test.side == "server"))
    return result


def _transfer(stream: _Stream, direction: Direction, on_server: bool) -> Transfer:
    server_sent = on_server and direction == "down"
    final = stream.sender if server_sent else stream.receiver
    if final is None:
        raise MountainError(CUT_OFF)
    retransmits = _RETRANSMITS.match(stream.sender.rest) if stream.sender else None
    udp = None if server_sent else _UDP.search(final.rest)
    return Transfer(
        direction=direction,
        goodput_mbit=final.mbit,
        edges_s=np.array([0, *(row.end_s for row in stream.steps)], dtype=np.float64),
        rate_mbit=np.array([row.mbit for row in stream.steps], dtype=np.float64),
        rates_as_sent=on_server == (direction == "down"),
        retransmits=int(retransmits[1]) if retransmits else None,
        jitter_ms=_float(udp[1]) if udp else None,
        packets_lost=int(udp[2]) if udp else None,
        packets_sent=int(udp[3]) if udp else None,
    )
