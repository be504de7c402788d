"""Settings come back, however the bench ends. It runs in the first namespace, as on a real host."""

import json

import pytest

from mountain.results import load_run

pytestmark = pytest.mark.kernel

STOPPING = """
arguments="10.0.2.2 --arm bbr3vanilla,rx_brake=0 --arm cubic --rounds 1 --time 1 --interval 100"
arguments="$arguments --out run --no-report"
start() { # returns once the run has saved a step of its own, and is inside the next
    env --default-signal=INT $mountain bench $arguments 2>$1.err & pid=$!
    until grep -qs '^\\[' $1.err; do kill -0 $pid; sleep 0.3; done
    sleep 0.8
    settings >$1.during
}
finish() {
    status=0
    wait $pid || status=$?
    echo $status >$1.status
    settings >$1.after
    sleep 1
    grep -ls -- '--clien[t]' /proc/[0-9]*/cmdline | wc -l >$1.clients
    echo "done: $1"
}
start INT;    kill -INT $pid; kill -INT $pid; finish INT
start failed; kill -KILL $server; finish failed; serve
start HUP;    kill -HUP $pid; finish HUP
start KILL;   kill -KILL $pid; finish KILL
bench dry $arguments --dry-run --json
settings >dry.after
cp run/idle.bbr3vanilla_rx_brake=0.1.trial.json first
occupy server
(until grep -qs 'retry 1' resumed.err; do sleep 1; done; kill $occupant) &
bench resumed $arguments
settings >resumed.after
"""


@pytest.fixture(scope="module")
def files(guest):
    return guest(STOPPING, first_namespace=True)


@pytest.mark.parametrize(("way", "status"), [("INT", 130), ("HUP", 130), ("failed", 1)])
def test_stopping_restores_everything(files, way, status):
    assert files[f"{way}.during"] != files["before"]
    assert files[f"{way}.after"] == files["before"]
    assert files.status(way) == status
    assert "To resume, repeat the command with --out run" in files[f"{way}.err"]
    assert "Traceback" not in files[f"{way}.err"]


@pytest.mark.parametrize("way", ["INT", "HUP", "KILL"])
def test_no_client_is_left_running(files, way):
    assert int(files[f"{way}.clients"]) == 0


def test_the_next_run_restores_after_a_kill(files):
    assert files["KILL.after"] != files["before"]
    assert "Restored the default qdisc of eth0" in files["resumed.err"]
    assert files["resumed.after"] == files["before"]


def test_a_dry_run_only_tells(files):
    assert "the default qdisc of eth0" in json.loads(files["dry.out"])["restores"]
    assert files["dry.after"] == files["KILL.after"]


def test_resuming_keeps_what_was_measured_and_waits_for_a_busy_server(files):
    assert files.status("resumed") == 0, files["resumed.err"]
    assert "the server is busy; retry 1 of 5" in files["resumed.err"]
    assert files["run/idle.bbr3vanilla_rx_brake=0.1.trial.json"] == files["first"]
    assert len(load_run(files.path / "run")) == 9


def test_a_switch_that_an_arm_does_not_name_is_as_the_user_had_it(files):
    trials = load_run(files.path / "run")
    brakes = {(t.arm, t.settings["sysctls"]["net.mountain.rx_brake"]) for t in trials}
    assert brakes == {("bbr3vanilla,rx_brake=0", "0"), ("cubic", "1")}
