"""The error of a real torchrun, whose ranks share one log with their launcher."""

from machine import GPUTAPE


def test_the_rank_that_raised_is_named_and_not_its_peer_or_launcher(trainings):
    machine = trainings.machine
    machine.script(gpus=[{"model": "h100", "count": 2}])
    (machine.folder / "crash").touch()
    torchrun = [trainings.python, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [GPUTAPE, "run", "-o", "run.tape", *torchrun, *loopback, "-m", "crashing_ranks"]
    with (machine.folder / "job.log").open("a") as log:
        assert machine.spawn(*command, env=trainings.env, stderr=log).wait(280) == 1
    assert "ChildFailedError" in (machine.folder / "job.log").read_text()
    found = machine.report("run.tape")["post_mortem"]
    assert (found["cause"], found["error"]) == ("error", "[rank1]: KeyError: 'label'")
    assert found["at_fault"]["ranks"] == [1]
