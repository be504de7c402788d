"""Read ping's output, in any language: lines are known by their shape, not by their words."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from mountain.errors import MountainError
from mountain.report.model import Delays, Floats, Measurement
from mountain.report.readers import limits, ping_unix, ping_windows
from mountain.report.readers.ping_session import Session

_LONGEST_LINE = 500  # anything longer is not ping's, and would slow the patterns down
_FOREIGN = "not a log of ping, iperf3 or irtt, or cut off before the first result"
_FAILURE = re.compile(r"ping6?: (?!WARNING|sock)(.+)|(Ping request could not find host .+)")


def read_ping(lines: Iterable[str]) -> Measurement:
    """Each probe counts once, with its first reply. Several runs to one target are joined."""
    numbered: Iterator[tuple[int, str]] = (
        pair for pair in enumerate(lines, 1) if len(pair[1]) <= _LONGEST_LINE
    )
    head = []
    for pair in islice(numbered, limits.FOREIGN_LINES):
        head.append(pair)
        if ping_unix.recognizes(pair[1]):
            return _joined(ping_unix.sessions(chain(head, numbered)), 0.0)
        if ping_windows.recognizes(pair[1]):
            return _joined(ping_windows.sessions(chain(head, numbered)), 1.0)
    for _, line in head:
        if failure := _FAILURE.match(line):
            raise MountainError(f"ping failed: {(failure[1] or failure[2]).strip()}")
    raise MountainError(_FOREIGN)


def _joined(found: Iterable[Session], resolution_ms: float) -> Measurement:
    sessions, total = [], 0
    for session in found:
        if session.delay_ms:
            sessions.append(session)
            total += len(session.delay_ms)
            limits.check_probes(total)
    if not sessions:
        raise MountainError(_FOREIGN)
    targets = list(dict.fromkeys(session.target for session in sessions if session.target))
    if len(targets) > 1:
        raise MountainError(
            f"holds pings to both {targets[0]} and {targets[1]}; save each target in its own file"
        )
    warnings = list(dict.fromkeys(text for session in sessions for text in session.warnings))
    if len(sessions) > 1:
        warnings.append(f"{len(sessions):,} runs of ping are joined into one")
    delay_ms = np.concatenate([session.delay_ms for session in sessions])
    if np.any(delay_ms > limits.DELAY_MS):
        raise MountainError("holds a round trip of more than a day; the log is damaged")
    probe = Delays(
        delay_ms=delay_ms,
        sent_s=_sent_s(sessions, delay_ms),
        duplicates=sum(session.duplicates for session in sessions),
        resolution_ms=resolution_ms,
    )
    return Measurement(probes=[probe], warnings=warnings)


def _sent_s(sessions: list[Session], delay_ms: Floats) -> Floats | None:
    """From the times of the replies. A lost probe is placed evenly between its neighbours."""
    if any(len(session.arrived_s) != len(session.delay_ms) for session in sessions):
        return None
    sent = np.concatenate([session.arrived_s for session in sessions])
    sent -= delay_ms / 1000
    missing = np.isnan(sent)
    known, unknown = np.flatnonzero(~missing), np.flatnonzero(missing)
    if len(known) < 2:
        return None
    first, last = known[0], known[-1]
    interval = (sent[last] - sent[first]) / (last - first)
    outside = unknown - np.clip(unknown, first, last)
    sent[unknown] = np.interp(unknown, known, sent[known]) + outside * interval
    sent -= sent[0]
    return sent
