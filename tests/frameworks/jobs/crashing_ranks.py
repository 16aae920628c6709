"""Two ranks that train until the file `crash` appears. Rank 1 then raises."""

import ctypes
import os
import time
from pathlib import Path

import gputape
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
assert ctypes.CDLL(os.environ["SIMJOB"]).gputape_sim_hold(rank, ctypes.c_double(4096)) == 0
for _ in gputape.steps(range(10_000)):
    dist.all_reduce(torch.ones(1))
    if rank == 1 and Path("crash").exists():
        raise KeyError("label")
    time.sleep(0.05)
