"""The download brake on a booted kernel. The rates are low, to be quick."""

import re
import sys
from collections import Counter
from itertools import groupby
from operator import itemgetter
from statistics import median

import pytest

from mountain.build import build_kernel
from mountain.lab import catalog, plan, run, samples
from mountain.results.stats import goodput_mbit, latency
from mountain.vm.machine import Machine

pytestmark = pytest.mark.kernel

DOWNLOAD = """
    duration_s = 6
    flow = [{{ direction = "down", count = 2{flow} }}]
    link = {{ ip = {ip}, rtt_ms = {rtt_ms}, down = {{ rate_mbit = 15, buffer_ms = 200 }} }}
    {more}
"""


def download(flow="", ip=4, rtt_ms=20, more=""):
    return DOWNLOAD.format(flow=flow, ip=ip, rtt_ms=rtt_ms, more=more)


def test_it_removes_the_queue_at_the_same_goodput(measure):
    off, on = measure(download(), "no-rx-brake", "mountain")
    assert latency(off.probes[0], 3).mean_ms > 100
    assert latency(on.probes[0], 3).p95_ms < 30
    assert goodput_mbit(on.flows) > 0.97 * goodput_mbit(off.flows)
    assert (off.counters["rx_engaged"], on.counters["rx_engaged"]) == (0, 2)


@pytest.mark.parametrize(("control", "ip"), [("bbr", 6), ("reno", 4)])
def test_it_holds_with_the_largest_window_scale(measure, control, ip):
    settings = f"""
        host.server.congestion_control = "{control}"
        host.client.sysctl."net.ipv4.tcp_rmem" = "4096 131072 268435456"
    """
    trial = measure(download(ip=ip, more=settings))
    assert latency(trial.probes[0], 3).mean_ms < 30
    assert goodput_mbit(trial.flows, 3) > 13.3


@pytest.mark.parametrize(
    ("scenario", "counter"),
    [
        (download(more='host.server.sysctl."net.ipv4.tcp_timestamps" = 0'), "no_timestamps"),
        (download(flow=", window_clamp_bytes = 500_000"), "opted_out"),
        (download(rtt_ms=1), "short_path"),
    ],
    ids=["no timestamps", "window clamp", "short path"],
)
def test_it_steps_aside_and_says_why(measure, scenario, counter):
    # One flow: a second one's handshake may wait behind it, which hides a short path.
    alone = scenario.replace("count = 2", "count = 1")
    trial = measure(alone.replace("duration_s = 6", "duration_s = 3"))
    assert trial.counters[f"rx_skipped_{counter}"] == 1
    assert trial.counters["rx_engaged"] == 0
    assert latency(trial.probes[0], 2).mean_ms > 50


def test_it_accepts_a_longer_route_and_goes_on_braking(measure):
    """By the median, since about one run in four takes it for a rival for some seconds longer."""
    text = """
        duration_s = 12
        flow = [{ direction = "down" }]
        change = [{ at_s = 6, rtt_ms = 70 }]
        link = { rtt_ms = 15, down = { rate_mbit = 10, buffer_ms = 500 } }
    """
    trials = [measure(text) for _ in range(19)]
    assert median(trial.counters["rx_longer_path"] for trial in trials) == 1
    assert median(goodput_mbit(trial.flows, 9) for trial in trials) > 8.8
    assert median(latency(trial.probes[0], 9).mean_ms for trial in trials) < 80


def test_a_fixed_receive_buffer_is_no_window_clamp(machine, tmp_path):
    """7.3 sets the clamp for SO_RCVBUF through the function that TCP_WINDOW_CLAMP uses."""
    (scenario,) = catalog.load("download", settings=["link.down.rate_mbit = 10"]).values()
    (tmp_path / "fetch.py").write_text(
        "import socket\n"
        "own = socket.socket()\n"
        "own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 200_000)\n"
        "own.connect(('10.0.2.2', 7000))\n"
        "assert len(own.makefile('rb').read(4_000_000)) == 4_000_000\n"
    )
    script = f"""
        head -c 4000000 /dev/zero | ip netns exec server /run/busybox nc -l -p 7000 &
        sleep 1
        ip netns exec client {sys.executable} -IS fetch.py
        ip netns exec client cat /proc/net/mountain >counters
    """
    machine.run(plan.network_only(scenario) + script, tmp_path)
    counters = samples.read_counters(tmp_path / "counters")
    assert (counters["rx_skipped_opted_out"], counters["rx_engaged"]) == (0, 1)


