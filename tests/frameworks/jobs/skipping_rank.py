"""Ranks that train with no marks, until rank 1 skips a collective that the others call."""

import ctypes
import os
import time

import torch
import torch.distributed as dist

simulator = ctypes.CDLL(os.environ["SIMJOB"])


def average(loss):
    dist.all_reduce(loss)


def finish():
    dist.barrier(group=everyone)


dist.init_process_group("gloo")
everyone = dist.new_group()
rank = dist.get_rank()
assert simulator.gputape_sim_hold(rank, ctypes.c_double(4096)) == 0
for step in range(20):
    assert simulator.gputape_sim_launch(rank, ctypes.c_double(0.08)) == 0
    time.sleep(0.1)
    if (rank, step) != (1, 19):
        average(torch.ones(1))
finish()
