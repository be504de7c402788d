"""The benchmarks store the docs' figures, and the pages and the README agree with those."""

import json
import math
import re
import typing

import click
import pytest
from click.testing import CliRunner

from benchmarks import CHECKOUT, bench, figures, names, pages, parts, readme, scenarios
from benchmarks import __main__ as command
from benchmarks.figures import figure
from benchmarks.parts import brakes
from mountain import results
from mountain.base.errors import MountainError
from mountain.lab import catalog, scenario
from mountain.vm.machine import Machine

PAGE = """\
Before, with a \\1 and 5 µs.

<!-- figures first second -->
<!-- end -->

After.
"""
SCENARIO = """
duration_s = 1
arms = ["stock", "cake", "mountain"]
link.rtt_ms = 1
expect = [{ arm = "mountain", metric = "rtt_mean_ms", relative_to = "stock", max = 0.5 }]
"""


@pytest.mark.parametrize("page", sorted(pages.RESULTS.glob("*.md")), ids=lambda path: path.name)
def test_a_page_shows_what_is_stored(page):
    assert pages.rendered(page) == page.read_text("utf-8"), "run: python -m benchmarks render"


def test_each_part_stands_once_and_nothing_else_is_stored():
    marked = [
        f"{page.stem}/{name}"
        for page in pages.RESULTS.glob("*.md")
        for block in pages.BLOCK.findall(page.read_text("utf-8"))
        for name in block.split()
    ]
    assert sorted(marked) == sorted(parts.find())
    assert set(figures.STORE.glob("*/*")) <= set(map(figures.path_of, marked))


def test_the_readme_repeats_the_stored_figures():
    text = (CHECKOUT / "README.md").read_text("utf-8")
    assert readme.rendered(text) == text
    rows = re.search(r"Stock Linux \| Mountain \|\n.*\n((?:\|.*\n)+)", text)[1].splitlines()
    assert len(rows) == len(readme.HEADLINES)
    for row in rows:
        stale = text.replace(row, re.sub(r"([|:]) (\d)", r"\1 1\2", row))
        assert stale != text == readme.rendered(stale)
        with pytest.raises(click.ClickException, match="must have one row"):
            readme.rendered(text.replace(row, ""))


def test_every_metric_has_a_name():
    assert set(names.METRICS) == set(typing.get_args(scenario.Metric))


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.delenv("MOUNTAIN_SERIES", raising=False)
    for module, name in ((figures, "STORE"), (pages, "RESULTS"), (command, "RUNS")):
        monkeypatch.setattr(module, name, tmp_path / name)
    monkeypatch.setattr(command, "CHECKOUT", tmp_path)
    monkeypatch.setattr(readme, "HEADLINES", [])
    pages.RESULTS.mkdir()
    (pages.RESULTS / "page.md").write_text(PAGE, "utf-8")
    (tmp_path / "README.md").touch()

    def invoke(*arguments, **own):
        monkeypatch.setattr(parts, "find", lambda: {f"page/{n}": part for n, part in own.items()})
        return CliRunner().invoke(command.main, arguments, catch_exceptions=False)

    return invoke


def delay(value):
    values = {"stock": 1234.5, "ours": value}
    return lambda bench: [figure("Wi-Fi", "Ping, ms", values, 3, arm="ours", max=2)]


def test_figures_are_stored_and_then_rendered(invoke):
    page = pages.RESULTS / "page.md"
    assert invoke("run", "page", first=delay(1.2345), second=delay(2.001)).exit_code == 1
    assert page.read_text("utf-8") == PAGE
    assert invoke("render").exit_code == 0
    table = """
| Case | Figure | stock | ours | Runs | Target | Result |
| --- | --- | --: | --: | --: | --- | --- |
| Wi-Fi | Ping, ms | 1,234 | **1.23** | 3 | ≤ 2 | met |
|  | Ping, ms | 1,234 | **2** | 18 | ≤ 2 | **missed** |
"""
    assert page.read_text("utf-8") == PAGE.replace("<!-- end", f"{table}\n<!-- end")


@pytest.mark.parametrize(("value", "status"), [(1, 0), (3, 1), (math.nan, 1), (-math.inf, 1)])
def test_the_exit_status_is_the_verdict(invoke, value, status):
    result = invoke("run", "--all", "--json", first=delay(value))
    assert result.exit_code == status
    assert json.loads(result.stdout)["page/first"][0]["verdicts"][0]["met"] == (not status)


@pytest.mark.parametrize(
    "options", [["--print-only"], ["--seed=2"], ["--kernel", "uml", __file__], []]
)
def test_other_settings_only_print(invoke, monkeypatch, options):
    if not options:
        monkeypatch.setenv("MOUNTAIN_SERIES", "7.3")
    assert "Ping, ms" in invoke("run", "--all", *options, first=delay(1)).stdout
    assert not figures.STORE.exists()


