"""The ping of Windows, which prints one line for each probe and no sequence numbers."""

import math
import re
from collections.abc import Iterable, Iterator

from mountain.report.readers.ping_session import (
    NO_SUMMARY,
    Session,
    missing_replies,
    unreadable,
    without_clock,
)

_ADDRESS = re.compile(
    r"(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}|[0-9a-f]{0,4}(?::[0-9a-f]{0,4}){2,7}%?\d*"
)
_IPV6 = re.compile(r"[0-9a-f ]::[0-9a-f]|(?:[0-9a-f]{1,4}:){7}")
_NAME = re.compile(r"([\w.-]+) \[", re.ASCII)
# The time, its unit (which a code page may have garbled), and over IPv4 the TTL.
_REPLY = re.compile(
    r"([=<])\s?(\d+(?:[.,]\d+)?)\s?(?:ms|[^\x00-\x7f\s]+)(?:\s+(TTL)\s?=|\s*$)", re.IGNORECASE
)
_SUMMARY = re.compile(r"=\s*(\d{1,12})[^\d=]+=\s*(\d{1,12})[^\d=]+=\s*(\d{1,12})(?!\d|\s?ms)")
_NOT_A_PROBE = re.compile(r"\^C|Control-|[A-Z]:\\|PS |[#*=-]|\W*$")
_COLONS = (":", "\N{FULLWIDTH COLON}")
_TIMED_OUT = "Request timed out"
_UNDER_1_MS = "times printed as <1 ms count as 0.5 ms"


def _reply(line: str) -> re.Match[str] | None:
    match = _REPLY.search(line)
    # Other lines end in a time too, but a reply has a TTL unless it came over IPv6.
    if match and line.count("=", 0, match.start()) < 2 and (match[3] or _IPV6.search(line)):
        return match
    return None


def _summary(line: str) -> tuple[int, int] | None:
    if not (match := _SUMMARY.search(line)):
        return None
    sent, received, lost = map(int, match.groups())
    return (sent, received) if sent and sent == received + lost else None


def _target(line: str) -> str | None:
    """A header has an address and a size; the summary's title has only the address."""
    address = _ADDRESS.search(line)
    if not address or not re.search(r"\d", _ADDRESS.sub("", line)):
        return None
    name = _NAME.search(line)
    return name[1] if name else address[0]


def recognizes(line: str) -> bool:
    return bool(_reply(line) or _summary(line) or _TIMED_OUT in line)


class _Run:
    def __init__(self, target: str | None = None) -> None:
        self.session = Session(target)
        self.open = target is not None  # any line that is not a reply is now a failed probe
        self.summary: tuple[int, int] | None = None
        self.refusals = 0  # errors from a router, which Windows counts as received
        self.guess: str | None = None  # the first line that only its place marks as a failure

    def reply(self, match: re.Match[str]) -> None:
        session = self.session
        delay_ms = float(match[2].replace(",", "."))
        if match[1] == "<":
            delay_ms /= 2
            if not session.warnings:
                session.warnings.append(_UNDER_1_MS)
        session.pad(len(session.delay_ms) + 1)
        session.delay_ms[-1] = delay_ms
        session.replies += 1
        self.open, self.summary = True, None

    def failure(self, number: int, line: str) -> None:
        self.session.pad(len(self.session.delay_ms) + 1)
        self.summary = None
        if _ADDRESS.search(line):
            self.refusals += 1
        elif _TIMED_OUT not in line and self.guess is None:
            self.guess = f'line {number} ("{line}") and others that are not replies count as losses'

    def end(self) -> Session:
        session = self.session
        if self.summary is None or not (session.target or session.delay_ms):
            session.warnings += [NO_SUMMARY, *filter(None, [self.guess])]
            return session
        sent, received = self.summary
        if received > session.replies + self.refusals:
            raise missing_replies(received, session.replies)
        if received < session.replies:
            session.warnings.append("ping's summary disagrees with its lines, which are used")
            return session
        index = len(session.delay_ms)
        while len(session.delay_ms) > sent:  # remarks between the replies were no probes after all
            index -= 1
            if math.isnan(session.delay_ms[index]):
                del session.delay_ms[index]
        session.pad(sent)
        return session


def sessions(lines: Iterable[tuple[int, str]]) -> Iterator[Session]:
    run = _Run()
    for number, raw in lines:
        line = without_clock(raw).strip()
        whole = raw.endswith(("\n", "\r")) or line.endswith((".", "\N{IDEOGRAPHIC FULL STOP}"))
        if match := _reply(line):
            run.reply(match)
        elif summary := _summary(line):
            run.summary, run.open = run.summary or summary, False
        elif line.endswith(_COLONS):
            if target := _target(line):
                if run.session.replies or run.summary:  # otherwise that was a title
                    yield run.end()
                run = _Run(target)
            elif _ADDRESS.search(line):
                run.open = False
        elif "Control-Break" in line:  # prints a summary and carries on
            run.open = True
        elif run.open and whole and re.search(r"TTL\s?=", line):
            raise unreadable(number, line)
        elif _TIMED_OUT in line or (run.open and whole and not _NOT_A_PROBE.match(line)):
            run.failure(number, line)
    yield run.end()
