import collections

import pytest
from machine import Machine, can_unshare
from ordinary_user import ordinary_machine, public_build


def pytest_collection_modifyitems(items):
    """The long rehearsal and then large files come first, so that no worker ends alone."""
    counts = collections.Counter(item.path for item in items)
    items.sort(key=lambda of: (of.path.name != "test_rehearsal.py", -counts[of.path], of.path))


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    made.clean_up()


@pytest.fixture(scope="session")
def public_folder():
    with public_build() as folder:
        yield folder


@pytest.fixture
def ordinary(public_folder):
    with ordinary_machine(public_folder) as made:
        yield made


@pytest.fixture
def namespaces():
    if not can_unshare():
        pytest.skip("this machine does not let a user make namespaces")
