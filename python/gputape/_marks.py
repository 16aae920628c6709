"""Spans and steps."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar, cast

from gputape import _core
from gputape._notebook import is_notebook, summary_from

Item = TypeVar("Item")
Function = TypeVar("Function", bound=Callable[..., Any])


class Span:
    """A named stretch of time: a context manager, or a decorator. Spans nest and repeat."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f'a span needs a name, as in gputape.span("train"), not {name!r}')
        self.name = name
        self._open: list[_core.Span] = []
        self._newest: _core.Span | None = None

    def __enter__(self) -> Span:
        self._newest = _core.Span(self.name.encode(errors="replace"))
        self._open.append(self._newest)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._open:
            self._open.pop().end()

    def __call__(self, function: Function) -> Function:
        import inspect

        def call(*args: Any, **kwargs: Any) -> Any:
            with Span(self.name):
                return function(*args, **kwargs)

        async def wait(*args: Any, **kwargs: Any) -> Any:
            with Span(self.name):
                return await function(*args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Any:
            with Span(self.name):
                return (yield from function(*args, **kwargs))

        wrapper: Callable[..., Any] = call
        if inspect.iscoroutinefunction(function):
            wrapper = wait
        elif inspect.isgeneratorfunction(function):
            wrapper = generate
        return cast("Function", functools.wraps(function)(wrapper))

    def __reduce__(self) -> tuple[type[Span], tuple[str]]:
        return Span, (self.name,)

    def summary(self) -> dict[str, Any] | None:
        """The summary of this one span, or of it so far. None if it was not recorded."""
        return joint_summary([self])


def joint_summary(spans: Iterable[Span]) -> dict[str, Any] | None:
    marked = [each._newest for each in spans if each._newest]
    text, caveats = _core.joint_summary(marked, is_notebook())
    return summary_from(text, caveats) if text else None


def span(name: str) -> Span:
    """Marks a stretch of time: `with gputape.span("train"):` or `@gputape.span("save")`."""
    return Span(name)


class Steps(Generic[Item]):
    """A loader whose batches are steps. Its other attributes are the loader's."""

    def __init__(self, loader: Iterable[Item]) -> None:
        self._loader = loader

    def __iter__(self) -> Iterator[Item]:
        wait_begin, step_begin = _core.wait_begin, _core.step_begin
        try:
            wait_begin()
            for batch in self._loader:
                step_begin()
                yield batch
                # The batch may be on the GPU, and must be free to go before the next is loaded.
                del batch
                wait_begin()
        finally:
            _core.step_end()

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._loader, name)


class SizedSteps(Steps[Item]):
    def __len__(self) -> int:
        return len(cast("Any", self._loader))


def steps(loader: Iterable[Item]) -> Steps[Item]:
    """Times the wait for each batch of `loader`, and the step after it. Keeps its `len`."""
    return SizedSteps(loader) if hasattr(loader, "__len__") else Steps(loader)
