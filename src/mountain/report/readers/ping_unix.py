"""The ping of iputils, BusyBox, macOS and the BSDs, which numbers its probes."""

import math
import re
from collections.abc import Iterable, Iterator

from mountain.report.readers.ping_session import (
    NO_SUMMARY,
    Session,
    lost,
    missing_replies,
    unreadable,
    without_clock,
)

# The number, with -v an identifier, the TTL (whose name is never translated), the time and a unit.
_FIELDS = r"=(\d{1,9})\s+(?:[^\s=]+\s?=\d+\s+)?(?:ttl|TTL|hlim)\s?=\d+"
_REPLY = re.compile(_FIELDS + r"\s+[^\s=]+\s?=\s?(\d+(?:[.,]\d+)?)\s*(?:mt?s|[^\x00-\x7f\s])")
_REPLY_START = re.compile(_FIELDS + r"|(?:ttl|hlim)=\d")
_UNANSWERED = re.compile(r"(?:icmp?_s[eq][ql]|icmp_req|pořadí)[= ](\d{1,9})")
# An error names the router that sent it; a note of -O that a reply is late does not.
_FINAL = re.compile(r"\d\.\d+\.\d|:[0-9a-f]*:.*=|timeout")
_ARRIVAL = re.compile(r"\s*\[(\d{1,12}[.,]\d+)\]")
_HEADER = re.compile(r"\bPING6\(.*--> (\S+)|\b(?:PING|ПІНГ)\s+([^\s(]+)\s*\(.*\d")
_COUNTS_FROM_0 = re.compile(r"PING6\(|\): \d+ data bytes")
_SUMMARY_TITLE = re.compile(r"--\s.*\s--")
_SUMMARY = re.compile(r"(\d{1,12}) packets transmitted, (\d{1,12})")
_TRANSLATED_SUMMARY = re.compile(r"\s*\D*(\d{1,12})\D+(\d{1,12})\D.*%")

_WRAP = 1 << 16
_LATEST = 4096  # a number further behind than this is ahead, after an outage


def recognizes(line: str) -> bool:
    return any(pattern.search(line) for pattern in (_REPLY, _UNANSWERED, _HEADER, _SUMMARY))


class _Run:
    """Places each reply by its sequence number."""

    def __init__(self, target: str | None = None, first: int | None = None) -> None:
        self.session = Session(target)
        self.first = first  # the first probe's number; without a header, the first one seen
        self.headed = first is not None
        self.waiting = False  # the newest line says only that a reply is late

    def place(self, sequence: int, number: int) -> int:
        """The probe's index, with room made for it."""
        session = self.session
        count = len(session.delay_ms)
        if self.first is None or (sequence == 0 and not count):
            self.first = sequence
        step = (sequence - self.first - count + _LATEST) % _WRAP - _LATEST
        if step >= _WRAP // 2:
            session.warnings.append(
                f"line {number} jumps to probe {sequence}, which is taken for {step:,} losses"
            )
        index = count + step
        if index < 0:  # overtaken by the reply with which the log starts
            session.delay_ms[:0] = lost(-index)
            session.arrived_s[:0] = lost(-index if session.arrived_s else 0)
            self.first += index
            return 0
        if step == 0:
            session.delay_ms.append(math.nan)
        elif step > 0:
            session.pad(index + 1)
        return index

    def reply(self, match: re.Match[str], number: int, line: str) -> None:
        session = self.session
        index = self.place(int(match[1]), number)
        self.waiting = False
        if not math.isnan(session.delay_ms[index]):
            session.duplicates += 1
            return
        session.delay_ms[index] = float(match[2].replace(",", "."))
        session.replies += 1
        if arrival := _ARRIVAL.match(line):
            if index >= len(session.arrived_s):
                session.arrived_s.extend(lost(index + 1024 - len(session.arrived_s)))
            session.arrived_s[index] = float(arrival[1].replace(",", "."))

    def end(self, summary: tuple[int, int] | None) -> Session:
        session = self.session
        if summary:
            self._reconcile(*summary)
        else:
            session.warnings.append(NO_SUMMARY)
            if session.duplicates:
                session.warnings.append("replies that repeat a sequence number are left out")
            if self.waiting and session.delay_ms and math.isnan(session.delay_ms[-1]):
                session.delay_ms.pop()  # its reply may have come after the log's end
        if session.arrived_s:
            del session.arrived_s[len(session.delay_ms) :]
            session.arrived_s.extend(lost(len(session.delay_ms) - len(session.arrived_s)))
        return session

    def _reconcile(self, sent: int, received: int) -> None:
        session = self.session
        if received > session.replies:
            if self.headed or not session.replies:
                raise missing_replies(received, session.replies)
            session.warnings.append(
                f"the log's start is cut off: it holds {session.replies:,} of {received:,} replies"
            )
        elif received < session.replies or sent < len(session.delay_ms):
            session.warnings.append(
                f"ping's summary ({sent:,} sent, {received:,} received) disagrees with its lines, "
                "which are used"
            )
        else:
            session.pad(sent)


def sessions(lines: Iterable[tuple[int, str]]) -> Iterator[Session]:
    run = _Run()
    summary_next = False
    for number, line in lines:
        if match := _REPLY.search(line):
            if "BAD CHECKSUM" not in line:
                run.reply(match, number, line)
        elif _REPLY_START.search(line):
            if line.endswith(("\n", "\r")):  # otherwise the log is cut off here
                raise unreadable(number, line)
        elif match := _UNANSWERED.search(line):
            if match.end() < len(line):  # otherwise the number may be cut short
                run.place(int(match[1]), number)
                run.waiting = not _FINAL.search(line)
        elif match := _HEADER.search(line):
            yield run.end(None)
            run = _Run(match[1] or match[2], 0 if _COUNTS_FROM_0.search(line) else 1)
            summary_next = False
        elif _SUMMARY_TITLE.search(line):
            summary_next = run.first is not None
        elif (line := without_clock(line)).strip():
            match = _SUMMARY.search(line)
            if summary_next and not match:
                match = _TRANSLATED_SUMMARY.match(line)
            summary_next = False
            if match and match.end() < len(line):
                yield run.end((int(match[1]), int(match[2])))
                run = _Run()
    yield run.end(None)
