"""Hands an uncaught exception to `gputape run`, which cannot read a terminal or a pipe."""

from __future__ import annotations

import os
import time
import traceback

_MOST_BYTES = 1 << 15


def tell(error: BaseException) -> None:
    path = os.environ["GPUTAPE_ERROR_FILE"]
    # Once gputape has ended, its PID may be another program's.
    if isinstance(error, KeyboardInterrupt) or "memfd:gputape" not in os.readlink(path):
        return
    lines = traceback.format_exception(type(error), error, error.__traceback__, -1, chain=False)
    label = f"[rank{os.environ['RANK']}]: " if "RANK" in os.environ else ""
    text = "".join(f"{label}{line}\n" for line in "".join(lines).replace("\0", "").splitlines())
    entry = f"{time.monotonic():.0f} {text}".encode(errors="replace")[:_MOST_BYTES]
    with open(path, "ab", buffering=0) as file:
        file.write(entry + b"\0")
