"""A sensor's period, window and lag, from its readings of a load whose edges are known."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

LEAST_UPDATES = 12


def updates_of(times: Array, values: Array) -> tuple[Array, Array]:
    """When a polled value changed, and to what. Changes during a stall of the polling are lost."""
    gaps = np.diff(times)
    is_seen = (np.diff(values) != 0) & (gaps <= 3 * np.median(gaps))
    return (times[1:] - gaps / 2)[is_seen], values[1:][is_seen]


def period_of(times: Array) -> float:
    """An update that changes nothing is not seen, so gaps are multiples of the period."""
    gaps = np.diff(times)
    shortest = np.quantile(gaps, 0.15)
    rough = np.median(gaps[(gaps > 0.7 * shortest) & (gaps < 1.45 * shortest)])
    near = gaps[gaps < 3.5 * rough]
    return float(near.sum() / np.round(near / rough).sum())


def is_too_coarse(times: Array, values: Array) -> bool:
    """With under three polls in a period, the polling's own pace would be taken for it."""
    updates = updates_of(times, values)[0]
    poll_s = float(np.median(np.diff(times)))
    return len(updates) >= LEAST_UPDATES and period_of(updates) < 3 * poll_s


def rates_of(times: Array, counts: Array) -> tuple[Array, Array]:
    """A counter's rises over single periods."""
    period_s = period_of(times)
    is_single = np.round(np.diff(times) / period_s) == 1
    return times[1:][is_single], np.diff(counts)[is_single] / period_s


def timing_of(
    times: Array, values: Array, busy: Sequence[Sequence[float]]
) -> dict[str, float] | None:
    """The window and lag with which the load's mean explains most of the values' variance."""
    if len(times) < LEAST_UPDATES or values.std() == 0:
        return None
    edges = np.ravel(busy)
    rises = np.diff(edges) * (np.arange(len(edges) - 1) % 2 == 0)
    busy_until = np.concatenate([[0], np.cumsum(rises)])
    some = slice(None, None, 1 + len(times) // 500)
    centred = values[some] - values[some].mean()

    def best(windows: Array, lags: Array) -> tuple[float, float, float]:
        ends = times[some] - lags[:, None]
        fits = []
        for window in windows:
            means = np.interp(ends, edges, busy_until) - np.interp(ends - window, edges, busy_until)
            means -= means.mean(axis=1, keepdims=True)
            sizes = np.linalg.norm(means, axis=1) * np.linalg.norm(centred)
            scores = means @ centred / np.maximum(sizes, 1e-12)
            fits.append((float(scores.max()), float(window), float(lags[scores.argmax()])))
        return max(fits)

    _, window, lag = best(np.geomspace(0.004, 2.5, 60), np.arange(-0.02, 1, 0.005))
    near = np.linspace(-1, 1, 41)
    score, window, lag = best(window * (1 + 0.15 * near), lag + (0.005 + 0.08 * window) * near)
    fit = {"period_s": period_of(times), "window_s": window, "lag_s": lag, "explained": score**2}
    return {key: round(value, 4) for key, value in fit.items()}
