from mountain.host import lossy, profile, routes


def test_uninstall_does_not_stop_at_a_damaged_list(box, monkeypatch):
    box.put(lossy.LIST, "my server\n")
    plans = []
    monkeypatch.setattr(routes, "run", lambda command: "[]")
    monkeypatch.setattr(lossy, "saved", lambda: [routes.parse("my server")])
    monkeypatch.setattr(lossy, "carry_out", plans.append)
    box.mountain("uninstall")
    assert len(plans) == 1
    assert not box.path(lossy.LIST).exists()


def test_the_timer_runs_the_installed_copy_if_there_is_one(tmp_path, monkeypatch):
    def planned():
        return str(lossy.plan_add([routes.parse("192.0.2.0/24")]).files)

    monkeypatch.setattr(routes, "run", lambda command: '[{"dst": "default", "dev": "eth0"}]')
    monkeypatch.setattr(profile, "HOOK", tmp_path / "hook")
    monkeypatch.setattr("sys.executable", "/home/me/.venv/bin/python")
    assert 'ExecStart="/home/me/.venv/bin/python" -m mountain' in planned()
    (tmp_path / "hook").touch()
    assert "ExecStart=/usr/bin/python3 -I -m mountain" in planned()


def test_files_and_links_are_written_replaced_and_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    unit, link = tmp_path / "units/a.service", tmp_path / "units/b.wants/a.service"
    for text in ("old", "new"):
        lossy.carry_out(lossy.Plan(files={unit: text, link: unit}))
        assert (link.readlink(), link.read_text()) == (unit, text)
    lossy.carry_out(lossy.Plan(files={unit: None, link: None}))
    assert [path.name for path in tmp_path.glob("units/**/*")] == ["b.wants"]
