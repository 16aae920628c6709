"""A real torchrun of three ranks, one of which skips a collective."""

import contextlib
import subprocess
from pathlib import Path

import psutil
import pytest
from machine import GPUTAPE, event_kinds, is_gone, until

SCRIPT = Path(__file__).parent / "jobs/skipping_rank.py"


def line_of(text):
    return next(n for n, line in enumerate(SCRIPT.read_text().splitlines(), 1) if text in line)


ODD = ("finish", line_of("dist.barrier("))
OTHERS = ("average", line_of("dist.all_reduce("))


def places(post_mortem):
    def own(frames):
        return next((of["function"], of["line"]) for of in frames if of["file"] == str(SCRIPT))

    return [(group["ranks"], own(group["frames"])) for group in post_mortem["stacks"]]


@pytest.fixture
def hung(trainings):
    """Starts the job with options of `run`, and gives the wrapper, its family and its warning."""
    machine = trainings.machine
    machine.env = trainings.env
    machine.script(gpus=[{"model": "h100", "count": 3}])
    errors = machine.folder / "errors.txt"

    def start(*options):
        torchrun = [trainings.python, "-m", "torch.distributed.run", "--nproc-per-node", "3"]
        loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
        command = [GPUTAPE, "run", "-o", "run.tape", "--hang-after", "5s", *options, "--"]
        with errors.open("w") as file:
            wrapper = machine.spawn(
                *command, *torchrun, *loopback, SCRIPT, stdin=subprocess.DEVNULL, stderr=file
            )
        root = psutil.Process(wrapper.pid)
        family = {root}

        def warning():
            assert wrapper.poll() is None, errors.read_text()
            family.update(root.children(recursive=True))
            return next((of for of in errors.read_text().splitlines() if "hang: " in of), None)

        try:
            return wrapper, family, until(warning, seconds=240)
        finally:
            machine.started += family

    return start


def test_the_rank_is_named_with_its_line_and_the_job_is_stopped_when_asked(machine, hung):
    wrapper, family, warning = hung("--on-hang", "stop")
    assert "The others waited for rank 1 (GPU 1)." in warning
    assert f"Rank 1 stood at finish (skipping_rank.py:{ODD[1]}), in torch.barrier" in warning
    assert f"ranks 0, 2 at average (skipping_rank.py:{OTHERS[1]}), in torch.all_reduce" in warning
    assert wrapper.wait(timeout=120) == 124
    until(lambda: all(map(is_gone, family)))
    summary = machine.report("run.tape")
    assert "hang_stop" in event_kinds(summary)
    (hang,) = [of for of in summary["findings"] if of["kind"] == "hang"]
    assert hang["waited_for"] == {"gpus": [1], "ranks": [1]}
    assert (hang["location"]["function"], hang["location"]["line"]) == ODD
    assert summary["post_mortem"]["cause"] == "hang"
    assert places(summary["post_mortem"]) == [([1], ODD), ([0, 2], OTHERS)]


def test_unasked_it_runs_on_and_after_kill_9_the_tape_has_each_ranks_last_stack(machine, hung):
    _, family, _ = hung()
    warned_s = machine.recorded_s()
    until(lambda: machine.recorded_s() > warned_s + 2)
    ranks = [of for of in family if not is_gone(of) and "RANK" in of.environ()]
    assert len(ranks) == 3
    # Nobody may see another die.
    for act in (psutil.Process.suspend, psutil.Process.kill):
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                act(process)
    until(lambda: all(map(is_gone, family)))
    summary = machine.report("run.tape")
    assert not summary["complete"]
    assert summary["post_mortem"]["cause"] == "hang"
    assert places(summary["post_mortem"]) == [([1], ODD), ([0, 2], OTHERS)]
