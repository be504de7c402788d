import json

import pytest

pytestmark = pytest.mark.kernel

NETWORK = """
/run/busybox mount -t tmpfs tmpfs /etc
ip -batch - <<END
link add eth0 type veth peer name far
link set eth0 addrgenmode none
link set far addrgenmode none
link set eth0 up
link set far up
address add 10.1.0.2/24 dev eth0
address add fd00::2/64 dev eth0 nodad
route add default via 10.1.0.1
route add ::/0 via fd00::1 mtu 1400
route add 192.0.0.0/16 nexthop via 10.1.0.3 weight 2 nexthop via 10.1.0.4
route add unreachable 203.0.113.0/24
END
"""


@pytest.fixture(scope="module")
def steps(in_guest):
    return in_guest("command.py", NETWORK)


def state(step):
    return step["routes"], step["files"]


def route(step, prefix):
    return next(line for line in step["routes"].splitlines() if line.startswith(f"{prefix} "))


def test_add_keeps_the_next_hop(steps):
    added = steps["added"]
    assert added["status"] == 0, added["output"]
    for prefix, path in {
        "198.51.100.0/24": "via 10.1.0.1 dev eth0",
        "10.1.0.0/25": "src 10.1.0.2",
        "10.1.0.128/25": "dev eth0",
        "2001:db8::/32": "mtu 1400",
        "192.0.2.0/24": "proto 77",
    }.items():
        assert path in route(added, prefix)
        assert "congctl lossy" in route(added, prefix)
    assert added["routes"].count("nexthop via 10.1.0.3 dev eth0 weight 2") == 2
    assert state(steps["again"]) == state(added)


def test_the_boot_unit_restores_the_routes(steps):
    unit = steps["added"]["files"]
    unit = unit["/etc/systemd/system/multi-user.target.wants/mountain-lossy.service"]
    assert "-m mountain lossy apply" in unit
    assert state(steps["applied"]) == state(steps["added"])
    for name, active in (("rebooted", False), ("listed", True)):
        listed = json.loads(steps[name]["output"])["destinations"]
        assert [entry["active"] for entry in listed] == [active] * 4


def test_apply_follows_the_gateway(steps):
    assert "via 10.1.0.9" in route(steps["moved"], "198.51.100.0/24")


def test_remove_leaves_nothing(steps):
    assert state(steps["removed"]) == state(steps["empty"])


def test_a_dry_run_changes_nothing(steps):
    assert "congctl lossy" in steps["dry"]["output"]
    assert state(steps["dry"]) == state(steps["empty"])


@pytest.mark.parametrize("name", ["unroutable", "unknown"])
def test_a_refusal_is_one_line(steps, name):
    assert steps[name]["status"] == 1
    assert len(steps[name]["output"].splitlines()) == 1


def test_one_bad_prefix_stops_all(steps):
    assert state(steps["unroutable"]) == state(steps["empty"])
