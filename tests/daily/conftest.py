import pytest
from machine import JOB


@pytest.fixture
def holder(machine):
    """Starts a process that holds GPU memory until the test is over."""

    def start(*steps, program=JOB[0]):
        process = machine.spawn(program, "job", *steps, "print=ready", "sleep=100")
        assert process.stdout.readline() == "ready\n"
        return process

    return start
