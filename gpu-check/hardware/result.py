"""What one part has found so far."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# The driver's figure has the CUDA context and the libraries' kernels on top of torch's.
CONTEXT_MIB = 1500


class CannotCheck(Exception):
    """Something that a part needs is missing. That says nothing about gputape."""


class Result:
    """It is saved at each change, so a part that crashes or is stopped keeps what it had."""

    def __init__(self, path: Path) -> None:
        self.path = path
        empty = {"checks": [], "figures": {}, "notes": [], "is_complete": False, "failure": None}
        self.data: dict[str, Any] = json.loads(path.read_text()) if path.exists() else empty

    def update(self, **values: object) -> None:
        self.data.update(values)
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.data, allow_nan=False))
        draft.replace(self.path)

    def figures(self, **values: object) -> None:
        self.update(figures={**self.data["figures"], **values})

    def note(self, text: str) -> None:
        self.update(notes=[*self.data["notes"], text])

    def check(self, name: str, seen: object, expected: str, passes: bool) -> None:
        check = {"name": name, "seen": seen, "expected": expected, "passes": passes}
        self.update(checks=[*self.data["checks"], check])

    def within(self, name: str, seen: float | None, lowest: float, highest: float) -> None:
        passes = seen is not None and lowest <= seen <= highest
        shown = None if seen is None else round(seen, 2)
        self.check(name, shown, f"{round(lowest, 2)} to {round(highest, 2)}", bool(passes))

    def around(self, name: str, seen: float | None, truth: float, slack: float) -> None:
        self.within(name, seen, truth - slack, truth + slack)

    def among(self, name: str, seen: object, allowed: Sequence[object]) -> None:
        self.check(name, seen, " or ".join(map(json.dumps, allowed)), seen in allowed)

    def job_memory(self, name: str, gpu: Any, reserved_mib: float) -> None:
        self.within(name, gpu["job_memory_peak_mib"], reserved_mib, reserved_mib + CONTEXT_MIB)
