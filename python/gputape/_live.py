"""The notebook widget. It needs anywidget, so it is imported only when asked for."""

from __future__ import annotations

import json
import math
import threading
import time
from typing import Any, Callable

import anywidget
import traitlets

from gputape import _core
from gputape._audience import Audience

_SCRIPT, _STYLE = _core.widget_assets()

# It rests this many times as long as it works, since it shares the job's processors.
_REST_PER_WORK = 10


class Live(anywidget.AnyWidget):
    """Charts that a thread of their own keeps up to date, until `close`."""

    _esm = _SCRIPT
    _css = _STYLE
    charts = traitlets.Unicode("null").tag(sync=True)
    trouble = traitlets.Unicode("").tag(sync=True)
    _state_json = traitlets.Unicode("null").tag(sync=True)
    seconds = traitlets.Float().tag(sync=True)
    # Until the next charts, so that the page can tell when they are overdue.
    _rest_s = traitlets.Int().tag(sync=True)

    def __init__(
        self, open_watch: Callable[[], _core.Watch], seconds: float, interval_s: float
    ) -> None:
        self._open_watch = open_watch
        self._interval_s = interval_s
        self._watch = open_watch()
        self._watch_lock = threading.Lock()
        self._woken = threading.Event()
        self._is_closed = False
        super().__init__(seconds=seconds)
        self._audience = Audience(self, self._woken.set)
        threading.Thread(
            target=self._follow, args=(self._update(),), name="gputape-live", daemon=True
        ).start()

    def _renew(self) -> None:
        """Opens its tapes again, which may have been replaced, or replaces a recorder that died."""
        with self._watch_lock:
            if self._watch.has_working_recorder():
                return
            spent, self._watch = self._watch, self._open_watch()
            spent.close()
        self._update()

    def _update(self) -> float:
        """Gives the time to rest."""
        with self._watch_lock:
            began = time.thread_time()
            try:
                charts, state = self._watch.look()
                trouble = "\n".join(json.loads(state)["troubles"])
            except _core.Error as error:
                charts, state, trouble = self.charts, self._state_json, str(error)
            rest_s = max(self._interval_s, _REST_PER_WORK * (time.thread_time() - began))
            with self.hold_sync():
                self.charts, self.trouble, self._rest_s = charts, trouble, math.ceil(rest_s)
                self._state_json = state
        return rest_s

    def _follow(self, rest_s: float) -> None:
        while True:
            self._woken.wait(rest_s)
            self._woken.clear()
            if self._is_closed:
                break
            if self._audience.is_there():
                rest_s = self._update()
        with self._watch_lock:
            self._watch.close()

    def close(self) -> None:
        """Removes the charts, and stops their recorder."""
        if audience := getattr(self, "_audience", None):
            audience.close()
            self._is_closed = True
            self._woken.set()
        super().close()

    def _repr_keys(self) -> Any:
        return ["seconds"]


_open: dict[tuple[Any, ...], Live] = {}


def shared(paths: list[bytes], seconds: float, interval_s: float, gpus: str | None) -> Live:
    """A cell that is run again gets the same widget, and not one more recorder."""
    key = (*paths, seconds, interval_s, gpus)
    if key in _open and _open[key].comm is not None:
        _open[key]._renew()
    else:
        _open[key] = Live(
            lambda: _core.Watch(paths, round(seconds * 1000), gpus or ""), seconds, interval_s
        )
    return _open[key]
