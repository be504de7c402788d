"""The E-model of ITU-T G.107, with everything but delay and loss at its default value.

The call is G.711 with loss concealment in 20 ms packets, behind a fixed jitter buffer.
"""

import math

import msgspec
import numpy as np

from mountain.report.model import Delays

_DEFAULT_R = 93.2  # the rating of a perfect narrowband call
_LOSS_ROBUSTNESS = 25.1  # Bpl of G.711 with concealment; its own impairment Ie is 0
_PACKET_MS = 20.0
# The buffer that gives the best rating is chosen, from those that wait for this share of packets.
_BUFFER_PERCENTILES = (50, 75, 90, 95, 98, 99, 99.5, 99.9, 100)
_RATINGS = ((90, "best"), (80, "high"), (70, "medium"), (60, "low"), (50, "poor"))


class CallQuality(msgspec.Struct, kw_only=True):
    r_factor: float
    mos: float
    rating: str

    @classmethod
    def of(cls, r_factor: float) -> "CallQuality":
        rating = next((word for floor, word in _RATINGS if r_factor >= floor), "unusable")
        return cls(r_factor=r_factor, mos=mos(r_factor), rating=rating)


def mos(r: float) -> float:
    """The mean opinion score, from 1 to 4.5."""
    r = min(max(r, 0), 100)
    return max(1.0, 1 + 0.035 * r + r * (r - 60) * (100 - r) * 7e-6)


def r_factor(mouth_to_ear_ms: float, loss_percent: float, burst_ratio: float = 1.0) -> float:
    """Echo is taken as cancelled, so delay costs only the absolute-delay impairment Idd."""
    delay = 0.0
    if mouth_to_ear_ms > 100:
        x = math.log2(mouth_to_ear_ms / 100)
        delay = 25 * ((1 + x**6) ** (1 / 6) - 3 * (1 + (x / 3) ** 6) ** (1 / 6) + 2)
    loss = 95 * loss_percent / (loss_percent / burst_ratio + _LOSS_ROBUSTNESS)
    return max(0.0, _DEFAULT_R - delay - loss)


def estimate_r(probe: Delays) -> float | None:
    """Rate a call over the probe's path. Packets that miss the jitter buffer count as lost."""
    replies = probe.replies_ms
    if not len(replies):
        return 0.0 if len(probe.delay_ms) else None
    # A queue usually stands in one direction, so only the empty path's delay is halved.
    return_path_ms = 0.0 if probe.one_way else float(replies.min()) / 2
    ratings = []
    for deadline in np.percentile(replies, _BUFFER_PERCENTILES, method="higher"):
        missed = ~(probe.delay_ms <= deadline)
        loss = float(missed.mean())
        bursts = int(missed[0]) + int(np.count_nonzero(missed[1:] & ~missed[:-1]))
        # The mean burst over that of random loss; the model is made for ratios from 1 to 2.
        ratio = min(max(int(missed.sum()) / bursts * (1 - loss), 1), 2) if bursts else 1
        ratings.append(r_factor(float(deadline) - return_path_ms + _PACKET_MS, 100 * loss, ratio))
    return max(ratings)
