"""Draw the random paths of the `sweep` scenario."""

import copy
import math
import random
from typing import Any

PATHS = 16
PACKET_BYTES = 1514
MIN_PACKETS_PER_FLOW = 4
# Long enough for a path's steady state, and not its start, to decide the result.
MIN_DURATION_S = 15
MIN_ROUND_TRIPS = 150


def expand(templates: dict[str, dict[str, Any]], seed: int) -> dict[str, dict[str, Any]]:
    """Each template on each path, named by the path's number and the template's name."""
    draw = random.Random(seed)

    def between(low: float, high: float) -> float:
        return round(math.exp(draw.uniform(math.log(low), math.log(high))), 1)

    tables: dict[str, dict[str, Any]] = {}
    number = 0
    while number < PATHS:
        rate_mbit, rtt_ms = between(1, 60), between(2, 300)
        flows, buffer_bdp = round(between(1, 16)), between(0.5, 16)
        bdp_bytes = rate_mbit * rtt_ms * 125
        if bdp_bytes * min(1, buffer_bdp) < MIN_PACKETS_PER_FLOW * PACKET_BYTES * flows:
            continue
        number += 1
        for name, template in templates.items():
            table = copy.deepcopy(template)
            table["description"] = (
                f"{rate_mbit:g} Mbit/s, {rtt_ms:g} ms, {flows} flows, buffer {buffer_bdp:g} BDP"
            )
            table["duration_s"] = max(MIN_DURATION_S, round(MIN_ROUND_TRIPS * rtt_ms / 1000))
            table["link"] = {
                "rtt_ms": rtt_ms,
                "up": {"rate_mbit": rate_mbit, "buffer_bytes": round(bdp_bytes * buffer_bdp)},
            }
            table["flow"] = [{"count": flows}]
            tables[f"{name}-{number}".lstrip("-")] = table
    return tables
