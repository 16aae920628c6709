"""An ordinary user attaches to a real torchrun of two ranks, midway."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from machine import until

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]


def test_attaching_midway_and_being_killed(ordinary, environment, public_folder):
    machine = ordinary
    machine.script(gpus=[{"count": 2}])
    # The environment may lie in root's home.
    public = public_folder / "frameworks"
    if subprocess.run(["cp", "-al", environment, public], capture_output=True).returncode != 0:
        subprocess.run(["cp", "-aT", "--remove-destination", environment, public], check=True)
    packages = public / "lib/python{}.{}/site-packages".format(*sys.version_info)
    shutil.copy(Path(__file__).parent / "jobs/steered_ranks.py", machine.folder)
    machine.env |= {"SIMJOB": str(machine.sim / "libgputape-simjob.so"), "GLOO_SOCKET_IFNAME": "lo"}

    def held_mib():
        return [gpu["memory_used_mib"] for gpu in machine.json("status", "--json")]

    def hold(mib):
        (machine.folder / "next").symlink_to(str(mib))
        os.replace(machine.folder / "next", machine.folder / "mib")

    hold(2000)
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    torchrun = [machine.interpreter, "-m", "torch.distributed.run", "--nproc-per-node=2", *loopback]
    env = {**machine.env, "PYTHONPATH": str(packages), "LD_LIBRARY_PATH": str(public / "lib")}
    job = machine.spawn(*torchrun, "steered_ranks.py", env=env)
    until(lambda: job.poll() is not None or held_mib() == [2000, 2001], 100)
    assert job.poll() is None, job.stderr.read()
    machine.started += psutil.Process(job.pid).children()

    attach = machine.spawn(machine.executable, "attach", "-o", "run.tape")
    until(machine.recorded_s)
    hold(6000)
    until(lambda: machine.report("run.tape")["total"]["job_memory_peak_mib"] == 12_001)
    hold(1000)
    until(lambda: held_mib() == [1000, 1001])
    family = [psutil.Process(attach.pid), *psutil.Process(attach.pid).children()]
    assert 0 not in {process.uids().effective for process in family}
    for process in family:
        process.kill()

    summary = machine.report("run.tape")
    assert [gpu["job_memory_peak_mib"] for gpu in summary["gpus"]] == [6000, 6001]
    assert summary["jobs"][0]["command"][-1] == "steered_ranks.py"
    assert "torch.distributed.run" in summary["jobs"][0]["command"]
    (machine.folder / "over").touch()
    assert job.wait(60) == 0, job.stderr.read()
    assert len(list(machine.folder.glob("finished*"))) == 2
