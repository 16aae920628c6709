"""Data-parallel training over gloo, in which rank N takes 5 + N steps."""

import os
from pathlib import Path

import gputape
import torch
import torch.distributed as dist

if "OMPI_COMM_WORLD_RANK" in os.environ:
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    dist.init_process_group("gloo", Path("store").resolve().as_uri(), world_size=2, rank=rank)
else:
    dist.init_process_group("gloo")

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
with gputape.record(), gputape.span("epoch"), model.join():
    for batch in gputape.steps(torch.ones(5 + dist.get_rank(), 2)):
        optimizer.zero_grad()
        model(batch).sum().backward()
        optimizer.step()
dist.barrier()
dist.destroy_process_group()
