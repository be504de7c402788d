import pytest


@pytest.fixture(autouse=True)
def needs_qemu(machine):
    if machine.user_mode:
        pytest.skip("User-mode Linux has no NICs")
