"""What the words in a table's header mean."""

from collections.abc import Iterable

from mountain.report.game_quality import LIMITS

_GAMES = ", ".join(f"{word} up to {ms} ms" for word, (ms, _) in LIMITS.items())
_TERMS = {
    "RTT, ms": "RTT, the round-trip time or ping, is how long a packet takes there and back.",
    "one way, ms": "One way is how long a packet takes to arrive.",
    "p95": "Only 5% of the replies were slower than p95, 1% than p99 and 0.1% than p99.9.",
    "dev": "Dev is the standard deviation.",
    "sent": "A probe is one of the small packets that are timed.",
    "dup": "Dup counts replies that came twice.",
    "jitter ms": "Jitter is the mean change in delay from one packet to the next.",
    "call MOS": "Call MOS estimates how a voice call sounds, from 1 to 4.4.",
    "games": f"Fast games are rated by p95: {_GAMES}. Loss lowers the rating.",
    "Mbit/s": "Mbit/s counts the data that arrived, which is also called goodput.",
    "retransmits": "Retransmits are packets that TCP had to send again.",
    "median s": "Median s and p95 s are how long the transfers took.",
    "Cross traffic": "Cross traffic is other people's, on the same line.",
    "interval": "The interval is the range in which the true change lies.",
}


def explain(words: Iterable[str]) -> list[str]:
    return [_TERMS[word] for word in words if word in _TERMS]
