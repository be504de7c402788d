import os
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest

from mountain.build import build_kernel, cache
from mountain.lab import catalog, run
from mountain.vm.machine import Machine

pytest_plugins = ["tests.groups"]

# Tests compare modes, and a fake root must not be writable by its group. Debian 13 gives users 002.
os.umask(0o022)


@pytest.fixture(scope="session")
def compiled(pytestconfig):
    """A program of the Makefile in a folder. It is kept, so make skips it until it is outdated."""

    def compiled(folder, program, *, sanitized=False):
        flags = "-O2 -flto" + " -fsanitize=address,undefined -fno-sanitize-recover=all" * sanitized
        out = pytestconfig.cache.mkdir(f"compiled-{cache.digest(folder, flags)}")
        command = [
            "make",
            "-s",
            "-C",
            pytestconfig.rootpath / folder,
            f"O={out}",
            f"CFLAGS={flags}",
        ]
        subprocess.run([*command, out / program], check=True)
        return out / program

    return compiled


@pytest.fixture(scope="session")
def qemu_machine():
    return Machine(build_kernel("lab").image)


@pytest.fixture(scope="session")
def machine(request):
    """User-mode Linux, which is several times faster, or QEMU with MOUNTAIN_TEST_QEMU=1."""
    if os.environ.get("MOUNTAIN_TEST_QEMU"):
        return request.getfixturevalue("qemu_machine")
    return Machine(build_kernel("uml").image, user_mode=True)


@pytest.fixture(scope="session")
def debug_machine():
    """The debug kernel, or the image named by MOUNTAIN_TEST_DEBUG_IMAGE."""
    image = os.environ.get("MOUNTAIN_TEST_DEBUG_IMAGE")
    return Machine(Path(image) if image else build_kernel("debug").image)


@pytest.fixture
def leak_machine(debug_machine):
    """The debug kernel on four CPUs in real time, booted so that kmemleak can see every leak."""
    # Linux 7's per-CPU sheaves keep the address of an object that they have handed out, which
    # kmemleak takes for a reference. A cache with red zones has no sheaves.
    return replace(debug_machine, cpus=4, virtual_time=False, boot_arguments=["slab_debug=Z"])


@pytest.fixture
def measure(machine, tmp_path):
    """Run a scenario, given as TOML, for each of some arms; one arm gives one trial."""

    def measure(text, *arms, on=machine):
        path = tmp_path / "test.toml"
        path.write_text(text)
        todo = run.jobs(catalog.load(str(path)), arms or ["mountain"], repeats=1, seed=1)
        trials = run.run(todo, on, Path(tempfile.mkdtemp(dir=tmp_path)))
        return trials if len(trials) > 1 else trials[0]

    return measure
