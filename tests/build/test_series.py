"""Choosing a series and an architecture, fetching for them, and refreshing the patches."""

import json
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from mountain.base.errors import MountainError
from mountain.build import apt, debian, series
from mountain.vm import unpacked

MOST_CHANGED_LINES = 300
REFRESH = runpy.run_path(str(Path(__file__).parents[2] / "scripts/refresh-patches"))["main"]


@pytest.mark.parametrize("name", series.known_series())
def test_the_hooks_stay_small(name):
    patches = b"".join(series.load(name).patches.values())
    rows = subprocess.check_output(["git", "apply", "--numstat"], input=patches, cwd="/")
    changed = sum(int(count) for row in rows.splitlines() for count in row.split()[:2])
    assert 0 < changed <= MOST_CHANGED_LINES


def test_every_series_has_the_same_patches():
    assert len({tuple(series.load(name).patches) for name in series.known_series()}) == 1


@pytest.fixture
def both(world, monkeypatch):
    """Debian's source of 6.12 and of 7.3 is installed."""
    shutil.copytree(world.ours / "patches/6.12", world.ours / "patches/7.3")
    monkeypatch.setattr(debian, "INSTALLED", world.root)
    shutil.make_archive(world.root / "linux-source-6.12", "xztar", world.root, "linux")
    world.edit("Makefile", "6\nPATCHLEVEL = 12", "7\nPATCHLEVEL = 3")
    shutil.make_archive(world.root / "linux-source-7.3", "xztar", world.root, "linux")
    return world


def test_the_option_beats_the_variable_which_beats_the_oldest(both, monkeypatch):
    def chosen(*words):
        built = json.loads(both.run("build", "--json", *words).stdout)
        exported = both.run("patch", "--export", both.root / "out", "-n", "--json", *words)
        assert f"linux-source-{json.loads(exported.stdout)['series']}." in (
            Path(built["source_dir"]).with_name(".mountain-entry").read_text()
        )
        return series.linux_version(Path(built["source_dir"]))

    assert (chosen(), chosen("--series", "7.3")) == ("6.12.5", "7.3.5")
    monkeypatch.setenv("MOUNTAIN_SERIES", "7.3")
    assert (chosen(), chosen("--series", "6.12")) == ("7.3.5", "6.12.5")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("build --series 6.18", "no series 6.18; Mountain has patches for 6.12, 7.3"),
        ("build --series 7.3 --source .", "either --source or --series"),
        ("lab shell --source . --series 7.3", "either --source or --series"),
        ("lab shell --kernel /bin/sh --series 7.3", "either --kernel or --series"),
        ("lab shell --kernel /bin/sh --source .", "either --kernel or --source"),
        ("lab nat --kernel /bin/sh --source .", "either --kernel or --source"),
        ("install --modules-only --series 7.3", "no kernel is built"),
        ("build --arch arm64 --flavour uml", "for x86-64 only"),
        ("build --arch arm64 --deb", "for x86-64 only"),
        ("lab run wan --arch arm", "'arm' is not one of"),
    ],
)
def test_a_bad_choice_is_named(both, words, cause):
    assert cause in both.refuse(*words.split())


def mirrors(world, monkeypatch, *lines):
    answer = "".join(f"echo '{line}';" for line in lines)
    world.wrap(monkeypatch, "apt-get", f'[ "$1" != indextargets ] || {{ {answer} exit 0; }}')


def test_a_mirror_without_debians_signature_is_refused(world, monkeypatch):
    suite = world.root / "mirror/dists/trixie-backports"
    (suite / "main/binary-amd64").mkdir(parents=True)
    (suite / "main/binary-amd64/Packages").touch()
    (suite / "Release").write_text("Codename: trixie-backports\nComponents: main\n")
    others = ("bookworm cdrom:disc", "bookworm-updates file:/absent")
    mirrors(world, monkeypatch, *others, f"bookworm file:{world.root}/mirror")
    shutil.copytree(world.ours / "patches/6.12", world.ours / "patches/7.3")
    monkeypatch.setattr(debian, "INSTALLED", world.root)
    assert "is not signed" in world.refuse("build", "--series", "7.3")
    assert [path.name for path in world.cache.glob("download-*/*")] == [".mountain-entry"]


