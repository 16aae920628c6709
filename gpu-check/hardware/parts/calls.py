"""What the driver takes to start, and to answer each call and each field, idle and under load."""

from __future__ import annotations

import collections
import ctypes
import multiprocessing
import random
import statistics
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_uint, c_ulonglong
from typing import Any

import psutil
import pynvml

from hardware import driver as nvml
from hardware.driver import Driver
from hardware.result import Result
from hardware.station import Station

FIELDS = {
    "instant_power": [nvml.INSTANT_POWER_FIELD],
    "average_power": [185],
    "energy": [nvml.ENERGY_FIELD],
    "instant_power+energy": [nvml.INSTANT_POWER_FIELD, nvml.ENERGY_FIELD],
    "memory_temperature": [82],
    "power_limit": [190],
    "time_power_capped": [74],
    "nvlink_tx": [138],
    "pcie_tx": [197],
}
NUMBERS = (
    "PowerUsage",
    "TotalEnergyConsumption",
    "EnforcedPowerLimit",
    "PowerManagementDefaultLimit",
    "FanSpeed",
    "CurrentClocksEventReasons",
    "PerformanceState",
)
ROOM = 256
ROUND_S = 0.1


def requests_of(driver: Driver, events: ctypes.c_void_p) -> dict[str, tuple[Any, ...]]:
    """Fresh arguments for each call, by its function and what sets it apart from others of it."""
    gpu, out = driver.gpu, byref(c_ulonglong())
    recent = c_ulonglong(round(1e6 * (time.time() - 1)))
    memory = pynvml.c_nvmlMemory_v2_t(version=pynvml.nvmlMemory_v2)
    temperature = pynvml.c_nvmlTemperature_v1_t(version=pynvml.nvmlTemperature_v1)
    # Enough for ROOM entries of any list.
    entries = ctypes.create_string_buffer(64 * ROOM)
    loads = pynvml.c_nvmlProcessesUtilizationInfo_v1_t(
        pynvml.ProcessesUtilizationInfo_v1,
        ROOM,
        recent,
        (pynvml.c_nvmlProcessUtilizationInfo_v1_t * ROOM)(),
    )
    getters: dict[str, tuple[Any, ...]] = {
        "UtilizationRates": (out,),
        "MemoryInfo_v2": (byref(memory),),
        "MemoryInfo": (entries,),
        **dict.fromkeys(NUMBERS, (out,)),
        "TemperatureV": (byref(temperature),),
        "Temperature": (0, out),
        "ClockInfo sm": (1, out),
        "ClockInfo memory": (2, out),
        **{
            f"FieldValues {name}": (len(fields), nvml.field_requests(fields))
            for name, fields in FIELDS.items()
        },
        **{
            f"{kind}RunningProcesses_v{version}": (byref(c_uint(ROOM)), entries)
            for kind in ("Compute", "Graphics", "MPSCompute")
            for version in (2, 3)
        },
        "ProcessUtilization": (entries, byref(c_uint(ROOM)), recent),
        "ProcessesUtilizationInfo": (byref(loads),),
        "Samples power": (nvml.POWER_SAMPLES, recent, out, byref(c_uint(ROOM)), entries),
        "Samples utilization": (
            nvml.UTILIZATION_SAMPLES,
            recent,
            out,
            byref(c_uint(ROOM)),
            entries,
        ),
    }
    requests = {f"nvmlDeviceGet{name}": (gpu, *rest) for name, rest in getters.items()}
    if events:
        requests["nvmlEventSetWait_v2"] = (events, entries, 0)
    return requests


def gpm_requests(driver: Driver) -> dict[str, tuple[Any, ...]]:
    if not driver.has_gpm():
        return {}
    earlier, later, spare = (driver.gpm_sample() for _ in range(3))
    for sample in (earlier, later):
        driver.call("nvmlGpmSampleGet", driver.gpu, sample)
        time.sleep(0.15)
    return {
        "nvmlGpmSampleGet": (driver.gpu, spare),
        "nvmlGpmMetricsGet": (byref(nvml.gpm_request(earlier, later)),),
    }


