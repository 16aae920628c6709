import json
import textwrap

import pytest
from machine import BUILD, python


@pytest.fixture
def evaluate(machine):
    """Runs a program on GPUs that are 10%, 50% and 90% busy, and returns its `result`."""
    timelines = [[{"at_s": 0, "memory_mib": 1000, "busy": busy}] for busy in (0.1, 0.5, 0.9)]
    machine.script(gpus=[{"neighbours": [{"timeline": timeline}]} for timeline in timelines])
    machine.env["PYTHONPATH"] = str(BUILD / "python")

    def run(program, launcher=(), **variables):
        machine.env.update(variables)
        program = f"import json, sys, time\n{textwrap.dedent(program)}\nprint(json.dumps(result))"
        finished = machine.call(*launcher, *python(program))
        assert finished.returncode == 0, finished.stderr
        machine.stderr = finished.stderr
        return json.loads(finished.stdout)

    return run