def test_a_part_that_fails_keeps_its_figures_and_stops_no_other(invoke, tmp_path):
    def failing(bench):
        yield figure("", "Half of it", 1)
        raise MountainError("the guest was silent")

    figures.save(figures.path_of("page/first"), before := [figure("", "Earlier", 1)])
    result = invoke("run", "--all", first=failing, second=delay(1))
    assert (result.exit_code, "page/first was not measured" in result.stderr) == (1, True)
    assert figures.load(figures.path_of("page/first")) == before
    assert figures.path_of("page/second").exists()


def test_a_finished_part_is_measured_again_only_after_the_source_changes(invoke, tmp_path):
    assert [invoke("run", "page", first=delay(ms)).exit_code for ms in (1, 3)] == [0, 0]
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/new.c").touch()
    assert invoke("run", "page", first=delay(3)).exit_code == 1


def test_an_unknown_part_is_refused_before_anything_runs(invoke):
    result = invoke("run", "page", "page/frist", first=lambda bench: pytest.fail("it measured"))
    assert (result.exit_code, "page/frist" in result.stderr) == (2, True)


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """The trials of SCENARIO, if Mountain's ping takes these values in turn and stock's is 100."""
    (tmp_path / "line.toml").write_text(SCENARIO)
    chosen = catalog.load(str(tmp_path / "line.toml"))

    def lab(pings, **options):
        def trial(job):
            ms = pings[(job.repeat - 1) % len(pings)] if job.arm == "mountain" else 100
            probe = results.Probe(name="ping", sent_s=[0], delay_ms=[ms])
            rest = {"origin": "lab", "started": "", "duration_s": 1, "kernel": "6.12"}
            return results.Trial(
                scenario=job.name, arm=job.arm, repeat=job.repeat, probes=[probe], **rest
            )

        monkeypatch.setattr(bench.Bench, "_run", lambda self, todo, on: list(map(trial, todo)))
        return chosen, bench.Bench(tmp_path, **options).trials(chosen, Machine(tmp_path))

    return lab


@pytest.mark.parametrize(
    ("pings", "runs", "result"),
    [
        ([40], 3, "met (40%)"),
        ([60], 6, "**missed** (60%)"),
        ([60, 60, *[40] * 10], 12, "met (40%)"),  # three runs would have missed
        ([40, 40, *[60] * 10], 12, "**missed** (60%)"),  # and these would have passed
        ([40, 62], 48, "**missed** (51%), too close to call"),
    ],
)
def test_a_row_in_doubt_runs_until_it_is_decided(lab, pings, runs, result):
    chosen, trials = lab(pings)
    assert [trial.arm for trial in trials].count("cake") == 1
    assert len(trials) == 2 * runs + 1
    table = pages.tables(scenarios.figures(chosen, trials))
    assert table.endswith(f"| {runs} | ≤ 50% of stock | {result} |")


@pytest.mark.parametrize(
    ("shares", "ending"),
    [
        ([45], "| 45 | ≥ 40 | met |"),
        ([30, 35, 31, 34, 32, 33], "| 32 | 6 | ≥ 40 | **missed** |"),
        ([39, *range(41, 52)], "| 45 | 12 | ≥ 40 | met |"),
        ([39, 41] * 24, "| 39 | 48 | ≥ 40 | **missed**, too close to call |"),
    ],
)
def test_a_part_without_scenarios_is_measured_until_it_is_decided(tmp_path, shares, ending):
    left, folders = list(shares), set()

    def part(own):
        folders.add(own.folder)  # or it would read its earlier trials again
        yield figure("", "Never in doubt", len(folders), max=1)
        yield figure("", "Share, %", left.pop(0), min=40)

    sure, row = bench.decided(part, bench.Bench(tmp_path))
    assert (left, len(folders), sure.missed) == ([], len(shares), False)
    assert pages.tables([row]).endswith(ending)


def test_an_exact_number_of_runs_is_kept(lab, tmp_path):
    assert len(lab([60], exact_runs=2)[1]) == 5
    assert bench.decided(delay(3), bench.Bench(tmp_path, exact_runs=3))[0].runs == 3


def test_a_scenarios_decided_miss_is_not_measured_again(lab, tmp_path):
    once = iter([scenarios.figures(*lab([60]))])
    assert bench.decided(lambda _: next(once), bench.Bench(tmp_path))[0].missed


def test_the_picture_shows_the_run_that_the_table_gives(lab):
    chosen, trials = lab([30, 10, 20])
    drawn = {t.arm: t.probes[0].delay_ms[0] for t in brakes.median_runs(chosen["line"], trials)}
    assert drawn == scenarios.figures(chosen, trials)[0].values
    assert drawn["mountain"] == 20
