import os
from pathlib import Path

import pytest

from mountain.build import build_kernel
from mountain.lab.vm import Machine


@pytest.fixture(scope="session")
def machine():
    """The lab kernel in QEMU or, for a quicker look, the uml image named by MOUNTAIN_TEST_UML."""
    if image := os.environ.get("MOUNTAIN_TEST_UML"):
        return Machine(Path(image), user_mode=True)
    return Machine(build_kernel().image)
