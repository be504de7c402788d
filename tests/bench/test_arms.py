from dataclasses import replace

import pytest

from mountain.base import sysctl
from mountain.base.errors import MountainError
from mountain.bench import arms, targets

BRAKE = "net.mountain.rx_brake"
STOCK = arms.Kernel(
    default="cubic",
    loaded=["reno", "cubic", "bbr"],
    allowed=["reno", "cubic"],
    switches={},
    privileged=True,
    may_write=True,
    first_namespace=True,
)
MOUNTAIN = replace(
    STOCK,
    default="bbr3",
    loaded=["reno", "cubic", "bbr", "bbr3", "bbr3vanilla"],
    allowed=["reno", "cubic", "bbr3"],
    switches={BRAKE: "1"},
    bbr3="bbr3",
)


@pytest.fixture(autouse=True)
def no_modules(monkeypatch):
    monkeypatch.setattr(arms.Kernel, "has", lambda self, control: control in self.loaded)


def as_user(kernel):
    return replace(kernel, privileged=False, may_write=False, first_namespace=False)


@pytest.mark.parametrize(
    ("kernel", "mode", "names", "noted"),
    [
        (MOUNTAIN, "iperf3", ["bbr3vanilla", "bbr3"], False),
        (MOUNTAIN, "while", ["stock", "mountain"], False),
        (MOUNTAIN, "ping", ["current"], False),
        (STOCK, "iperf3", ["cubic", "bbr"], False),
        (STOCK, "while", ["cubic", "bbr"], False),
        (as_user(MOUNTAIN), "iperf3", ["cubic", "bbr3"], True),
        (as_user(MOUNTAIN), "while", ["current"], True),
        (as_user(STOCK), "iperf3", ["cubic", "reno"], True),
        (as_user(STOCK), "while", ["current"], True),
    ],
)
def test_default_arms_are_what_the_kernel_has(kernel, mode, names, noted):
    chosen, notes = arms.choose([], mode, kernel)
    assert [arm.name for arm in chosen] == names
    assert any("needs root" in note for note in notes) == noted


def test_arms_combine_and_equal_ones_get_their_own_names():
    specs = ["stock", "mountain", "bbr,rx_brake=off", "stock"]
    chosen, _ = arms.choose(specs, "iperf3", replace(MOUNTAIN, switches={BRAKE: "0"}))
    assert chosen == [
        arms.Arm("stock", "cubic", {BRAKE: "0"}),
        arms.Arm("mountain", "bbr3", {BRAKE: "1"}),
        arms.Arm("bbr,rx_brake=off", "bbr", {BRAKE: "0"}),
        arms.Arm("stock (2)", "cubic", {BRAKE: "0"}),
    ]


def test_an_arm_that_needs_root_is_left_out():
    chosen, notes = arms.choose(["rx_brake=0", "rx_brake=1"], "iperf3", as_user(MOUNTAIN))
    assert [arm.name for arm in chosen] == ["rx_brake=1"]
    assert notes == ["rx_brake=0 needs root, and is left out"]


@pytest.mark.parametrize(
    ("spec", "kernel", "message"),
    [
        ("mountain", STOCK, "sudo mountain enable"),
        ("rx_brake=1", STOCK, "this kernel has none"),
        ("rx_brake=-1", MOUNTAIN, "on, off or a number"),
        ("cubic,", STOCK, "no arm ''"),
        ("bbr", as_user(STOCK), "needs root"),
    ],
)
def test_impossible_arms(spec, kernel, message):
    with pytest.raises(MountainError, match=message):
        arms.choose([spec], "iperf3", kernel)


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        ("localhost", ("localhost", 5201)),
        ("localhost:5202", ("localhost", 5202)),
        ("::1", ("::1", 5201)),
        ("[::1]:5202", ("::1", 5202)),
        ("fe80::1%eth0", ("fe80::1%eth0", 5201)),
    ],
)
def test_hosts_and_ports(text, parsed):
    assert targets.parse(text, with_port=True) == parsed


@pytest.mark.parametrize("listed", ["", "192.0.2.0/24 2001:db8::/32"])
def test_lossys_destinations_are_no_switch(listed, tmp_path, monkeypatch):
    folder = tmp_path / "proc/sys/net/mountain"
    folder.mkdir(parents=True)
    (folder / "rx_brake").write_text("1\n")
    (folder / "lossy_destinations").write_text(f"{listed}\n")
    monkeypatch.setattr(sysctl, "ROOT", tmp_path)
    assert arms.Kernel.running(privileged=False).switches == {BRAKE: "1"}
