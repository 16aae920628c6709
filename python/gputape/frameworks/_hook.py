"""Reaches the places in a framework for which it has no callback."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any


class Hook:
    """Stands in for a method of one object until it is removed. It pickles with its owner."""

    def __init__(
        self,
        owner: Any,
        name: str,
        action: Callable[[], None],
        is_after: bool = False,
        take: Callable[[Any], None] | None = None,
    ) -> None:
        self._owner, self._name, self._action, self._is_after = owner, name, action, is_after
        self._take = take
        self._own_method = vars(owner).get(name)
        setattr(owner, name, self)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not self._is_after:
            self._action()
        if self._own_method is not None:
            result = self._own_method(*args, **kwargs)
        else:
            result = getattr(type(self._owner), self._name)(self._owner, *args, **kwargs)
        if self._is_after:
            self._action()
        if self._take is not None:
            self._take(result)
        return result

    def remove(self) -> None:
        if vars(self._owner).get(self._name) is not self:
            return
        if self._own_method is not None:
            setattr(self._owner, self._name, self._own_method)
        else:
            delattr(self._owner, self._name)


def caller_of_type(kind: type) -> Any:
    """A framework hands a callback little of itself, but the rest is up the stack."""
    frame = inspect.currentframe()
    while frame is not None:
        if frame.f_code.co_varnames[:1] == ("self",):
            caller = frame.f_locals.get("self")
            if isinstance(caller, kind):
                return caller
        frame = frame.f_back
    return None


def caller_variable(name: str) -> Any:
    """A local variable of the nearest caller that has one of that name."""
    frame = inspect.currentframe()
    while frame is not None and name not in frame.f_code.co_varnames:
        frame = frame.f_back
    return frame and frame.f_locals.get(name)
