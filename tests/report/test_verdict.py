import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import ttest_ind

from mountain.report import intervals, tables, verdict_text
from mountain.report.model import Delays, Input, Measurement, Transfer
from mountain.report.summary import summarize
from mountain.report.verdict import compare

PROBES = 500


def simulate(seed, order, drift=lambda rng, t: 0 * t, source="bench", delay=1.0, rate=1.0):
    """Runs in this order on one path, with correlated probes. B's figures are scaled."""
    rng = np.random.default_rng(seed)
    path = drift(rng, np.linspace(0, 1, PROBES * len(order))).reshape(len(order), -1)
    runs = {"A": [], "B": []}
    for index, arm in enumerate(order):
        luck = rng.normal(0, 0.03, 2) * (len(order) > 2)
        noise = lfilter([0.05], [1, -0.9], rng.normal(size=PROBES))
        ms = 20 * np.exp(path[index] + luck[0] + noise) * (delay if arm == "B" else 1)
        ms[rng.random(PROBES) < 0.01] = np.nan
        mbit = 50 * np.exp(-path[index, :: PROBES // 20] + luck[1] + rng.normal(0, 0.05, 20))
        mbit *= rate if arm == "B" else 1
        up = Transfer(
            direction="up", goodput_mbit=mbit.mean(), edges_s=np.arange(21.0), rate_mbit=mbit
        )
        started_s = 60.0 * index if source == "bench" else None
        runs[arm].append(
            Measurement(probes=[Delays(delay_ms=ms)], transfers=[up], started_s=started_s)
        )
    (comparison,) = compare([Input(name=arm, source=source, runs=runs[arm]) for arm in "AB"])
    return comparison


def winners(*arguments, **options):
    found = [simulate(seed, *arguments, **options).winner for seed in range(100)]
    print(f"of 100, A won {found.count('A')} and B {found.count('B')}")
    return found


@pytest.mark.parametrize(
    ("order", "source"),
    [("ABA" * 2, "bench"), ("ABA" * 3, "bench"), ("AAABBB", "bench"), ("AB", "ping")],
)
def test_equal_arms_rarely_have_a_winner(order, source, drift):
    assert winners(order, drift, source).count(None) >= 95


def test_equal_lab_arms_rarely_have_a_winner():
    assert winners("AB" * 3, source="lab").count(None) >= 95


@pytest.mark.parametrize(
    ("order", "drift", "source"),
    [
        ("ABA" * 2, "line", "bench"),
        ("ABA" * 3, "line", "bench"),
        ("AB" * 3, "none", "lab"),
        ("AB", "none", "ping"),
        ("AAABBB", "none", "bench"),
    ],
    indirect=["drift"],
)
def test_a_real_difference_is_found(order, drift, source):
    assert winners(order, drift, source, delay=0.5).count("B") >= 90
    smaller = winners(order, drift, source, delay=0.8)
    assert smaller.count("B") >= 15
    assert "A" not in smaller


@pytest.mark.parametrize("drift", ["line"], indirect=True)
def test_the_interval_holds_the_true_effect(drift):
    mean = simulate(1, "ABA" * 3, drift, delay=0.6).effects[0]
    assert -55 < mean.change.low < -40 < mean.change.high < -25


def test_drift_shows_as_drift():
    comparison = simulate(1, "ABA" * 3, lambda rng, t: 0.5 * t)
    drift = comparison.effects[0].drift
    assert comparison.outcome == "inconclusive"
    assert drift.low < 100 * np.expm1(0.5 * 8 / 9) < drift.high
    assert verdict_text.drifts(comparison)[0].startswith("Drift: mean latency moved +")


def test_less_delay_for_less_goodput_is_a_trade_off():
    comparison = simulate(1, "ABA" * 3, delay=0.5, rate=0.5)
    assert (comparison.outcome, comparison.winner) == ("trade-off", None)
    assert "worse in upload (-" in verdict_text.headline(comparison)


def test_a_worse_candidate_makes_the_baseline_win():
    comparison = simulate(1, "AB", source="lab", delay=3)
    assert (comparison.outcome, comparison.winner, comparison.basis) == ("worse", "A", "blocks")


@pytest.mark.parametrize(
    ("order", "source", "reason"),
    [
        ("ABA", "bench", "too few runs"),
        ("ABA", "lab", "single run"),
    ],
)
def test_a_weak_design_is_inconclusive_whatever_the_figures(order, source, reason):
    comparison = simulate(1, order, source=source, delay=0.1)
    assert comparison.outcome == "inconclusive"
    assert reason in comparison.reason


@pytest.mark.parametrize("order", ["AB", "AAABBB"])
def test_bench_runs_before_and_after_a_change_are_compared_like_logs(order):
    comparison = simulate(1, order, delay=0.1)
    assert (comparison.winner, comparison.sequential) == ("B", True)
    assert "did not take turns" in verdict_text.basis(comparison)
    assert not simulate(1, "ABA" * 2).sequential


def log(name, ms, count=200, **fields):
    probe = Delays(delay_ms=np.full(count, ms), **fields)
    return Input(name=name, source="ping", runs=[Measurement(probes=[probe])])


@pytest.mark.parametrize(
    ("other", "outcome"),
    [
        (log("b", 10.1), "same"),
        (log("b", 11.0), "worse"),
        (log("b", 11.0, resolution_ms=1), "inconclusive"),
        (log("b", 99.0, count=4), "inconclusive"),
        (log("b", np.nan), "worse"),
    ],
)
def test_steady_logs(other, outcome):
    assert compare([log("a", 10.0), other])[0].outcome == outcome


def test_welchs_interval_matches_scipy():
    a, b = np.array([1.0, 2, 4]), np.array([5.0, 9, 10, 17])
    expected = ttest_ind(b, a, equal_var=False).confidence_interval(0.99)
    assert intervals.independent(a, b).interval(0.99) == pytest.approx(tuple(expected))


def test_loss_is_compared_only_as_far_as_the_logs_show_it():
    def loss_effects(**fields):
        delay_ms = np.tile([20, 21, 22, np.nan], 50)
        second = Delays(**{"delay_ms": delay_ms} | fields)
        logs = {"A": Delays(delay_ms=delay_ms), "B": second}
        (comparison,) = compare(
            [Input(name=n, source="ping", runs=[Measurement(probes=[p])]) for n, p in logs.items()]
        )
        return [e.change.value for e in comparison.effects if e.metric == "loss_percent"]

    replies = np.tile([20.0, 21, 22], 50)
    assert loss_effects(delay_ms=replies) == [-25]
    assert loss_effects(delay_ms=replies, losses_known=False) == []
    assert loss_effects(untimed=200) == [-12.5]


def upload(name, mbit, *, as_sent, **fields):
    transfer = Transfer(
        direction="up",
        goodput_mbit=mbit,
        goodput_as_sent=as_sent,
        edges_s=np.arange(11.0),
        rate_mbit=np.full(10, mbit),
        **fields,
    )
    return Input(name=name, source="iperf3", runs=[Measurement(transfers=[transfer])] * 2)


def test_a_senders_figure_can_lose_to_a_receivers_but_not_win():
    def winner(*inputs):
        return compare(inputs)[0].winner

    received = upload("received", 50, as_sent=False)
    (comparison,) = compare([received, upload("sent", 90, as_sent=True)])
    assert (comparison.winner, "not what arrived" in comparison.reason) == (None, True)
    assert winner(upload("sent", 90, as_sent=True), received) is None
    assert winner(upload("sent", 20, as_sent=True), received) == "received"
    assert winner(upload("a", 20, as_sent=True), upload("b", 90, as_sent=True)) == "b"
    udp = {"as_sent": True, "packets_sent": 9}
    assert winner(upload("a", 20, **udp), upload("b", 90, **udp)) is None


def short_runs(*names):
    draw = np.random.default_rng(1).uniform
    starts_s = iter(range(100))

    def run():
        return Measurement(probes=[Delays(delay_ms=draw(20, 30, 50))], started_s=next(starts_s))

    return [Input(name=name, source="bench", runs=[run(), run(), run()]) for name in names]


def test_the_note_says_so_when_rows_have_different_bases():
    (comparison,) = compare(short_runs("before", "after"))
    bases = {effect.metric: effect.basis for effect in comparison.effects}
    assert (bases["mean_ms"], bases["p95_ms"]) == ("blocks", "runs")
    assert "blocks of each run, or over the runs" in verdict_text.basis(comparison)


def test_an_arms_name_is_not_taken_for_a_term():
    (section,) = tables.sections(summarize(short_runs("one way, ms", "other")))
    assert section.tables[-1].terms == ["The interval is the range in which the true change lies."]
