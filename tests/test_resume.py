"""The plugin that makes `make test-full` resumable."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "scripts"
TESTS = """
import os, pytest
def note(name):
    with open(os.environ["RAN"], "a") as ran:
        print(name, file=ran)
def test_first(): note("first")
def test_second():
    note("second")
    exec(os.environ["SECOND"])
def test_third(): note("third")
"""


@pytest.fixture
def run(tmp_path):
    checkout, ran = tmp_path / "checkout", tmp_path / "ran"
    subprocess.run(["git", "init", "-q", checkout], check=True)
    (checkout / "test_it.py").write_text(TESTS)

    def run(second="pass", series="6.12", *options):
        ran.write_text("")
        path = os.pathsep.join([str(SCRIPTS), *sys.path])
        own = {"PYTHONPATH": path, "RAN": str(ran), "SECOND": second, "MOUNTAIN_SERIES": series}
        command = [sys.executable, "-B", "-m", "pytest", "-p", "resume_tests", *options]
        result = subprocess.run(
            command, cwd=checkout, env=os.environ | own, capture_output=True, text=True
        )
        rows = re.findall(r"^test_it.py  (.*)", result.stdout, re.MULTILINE)
        return result.returncode, ran.read_text().split(), " ".join(" ".join(rows).split())

    return run


def test_an_interrupted_run_goes_on_where_it_stopped(run):
    assert run("pytest.exit('stop')") == (2, ["first", "second"], "2 not run, 1 passed")
    assert run() == (0, ["second", "third"], "3 passed")
    assert run() == (0, [], "3 passed")


def test_a_skip_is_no_pass_and_series_share_the_table(run):
    everything = ["first", "second", "third"]
    assert run("pytest.skip()") == (1, everything, "2 passed, 1 skipped")
    assert run("1 / 0", "7.3") == (1, everything, "2 passed, 1 skipped 1 failed, 2 passed")


def test_the_table_waits_for_the_last_run_unless_there_will_be_none(run):
    early = ("6.12", "--more-to-come")
    assert run("pytest.exit('stop')", *early) == (2, ["first", "second"], "2 not run, 1 passed")
    assert run("pass", *early) == (0, ["second", "third"], "")
    assert run("pass", "7.3") == (0, ["first", "second", "third"], "3 passed 3 passed")


def test_an_edit_starts_it_anew(run, tmp_path):
    run()
    (tmp_path / "checkout/new.c").write_text("")
    assert run() == (0, ["first", "second", "third"], "3 passed")