def test_a_quiet_connections_pauses_are_not_taken_for_its_round_trip(machine, tmp_path):
    """As on a WebSocket: a few bytes every half minute, and then a download."""
    (scenario,) = catalog.load("download", settings=["link.down.rate_mbit = 10"]).values()
    script = """
        bb=/run/busybox
        talk() {
            sleep 2; head -c 20000 /dev/zero
            for message in $(seq 24); do sleep 30; echo tick; done
            head -c 4000000 /dev/zero
        }
        talk | ip netns exec server $bb nc -l -p 7000 &
        sleep 1
        sleep 9999 | ip netns exec client $bb nc 10.0.2.2 7000 >/dev/null &
        sleep 726
        ip netns exec client cat /proc/net/mountain >counters
    """
    machine.run(plan.network_only(scenario) + script, tmp_path)
    assert samples.read_counters(tmp_path / "counters")["rx_engaged"] == 1


def test_repeated_acks_after_a_loss_keep_their_window(machine, tmp_path):
    """RFC 5681 counts an ACK as a duplicate only if its window is unchanged."""
    settings = ["link.down.rate_mbit = 10", "link.down.loss_percent = 0.2"]
    (scenario,) = catalog.load("download", settings=settings).values()
    (tmp_path / "serve.py").write_text(
        "import socket, threading\n"
        "tap = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_TCP)\n"
        "peer, _ = socket.create_server(('', 7000)).accept()\n"
        "threading.Thread(target=peer.sendall, args=[bytes(30_000_000)], daemon=True).start()\n"
        "for _ in range(8000):\n"
        "    header = tap.recv(100)[20:]\n"
        "    print(int.from_bytes(header[8:12]), int.from_bytes(header[14:16]))\n"
    )
    script = f"""
        (sleep 1; sleep 99 | ip netns exec client /run/busybox nc 10.0.2.2 7000 >/dev/null) &
        (sleep 10; ip netns exec client cat /proc/net/mountain >counters) &
        ip netns exec server {sys.executable} -IS serve.py >acks
    """
    machine.run(plan.network_only(scenario) + script, tmp_path)
    assert samples.read_counters(tmp_path / "counters")["rx_holding"] == 1
    acks = [line.split() for line in (tmp_path / "acks").read_text().splitlines()][2000:]
    repeats = [[window for _, window in same] for _, same in groupby(acks, key=itemgetter(0))]
    # The first may have lost its beginning, and the window does open from the fifth ACK on.
    losses = [windows[:4] for windows in repeats[1:] if len(windows) >= 4]
    assert len(losses) >= 5
    assert [windows for windows in losses if len(set(windows)) > 1] == []


def test_the_tracepoint_names_each_decision_that_is_counted(tmp_path):
    """Of the lab's flavours, only uml has tracing."""
    both = ["duration_s = 5", "link.down.rate_mbit = 10"]
    (job,) = run.jobs(catalog.load("game-night", settings=both), ["mountain"], 1, 1)
    prelude = """
        mount -t tracefs none /sys/kernel/tracing
        echo 1 >/sys/kernel/tracing/events/mountain/mountain_decision/enable
        trap 'cat /sys/kernel/tracing/trace >/run/lab/trace' EXIT
    """
    machine = Machine(build_kernel("uml").image, user_mode=True)
    counters = run.measure(job, machine, tmp_path, prelude=prelude).counters
    decisions = re.findall(r"brake=(\w+) .* reason=(\w+)", (tmp_path / "trace").read_text())
    traced = Counter(map("_".join, decisions))
    assert {"rx_engaged", "bbr3_engaged", "rx_dip_drained", "bbr3_dip_drained"} <= set(traced)
    assert traced == {name: counters[name] for name in traced}
