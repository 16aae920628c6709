import pytest
from machine import Machine, can_unshare


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    made.clean_up()


@pytest.fixture
def namespaces():
    if not can_unshare():
        pytest.skip("this machine does not let a user make namespaces")
