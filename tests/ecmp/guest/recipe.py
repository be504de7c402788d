"""A router with two providers, each of which drops others' addresses, follows `mountain paths`."""

import json
import socket
import time

from click.testing import CliRunner
from rig import FAMILY, VERSION, address, enter, ip, open_flows, prefer, serve, where

from mountain.base import programs
from mountain.cli import cli


def paths(*arguments):
    enter("router")
    result = CliRunner().invoke(cli, ["paths", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return json.loads(result.output) if arguments else result.output


def shell(node, *lines):
    enter(node)
    return programs.output("sh", "-ec", "\n".join(lines), package="dash")


def settings():
    names = "net.mountain.ecmp net.ipv4.fib_multipath_use_neigh"
    names += f" net.ipv{VERSION}.fib_multipath_hash_policy"
    listings = (f"ip -{VERSION} {what}" for what in ("rule", "route show table all"))
    return shell("router", *listings, "nft list ruleset", f"sysctl {names}")


def answered(flows):
    return sum(flow.socket.recv(10) == b"x" for flow in flows)


def reaches_home(uplink):
    """From outside, by a forwarded port."""
    enter("server")
    with socket.create_connection((address(100 + uplink, 2), 8080), timeout=3):
        return True


family = "ip" if VERSION == 4 else "ip6"
shell("router", "nft flush ruleset", f"sysctl -w net.ipv{VERSION}.fib_multipath_hash_policy=0")
ip("router", "route delete default", f"route add default via {address(101, 1)} metric 100")
seen = {"one uplink": paths()}
ip("router", f"route add default via {address(102, 1)} metric 200")
for n in (1, 2):
    rule = f"iifname home {family} saddr != {address(100 + n, 2)} drop"
    shell(f"near{n}", f"nft add rule inet lab in {rule}")
shell(
    "router",
    f"nft add table {family} own",
    f"nft add chain {family} own in '{{ type nat hook prerouting priority dstnat; }}'",
    f"nft add rule {family} own in tcp dport 8080 dnat to {address(1, 2)}",
)
serve()
enter("client")
home = socket.create_server(("", 8080), family=FAMILY, backlog=100)

before = settings()
seen["advice"] = paths()
seen["changed by asking"] = settings() != before
recipe = paths("--json")["recipe"]
seen["commands"] = recipe["commands"]
shell("router", *recipe["commands"])
time.sleep(130)

flows = open_flows(20)
seen["even"] = where(flows)
seen["answered"] = answered(flows)
seen["from outside"] = sum(reaches_home(uplink) for uplink in (1, 2) for _ in range(10))
time.sleep(30)
prefer(2)
flows = open_flows(20)
seen["uneven"] = where(flows)
seen["answered"] += answered(flows)
time.sleep(1)
seen["table"], seen["json"] = paths(), paths("--json")

shell("router", *recipe["undo"])
seen["undone"] = settings() == before
print(json.dumps(seen))
