"""Read the output of `irtt client -o FILE`.

irtt writes over a kilobyte for each probe, so a long log is decoded a batch of probes at a time.
"""

import math
import re
from array import array
from collections.abc import Iterable, Iterator
from typing import Annotated

import msgspec
import numpy as np

from mountain.errors import MountainError
from mountain.report.model import Delays, Measurement
from mountain.report.readers import limits

_BATCH = 1 << 21
_ROUND_TRIPS = re.compile(r'"round_trips"\s*:\s*\[')
_FIRST_KEY = '"seqno"'
_Nanoseconds = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


class _Time(msgspec.Struct, gc=False):
    monotonic: _Nanoseconds | None = None
    wall: _Nanoseconds | None = None


class _Client(msgspec.Struct, gc=False):
    send: _Time


class _Timestamps(msgspec.Struct, gc=False):
    client: _Client


class _Delay(msgspec.Struct, gc=False):
    rtt: _Nanoseconds | None = None


class _RoundTrip(msgspec.Struct, gc=False):
    lost: str | bool
    timestamps: _Timestamps
    delay: _Delay = msgspec.field(default_factory=_Delay)


class _Stats(msgspec.Struct):
    packets_sent: int
    duplicates: int = 0


class _Result(msgspec.Struct):
    stats: _Stats
    round_trips: list[_RoundTrip] | None = None


def read_irtt(chunks: Iterable[str]) -> Measurement:
    """Read the text of a result, given in pieces of any size."""
    delay_ms, sent_s = array("d"), array("d")
    rest: list[_Result] = []
    try:
        for batch in _batches(chunks, rest):
            for trip in batch:
                rtt, sent = trip.delay.rtt, trip.timestamps.client.send
                if rtt is None and trip.lost in ("false", False):
                    raise MountainError(f"probe {len(delay_ms)} came back but has no round trip")
                delay_ms.append(math.nan if rtt is None else rtt / 1e6)
                sent_s.append((sent.monotonic or sent.wall or 0) / 1e9)
            limits.check_probes(len(delay_ms))
    except (msgspec.DecodeError, RecursionError) as error:
        raise MountainError(f"this irtt JSON is cut off or damaged ({error})") from error
    stats = rest[0].stats
    if not delay_ms or len(delay_ms) != stats.packets_sent:
        raise MountainError(
            f"irtt sent {stats.packets_sent:,} probes, and the log holds {len(delay_ms):,}"
        )
    probe = Delays(
        name="irtt",
        delay_ms=np.array(delay_ms),
        sent_s=np.array(sent_s) - sent_s[0],
        duplicates=stats.duplicates,
    )
    return Measurement(probes=[probe])


def _batches(chunks: Iterable[str], rest: list[_Result]) -> Iterator[list[_RoundTrip]]:
    """Take whole probes out of the text as it comes. What remains is decoded into `rest`."""
    decoder = msgspec.json.Decoder(list[_RoundTrip], strict=False)
    head, text = "", ""
    for chunk in chunks:
        text += chunk
        if len(text) < _BATCH:
            continue
        if not head and (start := _ROUND_TRIPS.search(text)):
            head, text = text[: start.end()], text[start.end() :]
        last = text.rfind("{", 0, max(text.rfind(_FIRST_KEY), 0))
        comma = text.rfind(",", 0, max(last, 0))
        if head and comma > 0:
            yield decoder.decode(f"[{text[:comma]}]")
            text = text[last:]
        limits.check_size(len(text), limits.IRTT_HEADER_BYTES, "irtt JSON between two probes")
    rest.append(msgspec.json.decode(head + text, type=_Result, strict=False))
    yield rest[0].round_trips or []
