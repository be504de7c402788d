"""How much the readers take, so that a wrong file is refused before it fills the memory."""

from mountain.errors import MountainError

_MIB = 1 << 20

LOG_BYTES = 16384 * _MIB  # irtt writes over a kilobyte for each probe
IPERF3_BYTES = 128 * _MIB  # read whole
IRTT_HEADER_BYTES = 16 * _MIB
LINE_BYTES = _MIB
PROBES = 20_000_000
FOREIGN_LINES = 10_000  # of a title above a ping log
DELAY_MS = 86_400_000


def check_size(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise MountainError(f"too large: the limit for {what} is {limit // _MIB:,} MiB")


def check_probes(count: int) -> None:
    if count > PROBES:
        raise MountainError(f"too large: the limit for a log is {PROBES:,} probes")
