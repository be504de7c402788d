import json

import pytest

from mountain.base import programs
from mountain.host import hooks, lossy, routes

KEY = "net.mountain.lossy_destinations"
SETTING = "/etc/sysctl.d/70-mountain-lossy.conf"
MODULE = "/etc/modules-load.d/mountain-lossy.conf"
TIMER = "/etc/systemd/system/mountain-lossy.timer"
PREFIX = "192.0.2.0/24"
REMOVAL = f"ip -4 route delete {PREFIX} proto 77 metric 0"


@pytest.fixture
def box(box, monkeypatch):
    """Its kernel takes a list, and it has no old routes."""
    monkeypatch.setattr(routes, "removals", list)
    monkeypatch.setattr(programs, "iproute", box.run)
    box.put("/proc/sys/net/mountain/lossy_destinations", "")
    return box


@pytest.fixture
def old(box, monkeypatch):
    """As `add` left it while it worked by routes."""
    monkeypatch.setattr(routes, "removals", lambda: [REMOVAL.split()])
    box.put(lossy.LIST, f"{PREFIX}\n")
    box.put(TIMER, "")
    return box


def test_remove_undoes_add(box):
    box.answers["dpkg-query --search"] = 1, ""
    before = box.snapshot()
    written = [f"write {name}" for name in (lossy.LIST, SETTING, MODULE)]
    assert box.mountain("lossy", "add", PREFIX).splitlines() == [*written, f"set {KEY} = {PREFIX}"]
    assert box.mountain("lossy", "list").split() == [PREFIX, "active"]
    assert box.mountain("lossy", "add", PREFIX) == ""
    assert box.mountain("lossy", "remove", PREFIX).endswith(f"empty {KEY}\n")
    assert (box.snapshot(), box.sysctl(KEY)) == (before, "")


def test_add_needs_root_and_a_kernel_that_takes_a_list(box):
    box.start(box.stock)
    assert "no congestion control lossy" in box.refuses("lossy", "add", PREFIX)
    box.privileged = False
    assert "needs root" in box.refuses("lossy", "add", PREFIX)


def test_a_dry_run_lists_the_old_routes_and_units(old):
    before = old.snapshot()
    files = [f"delete {TIMER}", f"write {SETTING}", f"write {MODULE}"]
    assert json.loads(old.mountain("lossy", "apply", "--dry-run", "--json")) == {
        "dry_run": True,
        "changes": [*files, REMOVAL, f"set {KEY} = {PREFIX}"],
        "warnings": [],
    }
    assert (old.snapshot(), old.commands) == (before, [])


def test_a_damaged_list_does_not_keep_the_old_routes(old):
    old.put(lossy.LIST, "my server\n")
    assert "line 1" in old.refuses("lossy", "apply", "--dry-run")
    assert old.mountain("lossy", "apply", "--json", status=1).startswith("Error: ")
    assert REMOVAL in old.commands
    assert not old.path(TIMER).exists()


def test_uninstall_does_not_stop_at_a_damaged_list(box):
    box.mountain("lossy", "add", PREFIX)
    box.put(lossy.LIST, "my server\n")
    box.mountain("uninstall")
    assert not any(box.path(name).exists() for name in (lossy.LIST, SETTING, MODULE))
    assert box.sysctl(KEY) == ""


def test_the_old_timer_is_stopped_before_its_files_go(old, monkeypatch):
    calls = []
    monkeypatch.setattr(
        old, "_systemctl", lambda *words: calls.append((*words, old.path(TIMER).exists()))
    )
    old.mountain("lossy", "apply")
    assert calls == [("stop", "mountain-lossy.timer", True), ("daemon-reload", False)]


@pytest.mark.parametrize(("parts", "stays"), [([], False), (["napi"], True)])
def test_only_the_whole_profile_replaces_the_old_timer(old, parts, stays):
    hooks.run(old, ["profile", *parts])
    assert old.path(TIMER).exists() == stays
    assert old.sysctl(KEY) == ("" if stays else PREFIX)


def test_without_the_old_timer_the_profile_leaves_lossy_alone(box):
    box.put(lossy.LIST, f"{PREFIX}\n")
    hooks.run(box, ["profile"])
    assert box.sysctl(KEY) == ""


@pytest.mark.parametrize(("search", "stays"), [(0, True), (1, False), (127, True)])
def test_an_emptied_folder_goes_only_if_dpkg_says_that_no_package_owns_it(box, search, stays):
    box.put(SETTING, "")
    box.answers["dpkg-query --search /etc/sysctl.d"] = search, ""
    box.mountain("lossy", "apply")
    assert box.path(SETTING).parent.exists() == stays


def test_a_folder_that_is_a_link_stays(box):
    box.put("/elsewhere/lossy", f"{PREFIX}\n")
    box.link("/etc/mountain", "/elsewhere")
    box.mountain("lossy", "remove", PREFIX)
    assert list(box.path("/etc/mountain").iterdir()) == []
