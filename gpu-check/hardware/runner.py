"""Runs each part in a process of its own, so that one's crash or hang costs no other."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import os
import sys
import time
import traceback
from collections.abc import Mapping

import psutil

from hardware.output import Output
from hardware.parts import Part
from hardware.result import CannotCheck, Result
from hardware.station import Station

PR_SET_CHILD_SUBREAPER = 36
# What a job usually takes to import its framework and set up CUDA.
START_S = 6
# For the driver to clear up after the part before.
RELEASE_S = 10
LEAST_PATIENCE_S = 60


def run_part(station: Station, name: str, part: Part, result: Result) -> None:
    # The terminal's Ctrl-C is for the runner, which then ends this.
    os.setsid()
    try:
        station.await_free_gpu(RELEASE_S)
        part.run(station, result)
        result.update(is_complete=True)
    except CannotCheck as error:
        result.update(failure=str(error))
    except Exception as error:
        station.log(f"{name}.traceback").write_text(traceback.format_exc())
        result.update(failure=f"{type(error).__name__}: {error}; see {name}.traceback")


def end_descendants() -> None:
    """As the subreaper, this process is still the ancestor of all that a dead part started."""
    for _ in range(3):
        left = psutil.Process().children(recursive=True)
        for process in left:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(left, timeout=2)


def supervise(station: Station, name: str, part: Part, result: Result, limit_s: float) -> str:
    """Gives how the part's process ended, in words."""
    # multiprocessing would wait at exit for a process that is stuck in the driver.
    if (pid := os.fork()) == 0:
        try:
            run_part(station, name, part, result)
        finally:
            os._exit(0)
    try:
        return f"it crashed with code {psutil.Process(pid).wait(limit_s)}"
    except psutil.TimeoutExpired:
        return f"it was stopped after {limit_s:.0f} s"
    finally:
        end_descendants()


def run_parts(station: Station, parts: Mapping[str, Part], deadline: float, output: Output) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    # A part that hangs may take this much more than it should.
    patience_s = max(LEAST_PATIENCE_S, (deadline - time.monotonic()) / 10)
    is_interrupted = False
    for number, (name, part) in enumerate(parts.items(), 1):
        began = time.monotonic()
        path = station.work / "results" / f"{name}.json"
        later_s = sum(START_S + later.short_s for later in list(parts.values())[number:])
        is_hurried = not station.is_short and began + START_S + part.full_s + later_s > deadline
        own = dataclasses.replace(station, is_short=station.is_short or is_hurried)
        needed_s = START_S + own.seconds(part.full_s, part.short_s)
        if is_interrupted:
            ending = "the check was interrupted"
        elif began + needed_s > deadline:
            ending = f"no time was left; run it with --only {name}"
        else:
            print(f"[{number}/{len(parts)}] {name}, about {needed_s:.0f} s", file=sys.stderr)
            limit_s = min(needed_s + patience_s, deadline - began)
            if is_hurried:
                Result(path).note("This is its short form, since time was running out.")
            try:
                ending = supervise(own, name, part, Result(path), limit_s)
            except KeyboardInterrupt:
                ending, is_interrupted = "the check was interrupted", True
        result = Result(path)
        result.update(seconds=round(time.monotonic() - began, 1))
        if not result.data["is_complete"]:
            result.update(failure=result.data["failure"] or ending)
        output.add(name, result.data)
