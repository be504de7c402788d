"""Use `mountain lossy` in a guest, and record the machine's state after each step."""

import json
import shutil
import sys
from pathlib import Path

from click.testing import CliRunner

from mountain.base import programs
from mountain.cli import cli
from mountain.host import profile
from mountain.host.system import System

PREFIXES = "198.51.100.0/24 10.1.0.0/24 2001:db8::/32 192.0.2.0/24"
KERNEL = Path("/proc/sys/net/mountain/lossy_destinations")
VPNS = {
    "wg-quick": [
        "route add default dev vpn table 51820",
        "rule add not fwmark 51820 table 51820",
        "rule add table main suppress_prefixlength 0",
    ],
    "two halves": ["route add 0.0.0.0/1 dev vpn", "route add 128.0.0.0/1 dev vpn"],
    "a better default": ["route add default dev vpn metric 50"],
    "kill switch": ["route add unreachable default metric 50"],
    "kill switch by rule": [
        "rule add prohibit",
        "rule add table main suppress_prefixlength 0",
    ],
}
IPV6 = {"128.0.0.0/1": "8000::/1", "0.0.0.0/1": "::/1"}
steps = {}


def shell(line):
    return programs.output("sh", "-c", line, package="dash")


def lossy(arguments):
    return CliRunner().invoke(cli, ["lossy", *arguments.split()], catch_exceptions=False)


def step(name, arguments):
    result = lossy(arguments)
    files = [path for path in Path("/etc").rglob("*") if path.is_file() or path.is_symlink()]
    steps[name] = {
        "status": result.exit_code,
        "output": result.output,
        "routes": shell("ip -4 route; ip -6 route; ip -4 rule; ip -6 rule"),
        "files": {str(path): path.exists() and path.read_text() for path in files},
        "kernel": KERNEL.read_text().strip() if KERNEL.exists() else None,
    }


def upgrade(name):
    """What a new mountain-settings does, while the timer still runs some older copy."""
    profile.plan_apply(System()).carry_out()
    step(name, "list --json")


def set_vpn(name, verb):
    for line in VPNS[name]:
        words = line.replace("add", verb).split()
        shell(" ".join(["ip -4", *words, "&& ip -6", *(IPV6.get(word, word) for word in words)]))


def ways():
    """The device that each family's packets leave by."""
    answers = (shell(f"ip -json route get {to} || true") for to in ("198.51.100.7", "2001:db8::7"))
    return [json.loads(answer)[0]["dev"] if answer.strip() else None for answer in answers]


def vpns():
    for name in VPNS:
        set_vpn(name, "add")
        seen = steps[name] = {"without": ways(), "status": lossy(f"add {PREFIXES}").exit_code}
        seen["vpn first"] = ways()
        set_vpn(name, "delete")
        lossy(f"add {PREFIXES}")
        seen["vpn down"] = ways()
        set_vpn(name, "add")
        seen["vpn later"] = ways()
        set_vpn(name, "delete")
        lossy(f"remove {PREFIXES}")


def leave_old_state(listed, control="congctl lossy"):
    """What `add` made while it worked by routes."""
    shell(f"""
        mkdir -p /etc/mountain /etc/systemd/system && cd /etc/systemd/system
        mkdir -p multi-user.target.wants timers.target.wants
        printf '%s\\n' {listed} >/etc/mountain/lossy
        echo 'ExecStart="/home/me/.venv/bin/python" -m mountain' >mountain-lossy.service
        echo OnUnitInactiveSec=1min >mountain-lossy.timer
        ln -s $PWD/mountain-lossy.service multi-user.target.wants
        ln -s $PWD/mountain-lossy.timer timers.target.wants""")
    for route in (
        f"198.51.100.0/24 metric 0 {control} via 10.1.0.1 dev eth0",
        f"10.1.0.0/25 metric 0 src 10.1.0.2 {control} dev eth0",
        f"10.1.0.128/25 metric 0 src 10.1.0.2 {control} dev eth0",
        f"2001:db8::/32 metric 1 mtu 1400 {control} via fd00::1 dev eth0",
        f"192.0.2.0/24 metric 0 {control} nexthop via 10.1.0.3 weight 2 nexthop via 10.1.0.4",
    ):
        shell(f"ip route replace {route.replace(' ', ' proto 77 ', 1)}")


def usual():
    step("empty", "list")
    step("dry", "add --dry-run --json 198.51.100.0/24")
    step("bad", "add 198.51.100.0/24 203.0.113.7/8")
    step("added", f"add {PREFIXES}")
    step("again", "add 198.51.100.0/24")
    KERNEL.write_text("\n")
    step("forgotten", "list --json")
    shell("sysctl -p /etc/sysctl.d/*.conf")
    step("booted", "list --json")
    KERNEL.write_text("\n")
    step("applied", "apply")
    step("unknown", "remove 192.0.2.1")
    step("removed", f"remove {PREFIXES}")

    leave_old_state(PREFIXES)
    step("old", "list --json")
    step("upgraded", "apply --quiet")
    lossy(f"remove {PREFIXES}")
    leave_old_state(PREFIXES)
    upgrade("new package")
    leave_old_state("nonsense")
    step("damaged", "apply --quiet")
    shutil.rmtree("/etc/mountain")
    lossy("apply")
    vpns()


def without_lossy():
    step("empty", "list")
    step("added", f"add {PREFIXES}")
    leave_old_state(PREFIXES, control="")
    step("upgraded", "apply")
    leave_old_state(PREFIXES, control="")
    upgrade("new package")
    step("one removed", "remove 192.0.2.0/24")


globals()[sys.argv[1]]()
print(json.dumps(steps))
