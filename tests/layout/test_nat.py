"""The nat scenario, and its exit statuses as git bisect reads them."""

import json
import shutil
from pathlib import Path

import pytest

from mountain.build import build_kernel
from mountain.layout import hotlist, nat, trace
from mountain.layout.symbols import Image
from mountain.vm import tools
from mountain.vm.machine import GuestError


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """A miniature Linux, of a version for which Mountain has no patches."""
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/guest").symlink_to(tools.initramfs().parent)  # or it is downloaded again
    monkeypatch.setenv("MOUNTAIN_CACHE_DIR", str(tmp_path / "cache"))
    tree = shutil.copytree(Path(__file__).parents[1] / "build/fake_linux", tmp_path / "linux")
    makefile = tree / "Makefile"
    makefile.write_text(makefile.read_text().replace("VERSION = 6", "VERSION = 5"))
    return tree


@pytest.mark.qemu
def test_a_commit_that_does_not_build_or_boot_is_skipped(tree, mountain):
    unbootable = mountain("lab", "run", "nat", "--source", tree)
    assert unbootable.exit_code == 125 and "the guest did not finish" in unbootable.stderr
    (tree / "net/tcp.c").write_text("#error broken\n")
    unbuildable = mountain("lab", "run", "nat", "--source", tree)
    assert unbuildable.exit_code == 125 and "#error broken" in unbuildable.stderr


def test_the_limit_decides_between_good_and_bad(tree, mountain, monkeypatch):
    costs = iter([990, 2000, 1000] * 2)
    monkeypatch.setattr(nat, "instructions_per_packet", lambda machine: next(costs))
    (tree / ".config").touch()  # it has been built in
    for limit, status in ((1000, 0), (999.5, 3)):
        result = mountain("lab", "run", "nat", "--source", tree, "--max-instructions", limit)
        assert result.exit_code == status, result.output
        assert result.stdout.startswith("1000.0 instructions per forwarded packet")
    assert (tree / ".config").exists()


@pytest.mark.parametrize("words", [["--source", "."], ["--arm", "cubic"], ["wan"]])
def test_trouble_that_is_not_the_commits_ends_a_bisection(tree, mountain, monkeypatch, words):
    monkeypatch.chdir(tree / "net")
    result = mountain("lab", "run", "nat", *words)
    assert result.exit_code == 128 and result.stderr.splitlines()[-1].startswith("Error: ")


@pytest.mark.qemu
def test_the_clock_and_the_trace_agree_and_the_shipped_list_covers_it(mountain):
    result = mountain("lab", "run", "nat", "--repeat", 1, "--max-instructions", 100, "--json")
    assert result.exit_code == 3, result.output
    timed = json.loads(result.stdout)["instructions_per_packet"]

    image = Image(build_kernel("lab").image)
    traced = trace.record(image)
    assert traced.instructions().total() / nat.BURST_PACKETS == pytest.approx(timed, rel=0.02)
    listed = hotlist.listed(image, hotlist.read(hotlist.shipped(image)))
    assert hotlist.coverage(traced, listed) > 0.95


@pytest.mark.qemu
def test_the_shipped_list_covers_packets_that_arrive_one_by_one():
    image = Image(build_kernel("lab").image)
    traced = hotlist.trace_one_by_one(image)
    listed = hotlist.listed(image, hotlist.read(hotlist.shipped(image)))
    busy = {function.name for function in traced.instructions() if function in listed}
    assert {"ip_rcv", "process_backlog", "get_rps_cpu", "br_handle_frame"} <= busy
    assert hotlist.coverage(traced, listed) > 0.98


@pytest.mark.qemu
@pytest.mark.full
@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("nft flush chain ip lab forward", "did not forward every packet"),
        ("nft flush chain ip lab out", "translated a packet wrongly"),
    ],
)
def test_a_router_that_does_less_work_gets_no_figure(qemu_machine, setup, cause):
    with pytest.raises(GuestError, match=cause):
        nat.instructions_per_packet(qemu_machine, setup)


@pytest.mark.qemu
@pytest.mark.full
def test_a_shuffle_moves_the_code_but_not_the_count(mountain):
    stable = mountain("build", "--stable-layout").stdout.strip()
    shuffled = mountain("build", "--shuffle", 7).stdout.strip()
    result = json.loads(mountain("layout", stable, shuffled, "--json").stdout)
    assert result["moved"] > 0.9 * result["compared"]
    runs = [
        json.loads(mountain("lab", "run", "nat", "--kernel", image, "--repeat=1", "--json").stdout)
        for image in (stable, shuffled)
    ]
    assert runs[0]["runs"] == pytest.approx(runs[1]["runs"], rel=0.005)


@pytest.mark.qemu
@pytest.mark.full
def test_another_workload_gives_another_list(mountain, tmp_path):
    (tmp_path / "workload").write_text("/run/busybox ping -qA -c 500 127.0.0.1\n")
    result = mountain("hotlist", "--workload", tmp_path / "workload", "-o", tmp_path / "list")
    assert result.exit_code == 0, result.output
    names = hotlist.read(tmp_path / "list")
    assert "icmp_rcv" in names and "ip_forward" not in names
