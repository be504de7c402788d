"""Describe paths for kernel/sim, and run them under stock Linux and under Mountain."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from statistics import median

CUBIC, BBR, VANILLA, BRAKED = range(4)


@dataclass(frozen=True)
class Path:
    """Keys are those of kernel/sim/sim.h. `data` and `acks` are the line's two directions."""

    line: dict
    data: dict
    acks: dict = field(default_factory=dict)
    flows: tuple = ({},)
    down: bool = True
    server: int = CUBIC

    def but(self, **line):
        return replace(self, line=self.line | line)

    def text(self, arm):
        """`arm` is stock, vanilla or mountain. It applies to host 0, and to `mountain` flows."""
        names = ("down", "up") if self.down else ("up", "down")
        sides = zip(names, (self.data, self.acks), strict=True)
        line = self.line | {f"{name}.{k}": v for name, side in sides for k, v in side.items()}
        words = [f"{key}={value}" for key, value in line.items()]
        for described in self.flows:
            flow = dict(described)
            down = self.down != flow.pop("reverse", False)
            ours = flow.pop("mountain", not flow.get("host"))
            if ours and down:
                flow = {"control": self.server, "brake": int(arm == "mountain")} | flow
            elif ours:
                flow["control"] = {"stock": CUBIC, "vanilla": VANILLA, "mountain": BRAKED}[arm]
            words += ["flow", f"down={int(down)}", *(f"{k}={v}" for k, v in flow.items())]
        return " ".join(words)


def run(program, lines):
    def run_some(some):
        text = "".join(f"{line}\n" for line in some)
        output = subprocess.run(
            [program], input=text, text=True, stdout=subprocess.PIPE, check=True
        )
        return [json.loads(line) for line in output.stdout.splitlines()]

    size = len(lines) // (4 * os.cpu_count()) + 1  # a process's first runs are its slowest
    batches = [lines[start : start + size] for start in range(0, len(lines), size)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return [result for batch in pool.map(run_some, batches) for result in batch]


def figures(path, result):
    flows = [flow for flow in result["flows"] if not flow["elsewhere"]]
    ours = [f for f in flows if not f["host"] and f["down"] == path.down]
    rates = [flow["mbit"] for flow in ours]
    return {
        **{key: value for key, value in result.items() if key.startswith("queue")},
        **{f"reason {name}": count for name, count in result["reasons"].items()},
        "mbit": sum(rates),
        "first_mbit": rates[0],
        "others_mbit": sum(flow["mbit"] for flow in flows) - sum(rates),
        "jain": sum(rates) ** 2 / (len(rates) * sum(rate**2 for rate in rates) or 1),
        "retransmits": sum(flow["retransmits"] for flow in ours),
        "message_s": max(flow["message_s"] for flow in ours),
    }


def medians(path, results):
    each = [figures(path, result) for result in results]
    return {name: median(one[name] for one in each) for name in each[0]}


def arms(path):
    return ("mountain", "stock") if path.down else ("mountain", "stock", "vanilla")


def measure(program, described, seeds=None):
    """For each path, each arm's median figures. Without `seeds` a path runs once, with its own."""
    runs = [[path.but(seed=seed) for seed in seeds] if seeds else [path] for path in described]
    lines = [path.text(arm) for same in runs for arm in arms(same[0]) for path in same]
    results = iter(run(program, lines))
    return [
        {arm: medians(same[0], [next(results) for _ in same]) for arm in arms(same[0])}
        for same in runs
    ]


def share(measured, name="mbit"):
    """Mountain's figure over stock's; for uploads, over the worse of stock's and plain BBRv3's."""
    worse = max if name == "message_s" else min
    return measured["mountain"][name] / worse(
        found[name] for arm, found in measured.items() if arm != "mountain"
    )
