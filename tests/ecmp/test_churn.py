"""Routes, devices and namespaces come and go under traffic, with the kernel's checkers on."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from mountain.lab import samples

pytestmark = [pytest.mark.kernel, pytest.mark.full, pytest.mark.each_series]

SCAN = """
mount -t debugfs none /sys/kernel/debug
cd /sys/kernel/debug/failslab
echo 0 >verbose; echo -1 >times; echo 5 >probability
cd /run/lab
until ip netns exec router grep -q 'alloc_failures [1-9]' /proc/net/mountain; do sleep 1; done
echo 0 >/sys/kernel/debug/failslab/probability
finish
for pass in 1 2; do sleep 6; echo scan >/sys/kernel/debug/kmemleak; done
cat /sys/kernel/debug/kmemleak >leaks
"""


def churn(machine, work, ending):
    shutil.copy(Path(__file__).parent / "guest/churn.sh", work)
    machine.run(f". ./churn.sh\n{ending}", work)
    counters = samples.read_counters(work / "counters")
    for name in ("new_flows", "steered", "adopted", "moved", "untracked"):
        assert counters[f"ecmp_{name}"] > 0, name


def test_churn_leaves_no_warning_or_leak(leak_machine, tmp_path):
    churn(replace(leak_machine, silence_s=900), tmp_path, SCAN)
    assert (tmp_path / "leaks").read_text() == ""


def test_churn_in_virtual_time(uml, tmp_path):
    churn(uml, tmp_path, "finish")
