import msgspec
import pytest

from mountain import results
from mountain.errors import MountainError
from mountain.lab import expect
from mountain.lab.scenario import Scenario


def flow(mbit_each_second, **more):
    received = [0]
    for mbit in mbit_each_second:
        received.append(received[-1] + round(mbit * 125_000))
    fields = {"name": "upload", "protocol": "tcp", "direction": "up"} | more
    times = [float(second) for second in range(len(received))]
    return results.Flow(start_s=0, end_s=times[-1], time_s=times, received_bytes=received, **fields)


def trial(arm="a", delays=(20, 20, 20, 20), flows=()):
    probe = results.Probe(name="ping", sent_s=[0.5, 1.5, 2.5, 3.5], delay_ms=list(delays))
    return results.Trial(
        origin="lab",
        scenario="s",
        arm=arm,
        repeat=1,
        started="2026-01-01T00:00:00+00:00",
        duration_s=4,
        kernel="6.12",
        probes=[probe],
        flows=list(flows),
    )


def checks(trials, change=(), **wanted):
    table = {
        "duration_s": 4,
        "link": {"rtt_ms": 20, "up": {"rate_mbit": 10}},
        "change": list(change),
        "expect": [{"arm": "a"} | wanted],
    }
    return list(expect.check("s", msgspec.convert(table, Scenario), trials))


def test_a_threshold_takes_the_median_of_the_repeats():
    trials = [trial(flows=[flow([mbit] * 4)]) for mbit in (1, 8, 9)]
    (met,) = checks(trials, metric="goodput_mbit", min=8)
    (missed,) = checks(trials, metric="goodput_mbit", min=8.1)
    assert (met.values, met.passed, missed.passed) == ({"a": 8}, True, False)


def test_a_threshold_can_be_relative_and_above_another_arm():
    trials = [trial(arm, [ms] * 4) for arm, ms in (("a", 60), ("b", 130), ("idle", 30))]
    (check,) = checks(trials, metric="rtt_p95_ms", above="idle", relative_to="b", max=0.25)
    assert (check.values, check.high, check.passed) == ({"a": 30, "b": 100}, 25, False)


def test_a_threshold_whose_arms_did_not_run_is_not_reported_as_met():
    assert checks([trial()], metric="rtt_p95_ms", relative_to="b", max=1) == []


@pytest.mark.parametrize("metric", ["rtt_p95_ms", "goodput_mbit", "transfer_s", "recovery_s"])
def test_nothing_measured_is_a_miss(metric):
    (check,) = checks([trial(delays=[None] * 4)], metric=metric, max=1e9)
    assert (check.values, check.passed) == ({"a": None}, False)


@pytest.mark.parametrize("metric", ["lost", "goodput_mbit", "rtt_mean_ms"])
@pytest.mark.parametrize("window", [{"from_s": 9}, {"from_s": 3, "until_s": 1}])
def test_an_empty_window_is_a_miss(metric, window):
    (check,) = checks([trial(flows=[flow([1] * 4)])], metric=metric, max=1e9, **window)
    assert (check.values, check.passed) == ({"a": None}, False)


def test_queueing_delay_follows_a_changed_route():
    change = [{"at_s": 2, "rtt_ms": 80}]
    (check,) = checks([trial(delays=[23, 23, 83, 83])], change, metric="queue_p99_ms", max=5)
    assert check.values["a"] == pytest.approx(3)


def test_shares_count_cross_traffic_and_jains_index_does_not():
    flows = [flow([1] * 4), flow([3] * 4), flow([8] * 4, name="rival", cross_traffic=True)]
    assert checks([trial(flows=flows)], metric="jain", min=0)[0].values["a"] == pytest.approx(0.8)
    assert checks([trial(flows=flows)], metric="fair_share", min=0)[0].values["a"] == 0.5


def test_recovery_ends_when_a_window_of_goodput_nears_the_new_rate():
    change = [{"at_s": 1, "up": {"rate_mbit": 40}}]
    (check,) = checks([trial(flows=[flow([9, 9, 38, 38])])], change, metric="recovery_s", max=1)
    assert check.values["a"] == pytest.approx(1.18, abs=0.02)


def test_a_saved_trial_reads_back_whole_and_a_newer_format_is_refused(tmp_path):
    saved = trial(delays=[1.5, None, 2, 3], flows=[flow([1])])
    path = results.save_trial(tmp_path, saved)
    assert results.load_run(tmp_path) == [saved]
    path.write_bytes(path.read_bytes().replace(b'"format":1', b'"format":99'))
    with pytest.raises(MountainError, match="format 99"):
        results.load_run(tmp_path)
