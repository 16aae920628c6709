"""The notebook widget. It needs anywidget, so it is imported only when asked for."""

from __future__ import annotations

import threading
from typing import Any

import anywidget
import traitlets

from gputape import _core

_SCRIPT, _STYLE = _core.widget_assets()


class Live(anywidget.AnyWidget):
    """Charts that a thread of their own keeps up to date, until `close`."""

    _esm = _SCRIPT
    _css = _STYLE
    charts = traitlets.Unicode("null").tag(sync=True)
    trouble = traitlets.Unicode("").tag(sync=True)
    seconds = traitlets.Float().tag(sync=True)

    def __init__(self, watch: _core.Watch, seconds: float, interval_s: float) -> None:
        super().__init__(seconds=seconds)
        self._closed = threading.Event()
        self._update(watch)
        threading.Thread(
            target=self._follow, args=(watch, interval_s), name="gputape-live", daemon=True
        ).start()

    def _update(self, watch: _core.Watch) -> None:
        try:
            self.charts, self.trouble = watch.look()
        except _core.Error as error:
            self.trouble = str(error)

    def _follow(self, watch: _core.Watch, interval_s: float) -> None:
        while not self._closed.wait(interval_s):
            self._update(watch)
        watch.close()

    def close(self) -> None:
        """Removes the charts, and stops their recorder."""
        if closed := getattr(self, "_closed", None):
            closed.set()
        super().close()

    def _repr_keys(self) -> Any:
        return ["seconds"]


_open: dict[tuple[Any, ...], Live] = {}


def shared(paths: list[bytes], seconds: float, interval_s: float, gpus: str | None) -> Live:
    """A cell that is run again gets the same widget, and not one more recorder."""
    key = (*paths, seconds, interval_s, gpus)
    if key not in _open or _open[key].comm is None:
        watch = _core.Watch(paths, round(seconds * 1000), gpus or "")
        _open[key] = Live(watch, seconds, interval_s)
    return _open[key]
