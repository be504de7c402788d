import errno
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from mountain.build.patching import RECORD


def test_apply_repeat_and_reverse(world):
    (world.linux / "net/tcp.c").chmod(0o755)
    pristine = world.snapshot()
    assert json.loads(world.run("patch", world.linux, "--json").stdout)["changes"] == {
        "net/mountain/bbr/core.c": "add",
        "net/mountain/brake.c": "add",
        "net/tcp.c": "change",
        "net/udp.c": "change",
    }
    assert "tcp_hook" in (world.linux / "net/tcp.c").read_text()

    times = {path: path.stat().st_mtime_ns for path in world.linux.rglob("*")}
    assert "already has" in world.run("patch", world.linux).stdout
    assert times == {path: path.stat().st_mtime_ns for path in world.linux.rglob("*")}

    world.run("patch", world.linux, "--reverse")
    assert world.snapshot() == pristine
    assert "has no Mountain" in world.run("patch", world.linux, "--reverse").stdout


def test_dry_run_writes_nothing(world):
    pristine = world.snapshot()
    assert "change net/tcp.c" in world.run("patch", world.linux, "--dry-run").stdout
    assert world.snapshot() == pristine


@pytest.mark.parametrize("repository", ["linux", "."])
def test_git_makes_no_difference(world, monkeypatch, repository):
    world.commit_all(world.root / repository)
    monkeypatch.setenv("GIT_DIR", str(world.root / repository / ".git"))
    monkeypatch.setattr("tempfile.tempdir", str(world.root))
    monkeypatch.chdir(world.linux)
    world.run("patch", ".")
    assert "udp_hook" in (world.linux / "net/udp.c").read_text()
    world.run("patch", ".", "--reverse")
    assert world.git(world.linux, "status", "--porcelain") == ""


@pytest.mark.parametrize("line", ["udp_4;", "udp_5;", "udp_6;", "udp_7;"])
def test_a_change_within_two_lines_of_a_hook_changes_nothing(world, line):
    world.edit("net/udp.c", line, "upstream;")
    before = world.snapshot()
    said = world.refuse("patch", world.linux)
    assert "0002-udp.patch does not fit" in said
    assert "newest point release" in said
    assert world.snapshot() == before


def test_a_change_three_lines_from_a_hook_is_kept(world):
    world.edit("net/udp.c", "udp_3;", "earlier;")
    world.edit("net/udp.c", "udp_8;", "later;")
    before = (world.linux / "net/udp.c").read_text()
    for _ in range(2):
        world.run("patch", world.linux)
        hooked = before.replace("udp_5;\n", "udp_5;\nint udp_hook;\n")
        assert (world.linux / "net/udp.c").read_text() == hooked
    world.run("patch", world.linux, "--reverse")
    assert (world.linux / "net/udp.c").read_text() == before


@pytest.mark.parametrize("upgrade_first", [True, False])
def test_a_later_mountain_handles_an_older_ones_tree(world, upgrade_first):
    pristine = world.snapshot()
    fresh = shutil.copytree(world.linux, world.root / "fresh")
    world.run("patch", world.linux)
    world.hook("0001-tcp", "net/tcp.c", "int better_hook;")
    (world.ours / "patches/6.12/0002-udp.patch").unlink()
    (world.ours / "files/net/mountain/bbr/core.c").unlink()
    world.write("files/net/mountain/brake.c", "int brake = 2;\n")
    if upgrade_first:
        world.run("patch", world.linux)
        world.run("patch", fresh)
        assert world.snapshot() == world.snapshot(fresh)
    world.run("patch", world.linux, "--reverse")
    assert world.snapshot() == pristine


@pytest.mark.parametrize("flags", [[], ["--reverse"]])
@pytest.mark.parametrize(
    ("file", "old"), [("net/mountain/brake.c", "brake ="), ("net/udp.c", "udp_hook")]
)
def test_edits_to_mountain_are_not_destroyed(world, flags, file, old):
    world.run("patch", world.linux)
    world.edit(file, old, "mine")
    before = world.snapshot()
    assert Path(file).stem in world.refuse("patch", world.linux, *flags)
    assert world.snapshot() == before


def test_the_users_other_work_survives(world):
    world.run("patch", world.linux)
    world.edit("net/tcp.c", "int tcp_1;", "int mine;\nint tcp_1;")
    (world.linux / "net/mountain/notes").write_text("mine")
    world.run("patch", world.linux, "--reverse")
    assert (world.linux / "net/tcp.c").read_text().startswith("int mine;")
    assert "hook" not in (world.linux / "net/tcp.c").read_text()
    assert (world.linux / "net/mountain/notes").read_text() == "mine"


