import pytest

from mountain.errors import MountainError
from mountain.host import lossy
from mountain.host.routes import Table, parse


def additions(prefix, *routes):
    found = Table(4, list(routes)).additions(parse(prefix))
    return {str(part): " ".join(command) for part, command in found.items()}


@pytest.mark.parametrize(
    "text", ["", "example.org", "10.0.0.0/33", "10.0.0.1/8", "127.0.0.1", "fe80::1%eth0", "-6"]
)
def test_bad_prefixes_are_refused(text):
    with pytest.raises(MountainError):
        parse(text)


def test_the_route_in_use_is_the_one_copied():
    found = additions(
        "10.1.2.0/24",
        {"dst": "default", "dev": "shorter"},
        {"dst": "10.1.0.0/16", "dev": "dearer", "metric": 200},
        {"dst": "10.1.0.0/16", "dev": "used", "metric": 100, "gateway": "192.0.2.1"},
        {"dst": "10.1.2.0/24", "dev": "stale", "protocol": "77"},
        {"dst": "10.1.2.0/26", "dev": "narrower"},
    )
    assert list(found) == ["10.1.2.0/24"]
    assert found["10.1.2.0/24"].endswith("congctl lossy via 192.0.2.1 dev used")


def test_another_route_is_never_replaced():
    found = additions("0.0.0.0/0", {"dst": "default", "dev": "a"}, {"dst": "0.0.0.0/1", "dev": "b"})
    assert list(found) == ["128.0.0.0/1"]
    with pytest.raises(MountainError, match="route of its own"):
        additions("192.0.2.1", {"dst": "192.0.2.1", "dev": "a"})


def test_a_prefix_needs_a_route():
    with pytest.raises(MountainError, match="no route"):
        additions("10.0.0.0/8", {"dst": "10.1.0.0/16", "dev": "a"})


def test_a_damaged_list_names_its_line(tmp_path, monkeypatch):
    monkeypatch.setattr(lossy, "LIST", tmp_path / "lossy")
    lossy.LIST.write_text("192.0.2.0/24  # ship\n\nnonsense\n")
    with pytest.raises(MountainError, match="line 3"):
        lossy.saved()
