"""Ranks that train over gloo until a file appears, and hold as many MiB as another file says."""

import ctypes
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
gpu = ctypes.CDLL(os.environ["SIMJOB"])
gpu.gputape_sim_hold(rank, ctypes.c_double(40_000))
gpu.gputape_sim_busy(rank, ctypes.c_double(0.9))
weights = torch.ones(4)


def step():
    gpu.gputape_sim_hold(rank, ctypes.c_double(int(os.readlink("mib")) + rank))
    dist.all_reduce(weights, dist.ReduceOp.MAX)
    time.sleep(0.02)


is_over = torch.zeros(1)
while not is_over:
    step()
    is_over += Path("over").exists()
    dist.all_reduce(is_over)
Path(f"finished{rank}").touch()
dist.barrier()
dist.destroy_process_group()
