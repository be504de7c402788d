"""Both paths fall silent under TCP connections. Prints how many try the other, off and on."""

import json
import time

from rig import close, forget_routes, ip, open_flows, serve, sysctl, tapped, where

serve()
sysctl("ipv6.fib_multipath_hash_policy", 0)
seen = {}
for on in (0, 1):
    sysctl("mountain.ecmp", on)
    flows = open_flows(20, ["tcp"])
    first = where(flows)
    forget_routes()
    assert where(flows) == first or not on  # stock 6.12 hashes a connection anew
    for path in (1, 2):
        ip(f"near{path}", "rule add iif home blackhole")
    where(flows)
    time.sleep(60)
    tried = {(int.from_bytes(rest[:2], "big"), str(path)) for path, _, _, rest in tapped()}
    seen[on] = sum({(flow.key[1], "1"), (flow.key[1], "2")} <= tried for flow in flows)
    for path in (1, 2):
        ip(f"near{path}", "rule delete iif home blackhole")
    close(flows)
print(json.dumps(seen))
