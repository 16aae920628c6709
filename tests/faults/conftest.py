"""Whatever fails, the job is unharmed, the rest is recorded rightly, and the user is told.

A test that takes `start`, `launch` or `way` runs twice: under `gputape run`, and with
`gputape.record()`.
"""

import pytest
from recorded_job import WAYS, RecordedJob


class Switch:
    def __init__(self, path):
        self.path = path

    def fault(self, kind, **keys):
        """One for a scenario, which lasts while this is on."""
        return {"kind": kind, "while_file": str(self.path), **keys}

    def on(self, value="."):
        fresh = self.path.with_suffix(".new")
        fresh.symlink_to(str(value))
        fresh.replace(self.path)

    def off(self):
        self.path.unlink()


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def launch(machine, way):
    """Starts a job, whether or not any GPU answers."""
    return lambda **options: RecordedJob(machine, way, **options)


@pytest.fixture
def start(launch):
    """Starts a job, and waits for the first sample."""
    return lambda **options: launch(**options).await_first_sample()


@pytest.fixture
def switch(machine):
    return Switch(machine.folder / "fault")


@pytest.fixture
def host_switch(machine):
    """Gives the switches of the disk and the clock, by name."""
    machine.env["LD_PRELOAD"] = str(machine.sim / "libgputape-hostfaults.so")
    machine.env["GPUTAPE_SIM_SWITCHES"] = str(machine.folder)
    return lambda name: Switch(machine.folder / name)
