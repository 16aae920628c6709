"""Tells when a DataLoader is asked for a batch, and how many samples that has."""

from __future__ import annotations

import contextlib
import functools
import itertools
import sys
import weakref
from collections.abc import Mapping
from typing import Any

from gputape_instrument import notes
from gputape_instrument.notes import NO_BATCH, fetch_begin, fetch_end

# Of the functions that stand in for PyTorch's.
codes: list[Any] = []


def leading_length(batch: Any, tensor: type) -> int:
    """Of the first tensor in it, or of a list of other things. 0 if it has neither."""
    while not isinstance(batch, tensor):
        if isinstance(batch, (list, tuple)):
            if not isinstance(batch[0], (tensor, list, tuple, Mapping)):
                return len(batch)
            batch = batch[0]
        elif isinstance(batch, Mapping):
            parts = list(batch.values())
            batch = next((part for part in parts if isinstance(part, tensor)), parts[0])
        else:
            return 0
    return int(batch.shape[0])  # type: ignore[attr-defined]


def identity_of(loader: Any, dataset: Any) -> int:
    return hash((id(loader._index_sampler), id(dataset))) & notes.LARGEST_INT


class Iteration:
    """One pass over a loader."""

    def __init__(self, iterator: Any, tensor: type) -> None:
        self.loader = identity_of(iterator, iterator._dataset)
        self._tensor = tensor
        self._size: int | None = getattr(iterator._index_sampler, "batch_size", None)
        self._total: int | None = None
        with contextlib.suppress(Exception):
            sampler = iterator._index_sampler.sampler
            # A sampler of the user's own is not asked for anything that the job does not ask.
            if type(sampler).__module__.startswith("torch.utils.data."):
                self._total = len(sampler)
        self._goes_by_shape = self._size is None
        # Those of the whole batches, which then need no call. `samples_in` is for the others.
        size = self._size or 0
        whole = self._total // size if self._total and size else 0
        self.sizes, self._count = itertools.repeat(size, whole), size * whole
        weakref.finalize(iterator, notes.loop_left).atexit = False

    def samples_in(self, batch: Any) -> int:
        """A batch's shape shows them only if its samples come first, as the first one's tells."""
        before, size = self._count, self._size or 0
        self._count += size
        if self._total is not None:
            return min(size, self._total - before % self._total)
        if before and not self._goes_by_shape:
            return size
        try:
            length = leading_length(batch, self._tensor)
        except Exception:
            length = 0
        self._goes_by_shape |= length == size
        return length if self._goes_by_shape else size


def attach(dataloader: Any) -> None:
    torch = sys.modules["torch"]
    is_training, tensor = torch.is_grad_enabled, torch.Tensor
    begin, fetch = dataloader.DataLoader.__iter__, dataloader._BaseDataLoaderIter.__next__

    @functools.wraps(begin)
    def timed_begin(loader: Any) -> Any:
        try:
            identity = identity_of(loader, loader.dataset) if is_training() else None
        except Exception:
            identity = None
        if identity is None:
            return begin(loader)
        notes.iteration_begin(identity)
        try:
            iterator = begin(loader)
        finally:
            fetch_end(NO_BATCH)
        # Persistent workers have one iterator for all passes.
        with contextlib.suppress(Exception):
            iterator._gputape = Iteration(iterator, tensor)
        return iterator

    def iteration_of(iterator: Any) -> Iteration | None:
        with contextlib.suppress(Exception):
            iterator._gputape = iteration = Iteration(iterator, tensor)
            return iteration
        return None

    @functools.wraps(fetch)
    def timed_fetch(iterator: Any) -> Any:
        iteration = is_training() and (
            getattr(iterator, "_gputape", None) or iteration_of(iterator)
        )
        if not iteration:
            notes.interruption()
            return fetch(iterator)
        samples = NO_BATCH
        fetch_begin(iteration.loader)
        try:
            batch = fetch(iterator)
            samples = next(iteration.sizes, 0) or iteration.samples_in(batch)
            return batch
        finally:
            fetch_end(samples)

    dataloader.DataLoader.__iter__ = timed_begin
    dataloader._BaseDataLoaderIter.__next__ = timed_fetch
    own: list[Any] = [timed_begin, timed_fetch, iteration_of, leading_length, identity_of]
    codes.extend(of.__code__ for of in (*own, Iteration.__init__, Iteration.samples_in))
