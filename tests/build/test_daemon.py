"""mountaind with libraries other than this machine's."""

import subprocess
from pathlib import Path

import pytest

from mountain.base import programs
from mountain.build import apt, roots

DAEMON = Path(__file__).parents[2] / "daemon"


@pytest.mark.full
def test_it_links_with_the_static_libelf_of_debian_13(tmp_path):
    with apt.archive(tmp_path, "trixie") as archive:
        roots.extract(archive.download("libelf-dev"), tmp_path / "root")
    options = [f"O={tmp_path}", f"LIBRARIES={tmp_path}/root", "VERSION=13"]
    # Debian 12's C library has only the older name of that function.
    options.append("LDFLAGS=-Wl,--trace,--defsym=__isoc23_strtol=strtol")
    made = subprocess.check_output(
        ["make", "-C", DAEMON, *options], env=programs.environment(), text=True
    )
    assert f"{tmp_path}/root/usr/lib/x86_64-linux-gnu/libelf.a" in made
    assert "13" in subprocess.check_output([tmp_path / "mountaind", "--version"], text=True)
