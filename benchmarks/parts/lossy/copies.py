"""Download a file with real programs, through a NAT router, and compare checksums."""

import hashlib
import random
import shlex
from collections.abc import Iterator
from pathlib import Path

from benchmarks.bench import Bench
from benchmarks.figures import Figure, figure
from benchmarks.parts.lossy import network
from benchmarks.parts.lossy.network import SERVER
from mountain.base import programs, sysctl
from mountain.base.errors import MountainError
from mountain.vm import unpacked
from mountain.vm.machine import Machine, work_folder
from mountain.vm.network import Network

MEGABYTES = 1000
STREAMS = 8
_PACKAGES = {
    "curl": "curl",
    "nft": "nftables",
    "socat": "socat",
}
# Installing these would start a server or an agent.
_UNPACKED = {
    **dict.fromkeys(("scp", "ssh", "ssh-keygen"), "openssh-client"),
    "sshd": "openssh-server",
    "vsftpd": "vsftpd",
}
_WAIT = "until ip netns exec {host} ss -Hltn | grep -q :{port}; do sleep 1; done\n"

_FTP_SERVER = """
printf '%s\\n' listen=YES anonymous_enable=YES run_as_launching_user=YES anon_root=/run/lab \\
    seccomp_sandbox=NO isolate=NO isolate_network=NO ftp_username=nobody >/run/vsftpd.conf
ip netns exec server vsftpd /run/vsftpd.conf &
""" + _WAIT.format(host="server", port=21)

_SSH_SERVER = f"""
mkdir /run/sshd
ssh-keygen -q -t ed25519 -N '' -f /run/key
echo "{SERVER} $(cat /run/key.pub)" >/run/known_hosts
printf '%s\\n' 'IdentityFile /run/key' 'UserKnownHostsFile /run/known_hosts' 'BatchMode yes' \\
    >/run/ssh_config
printf '%s\\n' 'HostKey /run/key' 'AuthorizedKeysFile /run/key.pub' 'StrictModes no' \\
    'Subsystem sftp internal-sftp' >/run/sshd_config
if ! getent passwd sshd >/dev/null; then
    echo sshd:x:65533:65533::/run/sshd:/bin/false | cat /etc/passwd - >/run/passwd
    /run/busybox mount --bind /run/passwd /etc/passwd
fi
ip netns exec server sshd -f /run/sshd_config
""" + _WAIT.format(host="server", port=22)

_ORIGIN = "10.1.0.2"
_RELAY = f"""
ip netns exec origin /run/busybox httpd -h /run/lab
ip netns exec server socat -b 262144 TCP-LISTEN:8080,fork,reuseaddr TCP:{_ORIGIN}:80 &
{_WAIT.format(host="origin", port=80)}{_WAIT.format(host="server", port=8080)}"""

_PART = MEGABYTES // STREAMS
_PARALLEL = f"""
for i in $(seq 0 {STREAMS - 1}); do
    ssh -n -F /run/ssh_config {SERVER} \\
        dd if=/run/lab/file bs=1MB skip=$((i * {_PART})) count={_PART} status=none |
        dd of=copy bs=1MB seek=$((i * {_PART})) conv=notrunc status=none &
done
wait
"""

_CURL = "curl -qsS --noproxy '*' -o copy"


def _origin() -> str:
    """A CUBIC server on a clean wire to the host that relays."""
    wire = Network(existing=["server"])
    wire.cable("server", "near", "origin", "eth0")
    wire["server"].up("near", "10.1.0.1")
    wire["origin"].up("eth0", _ORIGIN)
    wire["origin"].sysctl({sysctl.CONTROL: "cubic"})
    wire["origin"].tc.append("qdisc add dev eth0 root netem delay 5ms")
    return wire.script()


# Each way's title, its server, its client, and its target in Mbit/s.
WAYS = {
    "ftp": ("FTP", _FTP_SERVER, f"{_CURL} ftp://{SERVER}/file", 60),
    "scp": (
        "`scp`",
        _SSH_SERVER,
        f"scp -S ssh -F /run/ssh_config {SERVER}:/run/lab/file copy",
        None,
    ),
    "parallel-ssh": ("Eight `ssh` connections", _SSH_SERVER, _PARALLEL, 40),
    "relay": (
        "HTTP from CUBIC, relayed",
        _origin() + _RELAY,
        f"{_CURL} http://{SERVER}:8080/file",
        None,
    ),
}


def measure(way: str, bench: Bench) -> Iterator[Figure]:
    """One run, which is long enough."""
    title, server, client, least = WAYS[way]
    rate = _copy_mbit(bench.machine(), server, client)
    yield figure(title, "Speed, Mbit/s", rate, **{"min": least} if least else {})


def _copy_mbit(machine: Machine, server: str, client: str) -> float:
    programs.require(_PACKAGES)
    with work_folder() as work:
        draw = random.Random(1)
        with (work / "file").open("wb") as file:
            for _ in range(MEGABYTES):
                file.write(draw.randbytes(10**6))
        (work / "client.sh").write_text(client)
        machine.run(
            f"""{network.script("lossy", "lossy", ["link.nat = true"])}{_wrappers()}{server}
            (while sleep 30; do echo mountain-lab: at 0; done) &
            date +%s.%N >times
            ip netns exec client sh -e client.sh
            date +%s.%N >>times
            sync""",
            work,
        )
        if _checksum(work / "file") != _checksum(work / "copy"):
            raise MountainError("the copy's checksum differs")
        began, ended = map(float, (work / "times").read_text().split())
    return MEGABYTES * 8 / (ended - began)


def _wrappers() -> str:
    """Lines that put those programs on the guest's PATH, whether or not they are installed."""
    commands = {name: unpacked.command(name, package) for name, package in _UNPACKED.items()}
    # From OpenSSH 9.8 on, sshd starts other programs, by default from where they are installed.
    for part in ("Session", "Auth"):
        path = unpacked.root(_UNPACKED["sshd"]) / f"usr/lib/openssh/sshd-{part.lower()}"
        commands["sshd"] += ["-o", f'Sshd{part}Path="{path}"'] if path.exists() else []
    lines = ["mkdir /run/bin", "export PATH=/run/bin:$PATH"]
    for name, command in commands.items():
        script = shlex.quote(f'#!/bin/sh\nexec {shlex.join(command)} "$@"')
        lines += [f"printf '%s\\n' {script} >/run/bin/{name}", f"chmod +x /run/bin/{name}"]
    return "\n".join([*lines, ""])


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
