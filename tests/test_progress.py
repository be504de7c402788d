"""Progress on standard error, with and without a terminal."""

import sys

from mountain.base import progress


def test_a_log_gets_lines_that_count_parts_of_a_unit(monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    with progress.step("Running", 4, 1, "trials") as advance:
        advance(0.2)
        advance()
    lines = [line.rpartition(", ")[0] for line in capsys.readouterr().err.splitlines()]
    assert lines[1:3] == ["Running: 1.2 trials, about 30%", "Running: 2.2 trials, about 55%"]


def test_a_users_name_stays_text_in_the_bar(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress.step(title := "Copying {linux} [red]", 2) as advance:
        advance()
    assert capsys.readouterr().err.count(title) > 1
