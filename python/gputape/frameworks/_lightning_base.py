"""A base class that the trainers of both `lightning` and `pytorch_lightning` accept."""

from __future__ import annotations

import importlib
from typing import Any


def _callback_classes() -> tuple[type, ...]:
    """Each package has a class of its own, and its trainer refuses the other's."""
    classes, failure = [], None
    for package in ("lightning.pytorch", "pytorch_lightning"):
        try:
            classes.append(importlib.import_module(package).Callback)
        except Exception as error:  # A broken copy of the one must not bar the other.
            failure = failure or error
    if not classes:
        raise ImportError("this callback needs Lightning: pip install lightning") from failure
    return tuple(dict.fromkeys(classes))


# Lightning spends microseconds on calling a hook, even an empty one, and skips one that is None.
_UNUSED_STEP_HOOKS = dict.fromkeys(
    ("on_before_zero_grad", "on_before_backward", "on_after_backward", "on_before_optimizer_step")
)

Callback: Any = type("Callback", _callback_classes(), _UNUSED_STEP_HOOKS)


def log(trainer: Any, values: dict[str, float], step: int) -> None:
    if values:
        for logger in trainer.loggers:
            logger.log_metrics(values, step=step)
