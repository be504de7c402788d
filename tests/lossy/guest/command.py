"""Use `mountain lossy` in a guest, and record the machine's state after each step."""

import json
import subprocess
from pathlib import Path

from click.testing import CliRunner

from mountain.cli import cli

steps = {}


def shell(line):
    return subprocess.run(line, shell=True, check=True, capture_output=True, text=True).stdout


def step(name, arguments):
    result = CliRunner().invoke(cli, ["lossy", *arguments.split()], catch_exceptions=False)
    files = [path for path in Path("/etc").rglob("*") if path.is_file()]
    steps[name] = {
        "status": result.exit_code,
        "output": result.output,
        "routes": shell("ip -4 route; ip -6 route"),
        "files": {str(path): path.read_text() for path in files},
    }


step("empty", "list")
step("dry", "add --dry-run 198.51.100.0/24")
step("unroutable", "add 198.51.100.0/24 203.0.113.7")
step("added", "add 198.51.100.0/24 10.1.0.0/24 2001:db8::/32 192.0.2.0/24")
step("again", "add 198.51.100.0/24")
shell("ip -4 route flush proto 77; ip -6 route flush proto 77")
step("rebooted", "list --json")
step("applied", "apply")
step("listed", "list --json")
shell("ip route change default via 10.1.0.9")
step("moved", "apply")
shell("ip route change default via 10.1.0.1")
step("unknown", "remove 192.0.2.1")
step("removed", "remove 198.51.100.0/24 10.1.0.0/24 2001:db8::/32 192.0.2.0/24")
print(json.dumps(steps))
