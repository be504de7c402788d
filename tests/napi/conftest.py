import pytest


@pytest.fixture(scope="session")
def machine(qemu_machine):
    """User-mode Linux has no NICs."""
    return qemu_machine
