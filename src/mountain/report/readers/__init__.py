"""Read the logs of ping, iperf3 and irtt. A file's content decides its kind, never its name."""

import gzip
import re
import zlib
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import webencodings  # type: ignore[import-untyped]

from mountain.errors import MountainError
from mountain.report.model import Input
from mountain.report.readers import limits
from mountain.report.readers.iperf3_json import read_iperf3_json
from mountain.report.readers.iperf3_text import read_iperf3_text
from mountain.report.readers.irtt import read_irtt
from mountain.report.readers.ping import read_ping
from mountain.report.text import printable

_CHUNK = 1 << 20
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_JSON_START = re.compile(r'^[ \t]*\{\s*(?:"|\}|\Z)', re.MULTILINE)
_IRTT = re.compile(r'"(?:irtt|round_trips)"\s*:')
_IPERF3_JSON = re.compile(r'"(?:start|intervals|event|error)"\s*:')
_IPERF3_TEXT = re.compile(r"\[ ID\]|iperf3: |Connecting to host |bits/sec|Server listening on ")


def read_log(path: Path) -> Input:
    try:
        return _read(path)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise MountainError(printable(f"{path}: not a whole gzip file ({error})")) from error
    except MountainError as error:
        raise MountainError(printable(f"{path}: {error}")) from error


def _read(path: Path) -> Input:
    limits.check_size(path.stat().st_size, limits.LOG_BYTES, "a log")
    chunks = _text(path)
    head = next(chunks, "")
    if not head.strip():
        raise MountainError("the file is empty")
    if "\0" in head:
        raise MountainError(
            "not text (it has NUL bytes); if it is a log, unpack it or save it as UTF-8"
        )
    name = str(path)
    if start := _JSON_START.search(head):
        document = chain([head[start.start() :]], chunks)
        if _IRTT.search(head):
            return Input(name=name, source="irtt", runs=[read_irtt(document)])
        if _IPERF3_JSON.search(head):
            return Input(name=name, source="iperf3", runs=read_iperf3_json(_whole(document)))
        raise MountainError("JSON that is cut off, or from neither iperf3 nor irtt")
    text = chain([head], chunks)
    if _IPERF3_TEXT.search(head):
        runs = read_iperf3_text(_lines(iter([_whole(text)])))
        return Input(name=name, source="iperf3", runs=runs)
    return Input(name=name, source="ping", runs=[read_ping(_lines(text))])


def _text(path: Path) -> Iterator[str]:
    """The file in pieces. Words in an old code page come out garbled, and no reader needs them."""
    size = 0
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        blocks = iter(partial(file.read, _CHUNK), b"")
        for chunk in webencodings.iter_decode(blocks, "utf-8", errors="replace")[0]:
            size += len(chunk)
            limits.check_size(size, limits.LOG_BYTES, "a log")
            yield chunk


def _whole(chunks: Iterator[str]) -> str:
    kept, size = [], 0
    for chunk in chunks:
        kept.append(chunk)
        size += len(chunk)
        limits.check_size(size, limits.IPERF3_BYTES, "an iperf3 log")
    return "".join(kept)


def _lines(chunks: Iterator[str]) -> Iterator[str]:
    """Lines with their ends, without a terminal's colours."""
    rest = ""
    for chunk in chunks:
        limits.check_size(len(rest), limits.LINE_BYTES, "a line")
        *lines, rest = _COLOUR.sub("", rest + chunk).splitlines(keepends=True) or [""]
        yield from lines
    if rest:
        yield rest
