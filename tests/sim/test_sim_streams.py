"""Kernels that are queued and waited for, and ranks that meet in collectives."""

import signal
import subprocess
import sys

import pytest
from machine import SIM, until

from .simulation import TOOL, Simulation


@pytest.fixture
def sim(tmp_path):
    return Simulation(tmp_path)


def truth_after(sim, steps):
    sim.output(TOOL, "job", *steps.split())
    return sim.truth()["gpus"]


def start(sim, steps):
    command = [TOOL, "job", *steps.split()]
    return subprocess.Popen(command, env=sim.environment, stdout=subprocess.PIPE)


def test_a_launch_returns_at_once_and_runs_while_the_host_does_not_call(sim):
    def probe(rig):
        assert rig.job.gputape_sim_launch(0, rig.double(1e6)) == 0
        assert rig.job.gputape_sim_all_reduce(0, 2) == 0
        rig.until(lambda: rig.get("UtilizationRates").gpu == 100 and rig.field(186) == 590_000)
        refused = [rig.job.gputape_sim_launch(0, rig.double(-1)), rig.job.gputape_sim_own(0)]
        return [*refused, rig.job.gputape_sim_all_reduce(0, 0)]

    assert sim.probe(probe) == [-1, -1, -1]


def test_a_stream_takes_exactly_its_kernels_time_however_late_anyone_looks(sim):
    sim.script(gpus=[{"idle_w": 0, "busy_w": 100}])
    (gpu,) = truth_after(sim, "launch=0.03 effort=0.5 launch=0.04 sleep=0.1 launch=0.05 sync")
    assert (gpu["busy_s"], gpu["awake_s"], gpu["spin_s"]) == pytest.approx((0.12, 0.12, 0))
    assert gpu["energy_j"] == pytest.approx(100 * 0.03 + 50 * 0.09)


def test_a_full_stream_makes_the_host_wait_and_loses_nothing(sim):
    gpu = truth_after(sim, "launch=0.05 repeat=400 all_reduce=1 launch=0.0001 end sync")[0]
    assert (gpu["busy_s"], gpu["spin_s"]) == pytest.approx((0.09, 0))


def test_kernels_on_a_shared_gpu_take_longer(sim):
    sim.script(gpus=[{"neighbours": [{"timeline": [{"busy": 1}]}]}])
    (gpu,) = truth_after(sim, "launch=0.1 sync")
    assert gpu["job_busy_s"] == pytest.approx(0.1)
    assert gpu["busy_s"] >= 0.2


def test_a_rank_spins_from_its_own_arrival_until_the_last_ranks(sim):
    # A collective with GPU 2 holds both back until all is queued, whatever the host's pace.
    queue = "all_reduce=3 repeat=3 launch={} all_reduce=2 end"
    sim.script(gpus=[{"count": 3}])
    steps = f"gpu=0 {queue.format(0.04)} gpu=1 {queue.format(0.01)} gpu=2 all_reduce=3 gpu=1 sync"
    slow, fast, _ = truth_after(sim, steps)
    assert [gpu["busy_s"] - gpu["spin_s"] for gpu in (slow, fast)] == pytest.approx([0.12, 0.03])
    assert fast["spin_s"] >= 0.09
    # The slow rank's only wait is at the start, which the fast one reached a moment after it.
    assert fast["spin_s"] - 0.09 <= slow["spin_s"]


def test_ranks_in_separate_processes_wait_for_one_that_is_late(sim):
    sim.script(gpus=[{"count": 3}])
    ranks = [start(sim, f"gpu={gpu} all_reduce=3 launch=0.02 sync") for gpu in (1, 2)]
    try:
        until(lambda: all(gpu["spin_s"] > 0.1 for gpu in sim.truth()["gpus"][1:]))
        truth_after(sim, "all_reduce=3 launch=0.02 sync")
        assert [rank.wait(30) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    gpus = sim.truth()["gpus"]
    assert [gpu["busy_s"] - gpu["spin_s"] for gpu in gpus] == pytest.approx([0.02] * 3)
    assert gpus[0]["spin_s"] == 0


PYTHON_RANK = f"""
import ctypes, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
job = ctypes.CDLL("{SIM}/libgputape-simjob.so")
job.gputape_sim_all_reduce(0, 2)
job.gputape_sim_synchronize(0)
"""


@pytest.mark.parametrize(
    ("command", "number"),
    [
        ([TOOL, "job", "all_reduce=2", "sync"], signal.SIGTERM),
        ([sys.executable, "-c", PYTHON_RANK], signal.SIGINT),
    ],
)
def test_a_rank_that_waits_in_vain_spins_until_a_signal_ends_it(sim, command, number):
    rank = subprocess.Popen(command, env=sim.environment)
    try:
        until(lambda: sim.truth()["gpus"][0]["spin_s"] > 0.1)
        rank.send_signal(number)
        assert rank.wait(30) == -number
    finally:
        rank.kill()
    assert sim.truth()["gpus"][0]["spin_s"] == sim.truth()["gpus"][0]["busy_s"]


def test_a_killed_rank_is_not_met(sim):
    with start(sim, "gpu=1 all_reduce=2 print=queued sync") as rank:
        rank.stdout.readline()
        rank.kill()
    assert truth_after(sim, "all_reduce=2 sleep=0.05")[0]["spin_s"] >= 0.05
