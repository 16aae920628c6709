"""Usage: failing.py spin|memory|assert

Trains for a moment in PyTorch, and then fails in that way.
"""

from __future__ import annotations

import sys
import time

import torch
from answers import answer
from training import Trainer

# About a minute, so that the kernel ends even if nobody stops the job.
SPIN_CYCLES = 120 * 10**9


def spin() -> None:
    """Like a collective that waits for a lost rank, this reads 100% at little power."""
    torch.cuda._sleep(SPIN_CYCLES)
    torch.cuda.synchronize()


def fill_memory() -> None:
    kept = []
    while True:
        kept.append(torch.empty(2 << 30, dtype=torch.uint8, device="cuda"))
        time.sleep(0.05)


def index_out_of_range() -> None:
    table = torch.randn(10, 8, device="cuda")
    torch.nn.functional.embedding(torch.tensor([10]).to("cuda"), table)
    torch.cuda.synchronize()


def main() -> None:
    failures = {"spin": (8, spin), "memory": (2, fill_memory), "assert": (2, index_out_of_range)}
    seconds, fail = failures[sys.argv[1]]
    trainer = Trainer()
    until = time.monotonic() + seconds
    while time.monotonic() < until:
        trainer.step(torch.ones(1))
    answer()
    fail()


if __name__ == "__main__":
    main()
