"""A PyTorch job that waits for its DataLoader, unless it is given workers.

gputape run python slow_loader.py --workers 0
gputape run python slow_loader.py --workers 4
"""

import argparse
import contextlib
import ctypes
import os
import time
from collections.abc import Iterator
from pathlib import Path

import gputape
import torch
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, Dataset


class RemoteSamples(Dataset[torch.Tensor]):
    """Each sample takes 5 ms to arrive, as from a file server."""

    def __len__(self) -> int:
        return 1600

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.005)
        return torch.randn(256)


@contextlib.contextmanager
def gpu_at_work() -> Iterator[None]:
    """Where PyTorch computes on the CPU beside a simulated GPU, loads that GPU for a step."""
    simulator = Path(os.environ.get("GPUTAPE_NVML_LIBRARY", "none")).with_name(
        "libgputape-simjob.so"
    )
    if not simulator.exists():
        yield
        return
    job = ctypes.CDLL(str(simulator))
    job.gputape_sim_hold(0, ctypes.c_double(49152))
    job.gputape_sim_busy(0, ctypes.c_double(1))
    yield
    time.sleep(0.12)
    job.gputape_sim_busy(0, ctypes.c_double(0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=0)
    loader = DataLoader(RemoteSamples(), batch_size=16, num_workers=parser.parse_args().workers)
    torch.set_num_threads(1)  # Idle threads spin, and would pass for loading.
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(256, 256).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for batch in gputape.steps(loader):
        with gpu_at_work():
            inputs = batch.to(device)
            optimizer.zero_grad()
            mse_loss(model(inputs), inputs).backward()
            optimizer.step()


if __name__ == "__main__":
    main()
