"""The job of the tapes beside it. Each step has a fixed cost, so larger batches go faster."""

import argparse
import ctypes
import time

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--batch", type=int)
size = parser.parse_args().batch
gpu = ctypes.CDLL("libgputape-simjob.so")
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
gpu.gputape_sim_hold(0, ctypes.c_double(3000 + 150 * size))
for batch in torch.utils.data.DataLoader(torch.ones(12800, 8), batch_size=size):
    gpu.gputape_sim_launch(0, ctypes.c_double(0.001 * size))
    model(batch).sum().backward()
    optimizer.step()
    gpu.gputape_sim_synchronize(0)
    time.sleep(0.02)
