"""Keeps the callbacks' own failures out of the training."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

Hook = TypeVar("Hook", bound=Callable[..., None])

_said: set[str] = set()


def warn_once(message: str, about: str | None = None) -> None:
    """Not through `warnings`, which a job may have set to raise."""
    if (about or message) not in _said:
        _said.add(about or message)
        with contextlib.suppress(Exception):
            sys.stderr.write(f"gputape: {message}\n")


def guarded(hook: Hook) -> Hook:
    """Turns an error into one warning. Ctrl-C and `SystemExit` pass."""

    @functools.wraps(hook)
    def call(*args: Any, **kwargs: Any) -> None:
        try:
            hook(*args, **kwargs)
        except Exception as error:
            name = hook.__qualname__
            warn_once(f"{name} failed, and training goes on without its figures: {error!r}", name)

    return cast("Hook", call)
