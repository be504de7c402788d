"""A pytest plugin for `make test-full`: skip what has passed on these files, and print one table.

Outcomes are kept in pytest's cache after each test, so an interrupted run loses only one.
"""

import hashlib
import subprocess
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from mountain.build import debian

_KEY = "mountain/outcomes"


def _fingerprint(root: Path) -> str:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(listing, cwd=root, check=True, capture_output=True, text=True).stdout
    digest = hashlib.sha256()
    for name in sorted(names.split("\0")):
        if (root / name).is_file() and not name.endswith(".md"):
            digest.update(name.encode() + hashlib.sha256((root / name).read_bytes()).digest())
    return digest.hexdigest()


class Journal:
    def __init__(self, config: pytest.Config) -> None:
        self._cache = config.cache
        self._files = _fingerprint(config.rootpath)
        self._all: dict[str, dict[str, str]] = self._cache.get(_KEY, {}).get(self._files, {})
        self._outcomes = self._all.setdefault(debian.default_series(), {})
        self._running: dict[str, str] = {}

    @pytest.hookimpl(trylast=True)  # after -m and -k have chosen
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> None:
        done = {item: None for item in items if self._outcomes.get(item.nodeid) == "passed"}
        config.hook.pytest_deselected(items=list(done))
        items[:] = [item for item in items if item not in done]
        self._outcomes |= {item.nodeid: "not run" for item in items}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not report.passed or report.nodeid not in self._running:
            self._running[report.nodeid] = report.outcome
        # pytest also tears down a test that was interrupted, but does not report that.
        if report.when == "teardown":
            self._outcomes[report.nodeid] = self._running.pop(report.nodeid)
            self._cache.set(_KEY, {self._files: self._all})

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            whole = set(self._outcomes.values()) == {"passed"}
            session.exitstatus = pytest.ExitCode.OK if whole else pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(
        self, terminalreporter: pytest.TerminalReporter, exitstatus: int, config: pytest.Config
    ) -> None:
        if config.getoption("more_to_come") and exitstatus != pytest.ExitCode.INTERRUPTED:
            return
        counts: dict[str, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        for series, outcomes in self._all.items():
            for test, outcome in outcomes.items():
                counts[test.partition("::")[0]][series][outcome] += 1
        rows = [["", *(f"Linux {series}" for series in self._all)]]
        for file, own in sorted(counts.items()):
            cells = (sorted(own[series].items()) for series in self._all)
            rows.append([file, *(", ".join(f"{n} {what}" for what, n in c) for c in cells)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        terminalreporter.section("every test, with earlier runs on these files")
        for row in rows:
            terminalreporter.write_line("  ".join(map(str.ljust, row, widths)).rstrip())


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--more-to-come", action="store_true", help="Leave the table to a later run.")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(Journal(config))
