"""What the brakes cost in instructions and in memory."""

import contextlib
import socket
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mountain.base.brakes import SWITCH

from .service import BOTH, Brakes, counters, state
from .wire import SERVER, TCP, Transfer, fresh_line, on, set_sysctl, shell

CONNECTIONS = 10_000
_AT_ONCE = 100
_TRANSFERS = 7
_PATCHED = Path("/proc/net/mountain").exists()


def _busy_ns() -> int:
    """In virtual time, a nanosecond is an instruction."""
    text = Path("/proc/timer_list").read_text()
    return time.monotonic_ns() - int(text.split(".idle_sleeptime")[1].split()[1])


def _per_byte(toward: str, rtt_ms: float, control: str) -> float:
    fresh_line(toward, 30, rtt_ms)
    with Transfer(down=toward == "client", control=control) as transfer:
        time.sleep(1)
        busy, received = _busy_ns(), transfer.received()
        time.sleep(2)
        return (_busy_ns() - busy) / (transfer.received() - received)


def _cases(upload_control: str) -> dict[str, list[float]]:
    """Transfers that are set up alike differ by up to 1%, so each case has several."""
    cases = {
        "download": ("client", 20, "cubic"),
        "upload": ("server", 20, upload_control),
        "left alone": ("client", 1, "cubic"),
    }
    return {name: [_per_byte(*case) for _ in range(_TRANSFERS)] for name, case in cases.items()}


@contextlib.contextmanager
def _switched_on() -> Iterator[None]:
    if _PATCHED:
        set_sysctl("client", SWITCH, 1)
        yield
    else:
        brakes = Brakes(*BOTH)
        yield
        brakes.stop()


def instructions() -> dict[str, Any]:
    """Of the whole guest: the sender, the router with its emulated line, and the receiver."""
    for host in ("client", "server") if _PATCHED else ():
        set_sysctl(host, SWITCH, 0)
    off = _cases("cubic")
    with _switched_on():
        return {"off": off, "on": _cases("bbr3")}


def _slab_kb() -> int:
    time.sleep(5)  # for RCU
    return int(Path("/proc/meminfo").read_text().split("SUnreclaim:")[1].split()[0])


def _open_and_close(count: int) -> None:
    """Each receives enough to be braked. Half of them end with a reset."""
    with on("server"):
        listener = socket.create_server((SERVER, 0), backlog=_AT_ONCE)
    message = bytes(20_000)
    for _ in range(count // _AT_ONCE):
        with on("client"):
            owns = [socket.socket() for _ in range(_AT_ONCE)]
        for own in owns:
            own.setsockopt(TCP, socket.TCP_CONGESTION, b"bbr3")
            own.setblocking(False)
            own.connect_ex(listener.getsockname())
        fars = [listener.accept()[0] for _ in owns]
        for far in fars:
            far.sendall(message)
        time.sleep(0.02)
        for own in owns[::2]:
            assert len(own.recv(len(message))) == len(message)
        for end in (*owns, *fars):
            end.close()
    listener.close()


def memory() -> dict[str, Any]:
    """The line's frames are huge afterwards, to save time."""
    for host in ("client", "server"):
        shell(f"ip -netns {host} link set eth0 mtu 30000")
        shell(f"ip -netns router link set {host} mtu 30000")
        set_sysctl(host, "net.ipv4.tcp_max_tw_buckets", 0)
    fresh_line("client", 10_000, rtt_ms=3)
    brakes = Brakes(*BOTH)
    _open_and_close(3 * _AT_ONCE)
    slab_kb, resident_kb = _slab_kb(), brakes.memory_kb("VmRSS:")
    _open_and_close(CONNECTIONS)
    seen = {
        "kernel_growth_kb": _slab_kb() - slab_kb,
        "growth_kb": brakes.memory_kb("VmRSS:") - resident_kb,
        "resident_kb": brakes.memory_kb("VmRSS:"),
        "peak_kb": brakes.memory_kb("VmHWM:"),
        "counters": counters(),
    }
    brakes.stop()
    return seen | {"state": state()}
