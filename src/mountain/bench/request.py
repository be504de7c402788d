"""What the user asked for."""

from collections.abc import Callable
from typing import Literal

import msgspec

Mode = Literal["iperf3", "while", "ping"]
Say = Callable[[str], None]  # takes a line of progress

_IDLE_S = 10


class Request(msgspec.Struct, kw_only=True, frozen=True):
    mode: Mode
    targets: tuple[str, ...]
    command: tuple[str, ...] = ()
    arms: tuple[str, ...] = ()  # none: the default for this kernel
    rounds: int | None = None
    load_s: int = 30
    streams: int = 4
    interval_s: float = 0.02
    count: int = 1000
    cpu_load: bool = False
    keep_qdisc: bool = False

    @property
    def idle_s(self) -> int:
        return min(_IDLE_S, self.load_s)
