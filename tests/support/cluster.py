"""Several hosts on one machine: each has a name in a UTS namespace, and its own simulated GPUs."""

import contextlib
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from machine import GPUTAPE, JOB, SIM

HOSTS = ["node1", "node2"]
RANKED_JOB = str(Path(__file__).with_name("ranked_job.py"))
RECORDED = [GPUTAPE, "run", "-o", "runs/", "--"]
ON_TWO_HOSTS = {"node1": [0, 1], "node2": [2, 3]}

# Takes a host and a command line, as ssh does.
REMOTE_SHELL = """#!/bin/sh
host=$1
shift
export GPUTAPE_SIM_SCENARIO={folder}/$host.json GPUTAPE_SIM_STATE={folder}/$host.state
exec unshare {user} --uts sh -c "hostname $host && $*"
"""


class Cluster:
    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.folder
        self.launchers = []
        machine.env["SIMJOB"] = str(SIM / "libgputape-simjob.so")
        for number, host in enumerate(HOSTS):
            # The simulator also counts the idle time before and after a job, so that draws little.
            gpus = [{"uuid": f"GPU-{number}{gpu}abcdef", "idle_w": 0.05} for gpu in (0, 1)]
            (self.folder / f"{host}.json").write_text(json.dumps({"gpus": gpus}))
        self.remote_shell = self.folder / "remote-shell"
        user = "--map-root-user" if os.geteuid() else ""
        self.remote_shell.write_text(REMOTE_SHELL.format(folder=self.folder, user=user))
        self.remote_shell.chmod(0o755)

    def gpus_of(self, host):
        return {
            "GPUTAPE_SIM_SCENARIO": str(self.folder / f"{host}.json"),
            "GPUTAPE_SIM_STATE": str(self.folder / f"{host}.state"),
        }

    def start(self, command, **variables):
        """What it prints, to either stream, is in the file that is its `log`."""
        log = self.folder / f"launcher{len(self.launchers)}.log"
        with log.open("w") as output:
            launcher = psutil.Popen(
                command,
                env={**self.machine.env, **variables},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        launcher.log = log
        self.launchers.append(launcher)
        return launcher

    def start_on(self, host, command, **variables):
        line = "exec " + shlex.join(map(str, command))
        return self.start([self.remote_shell, host, line], **variables)

    def finish(self, *launchers):
        """All that they printed, once they have succeeded."""
        codes = [launcher.wait(100) for launcher in launchers]
        printed = "".join(launcher.log.read_text() for launcher in launchers)
        assert not any(codes), printed
        return printed

    def true_energy_j(self, host):
        truth = subprocess.check_output([JOB[0], "truth"], env=self.gpus_of(host))
        return sum(gpu["energy_j"] for gpu in json.loads(truth)["gpus"])

    def check_ranked_job(self, slow_rank, tapes):
        """Holds the report on `ranked_job`, with two ranks on each host, to the truth."""
        summary = self.machine.report("runs")
        assert (summary["complete"], len(summary["jobs"])) == (True, tapes)
        assert (summary["run"]["count"], summary["run"]["missing"]) == (1, None)
        assert {node["host"]: node["ranks"] for node in summary["nodes"]} == ON_TWO_HOSTS
        assert [node["gpu_count"] for node in summary["nodes"]] == [2, 2]
        peaks_mib = [node["total"]["job_memory_peak_mib"] for node in summary["nodes"]]
        assert (peaks_mib, summary["steps"]["count"]) == ([3000, 7000], 15)

        true_j = [self.true_energy_j(host) for host in HOSTS]
        found_j = [node["total"]["energy_j"] for node in summary["nodes"]]
        assert found_j == pytest.approx(true_j, rel=0.02)
        assert summary["total"]["energy_j"] == pytest.approx(sum(true_j), rel=0.02)
        print(f"energy is off by {summary['total']['energy_j'] / sum(true_j) - 1:.3%}")

        slowest, host = summary["run"]["slowest_rank"], HOSTS[slow_rank // 2]
        assert (slowest["rank"], slowest["host"], slowest["by"]) == (slow_rank, host, "wait_ms")
        text = self.machine.gputape("report", "runs").stdout
        assert f"rank {slow_rank} on {host}: waits for data" in text
        return summary

    def clean_up(self):
        family = []
        for launcher in self.launchers:
            with contextlib.suppress(psutil.NoSuchProcess):
                family += [launcher, *launcher.children(recursive=True)]
        for process in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        for launcher in self.launchers:
            launcher.wait()


def ranked_job(meeting, slow_rank, python=sys.executable):
    return [python, RANKED_JOB, meeting, str(slow_rank)]


def summaries_in(printed):
    return printed.count("The whole job: gputape report")


@pytest.fixture
def cluster(machine, namespaces):
    made = Cluster(machine)
    yield made
    made.clean_up()