def test_hooks_undone_by_git_checkout_come_back(world):
    world.commit_all(world.linux)
    world.run("patch", world.linux)
    patched = world.snapshot()
    world.git(world.linux, "checkout", "-q", "net/tcp.c")
    world.run("patch", world.linux)
    assert world.snapshot() == patched


@pytest.mark.parametrize(("method", "nth"), [("write_bytes", 3), ("replace", 4)])
def test_a_full_disk_changes_nothing(world, monkeypatch, method, nth):
    pristine, real, calls = world.snapshot(), getattr(Path, method), []

    def failing(path, argument):
        if path.is_relative_to(world.linux):
            calls.append(path)
            if len(calls) == nth:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return real(path, argument)

    monkeypatch.setattr(Path, method, failing)
    assert "No space left" in world.refuse("patch", world.linux)
    assert world.snapshot() == pristine


def test_ctrl_c_cannot_split_the_change(world, monkeypatch):
    real = Path.replace

    def interrupted(path, target):
        if path.is_relative_to(world.linux):
            signal.raise_signal(signal.SIGINT)
        return real(path, target)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patched, pytest.raises(AssertionError, match="Interrupted"):
        patched.setattr(Path, "replace", interrupted)
        world.run("patch", world.linux)
    signal.signal(signal.SIGINT, before)
    assert "already has" in world.run("patch", world.linux).stdout


@pytest.mark.parametrize(
    ("major", "minor", "series"),
    [(6, 9, None), (6, 12, "6.12"), (6, 14, "6.12"), (7, 0, "7.3"), (7, 3, "7.3"), (7, 4, None)],
)
def test_choice_of_series(world, major, minor, series):
    shutil.copytree(world.ours / "patches/6.12", world.ours / "patches/7.3")
    world.edit("Makefile", "6\nPATCHLEVEL = 12", f"{major}\nPATCHLEVEL = {minor}")
    if series is None:
        assert "not supported; Mountain has patches for 6.12, 7.3" in world.refuse(
            "patch", world.linux
        )
    else:
        result = world.run("patch", world.linux, "--json")
        assert json.loads(result.stdout)["series"] == series
        assert ("untested" in result.stderr) == (series != f"{major}.{minor}")


def test_a_series_between_two_is_left_alone_unless_every_hook_fits(world):
    shutil.copytree(world.ours / "patches/6.12", world.ours / "patches/7.3")
    world.edit("Makefile", "PATCHLEVEL = 12", "PATCHLEVEL = 18")
    world.edit("net/udp.c", "int udp_5;", "long udp_5;")
    before = world.snapshot()
    line = world.refuse("patch", world.linux)
    assert "6.18.5 is untested; using the patches for 7.3, but the hook 0002-udp" in line
    assert world.snapshot() == before


def test_bad_input(world):
    assert "no such folder" in world.refuse("patch", world.root / "absent")
    assert "not the top of a Linux" in world.refuse("patch", world.linux / "net")
    assert "give either" in world.refuse("patch")
    assert "give either" in world.refuse("patch", world.linux, "--export", world.root / "out")
    assert "no series 5.4" in world.refuse("patch", "--export", world.root, "--series", "5.4")
    (world.linux / RECORD).write_text("{")
    assert "damaged" in world.refuse("patch", world.linux)


def test_nothing_is_written_through_a_link(world):
    (world.root / "elsewhere").mkdir()
    (world.linux / "net/mountain").symlink_to(world.root / "elsewhere")
    assert "link" in world.refuse("patch", world.linux)
    assert not any((world.root / "elsewhere").iterdir())


def test_git_am_of_the_export_equals_patch(world):
    world.commit_all(world.linux)
    mails = world.run("patch", "--export", world.root / "out").stdout.split()
    assert world.run("patch", "--export", world.root / "out").stdout.split() == mails
    assert "[PATCH 4/4] net: hook net/udp.c" in Path(mails[3]).read_text()
    world.git(world.linux, "am", "-q", *mails)
    assert "- net/mountain/brake.c: The brake\n" in world.git(world.linux, "log", "--format=%b")
    assert "already has" in world.run("patch", world.linux, "--dry-run").stdout
    world.run("patch", world.linux, "--reverse")
    assert world.git(world.linux, "diff", "HEAD~4") == ""


def test_export_does_not_mix_with_other_patches(world):
    (world.root / "0001-mine.patch").write_text("mine")
    assert "0001-mine.patch is not part" in world.refuse("patch", "--export", world.root)
