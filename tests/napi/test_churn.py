"""NICs survive being disturbed under traffic. scripts/bench-napi judges how long that takes."""

import pytest

from mountain.lab.receive import churn, wire

pytestmark = [pytest.mark.kernel, pytest.mark.full]


@pytest.mark.parametrize("nic", wire.NICS)
def test_traffic_goes_on_and_the_checkers_stay_silent(debug_machine, nic):
    assert set(churn.run(debug_machine, nic, churn.ALL_STEPS)) == {
        "link down",
        "link up",
        "ring size",
        "queue count",
        "unplug",
        "plug in",
        "namespace deletion",
    }
