"""Read other tools' logs. A file's content decides what is in it, never its name.

pieces.py cuts a file into lines and JSON documents. Each goes to the reader that knows it, or else
to strays.py, so that nothing is dropped in silence. findings.py collects the tests.
"""

import gzip
import zlib
from functools import lru_cache
from pathlib import Path

import msgspec

from mountain.base.errors import MountainError
from mountain.base.text import printable
from mountain.report.model import Input
from mountain.report.readers import (
    flent,
    irtt,
    limits,
    other_tools,
    ping_lines,
    shapes,
    speed_tests,
)
from mountain.report.readers.copies import Doubles
from mountain.report.readers.findings import Findings
from mountain.report.readers.iperf3_json import Iperf3Json
from mountain.report.readers.iperf_text import IperfText
from mountain.report.readers.pieces import Document, Text, pieces_of
from mountain.report.readers.ping import Ping
from mountain.report.readers.strays import Strays

_TOOLS = "ping, fping, iperf, irtt, flent, Waveform or Ookla"
_SHAPES = 50_000  # remembered at a time


def read_log(path: Path) -> list[Input]:
    """One input for each kind of test in the file."""
    try:
        log = _Log()
        for piece in pieces_of(path, log.found.failures):
            log.text(piece) if isinstance(piece, Text) else log.document(piece)
        return log.finish().inputs(path.name)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MountainError(printable(f"{path}: not a whole gzip file ({error})")) from error
    except MountainError as error:
        raise MountainError(printable(f"{path}: {error}")) from error


class _Log:
    def __init__(self) -> None:
        self.found, self._strays = Findings(), Strays()
        self._ping, self._fping = Ping("ping", self._strays), Ping("fping", self._strays)
        self._iperf = IperfText(self.found)
        self._doubles = Doubles(lru_cache(_SHAPES)(ping_lines.is_heading))
        self._iperf3_json, self._waveform = Iperf3Json(), speed_tests.Waveform(self.found)
        self._handlers: dict[str, shapes.Handler] = {}
        self._empty, self._unknown_shapes = True, 0

    def text(self, piece: Text) -> None:
        self._empty &= piece.text.isspace()
        handlers, ignore = self._handlers, shapes.ignore
        lines, their_shapes = shapes.lines(piece.text)
        self._doubles.blank(piece.line, lines, their_shapes)
        for number, (line, shape) in enumerate(zip(lines, their_shapes, strict=True), piece.line):
            if not (handler := handlers.get(shape)):
                if len(handlers) > _SHAPES:
                    handlers.clear()
                handler = handlers[shape] = self._handler(shape)
            if handler is not ignore:
                handler(number, line)

    def _handler(self, shape: str) -> shapes.Handler:
        if not self._waveform.exports and speed_tests.WAVEFORM in shape.upper():
            self._handlers.clear()  # its lines mean something only by their section
        elif not self._waveform.exports:
            return self._tools_handler(shape)
        return self._waveform.add

    def _tools_handler(self, shape: str) -> shapes.Handler:
        bare = shapes.bare(shape)
        if advice := other_tools.advice(bare[: shapes.LONGEST]):
            if advice == other_tools.PSPING:  # its header and its losses would pass for ping's
                raise MountainError(advice)
            return lambda number, _: self.found.failures.add(number, advice)
        short = len(shape) <= shapes.LONGEST
        if short and (known := self._iperf.handler(shape)):
            return known
        if form := ping_lines.form(shape, bare):
            ping = self._fping if form.dialect == "fping" or "fping: " in shape else self._ping
            return ping.handler(form, stamped=shapes.has_time(shape) and not shapes.has_time(bare))
        if not (stray := self._strays.handler(bare[: shapes.LONGEST])):
            return self._ping.stamp if shapes.has_time(shape) else shapes.ignore
        self._unknown_shapes += 1
        if self._unknown_shapes > limits.UNKNOWN_SHAPES:
            raise MountainError(
                f"not a log of {_TOOLS}, or buried in over {limits.UNKNOWN_SHAPES:,} other lines"
            )

        def unknown(number: int, line: str) -> None:
            stray(number, line)
            self._ping.unknown()

        return unknown

    def document(self, piece: Document) -> None:
        self._empty = False
        line, members = piece.line, piece.members
        try:
            if "round_trips" in members or "stats" in members:
                self.found.parts += irtt.parts(line, members, piece.trips)
            elif "x_values" in members:
                self.found.parts += flent.parts(line, members)
            elif "type" in members and ("timestamp" in members or "ping" in members):
                self.found.parts += speed_tests.ookla(line, members)
            elif members.keys() & {"start", "intervals", "event"}:
                if not self._iperf.quoting:
                    self._iperf3_json.add(line, members)
            elif error := members.get("error"):
                raise MountainError(f"the test failed: {str(error)[:200]}")
            else:
                advice = other_tools.advice(" ".join(sorted(members))[:5000])
                raise MountainError(advice or "JSON, but not from iperf3, irtt, flent or Ookla")
        except msgspec.ValidationError as error:
            self.found.failures.add(line, f"not a whole result ({error})")
        except MountainError as error:
            self.found.failures.add(line, str(error))

    def finish(self) -> Findings:
        found = self.found
        self._ping.finish(found)
        self._fping.finish(found)
        self._iperf.finish()
        self._iperf3_json.finish(found)
        self._waveform.finish()
        if not found.parts:
            foreign = "the file is empty" if self._empty else f"not a log of {_TOOLS}"
            raise MountainError(found.failures.first() or self._strays.cause() or foreign)
        beside_ping = any(part.source in ("ping", "fping") for part in found.parts)
        found.warnings += self._doubles.warnings() + self._strays.warnings(beside_ping=beside_ping)
        return found
