"""The shipped scenarios, at rates that a test can afford. The benchmarks run them in full."""

import pytest

from mountain.lab import catalog, expect, plan, run
from mountain.lab.scenario import Expectation


def measure(machine, folder, spec, *settings):
    (scenario,) = (scenarios := catalog.select([spec], settings=settings)).values()
    (trial,) = run.run(run.jobs(scenarios, ["lossy-both"], 1, 1), machine, folder)

    def metric(name, **window):
        return expect.measure(trial, scenario, Expectation(arm="", metric=name, min=0, **window))

    return metric


@pytest.mark.kernel
def test_it_fills_a_lossy_link_from_tiny_stock_buffers(machine, tmp_path):
    metric = measure(
        machine,
        tmp_path,
        "lossy-far",
        "duration_s = 40",
        "link.up.rate_mbit = 5",
        'host.client.sysctl."net.ipv4.tcp_wmem" = "4096 16384 65536"',
        'host.server.sysctl."net.ipv4.tcp_rmem" = "4096 65536 131072"',
    )
    assert metric("goodput_mbit", from_s=10) >= 0.75 * 3.83
    assert metric("queue_p95_ms", from_s=10) <= 50


@pytest.mark.kernel
def test_it_slows_down_for_a_policer(machine, tmp_path):
    metric = measure(
        machine, tmp_path, "lossy-harm:policer", "duration_s = 30", "link.up.rate_mbit = 5"
    )
    assert metric("sent_mbit") <= 1.3 * 5
    assert metric("goodput_mbit") >= 0.6 * 5


def test_lossy_is_shaped_on_each_host_and_loses_inside_the_router():
    script = plan.network_only(catalog.select(["lossy"])["lossy"])
    assert script.count("dev eth0 root tbf rate 100000000bit burst 1250000") == 2
    assert script.count("parent 1:1 handle 2: netem limit 1000 delay 100.000000ms loss 20.0") == 2
    assert script.count("netem") == 2


def test_bursts_keep_the_mean_loss():
    (scenario,) = catalog.select(["lossy-far:bursts"]).values()
    words = plan.network_only(scenario).split()
    enter, leave = (float(word[:-1]) for word in words[words.index("gemodel") + 1 :][:2])
    assert (100 * enter / (enter + leave), 100 / leave) == pytest.approx((20, 8))
