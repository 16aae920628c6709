"""Whether a page still wants a widget's charts.

With no page connected, a Jupyter server keeps all that the kernel sends. So each page asks now and
then, and says for how long that holds. A kernel takes such messages only between cells.
"""

from __future__ import annotations

import math
import sys
import threading
import time
from typing import Any, Callable

# For a page to load the widget and ask, or for the kernel to get to what was asked during a cell.
_GRACE_S = 10
_LONGEST_LEASE_S = 3600


class Audience:
    """The pages of one widget. `on_return` is called when one asks after all had gone."""

    def __init__(self, widget: Any, on_return: Callable[[], None]) -> None:
        self._on_return = on_return
        self._lock = threading.Lock()
        self._hears_during_cells = False
        ipython = sys.modules.get("IPython")
        self._shell = ipython.get_ipython() if ipython else None
        # In a shell, it is being made by a cell.
        self._until = math.inf if self._shell else time.monotonic() + _GRACE_S
        self._note_cell()
        if self._shell:
            self._shell.events.register("pre_run_cell", self._before_cell)
            self._shell.events.register("post_run_cell", self._after_cell)
        widget.on_msg(self._answer)
        self._listen_during_cells(widget.comm)

    def is_there(self) -> bool:
        return time.monotonic() < self._until

    def close(self) -> None:
        if shell := self._shell:
            self._shell = None
            shell.events.unregister("pre_run_cell", self._before_cell)
            shell.events.unregister("post_run_cell", self._after_cell)

    def _listen_during_cells(self, comm: Any) -> None:
        """Recent ipykernels show each message to its comm on arrival, to learn its queue.

        That is private to them, so it is relied on only once a message has come this way.
        """
        route = getattr(comm, "_reply_subshell_for", None)
        if route is None:
            return

        def listen(data: Any, *rest: Any, **named: Any) -> Any:
            if isinstance(data, dict) and self._take(data.get("content")):
                self._hears_during_cells = True
            return route(data, *rest, **named)

        comm._reply_subshell_for = listen

    def _answer(self, widget: Any, content: object, _buffers: object) -> None:
        # What threads and children print goes with the latest message, which must stay the cell.
        if self._shell and self._cell:
            self._shell.set_parent(self._cell)
        if not self._hears_during_cells:
            self._take(content)
        widget.send({})

    def _take(self, content: object) -> bool:
        """False if it is no page's request."""
        lease_s = content.get("lease_s") if isinstance(content, dict) else None
        if not isinstance(lease_s, (int, float)) or not 0 < lease_s <= _LONGEST_LEASE_S:
            return False
        with self._lock:
            was_there = self.is_there()
            until = time.monotonic() + lease_s
            self._until = until if self._until == math.inf else max(self._until, until)
        if not was_there:
            self._on_return()
        return True

    def _note_cell(self) -> None:
        self._cell = getattr(self._shell, "parent_header", None)

    def _before_cell(self, _info: object) -> None:
        """A page that cannot be heard is taken to stay."""
        self._note_cell()
        with self._lock:
            if self.is_there() and not self._hears_during_cells:
                self._until = math.inf

    def _after_cell(self, _result: object) -> None:
        with self._lock:
            if self._until == math.inf:
                self._until = time.monotonic() + _GRACE_S
