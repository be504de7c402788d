"""The TCP parts under KASAN, UBSAN, lockdep and kmemleak, on several CPUs in real time."""

import dataclasses

import pytest

from mountain.lab import catalog, plan, samples

pytestmark = [pytest.mark.kernel, pytest.mark.full]

SCRIPT = """
mount -t debugfs none /sys/kernel/debug
port=5200
for control in bbr3 bbr3vanilla lossy; do
    port=$((port + 1))
    ip netns exec server iperf3 --server --daemon --port $port
    until ip netns exec server ss -Hltn sport $port | grep -q .; do sleep 1; done
    ip netns exec client iperf3 -c 10.0.2.2 -p $port -C $control --bidir -t 1000 >/dev/null &
    clients="${clients:-} $!"
done
until ip netns exec client grep -q 'rx_engaged [1-9]' /proc/net/mountain; do sleep 1; done

for on in 0 1 0 1; do
    ip netns exec client sh -c "echo $on >/proc/sys/net/mountain/rx_brake; ss -ti >/dev/null"
    ip netns add passing
    ip netns delete passing
    sleep 2
done

# Fail atomic allocations while the download brake starts afresh.
cd /sys/kernel/debug/failslab
echo 0 >verbose; echo -1 >times; echo 10 >probability
ip netns exec client sh -c '
    until grep -q "alloc_failures [1-9]" /proc/net/mountain; do
        for on in 0 1; do echo $on >/proc/sys/net/mountain/rx_brake; sleep 0.3; done
    done'
echo 0 >probability
cd /run/lab

ip netns exec client cat /proc/net/mountain >counters
for host in client server; do
    ip netns pids $host | xargs -r kill -9
done
for host in client server router isp; do ip netns delete $host; done
for pass in 1 2; do sleep 6; echo scan >/sys/kernel/debug/kmemleak; done
cat /sys/kernel/debug/kmemleak >leaks
"""


def test_traffic_switches_and_failed_allocations_leave_no_warning_or_leak(debug_machine, tmp_path):
    rough = "{ rate_mbit = 1, buffer_bytes = 60_000, loss_percent = 1 }"
    settings = [f"link.up = {rough}", f"link.down = {rough}"]
    (scenario,) = catalog.load("wan", settings=settings).values()
    machine = dataclasses.replace(debug_machine, cpus=2, virtual_time=False)
    machine.run(plan.network_only(scenario) + SCRIPT, tmp_path)
    counters = samples.read_counters(tmp_path / "counters")
    assert all(counters[name] for name in ("bbr3_engaged", "lossy_connections", "alloc_failures"))
    assert (tmp_path / "leaks").read_text() == ""
