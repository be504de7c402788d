"""NICs survive being disturbed under traffic. scripts/bench-napi judges how long that takes."""

import os
from pathlib import Path

import pytest

from mountain.build import build_kernel
from mountain.lab.receive import churn, wire
from mountain.lab.vm import Machine

pytestmark = [pytest.mark.kernel, pytest.mark.full]


@pytest.fixture(scope="module")
def machine():
    image = os.environ.get("MOUNTAIN_TEST_DEBUG_IMAGE")
    return Machine(Path(image) if image else build_kernel("debug").image)


@pytest.mark.parametrize("nic", wire.NICS)
def test_traffic_goes_on_and_the_checkers_stay_silent(machine, nic):
    assert set(churn.run(machine, nic, churn.ALL_STEPS)) == {
        "link down",
        "link up",
        "ring size",
        "queue count",
        "unplug",
        "plug in",
        "namespace deletion",
    }
