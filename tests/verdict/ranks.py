"""Four ranks that queue 150 ms of kernels a step and meet in a collective.

Usage: ranks.py saves|same|rotating|backward marked|unmarked
"""

import ctypes
import os
import sys
import time

RANKS = 4
STEPS = 48
case, marks = sys.argv[1:]

rank = 0
for later in range(1, RANKS):
    if os.fork() == 0:
        rank = later
        break
os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(RANKS))

import gputape  # noqa: E402

gpu = ctypes.CDLL(os.environ["SIMJOB"])
gpu.gputape_sim_hold(rank, ctypes.c_double(50_000))


def batches():
    for step in range(STEPS):
        if rank == {"same": 2, "rotating": step % RANKS}.get(case):
            time.sleep(0.2)
        yield step


for step in gputape.steps(batches()) if marks == "marked" else batches():
    if case == "saves" and rank == 0 and step % 10 == 9:
        time.sleep(5.5)
    is_slow = case == "backward" and rank == 2
    gpu.gputape_sim_launch(rank, ctypes.c_double(0.35 if is_slow else 0.15))
    gpu.gputape_sim_all_reduce(rank, RANKS)
    gpu.gputape_sim_synchronize(rank)

if rank == 0:
    for _ in range(1, RANKS):
        os.wait()
