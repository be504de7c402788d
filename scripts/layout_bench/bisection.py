"""How well instructions per packet repeat, and whether git bisect finds a planted regression."""

import re
import statistics
import subprocess
import sys
from collections.abc import Iterator

from layout_bench.tree import PADDED, Tree
from mountain.lab.vm import Machine
from mountain.layout import builds, nat

RUNS = 5
REGRESSION = 0.03
# GRO merges each train of four segments, so ip_forward() runs five times for eight packets.
CALLS_PER_PACKET = 5 / 8
_PLANTED_AFTER = 5


def measure(tree: Tree) -> Iterator[tuple[str, bool]]:
    machine = Machine(builds.as_it_stands(tree.path).image)
    runs = [nat.instructions_per_packet(machine) for _ in range(RUNS)]
    cost, spread = statistics.median(runs), max(runs) / min(runs) - 1
    yield f"{cost:.1f} instructions a packet, {spread:.2%} apart in {RUNS} boots", spread <= 0.005

    for name in PADDED[:_PLANTED_AFTER]:
        tree.pad(name)
    planted = tree.slow_down(round(cost * REGRESSION / CALLS_PER_PACKET))
    for name in PADDED[_PLANTED_AFTER:]:
        tree.pad(name)
    tree.git("bisect", "start", "HEAD", tree.base)
    test = [sys.executable, "-m", "mountain", "lab", "run", "nat", "--source", ".", "--repeat", "1"]
    test += ["--max-instructions", f"{cost * (1 + REGRESSION / 2):.1f}"]
    log = subprocess.run(
        ["git", "bisect", "run", *test], cwd=tree.path, stdout=subprocess.PIPE, text=True
    ).stdout
    blamed = tree.git("rev-parse", "refs/bisect/bad")
    tree.git("bisect", "reset")
    tree.reset()
    steps = [f"{float(n) / cost - 1:+.2%}" for n in re.findall(r"^([\d.]+) instr", log, re.M)]
    yield (
        f"git bisect run blames the planted commit among {len(PADDED) + 1}; "
        f"its steps measured {', '.join(steps)}",
        blamed == planted and "is the first bad commit" in log,
    )
