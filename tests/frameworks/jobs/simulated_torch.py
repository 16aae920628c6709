"""Runs a PyTorch script as it is, with its model on a simulated GPU.

Each backward pass queues KERNELS_S of kernels, and `.item()` waits for them, as on CUDA.
"""

import ctypes
import functools
import itertools
import os
import runpy
import sys

import torch

gpu = ctypes.CDLL(os.environ["SIMJOB"])
gpu.gputape_sim_hold(0, ctypes.c_double(50_000))
kernels_s = ctypes.c_double(float(os.environ["KERNELS_S"]))
cpu_backward, cpu_item = torch.Tensor.backward, torch.Tensor.item


def backward(tensor):
    cpu_backward(tensor)
    gpu.gputape_sim_launch(0, kernels_s)


def item_of(tensor):
    """Made of built-ins, so that the wait has no Python frame, as the real one has none."""
    calls = itertools.chain(map(gpu.gputape_sim_synchronize, [0]), map(cpu_item, [tensor]))
    return functools.partial(next, itertools.islice(calls, 1, None))


torch.Tensor.backward = backward
torch.Tensor.item = property(item_of)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
