"""No case of Linux's network selftests that passes unpatched fails or skips on Mountain."""

import os
import queue
import re
import shutil
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mountain.build import cache, debian

# These check how a hash spreads flows. All others run with adaptive ECMP on.
HASHING = [
    "forwarding/router_multipath.sh",
    "forwarding/router_mpath_nh.sh",
    "forwarding/router_mpath_nh_res.sh",
    "forwarding/custom_multipath_hash.sh",
]
SCRIPTS = [
    *("fib_tests.sh", "fib_nexthops.sh", "fib_rule_tests.sh", "pmtu.sh", "icmp_redirect.sh"),
    *("rtnetlink.sh", "netns-sysctl.sh", *HASHING, "xfrm_policy.sh", "sctp_vrf.sh"),
    *("nl_netdev.py", "veth.sh", "udpgro.sh", "udpgro_bench.sh", "udpgro_frglist.sh"),
    *("udpgro_fwd.sh", "big_tcp.sh"),
    *(["tcp_ecmp_failover.sh"] if debian.default_series() != "6.12" else []),
]
NET = "tools/testing/selftests/net"
# nettest's server says that it is ready before it asks for IP_PKTINFO, so it must not be preempted.
UNPREEMPTED = """
printf '#!/bin/sh\\nexec chrt --fifo 1 %s "$@"\\n' "$PWD/nettest" >/run/bin/nettest
chmod +x /run/bin/nettest
"""
PREPARE = (Path(__file__).parent / "prepare.sh").read_text()
GUESTS_AT_ONCE = 8  # most of them are asleep
# Cases with a time limit can fail on any kernel when the host is busy.
ATTEMPTS = 3

PASSED = re.compile(r"\[ OK \]|\[PASS\]|^PASS: |^ok\b(?!.*# SKIP)|\sok\s*$|^exit status 0$")
VARYING = re.compile(r"\(\d*\.\d+\)|[\da-f-]{36}(?= for )")  # a measurement, or a UUID


def passes(output):
    lines = (" ".join(VARYING.sub("", line).split()) for line in output.splitlines())
    return Counter(filter(PASSED.search, lines))


@pytest.mark.parametrize(
    ("passed", "other"),
    [
        ("TEST: IPv4 route   [ OK ]", "TEST: IPv4 route   [FAIL]"),
        ("TEST: IPv4 route   [ OK ]", "TEST: IPv6 route   [ OK ]"),
        ("TEST 01: nobind, connect [PASS]", "TEST 01: nobind, connect [FAIL]"),
        ("PASS: vrf", "SKIP: vrf"),
        ("ok 2 nl_netdev.lo_check", "not ok 2 nl_netdev.lo_check"),
        ("ok 2 nl_netdev.lo_check", "ok 2 nl_netdev.lo_check # SKIP no device"),
        ("default - gro flag     ok ", "default - gro flag     fail - expected off"),
        ("exit status 0", "exit status 4"),
        ("PASS: twice\nPASS: twice", "PASS: twice"),
    ],
)
def test_a_lost_pass_is_noticed_in_each_style(passed, other):
    assert passes(passed) - passes(other)
    assert not any(re.search("FAIL|SKIP|fail|not ok|status 4", line) for line in passes(other))


def commands(suite, script):
    """fib_nexthops.sh has four tests of five minutes each, which can run side by side."""
    if script != "fib_nexthops.sh":
        return [script]
    lists = re.findall(r'^\w+_TESTS="\n(.*?)"', (suite / NET / script).read_text(), re.M | re.S)
    names = re.findall(r"^\t(\w+)$", "".join(lists), re.M)
    return [f"{script} -t {name}" for name in sorted(names, key=lambda name: "torture" not in name)]


class Runner:
    def __init__(self, suite, kernels, guests, folder):
        self.suite, self.folder = suite, folder
        self.build_dir = kernels[0].build_dir
        self.stock, self.mountain = guests
        self.cpus = queue.Queue()
        for cpu in sorted(os.sched_getaffinity(0)) * GUESTS_AT_ONCE:
            self.cpus.put(cpu)

    def run(self, guest, command, settings=""):
        work = Path(tempfile.mkdtemp(dir=self.folder))
        shutil.copytree(self.suite, work / "linux", symlinks=True)
        for listing in self.build_dir.glob("modules.builtin*"):
            shutil.copy(listing, work)
        # User-mode Linux starts programs twice as fast on one CPU.
        os.sched_setaffinity(0, [cpu := self.cpus.get()])
        folder, _, command = command.rpartition("/")
        script = f"{PREPARE}{settings}\ncd linux/{NET}/{folder}\nexec >/run/lab/output 2>&1\n"
        if command == "fib_rule_tests.sh":
            script += UNPREEMPTED
        try:
            guest.run(f'{script}set +e\n./{command} </dev/null\necho "\nexit status $?"', work)
        finally:
            self.cpus.put(cpu)
        shutil.rmtree(work / "linux")
        return (work / "output").read_text(errors="replace")

    def unpatched(self, command):
        key = cache.digest(self.stock.image.name, self.stock.root, PREPARE, UNPREEMPTED, command)
        kept = self.suite.with_name(f"{re.sub(r'[^a-z0-9_]+', '-', command)}-{key}.log")
        if not kept.exists():
            kept.with_suffix(".new").write_text(self.run(self.stock, command))
            kept.with_suffix(".new").rename(kept)
        return passes(kept.read_text())

    def patched(self, command):
        settings = f"echo {int(command not in HASHING)} >/proc/sys/net/mountain/ecmp"
        return passes(self.run(self.mountain, command, settings))


@pytest.mark.kernel
@pytest.mark.full
@pytest.mark.each_series
def test_the_unpatched_kernel_has_nothing_of_mountain(kernels):
    stock, ours = ((kernel.build_dir / "System.map").read_text() for kernel in kernels)
    assert "mountain" in ours
    assert "mountain" not in stock


@pytest.mark.kernel
@pytest.mark.full
@pytest.mark.each_series
@pytest.mark.parametrize("script", SCRIPTS)
def test_what_passes_unpatched_passes(script, suite, kernels, guests, tmp_path):
    runner = Runner(suite, kernels, guests, tmp_path)
    with ThreadPoolExecutor(GUESTS_AT_ONCE) as pool:
        runs = {
            command: (pool.submit(runner.unpatched, command), pool.submit(runner.patched, command))
            for command in commands(suite, script)
        }
        lost, total, repeats = Counter(), 0, 0
        for command, (stock, ours) in runs.items():
            total += stock.result().total()
            missing = stock.result() - ours.result()
            for _ in range(ATTEMPTS - 1):
                if missing:
                    print(f"{command} runs again, for {list(missing)}")
                    missing = stock.result() - pool.submit(runner.patched, command).result()
                    repeats += 1
            lost += missing
    print(f"{script}: {total} passes unpatched, {lost.total()} lost, {repeats} runs repeated")
    assert total
    assert not lost
