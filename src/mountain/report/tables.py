"""Lay a report out as sections of tables and sentences, for any medium to draw.

Every string that leaves here is printable; escaping it is the medium's job.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from mountain.base.text import count, figure, listed, percent, printable
from mountain.report import opening, terms, verdict_text
from mountain.report.model import grouped
from mountain.report.summary import InputSummary, ProbeSummary, Report, TransferSummary
from mountain.results import stats

_SOURCES = {"lab": "in the lab", "bench": "on a real line"}
_DELAY_COLUMNS = {
    "min_ms": "min",
    "mean_ms": "mean",
    "median_ms": "median",
    "p95_ms": "p95",
    "p99_ms": "p99",
    "p999_ms": "p99.9",
    "max_ms": "max",
    "stddev_ms": "dev",
}

_Row = tuple[str, dict[str, str]]  # a name, and its figures by their column


@dataclass
class Table:
    header: list[str]  # the first cell is the table's title
    rows: list[list[str]]  # a name, then figures
    terms: list[str] = field(default_factory=list)  # sentences that explain the header


@dataclass
class Section:
    scenario: str | None
    title: str
    subtitle: str
    tables: list[Table]
    notes: list[str]
    warnings: list[str]
    verdicts: list[str]
    opening: str = ""
    uses: str = ""  # what the figures mean for games and calls
    about: list[tuple[str, str]] = field(default_factory=list)  # the test, the line and each arm


def sections(report: Report) -> list[Section]:
    return [_section(report, scenario) for scenario in opening.scenarios(report)]


def _section(report: Report, scenario: str | None) -> Section:
    inputs = [each for each in report.inputs if each.scenario == scenario]
    comparisons = opening.comparisons(report, scenario)
    runs = {each.name: each.runs for each in inputs}
    tables = list(_tables(inputs, report.threshold_ms))
    notes = _notes(inputs)
    for each in comparisons:
        rows = verdict_text.rows(each, min(runs[each.baseline], runs[each.candidate]))
        tables.append(_table(f"{each.candidate} against {each.baseline}", rows))
        if each.effects:
            notes += [verdict_text.basis(each), *verdict_text.drifts(each)]
    return Section(
        scenario=scenario,
        title="Logs" if scenario is None else printable(scenario),
        subtitle=printable(_subtitle(inputs)),
        tables=_explained([table for table in tables if table.rows]),
        notes=[printable(note) for note in dict.fromkeys(notes)],
        verdicts=[printable(verdict_text.headline(each)) for each in comparisons],
        warnings=[printable(text) for text in _warnings(inputs)],
        opening=printable(opening.sentence(report, scenario)),
        uses=printable(opening.uses(inputs) or ""),
        about=[(printable(name), printable(text)) for name, text in _about(inputs)],
    )


def _about(inputs: Sequence[InputSummary]) -> list[tuple[str, str]]:
    loaded = [each for each in inputs if each.throughput] or inputs
    found = [("Test", each.test) for each in loaded[:1] if each.test]
    found += dict.fromkeys(("Line", each.line) for each in inputs if each.line)
    return found + [(each.name, each.arm) for each in inputs if each.arm]


def _explained(tables: list[Table]) -> list[Table]:
    """Each term is explained below the first table that has it."""
    seen: set[str] = set()
    for table in tables:
        table.terms = [text for text in table.terms if text not in seen]
        seen.update(table.terms)
    return tables


def _warnings(inputs: Sequence[InputSummary]) -> list[str]:
    """What holds for every arm of a bench run is said once, without a name."""
    shared = [
        text
        for text in inputs[0].warnings
        if all(each.source == "bench" and text in each.warnings for each in inputs)
    ]
    own = [f"{i.name}: {text}" for i in inputs for text in i.warnings if text not in shared]
    return shared + own


def _subtitle(inputs: Sequence[InputSummary]) -> str:
    sources = dict.fromkeys(_SOURCES.get(i.source, f"with {i.source}") for i in inputs)
    parts = [f"measured {listed(list(sources))}"]
    if kernels := dict.fromkeys(each.kernel for each in inputs if each.kernel):
        parts.append(f"kernel {', '.join(kernels)}")
    fewest, most = min(each.runs for each in inputs), max(each.runs for each in inputs)
    if most > 1:
        parts.append(f"medians of {most if fewest == most else f'{fewest} to {most}'} runs")
    return "; ".join(parts)


def _table(title: str, rows: Sequence[_Row], prefix: str = "") -> Table:
    """Without the columns that no row fills."""
    figures = grouped(cell for _, cells in rows for cell in cells.items())
    columns = [column for column, texts in figures.items() if set(texts) != {"-"}]
    return Table(
        [printable(text) for text in (prefix + title, *columns)],
        [[printable(name), *(cells.get(c, "-") for c in columns)] for name, cells in rows],
        terms.explain([title, *columns]),
    )


def _tables(inputs: Sequence[InputSummary], threshold_ms: float) -> Iterator[Table]:
    yield from _probes("", [(i.name, i.latency) for i in inputs if i.latency], threshold_ms)
    speeds = [(each.name, each.throughput) for each in inputs if each.throughput]
    yield _table("Upload", [(name, _transfer(both.up)) for name, both in speeds if both.up])
    yield _table("Download", [(name, _transfer(both.down)) for name, both in speeds if both.down])
    cross = [(f"{i.name}: {flow}", each) for i in inputs for flow, each in i.cross_traffic.items()]
    yield _table("Cross traffic", [(name, _transfer(each)) for name, each in cross])
    further = grouped((probe.name, (i.name, probe)) for i in inputs for probe in i.further_probes)
    for name, probes in further.items():
        yield from _probes(f"{name}: ", probes, threshold_ms)
    yield _table("Power, W", [(each.name, _power(each)) for each in inputs if each.power_w])


def _probes(
    prefix: str, probes: Sequence[tuple[str, ProbeSummary]], threshold_ms: float
) -> Iterator[Table]:
    kind = "one way" if all(probe.one_way for _, probe in probes) else "RTT"
    delays = [(name, _delays(probe)) for name, probe in probes if probe.mean_ms is not None]
    yield _table(f"{kind}, ms", delays, prefix)
    counts = [(name, _counts(probe, threshold_ms)) for name, probe in probes]
    yield _table("probes" if prefix else "Probes", counts, prefix)


def _delays(probe: ProbeSummary) -> dict[str, str]:
    return {
        column: figure(getattr(probe, key)) + ("*" if key in probe.too_few_samples else "")
        for key, column in _DELAY_COLUMNS.items()
    }


def _counts(probe: ProbeSummary, threshold_ms: float) -> dict[str, str]:
    return {
        "sent": count(probe.sent),
        "lost": count(probe.lost),
        "loss": percent(probe.loss_percent),
        "dup": count(probe.duplicates or None),
        f">{threshold_ms:g} ms": count(probe.over_threshold),
        "jitter ms": figure(probe.jitter_ms),
        "call MOS": f"{call.mos:.1f} {call.rating}" if (call := probe.call_quality) else "-",
        "games": probe.game_quality or "-",
    }


def _transfer(transfer: TransferSummary) -> dict[str, str]:
    return {
        "Mbit/s": figure(transfer.goodput_mbit),
        "retransmits": count(transfer.retransmits),
        "UDP loss": percent(transfer.loss_percent),
        "jitter ms": figure(transfer.jitter_ms),
        "median s": figure(transfer.transfer_median_s),
        "p95 s": figure(transfer.transfer_p95_s),
    }


def _power(each: InputSummary) -> dict[str, str]:
    return {part: figure(watts) for part, watts in each.power_w.items()}


def _notes(inputs: Sequence[InputSummary]) -> list[str]:
    probes = [probe for each in inputs for probe in (each.latency, *each.further_probes) if probe]
    needs = [
        f"{_DELAY_COLUMNS[key]} needs {stats.samples_needed(percentile):,}"
        for key, percentile in stats.PERCENTILES.items()
        if any(key in probe.too_few_samples for probe in probes)
    ]
    return [f"* Too few samples to trust: {', '.join(needs)}."] if needs else []
