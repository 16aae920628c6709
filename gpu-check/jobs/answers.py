"""How a job talks to the check."""

from __future__ import annotations

import json


def answer(value: object = None) -> None:
    # A progress bar may have left its line open.
    print("\n" + json.dumps({"answer": value}), flush=True)
