import pytest


@pytest.fixture
def tree(machine):
    """An empty folder that stands for /sys, on a machine without NVIDIA's library."""
    (root := machine.folder / "tree").mkdir()
    machine.env["GPUTAPE_SYSFS_ROOT"] = str(root)
    del machine.env["GPUTAPE_NVML_LIBRARY"]
    return root
