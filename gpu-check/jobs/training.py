"""Plain PyTorch that knows nothing of gputape. Each option gives it one known trouble."""

from __future__ import annotations

import argparse
import os
import select
import socket
import sys
import threading
import time

import torch
from answers import answer
from torch.utils.data import DataLoader, Dataset

SAVE_EVERY_S, SAVE_S = 4, 2.5
LEAK_MIB_PER_S = 128


class Trainer:
    """A step keeps an H100 busy for about 0.15 s. A tiny one is hundreds of short kernels."""

    def __init__(self, is_tiny: bool = False) -> None:
        width, depth, rows, self.passes = (64, 50, 8, 1) if is_tiny else (8192, 4, 32768, 2)
        where = {"device": "cuda", "dtype": torch.bfloat16}
        layers = [torch.nn.Linear(width, width, **where) for _ in range(depth)]
        self.model = torch.nn.Sequential(*layers)
        self.weights = list(self.model.parameters())
        self.inputs = torch.randn(rows, width, **where)
        self.step(torch.ones(1))
        began = time.perf_counter()
        self.step(torch.ones(1))
        self.step_s = time.perf_counter() - began

    def step(self, batch: torch.Tensor) -> float:
        scale = batch.to("cuda").mean()
        for _ in range(self.passes):
            loss = self.model(self.inputs).square().mean() * scale
            loss.backward()
        # torch.optim would import the compiler, which takes seconds of each job.
        with torch.no_grad():
            for weight in self.weights:
                weight.sub_(weight.grad, alpha=1e-4)
                weight.grad = None
        return float(loss.item())


def augment(pixels: list[float], seconds: float) -> list[float]:
    done = time.perf_counter() + seconds
    while time.perf_counter() < done:
        for at, pixel in enumerate(pixels):
            pixels[at] = 1 - pixel
    return pixels


class Images(Dataset):
    def __init__(self, seconds_each: float) -> None:
        self.seconds_each = seconds_each

    def __len__(self) -> int:
        return 10**7

    def __getitem__(self, index: int) -> torch.Tensor:
        return torch.tensor(augment([0.5] * 64, self.seconds_each))


def slow_tracker(seconds_each: float) -> socket.socket:
    ours, theirs = socket.socketpair()

    def serve() -> None:
        while byte := theirs.recv(1):
            time.sleep(seconds_each)
            theirs.send(byte)

    threading.Thread(target=serve, daemon=True).start()
    return ours


def log_metrics(tracker: socket.socket) -> None:
    tracker.send(b"1")
    tracker.recv(1)


def save_checkpoint(trainer: Trainer) -> None:
    """Again and again, so that a fast disk takes as long as a slow one."""
    state = {"bias": trainer.weights[1], "moments": torch.ones(4 << 20)}
    done = time.perf_counter() + SAVE_S
    while time.perf_counter() < done:
        torch.save(state, "model.pt")


def train(options: argparse.Namespace) -> None:
    if options.until_told:
        # Threads that move between cores make a step's time vary by more than any monitor does.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    trainer = Trainer(options.tiny)
    tracker = slow_tracker(trainer.step_s) if options.slow == "logger" else None
    images = Images(trainer.step_s if options.slow == "loader" else 0)
    leaked: list[torch.Tensor] = []
    ends = []
    answer()
    began = saved = time.time()
    for batch in DataLoader(images):
        trainer.step(batch)
        ends.append(now := time.time())
        if now - began > options.seconds:
            break
        if options.until_told and select.select([sys.stdin], [], [], 0)[0]:
            break
        if tracker:
            log_metrics(tracker)
        if options.slow == "checkpoint" and now - saved > SAVE_EVERY_S:
            save_checkpoint(trainer)
            saved = time.time()
        while options.leak and 32 * len(leaked) < LEAK_MIB_PER_S * (now - began):
            leaked.append(torch.empty(32 << 20, dtype=torch.uint8, device="cuda"))
    answer(ends)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--until-told", action="store_true", help="end at a line of input")
    parser.add_argument("--slow", choices=["loader", "logger", "checkpoint"])
    parser.add_argument("--tiny", action="store_true")
    parser.add_argument("--leak", action="store_true")
    train(parser.parse_args())


if __name__ == "__main__":
    main()
