"""Usage: fit_plain.py tensors|cache SECONDS

A training in mixed precision that knows nothing of gputape. That part of its memory grows.
"""

from __future__ import annotations

import sys
import time

import torch
from answers import answer
from torch.utils.data import DataLoader, TensorDataset

WIDTH, BATCH, BATCHES_A_STEP = 256, 8, 2
STEP_S, GROWTH_MIB = 0.25, 64


def train(growing: str, seconds: float) -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    model = torch.nn.Linear(WIDTH, WIDTH, device=device)
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler(device)
    rows = TensorDataset(torch.randn(20_000, WIDTH))
    kept: list[torch.Tensor] = []
    began = time.monotonic()
    for number, (inputs,) in enumerate(DataLoader(rows, BATCH, pin_memory=device == "cuda"), 1):
        with torch.autocast(device):
            loss = model(inputs.to(device)).square().mean()
        scaler.scale(loss).backward()
        if number % BATCHES_A_STEP:
            continue
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        if time.monotonic() - began > seconds:
            break
        if growing == "tensors":
            kept.append(torch.empty(GROWTH_MIB << 20, dtype=torch.uint8, device=device))
        else:
            # No block in the cache is large enough for it.
            torch.empty((GROWTH_MIB + number) << 20, dtype=torch.uint8, device=device)
        # One launch for the whole step, at about 2 GHz.
        torch.cuda._sleep(int(2e9 * STEP_S)) if device == "cuda" else time.sleep(STEP_S)
    # The scaler leaves out a step whose gradients overflowed.
    steps = int(optimizer.state[model.bias]["step"])
    memory = {"allocated": torch.cuda.memory_allocated(), "reserved": torch.cuda.memory_reserved()}
    answer({"steps": steps, "samples": BATCH * number, "bytes": memory})


if __name__ == "__main__":
    train(sys.argv[1], float(sys.argv[2]))
