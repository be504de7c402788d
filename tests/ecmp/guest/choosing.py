"""Queries, the cost weight 0, pairs of hosts, a dead hop, and the end of a route and a device."""

import json
import time

from rig import (
    CHOOSER,
    ROLE,
    VERSION,
    Flow,
    address,
    close,
    counters,
    hops,
    ip,
    open_flows,
    prefer,
    serve,
    sysctl,
    tapped,
    where,
)

seen = {}
SERVERS = range(10, 30)
prefix = "24" if VERSION == 4 else "64 nodad"
ip("server", *(f"address add {address(2, host)}/{prefix} dev eth0" for host in SERVERS))
for host in (2, *SERVERS):
    serve(host)
prefer(1)

fixed = [Flow("sendto", port=port) for port in range(20_000, 20_060)]
seen["stock"] = where(fixed)
close(fixed)
sysctl("ipv4.lowpower_power_cost_weight", 0)
sysctl("mountain.ecmp", 1)
time.sleep(130)
fixed = [Flow("sendto", port=port) for port in range(20_000, 20_060)]
seen["weight 0"] = where(fixed)
seen["counters at weight 0"] = counters()
close(fixed)
sysctl("ipv4.lowpower_power_cost_weight", 100)

before = counters()
source = "" if ROLE == "host" else f"from {address(1, 2)} iif port1"
query = f"route get {address(2, 2)} {source} ipproto udp dport 9 sport"
seen["answers"] = ip(CHOOSER, *(f"{query} {port}" for port in range(1000, 1060))).count("path1")
seen["queries changed"] = [name for name, value in counters().items() if value != before[name]]

flows = open_flows(20)
for flow in flows:
    flow.send()
seen["sources"] = sorted({(path, source) for path, _, source, _ in tapped()})
close(flows)

# In transit, IPv6's hash without ports still tells flows apart by their label and protocol.
kinds = ["udp", "sendto"] + ["tcp"] * (VERSION == 4 or ROLE == "host")
sysctl("ipv6.auto_flowlabels", 0, "client")
sysctl(f"ipv{VERSION}.fib_multipath_hash_policy", 0)
firsts = [Flow("udp", host) for host in SERVERS]
seen["first of each pair"] = where(firsts)
prefer(2)
seen["rest of each pair"] = [sorted(set(where(open_flows(1, kinds, host)))) for host in SERVERS]
sysctl(f"ipv{VERSION}.fib_multipath_hash_policy", 1)

flows = open_flows(15, ["udp", "sendto"])
seen["before the cut"] = where(flows)
sysctl(f"ipv{VERSION}.conf.all.ignore_routes_with_linkdown", 1)
if ROLE == "router":
    # As when IPv6 replaces a route hop by hop.
    ip(CHOOSER, f"route add {address(2, 2)} via {address(101, 1)}")
    assert set(where(flows)) == {"1"}
    ip(CHOOSER, f"route delete {address(2, 2)}")
    time.sleep(2)
seen["after a moment elsewhere"] = where(flows)
ip("near2", "link set home down")
time.sleep(1.1)  # Linux reports a change of carrier once a second
where(flows)  # masquerading drops the packet that finds a new way
seen["after the cut"] = where(flows)
time.sleep(1)
where(flows)
ip("near2", "link set home up")
time.sleep(1.1)
seen["after its return"] = where(flows)

# The route loses a hop for a while, and the flows that start meanwhile have only the other.
ways = [f"nexthop via {address(100 + n, 1)} dev path{n}" for n in (1, 2)]
ip(CHOOSER, f"route replace default {ways[0]}")
for _ in range(3):
    time.sleep(60)
    where(flows)
where(meanwhile := open_flows(10))
ip(CHOOSER, f"route replace default {' '.join(ways)}")
seen["born in an outage"] = where(meanwhile)

open_flows(1)
seen["hops"] = [len(hops())]
ip(CHOOSER, "link delete path2")
time.sleep(2)
seen["hops"].append(len(hops()))
seen["flows with a route"] = counters()["ecmp_flows"]
ip(CHOOSER, "route flush exact default")
time.sleep(160)
seen["hops"].append(len(hops()))
seen["flows with none"] = counters()["ecmp_flows"]
print(json.dumps(seen))
