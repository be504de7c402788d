from dataclasses import replace

import pytest

pytestmark = pytest.mark.kernel

NETWORK = """
echo cubic >/proc/sys/net/ipv4/tcp_congestion_control
ip -batch - <<END
link add eth0 type veth peer name far
link set eth0 arp off up
link set far up
address add 10.1.0.2/24 dev eth0
route add 10.1.0.3 dev eth0 congctl lossy
route add local 127.0.0.2 dev lo table local congctl lossy
END
"""
WIDE_SCALE = 10  # 64 MB


@pytest.fixture(scope="module")
def seen(in_guest):
    return in_guest("sockets.py", NETWORK)


@pytest.mark.parametrize(
    ("way", "end"), [("route", 0), ("route", 1), ("option", 0), ("sysctl", 0), ("sysctl", 1)]
)
def test_each_way_to_choose_it(seen, way, end):
    own, peer = seen[way][end], seen[way][1 - end]
    assert (own["control"], own["no_delay"]) == ("lossy", True)
    assert own["scale"] == peer["peer_scale"] == WIDE_SCALE


def test_other_sockets_are_left_alone(seen):
    for end in (*seen["plain"], seen["option"][1]):
        assert (end["control"], end["no_delay"]) == ("cubic", False)
        assert end["scale"] < WIDE_SCALE


def test_leaving_keeps_the_programs_no_delay(seen):
    assert (seen["left"][0]["control"], seen["left"][0]["no_delay"]) == ("cubic", True)


def test_a_listener_that_counts_tries_gets_no_more(seen):
    assert seen["synacks"] == {"usual": 3, "counted": 1, "none": 0}


def test_limits_narrow_the_scale(seen):
    assert seen["clamped"][0]["scale"] == 2
    assert seen["no_extra"][0]["scale"] == seen["plain"][0]["scale"]


def test_it_can_be_seen(seen):
    assert "lossy" in seen["ss"]
    assert "mrtt:" in seen["ss"]
    assert int(seen["counters"]["lossy_connections"]) == 11


def test_a_handshake_tries_more_often_and_as_long(seen):
    lossy, stock = seen["handshakes"]
    assert lossy["retransmits"] == stock["retransmits"] + 8
    assert lossy["seconds"] >= 0.97 * stock["seconds"]


def test_a_dead_path_is_probed_gently_and_given_up_as_late(seen):
    lossy, stock = seen["outages"]
    # Both give up at their first timeout after 924.6 s, and stock's are two minutes apart.
    assert 924 <= lossy["seconds"] <= stock["seconds"] + 10
    assert lossy["retransmits"] < lossy["seconds"] / 2


def test_mountain_off_leaves_no_trace(machine, tmp_path):
    replace(machine, boot_arguments=["mountain=off"]).run(
        "cat /proc/sys/net/ipv4/tcp_available_congestion_control >seen; ls /proc/sys/net >>seen",
        tmp_path,
    )
    seen = (tmp_path / "seen").read_text().split()
    assert "cubic" in seen
    assert not {"lossy", "mountain"} & set(seen)
