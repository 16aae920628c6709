"""Raw traces of the sensors around square waves, and the timing that follows from them."""

from __future__ import annotations

import collections
import time
from typing import Any

from hardware import traces
from hardware.driver import Driver
from hardware.result import Result
from hardware.station import Station
from hardware.traces import Row

# Half a period in seconds, and cycles. None is in step with a sensor of a round period.
WAVES = ((2.03, 2), (0.73, 4), (0.31, 8), (0.13, 15), (0.047, 40), (0.019, 60))
SHORT_WAVES = ((1.37, 1), (0.31, 6), (0.13, 10), (0.047, 20))
REST_S = 1.5
# A clock that is further off counts from something other than 1970.
SAME_CLOCK_S = 5


def describe(sensor: str, rows: list[Row], busy: list[list[float]]) -> dict[str, Any]:
    # Here, so that a machine without NumPy loses only this.
    import numpy as np

    from hardware import sensor_timing

    read = [row for row in rows if row.value is not None and np.isfinite(row.value)]
    figures: dict[str, Any] = {
        "rate_hz": round(len(rows) / max(rows[-1].unix_s - rows[0].unix_s, 1), 1),
        "statuses": collections.Counter(row.status for row in rows),
        "timing": None,
    }
    if len(read) < sensor_timing.LEAST_UPDATES:
        return figures
    times, values = np.array([[row.unix_s, row.value] for row in read]).T
    if sensor.endswith("_buffer"):
        stamps = np.array([row.driver_time_us for row in read]) / 1e6
        figures["clock_behind_s"] = behind_s = round(float((times - stamps).min()), 4)
        times = stamps + (behind_s if abs(behind_s) > SAME_CLOCK_S else 0)
        is_traced = times > rows[0].unix_s
        times, values = times[is_traced], values[is_traced]
        return {**figures, "timing": sensor_timing.timing_of(times, values, busy)}
    # GPM has no updates of its own: its window is between two of our samples.
    if not sensor.startswith("gpm") and sensor_timing.is_too_coarse(times, values):
        return {**figures, "is_too_coarse": True}
    times, values = sensor_timing.updates_of(times, values)
    if sensor == "energy" and len(times) >= sensor_timing.LEAST_UPDATES:
        times, values = sensor_timing.rates_of(times, values)
    return {**figures, "timing": sensor_timing.timing_of(times, values, busy)}


def check_energy(by_sensor: dict[str, list[Row]], result: Result) -> None:
    """The trace begins and ends at rest, so no lag moves energy out of it."""
    read = {
        sensor: [(row.unix_s, row.value) for row in by_sensor[sensor] if row.value is not None]
        for sensor in ("energy", "power", "instant_power")
    }
    counter = read.pop("energy")
    for sensor, all_readings in read.items():
        readings = [
            of for of in all_readings if counter and counter[0][0] <= of[0] <= counter[-1][0]
        ]
        if not readings:
            continue
        counted_j = (counter[-1][1] - counter[0][1]) / 1000
        steps = zip(readings, readings[1:])
        joules = sum(mw * (later_s - at_s) for (at_s, mw), (later_s, _) in steps) / 1000
        result.figures(counter_j=counted_j, **{f"{sensor}_j": joules})
        if sensor == "power":
            result.around(
                "energy J of the mean power, by the counter", joules, counted_j, counted_j / 20
            )
        else:
            # It sees only a part of the time, and so need not agree.
            result.note(f"The instant power adds up to {joules:.0f} J, of {counted_j:.0f} J.")


def run(station: Station, result: Result) -> None:
    load = station.start("waves", station.job("load.py"))
    load.answer()
    rows: list[Row] = []
    busy: list[list[float]] = []
    polls = traces.polls_of(Driver().open(station.uuid))
    slow = [name for name, poll in polls.items() if traces.is_slow(poll)]
    quick = [name for name in polls if name not in slow]
    if slow and quick:
        result.note(f"These calls are slow, and get waves of their own: {', '.join(slow)}")
    try:
        for number, names in enumerate(group for group in (quick, slow) if group):
            # The counter is compared with the powers over the same time.
            beside = ["power", "instant_power"] if "energy" in names else []
            with traces.tracing([polls[name] for name in {*names, *beside}], rows):
                time.sleep(REST_S)
                busy += load.ask(
                    "waves", waves=SHORT_WAVES if station.is_short or number else WAVES
                )
                time.sleep(REST_S)
    finally:
        edges = [(at, level) for stretch in busy for at, level in zip(stretch, (1, 0))]
        truth = [Row("load", at, None, 0, level, None) for at, level in edges]
        traces.save([*rows, *truth], station.work / "traces.csv")
    load.finish()

    by_sensor = collections.defaultdict(list)
    for row in rows:
        by_sensor[row.sensor].append(row)
    sensors = {name: describe(name, of, busy) for name, of in sorted(by_sensor.items())}
    result.figures(sensors=sensors)
    check_energy(by_sensor, result)
    explained = (sensors["utilization"]["timing"] or {}).get("explained")
    result.within("the share of utilization that a mean of the load explains", explained, 0.9, 1)
    for name, figures in sensors.items():
        fit = figures["timing"]
        said = f"no timing; statuses {' '.join(map(str, sorted(figures['statuses'])))}"
        if figures.get("is_too_coarse"):
            said = "no timing, since it changes about as often as it could be read"
        elif fit:
            period, window, lag = (1000 * fit[key] for key in ("period_s", "window_s", "lag_s"))
            said = f"period {period:.0f} ms, window {window:.0f} ms, lag {lag:.0f} ms"
            said += f", explains {fit['explained']:.0%}"
        result.note(f"{name}, at {figures['rate_hz']:.0f} Hz: {said}")
