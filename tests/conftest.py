import os
import tempfile
from pathlib import Path

import pytest

from mountain.build import build_kernel
from mountain.lab import catalog, run
from mountain.lab.vm import Machine


@pytest.fixture(scope="session")
def machine():
    """The lab kernel in QEMU or, for a quicker look, the uml image named by MOUNTAIN_TEST_UML."""
    if image := os.environ.get("MOUNTAIN_TEST_UML"):
        return Machine(Path(image), user_mode=True)
    return Machine(build_kernel().image)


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
