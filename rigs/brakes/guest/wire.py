"""The line between the client and the server, and transfers across it."""

import contextlib
import ctypes
import socket
import struct
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from mountain.base import programs, sysctl

SERVER = "10.0.2.2"
TCP = socket.IPPROTO_TCP
RTT_MS = 20
_FIELDS = {"rtt_us": 68, "retransmits": 100, "marked": 196}  # in struct tcp_info
_libc = ctypes.CDLL(None)


def shell(line: str) -> str:
    return programs.output("sh", "-c", line, package="dash")


@contextlib.contextmanager
def on(node: str) -> Iterator[None]:
    with Path("/proc/thread-self/ns/net").open() as home, Path("/run/netns", node).open() as there:
        assert not _libc.setns(there.fileno(), 0)
        try:
            yield
        finally:
            assert not _libc.setns(home.fileno(), 0)


def set_sysctl(node: str, key: str, value: object) -> None:
    with on(node):
        sysctl.write(key, str(value))


def netstat(node: str) -> dict[str, int]:
    with on(node):
        names, values = Path("/proc/thread-self/net/netstat").read_text().splitlines()[:2]
    return dict(zip(names.split()[1:], map(int, values.split()[1:]), strict=True))


def line(toward: str, mbit: float, more: str = "", rtt_ms: float = RTT_MS) -> None:
    """The data's direction has all of the delay, and room for 100 packets besides."""
    limit = round(100 + mbit * rtt_ms / 12)
    settings = f"limit {limit} delay {rtt_ms}ms rate {mbit}mbit {more or 'loss 0'}"
    shell(f"tc -netns router qdisc replace dev {toward} root netem {settings}")


def fresh_line(toward: str, mbit: float, rtt_ms: float = RTT_MS) -> None:
    for device in ("client", "server"):
        shell(f"tc -netns router qdisc replace dev {device} root noqueue")
    line(toward, mbit, rtt_ms=rtt_ms)


class Transfer:
    """A connection from the client, on which one end sends until it is paused or closed."""

    def __init__(self, *, down: bool = True, control: str = "", clamp: int = 0) -> None:
        with on("server"):
            listener = socket.create_server((SERVER, 0))
        with on("client"):
            self.own = socket.socket()
        if control:
            self.own.setsockopt(TCP, socket.TCP_CONGESTION, control.encode())
        if clamp:
            self.set_clamp(clamp)
        self.own.connect(listener.getsockname())
        self.far = listener.accept()[0]
        listener.close()
        self.sender, self.receiver = (self.far, self.own) if down else (self.own, self.far)
        self.sender.setsockopt(TCP, socket.TCP_NOTSENT_LOWAT, 1 << 17)
        self.sending = threading.Event()
        self.sending.set()
        for work in (self._send, self._receive):
            threading.Thread(target=work, daemon=True).start()

    def _send(self) -> None:
        block = bytes(1 << 16)
        with contextlib.suppress(OSError):
            while self.sending.wait():
                self.sender.sendall(block)

    def _receive(self) -> None:
        block = bytearray(1 << 18)
        with contextlib.suppress(OSError):
            while self.receiver.recv_into(block, 0, socket.MSG_WAITALL):
                pass

    def info(self, name: str) -> int:
        data = self.sender.getsockopt(TCP, socket.TCP_INFO, 232)
        return int(struct.unpack_from("I", data, _FIELDS[name])[0])

    def received(self) -> int:
        data = self.receiver.getsockopt(TCP, socket.TCP_INFO, 232)
        return int(struct.unpack_from("Q", data, 128)[0])

    def clamp(self) -> int:
        return self.own.getsockopt(TCP, socket.TCP_WINDOW_CLAMP)

    def set_clamp(self, size: int) -> None:
        self.own.setsockopt(TCP, socket.TCP_WINDOW_CLAMP, size)

    def watch(self, seconds: float = 1, after_s: float = 0) -> dict[str, float]:
        time.sleep(after_s)
        before = self.received()
        time.sleep(seconds)
        return {
            "mbit": (self.received() - before) / seconds / 125_000,
            "rtt_ms": self.info("rtt_us") / 1000,
            "clamp": self.clamp(),
        }

    def __enter__(self) -> "Transfer":
        return self

    def __exit__(self, *_: object) -> None:
        for end in (self.receiver, self.sender):
            end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
            end.close()
        self.sending.set()
        time.sleep(0.3)
