"""A PyTorch job of known memory and duty cycle. Writes its own account of them to a JSON file."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import torch

HELD_MIB = 2048
CYCLES, BUSY_S, IDLE_S = 8, 1.0, 1.0


def main() -> None:
    held = torch.empty(HELD_MIB << 20, dtype=torch.uint8, device="cuda")
    matrix = torch.randn(4096, 4096, device="cuda")
    product = matrix @ matrix
    torch.cuda.synchronize()
    time.sleep(1)

    began = time.time()
    busy_s = 0.0
    for _ in range(CYCLES):
        started = time.monotonic()
        while time.monotonic() - started < BUSY_S:
            # Several at a time, so that the GPU does not wait for the host in between.
            for _ in range(8):
                torch.mm(matrix, matrix, out=product)
            torch.cuda.synchronize()
        busy_s += time.monotonic() - started
        time.sleep(IDLE_S)
    account = {
        "torch": torch.__version__,
        "began_unix_s": began,
        "ended_unix_s": time.time(),
        "busy_s": busy_s,
        "reserved_mib": torch.cuda.max_memory_reserved() / 2**20,
    }
    Path(sys.argv[1]).write_text(json.dumps(account))
    del held


if __name__ == "__main__":
    main()
