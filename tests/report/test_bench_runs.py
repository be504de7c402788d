"""Whole runs in the bench's own order, with simulated samples."""

from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.signal import lfilter

from mountain.bench import cautions, schedule
from mountain.bench.arms import Arm
from mountain.bench.request import Request
from mountain.report.model import by_scenario
from mountain.report.trials import inputs_of
from mountain.report.verdict import compare
from mountain.results import Flow, Probe, Trial

REQUEST = Request(mode="iperf3", targets=("server",))
STEPS = schedule.steps(REQUEST, [Arm("A"), Arm("B")])
PROBES = 200


def simulate(seed, drift=lambda rng, t: 0 * t, loaded_ms=(60, 60)):
    rng = np.random.default_rng(seed)
    ends_s = np.cumsum([schedule.seconds(step, REQUEST) + 1 for step in STEPS])
    path = drift(rng, ends_s / ends_s[-1])
    trials = []
    for step, end_s, level in zip(STEPS, ends_s, path, strict=True):
        seconds = schedule.seconds(step, REQUEST)
        typical_ms = 20 if step.phase == "idle" else loaded_ms[step.arm.name == "B"]
        noise = lfilter([0.05], [1, -0.9], rng.normal(size=PROBES)) + rng.normal(0, 0.03)
        delays = np.where(rng.random(PROBES) < 0.01, None, typical_ms * np.exp(level + noise))
        flow = Flow(
            name="iperf3",
            protocol="tcp",
            direction="up" if step.phase == "upload" else "down",
            start_s=0,
            end_s=seconds,
            time_s=[seconds],
            received_bytes=[int(1e8 * np.exp(rng.normal(-level, 0.03)))],
        )
        sent_s = np.linspace(0, seconds, PROBES).tolist()
        trial = Trial(
            origin="bench",
            scenario=step.scenario,
            arm=step.arm.name,
            repeat=step.repeat,
            started=datetime.fromtimestamp(int(end_s - seconds), UTC).isoformat(),
            duration_s=seconds,
            kernel="simulated",
            probes=[Probe(name="ping", sent_s=sent_s, delay_ms=delays.tolist())],
            flows=[] if step.phase == "idle" else [flow],
        )
        trials.append(trial)
    return trials


def winners(trials):
    return [compare(group)[0].winner for group in by_scenario(inputs_of(trials)).values()]


def test_the_order_is_aba_three_times():
    assert "".join(step.arm.name for step in STEPS[::3]) == "ABA" * 3
    assert [step.phase for step in STEPS] == ["idle", "upload", "download"] * 9


def test_equal_arms_rarely_have_a_winner_in_any_phase(drift):
    false = sum(any(winners(simulate(seed, drift))) for seed in range(100))
    print(f"{false} of 100 runs have a winner")
    assert false <= 5


@pytest.mark.parametrize("drift", ["line"], indirect=True)
def test_a_gain_is_found_beside_drift(drift):
    assert winners(simulate(1, drift, (60, 30))) == [None, "B", "B"]


def test_a_link_is_unloaded_only_if_no_arm_saw_a_queue():
    assert cautions.unloaded(simulate(1, loaded_ms=(20, 20))) == {"upload", "download"}
    assert cautions.unloaded(simulate(1, loaded_ms=(60, 20))) == set()
