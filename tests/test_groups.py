"""The plugin that sorts the tests, tried on a checkout of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CONFTEST = """
import pytest
pytest_plugins = ["tests.groups"]
@pytest.fixture
def qemu_machine(): pass
@pytest.fixture
def machine(): pass
"""
LONG = """
import os, pytest
pytestmark = [pytest.mark.full, pytest.mark.kernel]
@pytest.fixture(autouse=True)
def note(request):
    with open("ran", "a") as ran:
        print(request.node.name[5:], file=ran)
def test_first(): pass
def test_second(): exec(os.environ["SECOND"])
def test_third(machine): pass
def test_of_another_group(qemu_machine): pass
"""
BOOTING = """
import pytest, subprocess
QEMU, UML = ["true", "/usr/bin/qemu-system-x86_64"], ["true", "uml_dir=."]
def test_wrong_unmarked(): subprocess.run(UML)
def test_wrong_fixture(machine): subprocess.run(QEMU)
@pytest.mark.kernel
def test_wrong_marker(): subprocess.run(QEMU)
def test_wrong_build(): subprocess.run(["true", f"O={__import__('os').getcwd()}/cache/out"])
def test_right_fixture(qemu_machine): subprocess.run(QEMU), subprocess.run(UML)
@pytest.mark.qemu
def test_right_marker(): subprocess.run(QEMU)
"""
EVERYTHING = ["first", "second", "third"]


@pytest.fixture
def run(tmp_path):
    for name in (
        "linux.tar",
        "pytest.ini",
        "kernel/files/a.c",
        "kernel/sim/a.c",
        "tests/part/a.sh",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    shutil.copy(Path(__file__).with_name("groups.py"), tmp_path / "tests")
    (tmp_path / "tests/conftest.py").write_text(CONFTEST)
    (tmp_path / "tests/part/test_long.py").write_text(LONG)

    def run(*options, second="pass"):
        (tmp_path / "ran").write_text("")
        own = {"SECOND": second, "MOUNTAIN_SOURCE": "linux.tar", "MOUNTAIN_CACHE_DIR": "cache"}
        own |= {"MOUNTAIN_TEST_QEMU": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", "tests", *(options or ["--group=uml"])]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | own, capture_output=True, text=True
        )
        run.output = done.stdout
        return done.returncode, sorted((tmp_path / "ran").read_text().split())

    return run


def test_a_group_goes_on_where_it_stopped_and_a_skip_is_no_pass(run):
    assert run(second="pytest.exit('stop')") == (2, ["first", "second"])
    assert run(second="pytest.skip()") == (1, ["second", "third"])
    assert run() == (0, ["second"])
    assert run() == (0, [])


def test_workers_resume_too(run):
    # Without a folder of its own, it would spend its time deleting those of earlier sessions.
    shared = ("--group=uml", "-p", "xdist", "-n", "1", "--basetemp=scratch")
    assert run(*shared, second="1 / 0") == (1, EVERYTHING)
    assert run() == (0, ["second"])
    assert run(*shared) == (0, [])


def test_only_an_edit_to_what_the_group_uses_starts_it_anew(run, tmp_path):
    run()
    for name in ("kernel/sim/a.c", "README.md", "tests/part/test_other.py"):
        (tmp_path / name).write_text("1")
    assert run() == (0, [])
    for name in ("kernel/files/a.c", "tests/part/a.sh", "linux.tar"):
        (tmp_path / name).write_text("1")
        assert run() == (0, EVERYTHING), name


def test_a_test_in_the_wrong_group_fails(run, tmp_path):
    (tmp_path / "tests/part/test_long.py").write_text(BOOTING)
    run("-rf")
    failed = [line for line in run.output.splitlines() if line.startswith("FAILED")]
    assert len(failed) == 4 and all("test_wrong" in line for line in failed)
    assert "this test is sorted under uml; give it pytest.mark.qemu" in run.output
