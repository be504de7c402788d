"""In a guest with a scenario's network: the CPU time and memory that the shaper takes."""

import json
import re
import subprocess
import time
from pathlib import Path

SETTLE_S, MEASURE_S = 3, 4


def on(host: str, *command: str) -> subprocess.Popen[bytes]:
    words = ["ip", "netns", "exec", host, *command]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)


def busy_s() -> float:
    up_s, idle_s = map(float, Path("/proc/uptime").read_text().split())
    return up_s - idle_s


def percents(pid: int) -> tuple[float, float]:
    """Of one CPU: what the whole guest takes, and what that process does."""
    clock = ~pid << 3 | 2  # as clock_getcpuclockid() gives
    time.sleep(SETTLE_S)
    before = busy_s(), time.clock_gettime(clock)
    time.sleep(MEASURE_S)
    whole_s, own_s = busy_s() - before[0], time.clock_gettime(clock) - before[1]
    return 100 * whole_s / MEASURE_S, 100 * own_s / MEASURE_S


def loaded(pid: int, port: int) -> tuple[float, float]:
    """With a download to the client and an upload from the phone."""
    send = ["-e", "/run/busybox", "cat", "/dev/zero"]
    programs = [
        on("server", "/run/busybox", "nc", "-l", "-p", str(port), *send),
        on("server", "/run/busybox", "nc", "-l", "-p", str(port + 1)),
    ]
    time.sleep(1)
    programs.append(on("client", "/run/busybox", "nc", "server", str(port)))
    programs.append(on("phone", "/run/busybox", "nc", "server", str(port + 1), *send))
    found = percents(pid)
    for program in programs:
        program.kill()
    return found


def memory_mb() -> float:
    statuses = (path.read_text() for path in Path("/proc").glob("[0-9]*/status"))
    ours = (text for text in statuses if re.match(r"Name:\tmountain", text))
    return sum(int(re.findall(r"VmHWM:\s*(\d+)", text)[0]) for text in ours) / 1000


def main() -> None:
    without, _ = loaded(1, 5000)
    folders = ["--run-dir", "/run/tmp", "--state-dir", "/run/tmp"]
    pid = on("router", "./mountaind", "--shaper", *folders).pid
    _, idle = percents(pid)
    whole, own = loaded(pid, 6000)
    if not json.loads(Path("/run/tmp/shaper.json").read_text())["down"]["limit_mbit"]:
        raise SystemExit("the shaper has set no limit")
    seen = {"daemon_percent": own, "idle_percent": idle, "kernel_percent": whole - own - without}
    print(json.dumps(seen | {"memory_mb": memory_mb()}))


if __name__ == "__main__":
    main()
