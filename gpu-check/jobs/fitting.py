"""What the trainings with a callback have in common."""

from __future__ import annotations

import time

import torch
from answers import answer

EPOCHS, BATCHES, WIDTH = 2, 20, 256
# An epoch must outlast a few readings.
STEP_S = 0.05


class Network(torch.nn.Linear):
    def __init__(self) -> None:
        super().__init__(WIDTH, WIDTH)

    def forward(self, inputs: torch.Tensor) -> dict[str, torch.Tensor]:
        time.sleep(STEP_S)
        return {"loss": super().forward(inputs).square().mean()}


def samples() -> list[dict[str, torch.Tensor]]:
    return [{"inputs": torch.randn(WIDTH)} for _ in range(BATCHES)]


def give_account(device: torch.device, steps: int, logged: dict[str, float]) -> None:
    peak = torch.cuda.max_memory_allocated() if device.type == "cuda" else None
    account = {"device": device.type, "steps": steps, "epochs": EPOCHS, "logged": logged}
    answer({**account, "allocator_peak_mib": peak and peak / 2**20})
