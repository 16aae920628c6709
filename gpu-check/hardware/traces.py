"""Polls each sensor from a thread of its own, and keeps every answer."""

from __future__ import annotations

import collections
import csv
import ctypes
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import pynvml

from hardware import driver as nvml
from hardware.driver import Driver

INTERVAL_S = 0.005
# NVML asks for over 100 ms between two samples.
GPM_WINDOW_S = 0.105


class Row(NamedTuple):
    sensor: str
    unix_s: float
    latency_us: float | None
    status: int
    value: float | None
    driver_time_us: int | None


# For each value that one poll gave: sensor, status, value, and the driver's timestamp.
Answers = list[tuple[str, int, float, "int | None"]]
Poll = Callable[[], Answers]


def utilization(driver: Driver) -> Poll:
    rates = pynvml.c_nvmlUtilization_t()

    def poll() -> Answers:
        status = driver.call("nvmlDeviceGetUtilizationRates", driver.gpu, ctypes.byref(rates))
        return [("utilization", status, rates.gpu, None)]

    return poll


def number(driver: Driver, sensor: str, function: str, kind: Any) -> Poll:
    return lambda: [(sensor, *driver.number(function, kind), None)]


def instant_power(driver: Driver) -> Poll:
    fields = nvml.field_requests([nvml.INSTANT_POWER_FIELD])

    def poll() -> Answers:
        status = driver.call("nvmlDeviceGetFieldValues", driver.gpu, 1, fields)
        (field,) = fields
        status = status or field.nvmlReturn
        value = 0 if status else nvml.value_of(field.value, field.valueType)
        return [("instant_power", status, value, field.timestamp)]

    return poll


def buffer(driver: Driver, sensor: str, kind: int) -> Poll:
    samples, value_type = (pynvml.c_nvmlSample_t * 1024)(), ctypes.c_uint()
    last_seen = ctypes.c_ulonglong(0)

    def poll() -> Answers:
        count = ctypes.c_uint(len(samples))
        out = ctypes.byref(value_type), ctypes.byref(count), samples
        status = driver.call("nvmlDeviceGetSamples", driver.gpu, kind, last_seen, *out)
        if status:
            return [] if status == pynvml.NVML_ERROR_NOT_FOUND else [(sensor, status, 0, None)]
        new = [of for of in samples[: count.value] if of.timeStamp > last_seen.value]
        last_seen.value = max((of.timeStamp for of in new), default=last_seen.value)
        return [
            (sensor, 0, nvml.value_of(of.sampleValue, value_type.value), of.timeStamp) for of in new
        ]

    return poll


def gpm(driver: Driver) -> Poll:
    """Each sample is compared with the one before it, and with the newest that is old enough."""
    spare = [driver.gpm_sample() for _ in range(round(2 * GPM_WINDOW_S / INTERVAL_S))]
    taken: collections.deque[tuple[float, Any]] = collections.deque()
    request = nvml.gpm_request(spare[0], spare[1])

    def compare(prefix: str, earlier: Any, later: Any) -> Answers:
        request.sample1, request.sample2 = earlier, later
        status = driver.call("nvmlGpmMetricsGet", ctypes.byref(request))
        metrics = zip(nvml.GPM_METRICS, request.metrics)
        return [
            (f"{prefix}_{name}", status or of.nvmlReturn, of.value, None) for name, of in metrics
        ]

    def poll() -> Answers:
        sample = spare.pop() if spare else taken.popleft()[1]
        began = time.monotonic()
        if status := driver.call("nvmlGpmSampleGet", driver.gpu, sample):
            spare.append(sample)
            return [("gpm_sm", status, 0, None)]
        old_enough = [earlier for at, earlier in taken if began - at >= GPM_WINDOW_S]
        answers = compare("gpm", old_enough[-1], sample) if old_enough else []
        answers += compare("gpm_adjacent", taken[-1][1], sample) if taken else []
        taken.append((time.monotonic(), sample))
        return answers

    return poll


def polls_of(driver: Driver) -> dict[str, Poll]:
    return {
        "utilization": utilization(driver),
        "power": number(driver, "power", "nvmlDeviceGetPowerUsage", ctypes.c_uint),
        "instant_power": instant_power(driver),
        "energy": number(
            driver, "energy", "nvmlDeviceGetTotalEnergyConsumption", ctypes.c_ulonglong
        ),
        "power_buffer": buffer(driver, "power_buffer", nvml.POWER_SAMPLES),
        "utilization_buffer": buffer(driver, "utilization_buffer", nvml.UTILIZATION_SAMPLES),
        **({"gpm": gpm(driver)} if driver.has_gpm() else {}),
    }


def is_slow(poll: Poll) -> bool:
    """Calls may share a lock in the driver, so a slow one could thin every other's trace."""
    taken_s = []
    for _ in range(5):
        began = time.monotonic()
        poll()
        taken_s.append(time.monotonic() - began)
        time.sleep(INTERVAL_S)
    return statistics.median(taken_s) > INTERVAL_S / 2


@contextmanager
def tracing(polls: list[Poll], rows: list[Row]) -> Iterator[None]:
    done = Event()

    def follow(poll: Poll) -> None:
        due = time.monotonic()
        while not done.wait(due - time.monotonic()):
            began = time.time()
            answers = poll()
            took_s = time.time() - began
            at, took_us = round(began + took_s / 2, 6), round(1e6 * took_s, 1)
            for sensor, status, value, stamp in answers:
                rows.append(Row(sensor, at, took_us, status, None if status else value, stamp))
            due = max(due + INTERVAL_S, time.monotonic())

    with ThreadPoolExecutor(len(polls)) as threads:
        followers = [threads.submit(follow, poll) for poll in polls]
        try:
            yield
        finally:
            done.set()
    for follower in followers:
        follower.result()


def save(rows: list[Row], path: Path) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([Row._fields, *sorted(rows, key=lambda row: row.unix_s)])
