"""A data-parallel job on simulated GPUs, one of whose ranks waits for its data.

Usage: ranked_job.py gloo|files SLOW_RANK
"""

import ctypes
import os
import sys
import time
from pathlib import Path

import gputape

STEPS = 15
WORK_S = 0.05
SLOW_DATA_S = 0.15


def launched(*names):
    return next(int(os.environ[name]) for name in names if name in os.environ)


RANK = launched("RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID")
SIZE = launched("WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "SLURM_NTASKS")
GPU = launched("LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID")


def meet_by_files(step):
    Path(f"met-{step}-{RANK}").touch()
    deadline = time.monotonic() + 60
    while not all(Path(f"met-{step}-{rank}").exists() for rank in range(SIZE)):
        assert time.monotonic() < deadline, "a rank never came"
        time.sleep(0.005)


def meet_by_gloo(step):
    total = torch.ones(1)
    dist.all_reduce(total)
    assert total.item() == SIZE


def batches():
    for step in range(STEPS):
        time.sleep(SLOW_DATA_S if int(sys.argv[2]) == RANK else 0)
        yield step


meet = meet_by_files
if sys.argv[1] == "gloo":
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    meet = meet_by_gloo

simulated = ctypes.CDLL(os.environ["SIMJOB"])
simulated.gputape_sim_hold(GPU, ctypes.c_double(1000 * (RANK + 1)))
# On a busy machine a job can start before its recorder's first reading.
while not any(gpu.get("job_memory_mib") for gpu in gputape.latest()):
    time.sleep(0.01)
meet("start")
for step in gputape.steps(batches()):
    simulated.gputape_sim_busy(GPU, ctypes.c_double(1))
    time.sleep(WORK_S)
    simulated.gputape_sim_busy(GPU, ctypes.c_double(0))
    meet(step)
# The energy counter trails the load.
time.sleep(0.5)
meet("end")
if sys.argv[1] == "gloo":
    dist.destroy_process_group()
