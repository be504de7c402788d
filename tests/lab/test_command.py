"""`mountain lab run` around a guest that answers no probe."""

import json
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from mountain import results
from mountain.cli import cli, lab, lab_output
from mountain.lab import arms, run, topology
from mountain.vm import tools


@pytest.fixture(autouse=True)
def boots(tmp_path, monkeypatch):
    """The scripts that guests were given."""
    scripts = []

    def boot(script, work, **_):
        scripts.append(script)
        (work / "samples").touch()
        (work / "release").write_text("6.12")

    blank = tmp_path / "blank"
    blank.touch()
    guest = SimpleNamespace(
        image=blank, user_mode=False, unpatched=False, boot_arguments=(), arch=None, run=boot
    )
    monkeypatch.setattr(lab, "_machine", lambda **_: guest)
    monkeypatch.setattr(run, "require_programs", lambda *_: None)
    monkeypatch.setattr(tools, "program", lambda name, arch=None: blank)
    monkeypatch.setattr(lab_output, "html", lambda *_: "")
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text("duration_s = 1")
    return scripts


def mountain(line, *more):
    return CliRunner().invoke(cli, [*line.split(), *more], catch_exceptions=False)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("lbab run", "Did you mean 'lab'?"),
        ("lab run dorp", "did you mean drop?"),
        ("lab run wan --arm stock,mountain", "give each --arm one"),
        ("lab run wan --arm=", "no arm ''"),
        ("lab run trace --arm x --set arm.x.bottleneck_qdisc=fq_codel", "cannot replay a trace"),
        ("lab run mine.toml --out blank/run", "Not a directory"),
    ],
)
def test_a_mistake_is_named_before_any_guest_boots(boots, line, cause):
    result = mountain(line)
    assert result.exit_code and not boots
    assert cause in result.stderr.splitlines()[-1]


def test_the_help_names_every_built_in_arm():
    text = "".join(mountain("lab run --help").stdout.split())
    assert all(name in text for name in arms.BUILT_IN)


@pytest.mark.parametrize(
    ("keys", "note", "status"),
    [
        ('arm="moutain", metric="lost"', "the arm moutain are not checked", 0),
        ('arm="stock", metric="lost", of="game"', "of game, but no flow", 3),
        ('arm="stock", metric="retransmits", from_s=0.5', "of the whole trial", 3),
    ],
)
def test_a_threshold_that_cannot_be_checked_as_written_is_pointed_out(keys, note, status):
    result = mountain("lab run mine.toml --repeat 1 --json --set", f"expect=[{{{keys}, max=0}}]")
    assert note in result.stderr.splitlines()[0]
    assert result.exit_code == status


def test_each_scenario_has_its_own_first_arm_as_the_baseline():
    Path("other.toml").write_text('duration_s = 1\narms = ["cubic", "stock"]')
    report = json.loads(mountain("lab run mine.toml other.toml --repeat 1 --json").stdout)
    assert [each["baseline"] for each in report["comparisons"]] == ["stock", "cubic"]


def test_a_trial_starts_before_its_trace_is_read(monkeypatch):
    """Or of two that start together, the quicker reader would be a later report's baseline."""
    read, timelines = [], topology.timelines
    monkeypatch.setattr(
        topology, "timelines", lambda *given: read.append(datetime.now(UTC)) or timelines(*given)
    )
    mountain("lab run mine.toml --arm stock --repeat 1 --json --out run")
    assert datetime.fromisoformat(results.load_run(Path("run"))[0].started) <= read[-1]


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["nat", "--help"], 0, "--max-instructions"),
        (["run", "--repeat", "1", "nat", "--help"], 0, "--max-instructions"),
        (["run", "--out", "nat", "--help"], 0, "--keep-logs"),
        (["run", "nat", "--repeat", "0"], 128, "--repeat"),
        (["run", "wan", "--max-instructions", "1"], 2, "--max-instructions"),
    ],
)
def test_nat_is_a_command_of_its_own_under_either_name(words, status, said):
    result = CliRunner().invoke(cli, ["lab", *words])
    assert (result.exit_code, said in result.output) == (status, True)


def test_the_report_says_what_sets_the_homes_arms_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("MOUNTAIN_DAEMON", __file__)
    (tmp_path / "s.toml").write_text('duration_s = 1\narms = ["router-cake", "shaper"]')
    words = ["lab", "run", str(tmp_path / "s.toml"), "--repeat=1", f"--out={tmp_path / 'run'}"]
    said = " ".join(CliRunner().invoke(cli, words).output.split())
    assert "cake on the home's router, told 95% of the rate" in said
    assert "shaper: Stock Linux, using Mountain's shaper on the home's router." in said
