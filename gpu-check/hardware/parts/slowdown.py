"""How much a monitor's polling slows a training down.

One training runs under `gputape run`, with all monitors stopped by a signal. Each is let run for
one window of a pair, so that neither a start nor a drift of the clocks gets into the comparison.
"""

from __future__ import annotations

import math
import statistics
import sys
import time
from collections.abc import Sequence

import psutil

from hardware.parts.agreement import start_smi
from hardware.result import CannotCheck, Result
from hardware.station import Station

Window = tuple[float, float]

# gputape gets twice the pairs of each other monitor.
TURNS = ("gputape", "nvitop", "gputape", "nvidia-smi")
WINDOW_S = 1.0
MOST_SLOWDOWN_PCT = 1
MOST_NOISE_PCT = 1


def step_s(ends: Sequence[float], window: Window) -> float | None:
    """Of the steps that lay wholly within it."""
    inside = [end for end in ends if window[0] <= end <= window[1]]
    return (inside[-1] - inside[0]) / (len(inside) - 1) if len(inside) > 1 else None


def slowdowns_pct(ends: Sequence[float], pairs: Sequence[tuple[Window, Window]]) -> list[float]:
    """Each pair is a window without the monitor and one with it."""
    steps = [(step_s(ends, alone), step_s(ends, watched)) for alone, watched in pairs]
    return [100 * (watched / alone - 1) for alone, watched in steps if alone and watched]


def judge(name: str, slowdowns: Sequence[float], result: Result) -> None:
    if len(slowdowns) < 2:
        result.note(f"{name}: too few pairs had whole steps in them")
        return
    mean = statistics.mean(slowdowns)
    error = statistics.stdev(slowdowns) / math.sqrt(len(slowdowns))
    figures = {"slowdown_pct": mean, "standard_error_pct": error, "pairs_pct": slowdowns}
    result.figures(**{name: figures})
    result.note(f"{name}: {mean:+.2f}% (standard error {error:.2f}, {len(slowdowns)} pairs)")
    if name == "gputape":
        least = mean - 2 * error
        expected = f"at most {MOST_SLOWDOWN_PCT}"
        label = "gputape's slowdown %, less two standard errors"
        result.check(label, round(least, 2), expected, least <= MOST_SLOWDOWN_PCT)


def start_peers(station: Station, name: str, result: Result) -> dict[str, psutil.Process]:
    peers = {}
    smi = start_smi(station, f"{name}-smi")
    nvitop = station.start(f"{name}-nvitop", [sys.executable, str(station.pack / "jobs/peer.py")])
    try:
        nvitop.answer()
        peers["nvitop"] = psutil.Process(nvitop.process.pid)
    except CannotCheck as error:
        result.note(f"nvitop is left out: {error}")
    if smi and smi.process.poll() is None:
        peers["nvidia-smi"] = psutil.Process(smi.process.pid)
    else:
        result.note("nvidia-smi is left out: it is not on PATH, or has ended")
    return peers


def window_of(monitor: psutil.Process | None, seconds: float) -> Window:
    if monitor:
        monitor.resume()
    began = time.time()
    time.sleep(seconds)
    ended = time.time()
    if monitor:
        monitor.suspend()
    return began, ended


def run(bound: str, station: Station, result: Result) -> None:
    name = f"slowdown-{bound}"
    rounds, window_s = (2, WINDOW_S / 2) if station.is_short else (5, WINDOW_S)
    options = ["--tiny"] if bound == "launch" else []
    job = station.job("training.py", "--until-told", *options)
    training = station.start(name, station.recorded(name, job, "-q"))
    monitors = start_peers(station, name, result)
    training.answer()
    monitors["gputape"] = training.recorder()
    for monitor in monitors.values():
        monitor.suspend()
    time.sleep(window_s)
    pairs: dict[str, list[tuple[Window, Window]]] = {each: [] for each in monitors}
    for turn in (turn for turn in TURNS * rounds if turn in monitors):
        order = [None, monitors[turn]][:: -1 if len(pairs[turn]) % 2 else 1]
        windows = {which: window_of(which, window_s) for which in order}
        pairs[turn].append((windows[None], windows[monitors[turn]]))
    for monitor in monitors.values():
        monitor.resume()
    ends = training.ask("stop")
    training.finish()
    # The tape is mostly gaps.
    station.tape(name).unlink()

    result.figures(step_ms=1000 * (ends[-1] - ends[0]) / (len(ends) - 1))
    for each in sorted(pairs):
        judge(each, slowdowns_pct(ends, pairs[each]), result)
    if "gputape" not in result.data["figures"]:
        raise CannotCheck("the training's steps are too long for the windows")
    if (
        not station.is_short
        and result.data["figures"]["gputape"]["standard_error_pct"] > MOST_NOISE_PCT
    ):
        raise CannotCheck(f"the machine is too noisy to show a slowdown of {MOST_SLOWDOWN_PCT}%")
