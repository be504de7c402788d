"""Defaults, switches and parameters, as an administrator sees them."""

import dataclasses

import pytest

from mountain.lab import catalog, plan

pytestmark = pytest.mark.kernel

PRELUDE = """
set -x
is() { [ "$(cat "$1")" = "$2" ]; }
refuses() { if echo "$2" >"$1"; then false; fi; }
"""


def test_defaults_sysctls_and_parameters(machine, tmp_path):
    script = """
        cd /proc/sys/net
        is ipv4/tcp_congestion_control bbr3
        is core/default_qdisc fq
        is mountain/rx_brake 1
        refuses mountain/rx_brake 2
        refuses mountain/rx_brake -1

        # A namespace starts from the first one's value, and then has its own.
        echo 0 >mountain/rx_brake
        ip netns add later
        echo 1 >mountain/rx_brake
        [ "$(ip netns exec later cat /proc/sys/net/mountain/rx_brake)" = 0 ]
        ip netns delete later

        cd /sys/module/tcp_bbr3/parameters
        is brake_alpha 50
        is brake_ceiling 25
        is brake_floor 75
        refuses brake_alpha 101
        refuses brake_ceiling 91
        refuses brake_floor -1
        echo 100 >brake_floor
        is brake_floor 100
    """
    assert "+ is brake_floor 100" in machine.run(PRELUDE + script, tmp_path)


def test_mountain_off_leaves_a_stock_kernel(machine, tmp_path):
    script = """
        is /proc/sys/net/ipv4/tcp_congestion_control cubic
        is /proc/sys/net/core/default_qdisc pfifo_fast
        refuses /proc/sys/net/ipv4/tcp_congestion_control bbr3
        ip netns add other
        [ ! -e /proc/sys/net/mountain ]
        [ ! -e /proc/net/mountain ]
        cat /proc/sys/net/ipv4/tcp_available_congestion_control >available
    """
    dataclasses.replace(machine, boot_arguments=["mountain=off"]).run(PRELUDE + script, tmp_path)
    assert not {"bbr3", "bbr3vanilla", "lossy"} & set((tmp_path / "available").read_text().split())


def test_ss_shows_the_model_and_counters_show_held_connections(machine, tmp_path):
    slow = ["link.up.rate_mbit=5", "link.down.rate_mbit=5", "link.rtt_ms=20"]
    (scenario,) = catalog.load("wan", settings=slow).values()
    script = """
        ip netns exec server iperf3 --server --daemon
        until ip netns exec server ss -ltn | grep -q :5201; do sleep 1; done
        ip netns exec client iperf3 -c 10.0.2.2 -t 1000 --bidir >/dev/null &
        until ip netns exec client grep -q 'rx_holding 1' /proc/net/mountain; do sleep 1; done
        sleep 2
        ip netns exec client ss -tin >ss
        ip netns exec client cat /proc/net/mountain >on
        ip netns exec client sh -c 'echo 0 >/proc/sys/net/mountain/rx_brake'
        ip netns exec client cat /proc/net/mountain >off
    """
    machine.run(plan.network_only(scenario) + script, tmp_path)
    assert "cwnd_gain:1)" in (tmp_path / "ss").read_text()
    assert {"bbr3_holding 1", "rx_holding 1"} <= set((tmp_path / "on").read_text().splitlines())
    assert "rx_holding 0" in (tmp_path / "off").read_text()
