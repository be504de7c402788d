import pytest

from mountain.bench import cautions, probe


class Path:
    """An echo and a clock in one: probe n is answered after rtt_s(n), or never for None."""

    def __init__(self, rtt_s, stall_at=None):
        self.rtt_s, self.stall_at = rtt_s, stall_at
        self.now, self.due = 0.0, []

    def monotonic(self):
        return self.now

    def send(self, number):
        if (rtt_s := self.rtt_s(number)) is not None:
            self.due = sorted([*self.due, (self.now + rtt_s, number, rtt_s * 1000)])
        self.now += 1 if number == self.stall_at else 1e-5

    def receive(self, timeout_s):
        if self.due and self.due[0][0] <= self.now + timeout_s:
            at_s, number, rtt_ms = self.due.pop(0)
            self.now = max(self.now, at_s)
            return [(number, rtt_ms)]
        self.now += timeout_s + 1e-6
        return []


@pytest.fixture
def run(monkeypatch):
    def run(path):
        monkeypatch.setattr(probe, "time", path)
        return probe.run(path, 0.02, lambda sent, _: sent < 200)

    return run


def test_the_schedule_holds_while_replies_are_outstanding(run):
    sent = run(Path(lambda number: None if number % 10 == 3 else 3.0))
    assert sent.sent_s == pytest.approx([0.02 * n for n in range(200)], abs=1e-4)
    assert sent.delay_ms == [None if n % 10 == 3 else 3000 for n in range(200)]
    assert not list(cautions.of_probe(sent, 0.02))


def test_a_stall_causes_a_warning_and_no_burst(run):
    sent = run(Path(lambda number: 0.01, stall_at=50))
    assert min(b - a for a, b in zip(sent.sent_s, sent.sent_s[1:], strict=False)) > 0.019
    assert list(cautions.of_probe(sent, 0.02)) == [cautions.MISSED_PROBES]
