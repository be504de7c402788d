"""Tunnels from the chooser to many addresses of the server. Prints the paths that each takes."""

import json
import struct
import time
from collections import defaultdict

from rig import (
    CHOOSER,
    ROLE,
    Flow,
    address,
    counters,
    forget_routes,
    ip,
    prefer,
    send,
    serve,
    sysctl,
)

TUNNELS = range(100, 140)
ESP = 50
CIPHER = f"aead rfc4106(gcm(aes)) 0x{'11' * 20} 128"
# An address of no uplink's, which either may carry. Inside are addresses of other subnets.
HERE = address(1, 2 if ROLE == "host" else 1)
ANY = "::/0" if ":" in HERE else "0.0.0.0/0"


def tunnel(n, *, at_server):
    there, inside = address(2, n), address(3, n)
    for spi, ends, selector, outward in (
        (n, f"src {HERE} dst {there}", f"dst {inside} src {ANY}", True),
        (n + 1000, f"src {there} dst {HERE}", f"src {inside} dst {ANY}", False),
    ):
        yield f"xfrm state add {ends} proto esp spi {spi} mode tunnel {CIPHER}"
        for way in ["out"] if outward != at_server else ["in", "fwd"]:
            yield f"xfrm policy add {selector} dir {way} tmpl {ends} proto esp mode tunnel"
    if at_server:
        yield from (f"address add {own} dev lo" for own in (there, inside))


def where(flows):
    paths = defaultdict(str)
    for path, protocol, _, rest in send(flows, 0.3):
        paths[struct.unpack_from("!I", rest)[0] if protocol == ESP else "bare"] += str(path)
    assert not paths["bare"]
    answered = [flow.socket.recv(10) for flow in flows]
    assert answered == [b"x"] * len(flows)
    return [paths[n] for n in TUNNELS]


if ROLE == "host":
    ip("client", f"address add {HERE} dev lo")
ip("isp", f"route add {address(3, 0)}/{112 if ':' in HERE else 24} dev port2")
sysctl("mountain.ecmp", 1)
prefer(1)
for node in (CHOOSER, "server"):
    ip(node, *(line for n in TUNNELS for line in tunnel(n, at_server=node == "server")))
for n in TUNNELS:
    serve(n, subnet=3)
time.sleep(130)

seen = {"first": where(flows := [Flow("udp", n, subnet=3) for n in TUNNELS])}
prefer(2)
time.sleep(60)
seen["new flows inside"] = where([Flow("udp", n, subnet=3) for n in TUNNELS])
forget_routes()
seen["old flows inside"] = where(flows)
seen["steered"] = counters()["ecmp_steered"]
print(json.dumps(seen))
