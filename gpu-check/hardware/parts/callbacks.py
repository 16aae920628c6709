"""A framework's callback on CUDA, against what the training knows of itself."""

from __future__ import annotations

from hardware.result import Result
from hardware.station import Station, statistic


def run(framework: str, station: Station, result: Result) -> None:
    job = station.job(f"fit_{framework}.py")
    fit = station.start(framework, station.recorded(framework, job))
    own = fit.answer()
    fit.finish()
    summary = station.summary(framework)
    logged = own.pop("logged")
    result.figures(logged=logged, **own)

    result.among("steps on the tape", (summary["steps"] or {}).get("count"), [own["steps"]])
    epochs = [span["count"] for span in summary["spans"] if span["name"] == "epoch"]
    result.among("epochs on the tape", epochs, [[own["epochs"]]])
    keys = ("gpu/utilization_pct", "gpu/power_w", "gpu_epoch/energy_j", "gpu_epoch/wait_ms")
    result.among("keys that were not logged", [key for key in keys if key not in logged], [[]])
    used_mib = statistic(station.gpu_in(summary), "memory_used_mib", "max") or 0
    seen_mib = logged.get("gpu/memory_used_mib")
    result.within("the last logged memory MiB, by the tape", seen_mib, used_mib / 2, used_mib)
    result.among("why there are no stacks", summary["code_missing"], [None])
    if not station.is_simulated:
        result.among("the training's device", own["device"], ["cuda"])
        peak_mib = logged.get("gpu_epoch/allocator_peak_mib")
        result.around("the allocator's peak MiB, by torch", peak_mib, own["allocator_peak_mib"], 1)
