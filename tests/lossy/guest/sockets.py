"""Record how connections behave. Routes give 127.0.0.2 and the silent 10.1.0.3 lossy."""

import json
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mountain.base import programs, sysctl

TCP = socket.IPPROTO_TCP
LOSSY, PLAIN, UNHEARD = "127.0.0.2", "127.0.0.3", "10.1.0.5"


def shell(line):
    return programs.output("sh", "-c", line, package="dash")


def info(end):
    return end.getsockopt(TCP, socket.TCP_INFO, 104)


def describe(end):
    return {
        "control": end.getsockopt(TCP, socket.TCP_CONGESTION, 16).rstrip(b"\0").decode(),
        "scale": info(end)[6] >> 4,
        "peer_scale": info(end)[6] & 15,
        "no_delay": bool(end.getsockopt(TCP, socket.TCP_NODELAY)),
    }


def pair(address, option=None):
    with socket.create_server((address, 0)) as listener:
        client = socket.socket()
        client.bind((address, 0))
        if option:
            client.setsockopt(*option)
        client.connect(listener.getsockname())
        return client, listener.accept()[0]


def until_timeout(end, action):
    began = time.monotonic()
    try:
        action()
    except TimeoutError:
        (retransmits,) = struct.unpack_from("I", info(end), 100)
        return {"seconds": time.monotonic() - began, "retransmits": retransmits}


def connect_to_nobody(address):
    end = socket.socket()
    end.setblocking(False)  # a connect() that fails also clears the counters
    end.connect_ex((address, 9))
    end.setblocking(True)
    return until_timeout(end, lambda: end.recv(1))


def send_to_nobody(ends):
    ends[0].send(b"x")
    return until_timeout(ends[0], lambda: ends[0].recv(1))


def resent_syns():
    names, values = map(str.split, shell("grep ^TcpExt /proc/net/netstat").splitlines())
    return int(values[names.index("TCPSynRetrans")])


def repeated_synacks(retries, count=None):
    """How often a listener repeats a SYN-ACK that is lost, for a client that has left."""
    sysctl.write("net.ipv4.tcp_synack_retries", str(retries))
    before = resent_syns()
    with socket.create_server(("10.1.0.2", 0)) as listener:
        if count:
            listener.setsockopt(TCP, socket.TCP_SYNCNT, count)
        with socket.socket() as client:
            client.setsockopt(socket.IPPROTO_IP, socket.IP_TRANSPARENT, 1)
            client.bind((UNHEARD, 0))
            client.setblocking(False)
            client.connect_ex(listener.getsockname())
        time.sleep(10)
    return resent_syns() - before


ways = {
    "route": pair(LOSSY),
    "plain": pair(PLAIN),
    "option": pair(PLAIN, (TCP, socket.TCP_CONGESTION, b"lossy")),
    "clamped": pair(LOSSY, (TCP, socket.TCP_WINDOW_CLAMP, 200_000)),
    "left": pair(LOSSY),
}
ways["left"][0].setsockopt(TCP, socket.TCP_NODELAY, 1)
ways["left"][0].setsockopt(TCP, socket.TCP_CONGESTION, b"cubic")
sysctl.write("net.mountain.lossy_buffer_max", "0")
ways["no_extra"] = pair(LOSSY)
sysctl.write("net.mountain.lossy_buffer_max", str(1 << 26))
sysctl.write(sysctl.CONTROL, "lossy")
ways["sysctl"] = pair(PLAIN)
sysctl.write(sysctl.CONTROL, "cubic")
seen = {name: [describe(end) for end in ends] for name, ends in ways.items()}
seen["ss"] = shell(f"ss -Hti dst {LOSSY}")
seen["counters"] = dict(map(str.split, Path("/proc/net/mountain").read_text().splitlines()))

shell(f"ip route add {UNHEARD} dev eth0 table local congctl lossy")
seen["synacks"] = {
    "usual": repeated_synacks(1),
    "counted": repeated_synacks(5, count=1),
    "none": repeated_synacks(0),
}

shell("tc qdisc add dev lo root netem loss 100%")
with ThreadPoolExecutor(4) as pool:
    handshakes = pool.map(connect_to_nobody, ["10.1.0.3", "10.1.0.4"])
    outages = pool.map(send_to_nobody, [ways["route"], ways["plain"]])
    seen |= {"handshakes": list(handshakes), "outages": list(outages)}
print(json.dumps(seen))
