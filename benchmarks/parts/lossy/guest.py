"""Clients and a server that run inside a guest. Each client prints one JSON value.

Usage: guest.py serve | exchange ADDRESS | memory ADDRESS | outage ADDRESS
"""

import contextlib
import json
import socket
import struct
import sys
import threading
import time

from mountain.base.programs import iproute

PORT = 7000
REQUEST = b"R" * 200
RESPONSE = bytes(10_000)
EXCHANGES = 500
EXCHANGE_INTERVAL_S = 0.1
GIVE_UP_S = 120
OUTAGE_S = 60
_BLOCK = 1 << 20
_SO_MEMINFO = 55


def serve() -> None:
    """Answers a request; of any other stream it reports the peak memory at the end."""

    def handle(connection: socket.socket) -> None:
        with connection, contextlib.suppress(OSError):
            if connection.recv(len(REQUEST), socket.MSG_WAITALL) == REQUEST:
                connection.sendall(RESPONSE)
                return
            peak = _Peak(connection)
            _discard(connection)
            connection.sendall(json.dumps(peak.bytes).encode())

    listener = socket.create_server(("", PORT), backlog=EXCHANGES)
    print("ready", flush=True)
    while True:
        threading.Thread(target=handle, args=(listener.accept()[0],)).start()


def exchange(address: str) -> list[float]:
    """Seconds from connect() to the response's last byte, on a fixed schedule."""
    times_s = [float(GIVE_UP_S)] * EXCHANGES

    def one(number: int) -> None:
        began = time.monotonic()
        with contextlib.suppress(OSError), socket.create_connection((address, PORT)) as connection:
            connection.sendall(REQUEST)
            if len(connection.recv(len(RESPONSE), socket.MSG_WAITALL)) == len(RESPONSE):
                times_s[number] = min(time.monotonic() - began, GIVE_UP_S)

    for number in range(EXCHANGES):
        threading.Thread(target=one, args=(number,), daemon=True).start()
        time.sleep(EXCHANGE_INTERVAL_S)
    time.sleep(GIVE_UP_S)
    return times_s


def memory(address: str) -> dict[str, int]:
    with socket.create_connection((address, PORT)) as connection:
        peak = _Peak(connection)
        for _ in range(200):
            connection.sendall(bytes(_BLOCK))
        connection.shutdown(socket.SHUT_WR)
        return {"sender": peak.bytes, "receiver": json.loads(connection.makefile().read())}


def outage(address: str) -> dict[str, object]:
    """Packets sent in each second of an outage, and how long data then takes to flow again."""

    def fill() -> None:
        while True:
            connection.sendall(bytes(_BLOCK))

    def on_isp(command: str) -> None:
        iproute("ip", "-n", "isp", *command.split())

    connection = socket.create_connection((address, PORT))
    threading.Thread(target=fill, daemon=True).start()
    time.sleep(10)
    on_isp("link set line down")
    sent = [_counters(connection)[1]]
    for _ in range(OUTAGE_S):
        time.sleep(1)
        sent.append(_counters(connection)[1])
    acked = _counters(connection)[0]
    on_isp("link set line up")
    on_isp("route add default dev line")
    began = time.monotonic()
    while _counters(connection)[0] < acked + _BLOCK and time.monotonic() - began < GIVE_UP_S:
        time.sleep(0.1)
    packets = [sent[second + 1] - sent[second] for second in range(OUTAGE_S)]
    return {"packets": packets, "resumed_s": time.monotonic() - began}


class _Peak:
    """The most memory that a socket's queues have held."""

    def __init__(self, connection: socket.socket) -> None:
        self.bytes = 0
        threading.Thread(target=self._watch, args=(connection,), daemon=True).start()

    def _watch(self, connection: socket.socket) -> None:
        with contextlib.suppress(OSError):
            while True:
                info = struct.unpack(
                    "6I", connection.getsockopt(socket.SOL_SOCKET, _SO_MEMINFO, 24)
                )
                self.bytes = max(self.bytes, info[0] + info[5])  # received, and queued to send
                time.sleep(0.02)


def _discard(connection: socket.socket) -> None:
    buffer = bytearray(_BLOCK)
    while connection.recv_into(buffer, 0, socket.MSG_TRUNC | socket.MSG_WAITALL):
        pass


def _counters(connection: socket.socket) -> tuple[int, int]:
    """tcpi_bytes_acked and tcpi_segs_out."""
    info = connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 140)
    return struct.unpack_from("=Q8xI", info, 120)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    clients = {"exchange": exchange, "memory": memory, "outage": outage}
    print(json.dumps(clients[sys.argv[1]](sys.argv[2])))