def test_a_system_without_updates_gets_the_source_from_beside_its_mirror(world, monkeypatch):
    world.wrap(monkeypatch, "apt-cache", "exit")
    mirrors(world, monkeypatch, f"bookworm file:{world.root}/mirror/")
    monkeypatch.setattr(debian, "INSTALLED", world.root)
    place = f"file:{world.root}/mirror-security bookworm-security"
    assert place in world.refuse("build")


def test_a_system_without_a_debian_mirror(world, monkeypatch):
    mirrors(world, monkeypatch)
    with pytest.raises(MountainError, match="knows no Debian mirror"), apt.archive(world.root):
        pass


def test_another_distribution_is_told_to_name_a_tarball_and_that_works(world, monkeypatch):
    mirrors(world, monkeypatch)
    world.wrap(monkeypatch, "apt-cache", "exit")
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: {"ID": "ubuntu"})
    monkeypatch.setattr(apt, "KEYRING", world.root / "absent")
    monkeypatch.setattr(debian, "INSTALLED", world.root)
    assert "make demo MOUNTAIN_SOURCE=FILE" in world.refuse("build")
    monkeypatch.setenv("MOUNTAIN_SOURCE", str(world.tarball()))
    assert json.loads(world.run("build", "--json").stdout)["release"] == "6.12.5"
    assert "knows no Debian mirror" in world.refuse("build", "--series", "6.12")


@pytest.mark.parametrize("words", ["build", "build --deb", "lab run wan"])
def test_another_processor_is_refused_before_any_download(world, monkeypatch, words):
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr(debian, "tarball", lambda *_: pytest.fail("fetched"))
    monkeypatch.setattr(unpacked, "root", lambda *_: pytest.fail("fetched"))
    assert "need an x86-64 machine, and this one is aarch64" in world.refuse(*words.split())


def refresh(world, *words):
    return CliRunner().invoke(REFRESH, [*words, "--source", str(world.linux)])


def test_refreshing_follows_a_change_beside_a_hook(world):
    nearby = (world.linux / "net/tcp.c").read_text().splitlines(keepends=True)[2]
    world.edit("net/tcp.c", nearby, f"{nearby}int upstream;\n")
    assert refresh(world, "6.12").exit_code == 0
    assert b" int upstream;" in b"".join(series.load("6.12").patches.values())
    assert refresh(world, "6.12").stdout == ""
    world.run("patch", world.linux)
    assert "int tcp_hook;" in (world.linux / "net/tcp.c").read_text()
    assert "no unpatched" in refresh(world, "6.12", "--also", "absent.c").output


def test_refreshing_starts_from_debians_newest_source(world, monkeypatch):
    monkeypatch.setattr(debian, "newest", lambda _: (world.tarball(), "6.12.5-1"))
    assert CliRunner().invoke(REFRESH, ["6.12"], catch_exceptions=False).exit_code == 0


def test_a_conflict_waits_for_the_maintainer(world):
    world.edit("Makefile", "6\nPATCHLEVEL = 12", "7\nPATCHLEVEL = 3")
    (world.linux / "net/tcp.c").write_text("int rewritten;\n")
    assert "is Linux 7.3.5, not 6.12" in refresh(world, "6.12").output
    assert "no longer fits" in refresh(world, "7.3", "--like", "6.12").output
    assert series.known_series() == ["6.12"]

    work = world.root / ".refresh/7.3"
    (work / "net/tcp.c.rej").unlink()
    (work / "net/tcp.c").write_text("int rewritten;\nint tcp_hook;\n")
    world.git(work, "add", "-u")
    world.git(work, "am", "--continue")
    assert refresh(world, "7.3").exit_code == 0
    assert not work.exists()
    assert json.loads(world.run("patch", world.linux, "--json").stdout)["series"] == "7.3"
    assert "int udp_hook;" in (world.linux / "net/udp.c").read_text()


@pytest.mark.parametrize(
    ("running", "wanted"),
    [("6.1.0-40-amd64", "6.12"), ("7.3.8-20261225.164012-mountain", "7.3"), ("7.3.1+bpo", "7.3")],
)
def test_an_install_stays_on_the_running_series(monkeypatch, running, wanted):
    monkeypatch.delenv("MOUNTAIN_SERIES", raising=False)
    assert debian.series_to_install(running) == wanted
