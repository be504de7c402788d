import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from mountain.lab import catalog, plan
from mountain.lab.scenario import Arm
from mountain.vm import tools

LINK = "{rate_mbit = 5, buffer_bytes = 150000}"
# `bench NAME ARGUMENT...` keeps its output and status; $as may name a namespace or a user.
PRELUDE = f"""
# Virtual time races ahead during a write to the work folder, so that is left to the end.
mkdir /run/work
cd /run/work
trap 'cp -r . /run/lab' EXIT
mountain="{sys.executable} -m mountain"
bench() {{ name=$1; shift; keep $name bench "$@"; }}
keep() {{
    name=$1; shift
    {{
        status=0
        $as $mountain "$@" || status=$?
        echo $status >$name.status
    }} 2>&1 >$name.out | tee $name.err # progress on the console shows that the guest lives
}}
occupy() {{ # keeps the iperf3 server of this namespace busy
    ip -netns $1 link set lo up
    ip netns exec $1 iperf3 -c 127.0.0.1 -t 0 -i 0 -b 1K -l 100 --pacing-timer 1000000 >/dev/null &
    occupant=$!
    sleep 1
    kill -0 $occupant
}}
settings() {{
    $as tc -details qdisc show
    $as ip -details link show
    $as sh -c 'cd /proc/sys/net; grep -s . mountain/* ipv4/tcp_*congestion_control' || true
}}
"""
# The client becomes the first namespace, as on a real host, and gets a server.
FIRST_NAMESPACE = """
ip -netns client link set eth0 netns 1
ip link set eth0 up
ip address add 10.0.1.2/24 dev eth0
ip route add default dev eth0
echo reno cubic bbr3 >/proc/sys/net/ipv4/tcp_allowed_congestion_control
serve() { ip netns exec server iperf3 --server >/dev/null 2>&1 & server=$!; sleep 0.5; }
serve
sleep 2
settings >before
"""
# A home: the client is an ordinary user with a default gateway, and the server runs a web server.
HOME = f"""
cp /run/lab/agent /run/lab/plan .
chmod 777 . /run/tmp
root="ip netns exec client"
as="$root setpriv --reuid 65534 --regid 65534 --clear-groups"
$root sh -c 'echo 65534 65534 >/proc/sys/net/ipv4/ping_group_range'
$root ip route replace default via 10.0.1.1
ip netns exec server {sys.executable} {Path(__file__).parent}/guest/web.py 10.0.2.2 &
sleep 1
"""


class Files:
    """What a guest left in its work folder."""

    def __init__(self, path):
        self.path = Path(path)

    def __getitem__(self, name):
        return (self.path / name).read_text()

    def status(self, name):
        return int(self[f"{name}.status"])


@pytest.fixture(scope="session")
def guest(machine, tmp_path_factory):
    """Run a script beside a 5 Mbit/s, 20 ms line from the namespace client to server."""

    def run(script, *, first_namespace=False):
        settings = [f"link.up={LINK}", f"link.down={LINK}", "link.rtt_ms=20"]
        network = plan.network_only(catalog.select(["wan"], settings=settings)["wan"])
        work = tmp_path_factory.mktemp("guest")
        machine.run("\n".join([network, PRELUDE, FIRST_NAMESPACE * first_namespace, script]), work)
        return Files(work)

    return run


@pytest.fixture(scope="session")
def home(machine, tmp_path_factory):
    """Run a script in a home whose line is a scenario's. `./agent plan NS` is the lab's probe."""

    def run(toml, script, **changes):
        work = tmp_path_factory.mktemp("home")
        (work / "line.toml").write_text(f"duration_s = 45\nprobe = [{{}}]\n{toml}")
        scenario = catalog.load(str(work / "line.toml"))["line"]
        plan.prepare(work, scenario, Arm())
        shutil.copy(tools.program("agent"), work / "agent")
        whole = "\n".join([plan.network_only(scenario), PRELUDE, HOME, script])
        replace(machine, **changes).run(whole, work)
        return Files(work)

    return run
