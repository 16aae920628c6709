"""`nv_gpu_stat`'s collector, which is `gputape record --keep`, and its monitor."""

from __future__ import annotations

import base64
import contextlib
import io
import math
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gputape import _core
from gputape._guard import warn_once
from gputape.compat._charts import draw_panels, in_notebook
from gputape.compat._history import CollectFile, smi_environment, tape_folder

_LEAST_KEPT_S = 24 * 3600
# Runs its arguments until a line or the end of its input, which comes even if Python is killed.
_UNTIL_INPUT_ENDS = 'exec 3<&0 </dev/null; (read -r _ <&3; kill 0) 2>&- & exec "$@" 3<&-'

_running: dict[Path, Collector] = {}


class Collector:
    """Collects, and for a monitor redraws, until `stop` or the end of this Python process."""

    def __init__(
        self,
        collect_file: CollectFile,
        collect_interval: float = 0.5,
        collect_length: int = 2048,
        verbose: int = 0,
    ) -> None:
        if not 0.001 <= collect_interval <= 3600:
            raise ValueError(f"collect_interval is from 0.001 to 3600 s, not {collect_interval}")
        self.folder = tape_folder(collect_file)
        self.stopped = threading.Event()
        self._verbose = verbose
        self._was_stopped = False
        keep_s = math.ceil(max(_LEAST_KEPT_S, collect_interval * collect_length))
        command = [os.fsdecode(_core.executable()), "record", "--gpus", "all"]
        command += ["-o", f"{self.folder}/", "--keep", f"{keep_s}s"]
        command += ["-i", f"{round(1000 * collect_interval)}ms"]
        # A cell that is run again takes over from its earlier run.
        if earlier := _running.get(self.folder):
            earlier.stop()
        # In a session of its own, so that interrupting another cell does not end it.
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _UNTIL_INPUT_ENDS, "sh", *command],
            bufsize=0,
            env=smi_environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self._said: list[str] = []
        threading.Thread(target=self._listen, name="gputape-collector", daemon=True).start()
        _running[self.folder] = self

    def __repr__(self) -> str:
        state = "stopped" if self.stopped.is_set() else "collecting until .stop()"
        return f"<gputape: {state}, in {self.folder}>"

    def stop(self) -> None:
        """The history stays."""
        self._was_stopped = True
        self._ask_to_end()
        self.stopped.wait(5)

    def check(self) -> None:
        """Raises `Error` if the collector gave up."""
        if self.stopped.is_set() and self._process.returncode != 0 and not self._was_stopped:
            reason = "; ".join(self._said) if self._process.returncode > 0 else "it was killed"
            raise _core.Error(f"the collector ended: {reason}")

    def _ask_to_end(self) -> None:
        assert self._process.stdin
        # A forked child may hold the pipe too, so closing it is not enough.
        with contextlib.suppress(OSError, ValueError), self._process.stdin as pipe:
            pipe.write(b"\n")

    def _listen(self) -> None:
        assert self._process.stderr
        with self._process.stderr as lines:
            for line in lines:
                self._said.append(line.decode(errors="replace").strip().removeprefix("gputape: "))
                if self._verbose:
                    print("gputape:", self._said[-1], file=sys.stderr)
        self._process.wait()
        self._ask_to_end()
        self.stopped.set()


def _until_interrupted(collector: Collector, each_turn: Callable[[], object]) -> None:
    try:
        while not collector.stopped.is_set():
            each_turn()
        collector.check()
    except KeyboardInterrupt:
        pass
    finally:
        collector.stop()


def _tell_of_failure(collector: Collector) -> None:
    collector.stopped.wait()
    try:
        collector.check()
    except _core.Error as error:
        print(f"gputape: {error}", file=sys.stderr)


def nv_gpu_stat_collect(
    collect_file: CollectFile = None,
    collect_interval: float = 0.5,
    collect_length: int = 2048,
    verbose: int = 0,
) -> Collector:
    """Keeps a day of history, or `collect_length` readings if that is more.

    In a notebook it returns at once, and goes on until `.stop()` or the kernel's end. Elsewhere
    it returns at Ctrl-C.
    """
    collector = Collector(collect_file, collect_interval, collect_length, verbose)
    if in_notebook():
        threading.Thread(target=_tell_of_failure, args=[collector], daemon=True).start()
    else:
        _until_interrupted(collector, collector.stopped.wait)
    return collector


def _monitor_in_window(collector: Collector, draw: Callable[[], Any], interval: float) -> None:
    from matplotlib import pyplot

    def redraw() -> None:
        figure = draw()
        if figure.canvas.required_interactive_framework is None:
            warn_once("there is no display to draw on, so this only collects; try `gputape top`")
            collector.stopped.wait(interval)
            return
        pyplot.pause(interval)
        if not pyplot.fignum_exists(figure.number):
            collector.stop()

    _until_interrupted(collector, redraw)


def _monitor_in_notebook(
    collector: Collector, draw: Callable[[], Any], interval: float, out: Any
) -> None:
    from IPython.display import display

    waiting = {"text/plain": "Waiting for the first readings."}
    handle = display(waiting, raw=True, display_id=True) if out is None else None

    # Neither way depends on which cell is running, as `with out:` and `clear_output` do.
    def show(data: dict[str, str]) -> None:
        if handle is None:
            out.outputs = ({"output_type": "display_data", "data": data, "metadata": {}},)
        else:
            handle.update(data, raw=True)

    def keep_showing() -> None:
        try:
            while not collector.stopped.is_set():
                image = io.BytesIO()
                draw().savefig(image, format="png")
                show({"image/png": base64.b64encode(image.getvalue()).decode()})
                collector.stopped.wait(interval)
            collector.check()
        except Exception as error:
            show({"text/plain": f"gputape: the monitor stopped: {error}"})
            collector.stop()

    threading.Thread(target=keep_showing, name="gputape-monitor", daemon=True).start()


def nv_gpu_stat_monitor(
    collect_file: CollectFile = None, interval: float = 2.0, out: Any = None, **kwargs: Any
) -> Collector:
    """Collects, and redraws every `interval` seconds, in the cell or the Output widget `out`.

    It returns as `nv_gpu_stat_collect` does. Further arguments go to that and `nv_gpu_stat_draw`.
    """
    if not 0 < interval < math.inf:
        raise ValueError(f"interval is in seconds and must be above 0, not {interval}")
    collecting = {
        name: kwargs.pop(name)
        for name in ("collect_interval", "collect_length", "verbose")
        if name in kwargs
    }
    kwargs.pop("clear_output", None)
    if kwargs.get("plot_context") is None:
        kwargs["plot_context"] = {}

    def draw() -> Any:
        return draw_panels(collect_file=collect_file, **kwargs)

    # Before anything is started, so that a bad argument raises here.
    draw()
    collector = Collector(collect_file, **collecting)
    if in_notebook():
        _monitor_in_notebook(collector, draw, interval, out)
    else:
        _monitor_in_window(collector, draw, interval)
    return collector
