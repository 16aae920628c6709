"""Usage: instrument_job.py SOCKET [traceml]

A training whose steps are as small as they can be. For each byte from the socket it makes an
epoch, and answers with its thread's CPU time for a step.
"""

from __future__ import annotations

import contextlib
import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

STEPS = 200


def main() -> None:
    model = torch.nn.Linear(1, 1)
    traced: Callable[[Any], Any] = contextlib.nullcontext
    if "traceml" in sys.argv[2:]:
        import traceml_ai

        traceml_ai.init(mode="auto")
        traced = traceml_ai.trace_step
    optimizer = torch.optim.SGD(model.parameters(), lr=0)
    loader = torch.utils.data.DataLoader(torch.ones(STEPS, 1), batch_size=1)
    with socket.socket(socket.AF_UNIX) as bench:
        bench.connect(sys.argv[1])
        while bench.recv(1):
            started_s = time.thread_time()
            for batch in loader:
                with traced(model):
                    model(batch).sum().backward()
                    optimizer.step()
            bench.send(struct.pack("d", 1e6 * (time.thread_time() - started_s) / STEPS))


if __name__ == "__main__":
    main()
