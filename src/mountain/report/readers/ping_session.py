"""One run of ping, as both of its dialects deliver it."""

import math
import re
from array import array
from dataclasses import dataclass, field

from mountain.errors import MountainError
from mountain.report.readers import limits

NO_SUMMARY = (
    "no summary: the log is cut off or ping was killed, so losses at its end may be missing"
)
_CLOCK = re.compile(
    r"\s*\[?(?:\w{3} )?(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[ T]+)?"
    r"\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: [AP]M)?\]?(?: -|:)?(?:\s+|$)"
)


@dataclass
class Session:
    target: str | None = None
    delay_ms: "array[float]" = field(default_factory=lambda: array("d"))  # NaN: lost
    arrived_s: "array[float]" = field(default_factory=lambda: array("d"))  # empty without times
    replies: int = 0
    duplicates: int = 0
    warnings: list[str] = field(default_factory=list)

    def pad(self, sent: int) -> None:
        """Add lost probes until there are this many."""
        limits.check_probes(sent)
        self.delay_ms.extend(lost(sent - len(self.delay_ms)))


def lost(count: int) -> "array[float]":
    return array("d", [math.nan]) * count


def without_clock(line: str) -> str:
    """People pipe ping through something that puts the time of day before each line."""
    clock = _CLOCK.match(line)
    return line[clock.end() :] if clock else line


def missing_replies(counted: int, shown: int) -> MountainError:
    return MountainError(
        f"ping's summary counts {counted:,} replies, but the log has times for {shown:,}; "
        "keep every line, and run ping without an option that hides replies, such as -q or -f"
    )


def unreadable(number: int, line: str) -> MountainError:
    return MountainError(f"line {number} is a reply without a readable time: {line.strip()}")
