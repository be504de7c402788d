"""The whole bench, against real iperf3 servers behind a deep buffer."""

import json

import pytest

from mountain.report.summary import summarize
from mountain.report.trials import inputs_of
from mountain.results import load_run

pytestmark = [pytest.mark.kernel, pytest.mark.full]

SERVERS = """
as="ip netns exec client"
$as tc qdisc delete dev eth0 root
ip netns exec server iperf3 --server --daemon
ip netns exec router iperf3 --server --daemon
sleep 1
occupy router
"""
BUSY, DEAD, GOOD = "10.0.1.1", "10.0.1.1:9", "10.0.2.2"


@pytest.fixture(scope="module")
def files(guest):
    return guest(
        f"""{SERVERS}
        settings >before
        bench main {GOOD} {DEAD} {BUSY} --time 10 --interval 50 --out run --no-report
        settings >after
        """
    )


@pytest.fixture(scope="module")
def trials(files):
    assert files.status("main") == 0, files["main.err"]
    return load_run(files.path / "run")


def test_it_finds_the_gain_of_bbr3(trials):
    comparisons = {each.scenario: each for each in summarize(inputs_of(trials)).comparisons}
    upload = {effect.metric: effect.change.value for effect in comparisons["upload"].effects}
    print(upload)
    assert comparisons["upload"].winner == "bbr3"
    assert upload["mean_ms"] < -30
    assert upload["up_mbit"] > -2
    assert comparisons["idle"].winner is None
    assert comparisons["download"].winner is None


def test_the_nearest_working_server_is_kept(files, trials):
    assert f"{DEAD}: iperf3 failed: unable to connect" in files["main.err"]
    assert files["main.err"].count(f"{BUSY}: the server is busy; retry") == 5
    assert {trial.settings["target"] for trial in trials} == {GOOD}


def test_arms_alternate_and_are_in_force(trials):
    uploads = [trial for trial in trials if trial.scenario == "upload"]
    used = [trial.flows[0].congestion_control for trial in uploads]
    assert used == [trial.arm for trial in uploads] == ["bbr3vanilla", "bbr3", "bbr3vanilla"] * 3
    for trial in uploads:
        assert any(n for name, n in trial.counters.items() if "bbr3" in name) == (
            trial.arm == "bbr3"
        )


def test_downloads_stay_on_the_servers_control_and_say_so(trials):
    downloads = [trial for trial in trials if trial.scenario == "download"]
    assert {trial.flows[0].congestion_control for trial in downloads} == {"cubic"}
    assert all("server's congestion control (cubic)" in t.warnings[0] for t in downloads)
    assert not any(trial.warnings for trial in trials if trial.scenario != "download")


def test_probes_keep_their_schedule_under_load(trials):
    assert all(199 <= len(trial.probes[0].sent_s) <= 201 for trial in trials)


def test_settings_are_recorded_and_restored(files, trials):
    settings = trials[0].settings
    assert settings["qdisc"][0].startswith("qdisc fq ")
    assert settings["offloads"]["tcp-segmentation-offload"] is False
    assert settings["sysctls"]["net.mountain.rx_brake"] == "1"
    assert not any("key" in name for name in settings["sysctls"])
    assert files["after"] == files["before"]


def test_the_report_is_drawn_in_the_guest(guest):
    files = guest(f"{SERVERS}\nbench main {GOOD} --time 2 --rounds 1 --out run --json")
    assert files.status("main") == 0, files["main.err"]
    assert json.loads(files["main.out"])["comparisons"][1]["baseline"] == "bbr3vanilla"
    assert "<h2>upload</h2>" in files["run/report.html"]
