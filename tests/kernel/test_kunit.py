"""Mountain's KUnit suites, in one boot."""

import dataclasses
import re

import pytest

pytestmark = pytest.mark.kernel

DRAFT_CASES = 22
RESULT = re.compile(r"^\s*(?P<verdict>ok|not ok) \d+ (?P<name>[^#\n]+?)(?P<note> #.*)?$", re.M)


@pytest.fixture(scope="module")
def ktap(qemu_machine, tmp_path_factory):
    """The kernel's log without its timestamps. The suites run before the first process."""
    work = tmp_path_factory.mktemp("kunit")
    arguments = (*qemu_machine.boot_arguments, "kunit.enable=1", "kunit.filter_glob=mountain*")
    dataclasses.replace(qemu_machine, boot_arguments=arguments).run("/run/busybox dmesg >log", work)
    log = re.sub(r"^\[[ \d.]+\] ", "", (work / "log").read_text(errors="replace"), flags=re.M)
    assert "KTAP version" in log, "no suite ran: is CONFIG_MOUNTAIN_KUNIT_TEST set?"
    return log[log.index("KTAP version") :]


def test_every_case_passes(ktap):
    bad = [
        result[0].strip()
        for result in RESULT.finditer(ktap)
        if result["verdict"] != "ok" or "SKIP" in (result["note"] or "")
    ]
    assert not bad, ktap


def test_every_suite_finishes(ktap):
    planned = re.search(r"^1\.\.(\d+)$", ktap, re.M)
    assert planned, ktap
    assert len(re.findall(r"^(?:not )?ok \d+ mountain", ktap, re.M)) == int(planned[1]) > 0


def test_every_case_of_the_draft_runs(ktap):
    names = {result["name"] for result in RESULT.finditer(ktap)}
    assert len({name for name in names if name.startswith("draft_")}) == DRAFT_CASES