def latencies(driver: Driver, events: ctypes.c_void_p, seconds: float) -> dict[str, Any]:
    """At a recorder's pace, and shuffled, since one call may fill the cache of the next."""
    taken: dict[str, list[tuple[float, int]]] = collections.defaultdict(list)
    by_driver_us: dict[str, list[int]] = collections.defaultdict(list)
    gpm = gpm_requests(driver)
    deadline = time.monotonic() + seconds
    while (began := time.monotonic()) < deadline or not taken:
        requests = {**requests_of(driver, events), **gpm}
        for name in random.sample(list(requests), len(requests)):
            function, arguments = name.split()[0], requests[name]
            before_ns = time.perf_counter_ns()
            status = driver.call(function, *arguments)
            took_us = (time.perf_counter_ns() - before_ns) / 1000
            if function.endswith("FieldValues") and status == 0:
                status = arguments[2][0].nvmlReturn
                by_driver_us[name].append(arguments[2][0].latencyUsec)
            taken[name].append((took_us, status))
        time.sleep(max(0.0, began + ROUND_S - time.monotonic()))
    figures = {}
    for name in requests:
        times_us = sorted(took_us for took_us, _ in taken[name])
        figures[name] = {
            "median_us": round(statistics.median(times_us), 1),
            "p90_us": round(times_us[len(times_us) * 9 // 10], 1),
            "max_us": round(times_us[-1], 1),
            "by_driver_us": statistics.median(by_driver_us[name]) if by_driver_us[name] else None,
            "statuses": collections.Counter(status for _, status in taken[name]),
        }
    return figures


def start_driver(uuid: str) -> dict[str, float]:
    own = psutil.Process()
    rss, began = own.memory_info().rss, time.perf_counter()
    driver = Driver()
    loaded = time.perf_counter()
    driver.open(uuid)
    return {
        "load_ms": 1000 * (loaded - began),
        "init_ms": 1000 * (time.perf_counter() - loaded),
        "rss_mib": (own.memory_info().rss - rss) / 2**20,
    }


def measure_start(station: Station, result: Result) -> None:
    starts = []
    for _ in range(3):
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fresh:
            start = fresh.submit(start_driver, station.uuid).result()
        began = time.perf_counter()
        subprocess.run(station.recorded("true", ["true"], "-q"), check=True)
        starts.append({**start, "run_true_ms": 1000 * (time.perf_counter() - began)})
        station.tape("true").unlink()
    start = {key: round(statistics.median(of[key] for of in starts), 2) for key in starts[0]}
    result.figures(start=start)
    result.note(
        f"The driver loads in {start['load_ms']} ms, starts in {start['init_ms']} ms, and adds "
        f"{start['rss_mib']} MiB. `gputape run true` takes {start['run_true_ms']} ms."
    )


def run(station: Station, result: Result) -> None:
    measure_start(station, result)
    driver, events = Driver().open(station.uuid), ctypes.c_void_p()
    if driver.call("nvmlEventSetCreate", byref(events)) == 0:
        xids = c_ulonglong(pynvml.nvmlEventTypeXidCriticalError)
        result.figures(xid_status=driver.call("nvmlDeviceRegisterEvents", driver.gpu, xids, events))
    seconds = station.seconds(4, 1)
    idle = latencies(driver, events, seconds)
    result.figures(idle=idle)

    load = station.start("calls", station.job("load.py"))
    load.answer()
    load.tell("products", seconds=seconds + 1.5)
    time.sleep(0.3)
    loaded = latencies(driver, events, seconds)
    load.answer()
    load.finish()
    result.figures(loaded=loaded)
    result.note(f"{'Median and highest, in microseconds':<52}{'idle':>18}{'loaded':>18}  statuses")
    for name, figures in loaded.items():
        cells = (f"{of['median_us']:>9.0f}{of['max_us']:>9.0f}" for of in (idle[name], figures))
        statuses = sorted({*idle[name]["statuses"], *figures["statuses"]})
        result.note(f"{name:<52}{''.join(cells)}  {' '.join(map(str, statuses))}")
    rounds = [of["nvmlDeviceGetPowerUsage"]["statuses"].values() for of in (idle, loaded)]
    result.note(f"Each was made {sum(rounds[0])} times idle, and {sum(rounds[1])} times loaded.")
    result.note(
        "Statuses: 0 ok, 3 not supported, 4 denied, 6 no data, 10 no event, 13 no function."
    )
