import pytest

from mountain.base.errors import MountainError
from mountain.host import lossy
from mountain.host.system import System


@pytest.mark.parametrize(
    "text", ["", "example.org", "10.0.0.0/33", "10.0.0.1/8", "127.0.0.1", "fe80::1%eth0", "-6"]
)
def test_bad_prefixes_are_refused(text):
    with pytest.raises(MountainError):
        lossy.parse(text)


def test_a_damaged_list_names_its_line(tmp_path):
    system = System(tmp_path)
    system.write(lossy.LIST, "192.0.2.0/24  # ship\n\nnonsense\n")
    with pytest.raises(MountainError, match="line 3"):
        lossy.saved(system)
