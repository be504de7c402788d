"""The lab's metrics in words."""

from mountain.lab.scenario import Expectation

# Each metric's name and unit.
METRICS = {
    "goodput_mbit": ("Speed", "Mbit/s"),
    "sent_mbit": ("Sending rate", "Mbit/s"),
    "fair_share": ("Multiple of a fair share", ""),
    "jain": ("Jain's fairness index", ""),
    "retransmits": ("Retransmissions", ""),
    "transfer_s": ("Mean transfer time", "s"),
    "transfer_p95_s": ("p95 transfer time", "s"),
    "transfer_max_s": ("Longest transfer time", "s"),
    "page_s": ("Time to load the page", "s"),
    "unfinished": ("Unfinished transfers", ""),
    "persist_stalls": ("Stalls at a small window", ""),
    "recovery_s": ("Time to regain speed", "s"),
    "lost": ("Lost packets", ""),
    "loss_percent": ("Lost packets", "%"),
    "rtt_mean_ms": ("Mean ping", "ms"),
    "rtt_p95_ms": ("p95 ping", "ms"),
    "rtt_p99_ms": ("p99 ping", "ms"),
    "rtt_max_ms": ("Longest ping", "ms"),
    "queue_mean_ms": ("Mean queueing delay", "ms"),
    "queue_p95_ms": ("p95 queueing delay", "ms"),
    "queue_p99_ms": ("p99 queueing delay", "ms"),
    "queue_max_ms": ("Longest queueing delay", "ms"),
    "calls_share": ("Share of calls", ""),
    "calls_share_swing": ("Swing in the share of calls", ""),
    "calls_moved": ("Calls moved", ""),
    "calls_broken": ("Calls broken", ""),
    "calls_rtt_p90_ms": ("p90 ping of new calls", "ms"),
    "calls_jitter_p90_ms": ("p90 jitter of new calls", "ms"),
}


def of(wanted: Expectation, worst: str | None = None) -> str:
    name, unit = METRICS[wanted.metric]
    return wanted.subject(name, worst) + (unit and f", {unit}")
