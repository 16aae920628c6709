"""A minute of bf16 matrix products of known size, against clocks and tensor activity."""

from __future__ import annotations

import collections
import ctypes
import time

from hardware.driver import Driver
from hardware.result import Result
from hardware.station import Station, statistic, troubles

# Dense bf16 operations of one SM in one cycle, by compute capability.
FLOP_PER_CYCLE = {"9.0": 4096}
SM_CLOCK = 1
METRICS = (
    "utilization_pct",
    "power_w",
    "power_limit_w",
    "temperature_c",
    "sm_clock_mhz",
    "power_throttled_pct",
    "thermal_throttled_pct",
    "sm_active_pct",
    "tensor_active_pct",
)
# Work on both sides keeps idle time out of the sensors' windows.
SETTLE_S = 1.5


def run(station: Station, result: Result) -> None:
    driver = Driver().open(station.uuid)
    load = station.start("products", station.recorded("products", station.job("load.py")))
    card = load.answer()
    recorder = load.recorder()
    seconds = station.seconds(60, 4)
    for length_s in (SETTLE_S, seconds, SETTLE_S):
        load.tell("products", seconds=length_s)
    load.answer()
    cpu_s, deadline = sum(recorder.cpu_times()[:2]), time.monotonic() + seconds
    reasons = collections.Counter[str]()
    while time.monotonic() < deadline:
        status, mask = driver.number("nvmlDeviceGetCurrentClocksEventReasons", ctypes.c_ulonglong)
        reasons[f"error {status}" if status else hex(mask)] += 1
        time.sleep(0.1)
    done = load.answer()
    cost = {
        "cpu_pct": round(100 * (sum(recorder.cpu_times()[:2]) - cpu_s) / seconds, 2),
        "rss_mib": round(recorder.memory_info().rss / 2**20, 1),
    }
    load.finish()

    began_s, ended_s = done["between_unix_s"]
    gpu = station.gpu_in(station.summary("products", (began_s, ended_s)))
    means = {metric: statistic(gpu, metric) for metric in METRICS}
    tflops = done["flop"] / (ended_s - began_s) / 1e12
    result.figures(card=card, tflop_per_s=tflops, means=means, reasons=reasons, recorder=cost)
    result.within("utilization %", means["utilization_pct"], 95, 100)
    found = [finding["kind"] for finding in troubles(station.summary("products"))]
    result.among("findings of trouble", found, [[]])
    if per_cycle := FLOP_PER_CYCLE.get(card["capability"]):
        _, highest_mhz = driver.number("nvmlDeviceGetMaxClockInfo", ctypes.c_uint, SM_CLOCK)
        peak_tflops = card["sm_count"] * per_cycle * highest_mhz / 1e6
        use_pct = gpu["tensor_use_estimate_pct"]
        result.figures(peak_tflop_per_s=peak_tflops, tensor_use_estimate_pct=use_pct)
        implied = use_pct and use_pct / 100 * peak_tflops
        result.around("TFLOP/s by the estimate of tensor use", implied, tflops, tflops / 10)
    known = (f"{metric} {mean:.0f}" for metric, mean in means.items() if mean is not None)
    result.note(f"{tflops:.0f} TFLOP/s, with the means: {', '.join(known)}")
    result.note(f"Readings of each mask of clock reasons: {dict(reasons)}")
    result.note(f"The recorder took {cost['cpu_pct']}% of a core and {cost['rss_mib']} MiB (RSS).")
