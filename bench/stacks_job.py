"""A rank for stacks.py: four threads, of which two move through stacks of 40 frames.

Arguments: the simulator's job library, its GPU, and that GPU's load. It ends with its input.
"""

from __future__ import annotations

import ctypes
import os
import random
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

DEPTH = 38
BRANCHES = 20


def layer(depth: int, inner: Callable[[], None]) -> Callable[[], None]:
    """A function in a file of its own. Two of the layers call the next from any of many lines."""
    lines = BRANCHES if depth in (0, 10) else 1
    calls = "".join(f"    if line == {line}: inner()\n" for line in range(lines))
    source = f"def forward_{depth}():\n    line = choose({lines})\n{calls}"
    names: dict[str, Any] = {"inner": inner, "choose": random.randrange}
    file = f"/env/lib/python3.12/site-packages/torch/nn/modules/layer_{depth}.py"
    exec(compile(source, file, "exec"), names)
    function: Callable[[], None] = names[f"forward_{depth}"]
    return function


def train() -> None:
    step: Callable[[], None] = lambda: time.sleep(0.05)  # noqa: E731
    for depth in range(DEPTH):
        step = layer(depth, step)
    while True:
        step()


def end_with_input() -> None:
    sys.stdin.read()
    os._exit(0)


def main() -> None:
    simulator, gpu = ctypes.CDLL(sys.argv[1]), int(sys.argv[2])
    simulator.gputape_sim_hold(gpu, ctypes.c_double(9000))
    simulator.gputape_sim_busy(gpu, ctypes.c_double(float(sys.argv[3])))
    for work in (train, threading.Event().wait, end_with_input):
        threading.Thread(target=work).start()
    train()


if __name__ == "__main__":
    main()
