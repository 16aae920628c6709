"""Real Slurm, with two nodes on this machine. To run this:

    sudo apt-get install slurmctld slurmd slurm-client munge iproute2
    sudo GPUTAPE_TEST_SLURM=1 ./dev test tests/clusters/test_slurm.py

Its daemons have a network and a process table of their own, so they are out of everyone's reach
and end together.
"""

import json
import os
import shlex
import shutil
import sys

import pytest
from cluster import HOSTS, RECORDED, ranked_job, summaries_in
from machine import JOB, until

pytestmark = pytest.mark.skipif(
    not os.environ.get("GPUTAPE_TEST_SLURM"), reason="set GPUTAPE_TEST_SLURM=1; it needs root"
)

CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge
StateSaveLocation={folder}/controller
SlurmctldPidFile={folder}/controller.pid
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/linear
MpiDefault=none
MailProg=/bin/true
TaskProlog={folder}/task-prolog
NodeName=node1 NodeHostname=node1 NodeAddr=127.0.0.1 Port=7001 CPUs=2
NodeName=node2 NodeHostname=node2 NodeAddr=127.0.0.1 Port=7002 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""

# Gives each task the GPUs of its node.
TASK_PROLOG = """#!/bin/sh
echo export GPUTAPE_SIM_SCENARIO={folder}/$SLURMD_NODENAME.json
echo export GPUTAPE_SIM_STATE={folder}/$SLURMD_NODENAME.state
"""

DAEMONS = """
set -e
ip link set lo up
# glibc resolves no address of a family that only loopback's usual one has.
ip address add 127.0.0.2/8 dev lo
hostname localhost
mungekey --create --keyfile=munge.key
munged --force --key-file=munge.key --socket=$PWD/munge --pid-file=munge.pid \
    --log-file=munge.log --seed-file=munge.seed
slurmctld -D &
for node in node1 node2; do ./remote-shell $node slurmd -D -N $node & done
touch started
wait
"""

# Counts the warnings that it gets, and ends some time after the first, as one that saves would.
WARNED_JOB = """
import os, signal, time
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
signal.sigwait([signal.SIGUSR1])
count = 1
while signal.sigtimedwait([signal.SIGUSR1], 2):
    count += 1
open("warned" + os.environ["SLURM_PROCID"], "w").write(str(count))
"""


class Slurm:
    def __init__(self, cluster):
        self.cluster = cluster
        folder = cluster.folder
        (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
        (folder / "task-prolog").write_text(TASK_PROLOG.format(folder=folder))
        (folder / "task-prolog").chmod(0o755)
        cluster.machine.env["SLURM_CONF"] = str(folder / "slurm.conf")
        apart = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        daemons = cluster.start([*apart, "sh", "-c", DAEMONS])
        until(lambda: (folder / "started").exists() or daemons.poll() is not None)
        assert daemons.poll() is None, daemons.log.read_text()
        (first,) = daemons.children()
        self.inside = ["nsenter", f"--target={first.pid}", "--net", "--uts", "--pid", "--mount"]
        self.inside.append(f"--wd={folder}")
        until(lambda: self.call("sinfo", "-h", "-o", "%D %t") == "2 idle", 60)

    def call(self, *command):
        result = self.cluster.machine.call(*self.inside, *command)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    def srun(self, *arguments):
        return self.cluster.finish(self.cluster.start([*self.inside, "srun", "-N2", *arguments]))

    def sbatch(self, options, command):
        line = shlex.join(["srun", *RECORDED, *command])
        return self.call("sbatch", "--parsable", "-N2", *options, "--wrap", line)

    def wait_for(self, job):
        until(lambda: job not in self.call("squeue", "-h", "-o", "%i").split(), 100)


@pytest.fixture
def slurm(cluster):
    assert os.geteuid() == 0, "slurmd needs root"
    assert shutil.which("slurmd"), "apt-get install slurmctld slurmd slurm-client munge iproute2"
    return Slurm(cluster)


def test_srun_once_a_rank(cluster, slurm):
    printed = slurm.srun("--ntasks-per-node=2", *RECORDED, *ranked_job("files", 1))
    assert summaries_in(printed) == len(HOSTS)
    assert cluster.check_ranked_job(slow_rank=1, tapes=4)["run"]["job_id"] == "1.0"

    for rank in (2, 3):
        next((cluster.folder / "runs").glob(f"*.rank{rank}.tape")).unlink()
    missing = cluster.machine.report("runs")["run"]["missing"]
    assert missing == {"node_count": 1, "hosts": ["node2"], "ranks": [2, 3]}
    assert "no tape of node2 (ranks 2-3)" in cluster.machine.gputape("report", "runs").stdout


def test_srun_once_a_node_and_a_second_job(cluster, slurm):
    ranks = f"""for LOCAL_RANK in 0 1; do
        RANK=$((2 * SLURM_PROCID + LOCAL_RANK)) WORLD_SIZE=4 LOCAL_RANK=$LOCAL_RANK \
            {shlex.join(ranked_job("files", 2))} &
    done; wait"""
    assert summaries_in(slurm.srun(*RECORDED, "sh", "-c", ranks)) == len(HOSTS)
    first = cluster.check_ranked_job(slow_rank=2, tapes=2)
    slurm.srun(*RECORDED, "true")
    assert cluster.machine.report("runs")["run"]["job_id"] == "2.0"
    assert cluster.machine.report("runs", "--job", "1") == first


def test_scancel_leaves_whole_tapes(cluster, slurm):
    def peak_mib():
        result = cluster.machine.gputape("report", "--json", "-", "runs")
        return result.stdout and json.loads(result.stdout)["total"]["job_memory_peak_mib"]

    job = slurm.sbatch([], [*JOB, "hold=700", "busy=1", "sleep=600"])
    until(lambda: peak_mib() == 1400)
    slurm.call("scancel", job)
    slurm.wait_for(job)
    summary = cluster.machine.report("runs")
    assert (summary["complete"], [each["signal"] for each in summary["jobs"]]) == (True, [15, 15])
    assert "told to stop by SIGTERM" in summary["post_mortem"]["message"]


@pytest.mark.timeout(240)
def test_the_warning_before_a_time_limit_reaches_each_task_once(cluster, slurm):
    options = ["--time=2", "--signal=USR1@60"]
    slurm.wait_for(slurm.sbatch(options, [sys.executable, "-c", WARNED_JOB]))
    assert [(cluster.folder / f"warned{task}").read_text() for task in (0, 1)] == ["1", "1"]
    summary = cluster.machine.report("runs")
    assert (summary["complete"], [each["exit_code"] for each in summary["jobs"]]) == (True, [0, 0])
