"""Loads of known size and timing. As a program, it runs those that standard input asks for."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Sequence
from typing import Any

import torch
from answers import answer

SIZE = 8192


class Load:
    def __init__(self) -> None:
        # Zeros would draw less power, and so run at higher clocks.
        self.left, self.right, self.product = (
            torch.randn(SIZE, SIZE, dtype=torch.bfloat16, device="cuda") for _ in range(3)
        )
        self.held: list[torch.Tensor] = []
        self.multiply(1)

    def multiply(self, count: int) -> None:
        for _ in range(count):
            torch.mm(self.left, self.right, out=self.product)
        torch.cuda.synchronize()

    def hold(self, mib: int) -> float:
        """Gives all that torch has reserved."""
        self.held.append(torch.empty(mib << 20, dtype=torch.uint8, device="cuda"))
        return float(torch.cuda.max_memory_reserved() / 2**20)

    def products(self, seconds: float, at_once: int = 64) -> dict[str, Any]:
        """Several at a time, so that the GPU seldom waits for the host."""
        began, count = time.time(), 0
        while time.time() - began < seconds:
            self.multiply(at_once)
            count += at_once
        return {"between_unix_s": [began, time.time()], "flop": 2 * SIZE**3 * count}

    def waves(self, waves: Sequence[tuple[float, int]]) -> list[list[float]]:
        """Gives when each stretch of work really began and ended."""
        busy = []
        for half_s, cycles in waves:
            for _ in range(cycles):
                at_once = max(2, min(16, round(100 * half_s)))
                busy.append(self.products(half_s, at_once)["between_unix_s"])
                time.sleep(half_s)
        return busy


def main() -> None:
    load = Load()
    card = torch.cuda.get_device_properties(0)
    answer({"sm_count": card.multi_processor_count, "capability": f"{card.major}.{card.minor}"})
    for line in sys.stdin:
        action, arguments = json.loads(line)
        answer(getattr(load, action)(**arguments))


if __name__ == "__main__":
    main()
