"""`--instrument` on CUDA, against what the training knows of itself."""

from __future__ import annotations

import ctypes

from hardware.driver import Driver
from hardware.result import Result
from hardware.station import Station

FULL_S, SHORT_S = 14, 2
ENERGY = "nvmlDeviceGetTotalEnergyConsumption"


def run(growing: str, station: Station, result: Result) -> None:
    name = f"growing-{growing}"
    job = station.job("fit_plain.py", growing, station.seconds(FULL_S, SHORT_S))
    driver = Driver().open(station.uuid)
    _, before_mj = driver.number(ENERGY, ctypes.c_ulonglong)
    fit = station.start(name, station.recorded(name, job, "--instrument"))
    own = fit.answer()
    fit.finish()
    status, after_mj = driver.number(ENERGY, ctypes.c_ulonglong)
    summary = station.summary(name)
    result.figures(findings=summary["findings"], **own)

    result.among("steps on the tape", (summary["steps"] or {}).get("count"), [own["steps"]])
    samples = summary["counts"].get("samples", {}).get("total")
    result.among("samples on the tape", samples, [own["samples"]])
    if station.is_simulated or station.is_short:
        return
    if status == 0:
        each_j = (after_mj - before_mj) / 1000 / own["samples"]
        seen_j = summary["counts"].get("samples", {}).get("energy_j_each")
        result.around("J a sample, by the energy counter", seen_j, each_j, 0.02 * each_j)
    allocator = station.gpu_in(summary)["allocator"] or {}
    for kind, own_bytes in own["bytes"].items():
        # It is read once a second, while it grows.
        own_mib, seen_mib = own_bytes / 2**20, allocator.get(f"{kind}_peak_mib")
        result.within(f"the {kind} MiB, by torch", seen_mib, 0.85 * own_mib - 1, own_mib + 1)
    parts = [of["evidence"]["part"] for of in summary["findings"] if of["kind"] == "memory_growth"]
    result.among("what grew", parts, [[growing]])
