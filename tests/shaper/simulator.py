"""Run lines through the shaper's simulator, with no shaper, a told cake and the shaper."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np

NONE, TOLD, SHAPER = range(3)
PERIOD_S = 0.2  # of the rates that a run prints


class Run:
    """`pings` has a row for each: when it was sent, its time in queues, and its RTT."""

    def __init__(self, printed):
        self.__dict__ = json.loads(printed)
        self.pings = np.array(self.pings)

    def queue_ms(self, from_s=5, until_s=np.inf):
        sent_s = self.pings[:, 0]
        return self.pings[(sent_s >= from_s) & (sent_s < until_s), 1]

    def mean_ms(self, *span):
        return self.queue_ms(*span).mean()

    def p95_ms(self, *span):
        return np.percentile(self.queue_ms(*span), 95)

    def mbit(self, way, from_s=5, until_s=10**6):
        rates = getattr(self, f"{way}_mbit")
        return np.mean(rates[round(from_s / PERIOD_S) : round(until_s / PERIOD_S)])


def run(command, lines):
    def run_some(some):
        text = "".join(f"{line}\n" for line in some)
        done = subprocess.run(
            command, input=text, text=True, stdout=subprocess.PIPE, check=True, timeout=60
        )
        return [Run(line) for line in done.stdout.splitlines()]

    batches = [lines[start : start + 6] for start in range(0, len(lines), 6)]
    with ThreadPoolExecutor(int(os.environ.get("SIM_JOBS", 1))) as pool:
        return [result for batch in pool.map(run_some, batches) for result in batch]
