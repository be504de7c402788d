"""bbr3 and bbr3vanilla on a booted kernel. The rates are low, to be quick."""

import pytest

from mountain.results.stats import goodput_mbit, latency

pytestmark = pytest.mark.kernel

FALLING = """
    duration_s = 9
    flow = [{}]
    change = [{ at_s = 3, up.rate_mbit = 4 }, { at_s = 6, up.rate_mbit = 20 }]
    link = { rtt_ms = 30, up = { rate_mbit = 20, buffer_bytes = 600_000 } }
"""


def test_the_queue_stays_short_when_capacity_falls(measure, qemu_machine):
    vanilla, braked = measure(FALLING, "bbr3vanilla", "bbr3", on=qemu_machine)
    assert braked.counters["bbr3_engaged"] == 1
    assert not any(value for name, value in vanilla.counters.items() if name.startswith("bbr3"))
    assert latency(vanilla.probes[0], 4, 6).median_ms > 150
    assert latency(braked.probes[0], 4, 6).p95_ms < 50
    assert goodput_mbit(braked.flows, 7) > 18
    assert goodput_mbit(braked.flows) > 0.9 * goodput_mbit(vanilla.flows)
    assert braked.counters["bbr3_holding"] == 0, "a closed connection still counts as held"


def test_a_steep_fall_cuts_pacing_and_cwnd(measure):
    """It takes several: a dip may answer one, and one that two samples share may not be steep."""
    changes = (f"{{ at_s = {at}, up.rate_mbit = {1 if at % 2 else 8} }}" for at in range(3, 12))
    trial = measure(
        f"""
        duration_s = 12
        flow = [{{}}]
        change = [{", ".join(changes)}]
        link = {{ rtt_ms = 30, up = {{ rate_mbit = 8, buffer_bytes = 300_000 }} }}
        """,
        "bbr3",
    )
    assert trial.counters["bbr3_pacing_cuts"] >= trial.counters["bbr3_cwnd_cuts"] > 0


def test_the_brake_lets_go_beside_cubic_and_comes_back(measure):
    trial = measure("""
        duration_s = 22
        host.neighbour.side = "home"
        flow = [{}, { client = "neighbour", start_s = 2, stop_s = 14 }]
        link = { rtt_ms = 30, up = { rate_mbit = 10, buffer_bytes = 120_000 } }
    """)
    assert trial.counters["bbr3_let_go_rival"] > 0
    assert goodput_mbit(trial.flows[:1], 6, 14) > 2.5
    assert latency(trial.probes[0], 19).mean_ms < 37


@pytest.mark.parametrize("arm", ["bbr3vanilla", "bbr3"])
def test_ecn_marks_alone_keep_the_flow_out_of_loss(measure, arm):
    trial = measure(
        """
        duration_s = 8
        flow = [{ count = 2 }]
        host.client.sysctl."net.ipv4.tcp_ecn" = 1
        link = { rtt_ms = 40, up = { rate_mbit = 10, qdisc = "fq_codel" } }
        """,
        arm,
    )
    assert sum(flow.retransmits for flow in trial.flows) == 0
    assert goodput_mbit(trial.flows, 2) > 8.3
