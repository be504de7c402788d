"""Start and stop mountaind, and see what it has put into the kernel."""

import json
import os
import signal
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from mountain.base import sysctl

from .wire import on, shell

PROGRAM = "/run/mountaind"
RUN = Path("/run/mountain")
BOTH = ("--bbr3", "--default", "--download-brake")


def command(*words: str, before: str = "") -> dict[str, Any]:
    """`before` is shell that ends in a program which runs mountaind."""
    script = ["sh", "-ec", f'{before} {PROGRAM} "$@"', "sh", *words]
    done = subprocess.run(["unshare", "--mount", *script], capture_output=True, text=True)
    return {"status": done.returncode, "out": done.stdout, "error": done.stderr}


def counters() -> dict[str, int]:
    with on("client"):
        text = shell(f"{PROGRAM} --counters")
    return {name: int(value) for name, value in map(str.split, text.splitlines())}


def state() -> dict[str, Any]:
    time.sleep(1)  # Linux frees programs after a grace period
    names = (each.get("name", "") for each in json.loads(shell("bpftool --json prog")))
    return {
        "programs": sorted(name for name in names if name.startswith("mountain")),
        "controls": sorted((sysctl.read(sysctl.AVAILABLE_CONTROLS) or "").split()),
        "default": sysctl.read(sysctl.CONTROL),
        "files": sorted(path.name for path in RUN.glob("*")),
    }


class Brakes:
    """Started as systemd would. Only the client brakes its downloads."""

    def __init__(self, *options: str) -> None:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
            notices.bind("\0notices")
            notices.settimeout(60)
            environment = os.environ | {"NOTIFY_SOCKET": "@notices"}
            self.process = subprocess.Popen([PROGRAM, *options], env=environment)
            assert notices.recv(100) == b"READY=1"
        if "--download-brake" in options:
            with on("server"):
                shell(f"{PROGRAM} --set rx_brake=0")

    def memory_kb(self, field: str) -> int:
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(field)[1].split()[0])

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait() == 0
