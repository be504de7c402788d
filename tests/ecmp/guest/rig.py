"""Open flows across the lab's two paths, and see which path each one's packets take."""

import contextlib
import ctypes
import selectors
import socket
import struct
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path

from mountain.base import programs
from mountain.base.sysctl import write as write_sysctl

ROLE, VERSION, KIND = sys.argv[1], int(sys.argv[2]), sys.argv[3]
CHOOSER = "client" if ROLE == "host" else "router"
FAMILY = socket.AF_INET if VERSION == 4 else socket.AF_INET6
PORT = 7000
_libc = ctypes.CDLL(None)


def address(subnet, host):
    return f"10.0.{subnet}.{host}" if VERSION == 4 else f"fd00:{subnet}::{host}"


def enter(node):
    with Path("/run/netns", node).open() as namespace:
        assert _libc.setns(namespace.fileno(), 0) == 0


def ip(node, *commands, family=True):
    options = [*[f"-{VERSION}"] * family, "-netns", node, "-batch", "-"]
    return programs.output("ip", *options, package="iproute2", stdin="\n".join(commands) + "\n")


def sysctl(name, value, node=CHOOSER):
    enter(node)
    write_sysctl(f"net.{name}", str(value))


def counters():
    enter(CHOOSER)
    lines = Path("/proc/thread-self/net/mountain").read_text().splitlines()
    return {name: int(value) for name, value in map(str.split, lines)}


def hops():
    enter(CHOOSER)
    return Path("/proc/thread-self/net/mountain_paths").read_text().splitlines()[2:]


def prefer(path):
    for each in (1, 2):
        sysctl(f"mountain.ecmp_link_cost.path{each}", 0 if each == path else 1000)


def forget_routes():
    """Make every socket look its route up again."""
    ip(CHOOSER, "rule add fwmark 77 table 77", "rule delete fwmark 77 table 77")


def serve(host=2, subnet=2):
    """Echo TCP and UDP at one of the server's addresses."""
    enter("server")
    selector = selectors.DefaultSelector()
    listener = socket.create_server((address(subnet, host), PORT), family=FAMILY, backlog=1000)
    datagrams = socket.socket(FAMILY, socket.SOCK_DGRAM)
    datagrams.bind((address(subnet, host), PORT))

    def answer(own):
        if own is listener:
            selector.register(listener.accept()[0], selectors.EVENT_READ)
        elif own is datagrams:
            own.sendto(*own.recvfrom(100))
        elif data := own.recv(100):
            own.send(data)
        else:
            selector.unregister(own)
            own.close()

    def loop():
        while True:
            for key, _ in selector.select():
                with contextlib.suppress(OSError):
                    answer(key.fileobj)

    for own in (listener, datagrams):
        selector.register(own, selectors.EVENT_READ)
    threading.Thread(target=loop, daemon=True).start()


def _tap(path):
    enter(f"near{path}")
    ethertype = 0x0800 if VERSION == 4 else 0x86DD
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    tap.bind(("home", ethertype))
    tap.setsockopt(socket.SOL_SOCKET, 33, 1 << 24)  # SO_RCVBUFFORCE
    return tap


_taps = {path: _tap(path) for path in (1, 2)}


def tapped():
    """(path, protocol, source address, the rest) of each packet that has left since last time."""
    protocol_at, source_at, size = (9, 12, 4) if VERSION == 4 else (6, 8, 16)
    for path, tap in _taps.items():
        while True:
            try:
                packet = tap.recv(200)
            except BlockingIOError:
                break
            except OSError:  # the device has been down
                continue
            source = socket.inet_ntop(FAMILY, packet[source_at : source_at + size])
            yield path, packet[protocol_at], source, packet[source_at + 2 * size :]


_ports_taken = set()


class Flow:
    """`kind` is tcp, udp, or sendto for a UDP socket that is not connected."""

    def __init__(self, kind, host=2, port=None, subnet=2):
        self.kind, self.server = kind, (address(subnet, host), PORT)
        while True:
            enter("client")
            type_ = socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM
            self.socket = socket.socket(FAMILY, type_ | socket.SOCK_NONBLOCK)
            if kind == "sendto":
                self.socket.bind(("", port or 0))
            else:
                self.socket.connect_ex(self.server)
            self.key = (6 if kind == "tcp" else 17, self.socket.getsockname()[1])
            if port or self.key not in _ports_taken:
                _ports_taken.add(self.key)
                return
            self.socket.close()

    def send(self):
        with contextlib.suppress(OSError):
            self.socket.recv(1000)
        if self.kind == "sendto":
            self.socket.sendto(b"x", self.server)
        else:
            self.socket.send(b"x")


def open_flows(each, kinds=("tcp", "udp", "sendto"), host=2):
    flows = [Flow(kind, host) for _ in range(each) for kind in kinds]
    time.sleep(0.3)
    return flows


def send(flows, wait_s):
    """Send on each flow, and tap what leaves from now until `wait_s` have passed."""
    list(tapped())
    for flow in flows:
        flow.send()
    time.sleep(wait_s)
    return tapped()


def where(flows):
    """Send on each flow. For each, the paths that it took, as digits."""
    seen = defaultdict(set)
    for path, protocol, _, rest in send(flows, 0.15):
        seen[protocol, struct.unpack_from("!H", rest)[0]].add(str(path))
    return ["".join(sorted(seen[flow.key])) for flow in flows]


def close(flows):
    for flow in flows:
        flow.socket.close()
