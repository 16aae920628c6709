"""Tells gputape's recorder of a job's steps and of its uncaught exception.

Every Python process of the job imports this, so it does next to nothing until the job imports
PyTorch. It uses only the standard library, and lets no exception of its own reach the job.
"""

from __future__ import annotations

import atexit
import sys

from gputape_instrument.imports import Watcher


def _at_exit() -> None:
    try:
        if (error := getattr(sys, "last_value", None)) is not None:
            from gputape_instrument.errors import tell

            tell(error)
        elif (notes := sys.modules.get("gputape_instrument.notes")) is not None:
            notes.interruption()
    except Exception:
        pass


atexit.register(_at_exit)
sys.meta_path.insert(
    0,
    Watcher(
        {
            "torch.optim.optimizer": "gputape_instrument.optimizers",
            "torch.utils.data.dataloader": "gputape_instrument.loaders",
        }
    ),
)
