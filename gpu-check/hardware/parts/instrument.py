"""`--instrument` on CUDA, against what the training knows of itself."""

from __future__ import annotations

from hardware.result import Result
from hardware.station import Station

FULL_S, SHORT_S = 14, 2


def run(growing: str, station: Station, result: Result) -> None:
    name = f"growing-{growing}"
    job = station.job("fit_plain.py", growing, station.seconds(FULL_S, SHORT_S))
    fit = station.start(name, station.recorded(name, job, "--instrument"))
    own = fit.answer()
    fit.finish()
    summary = station.summary(name)
    result.figures(findings=summary["findings"], **own)

    result.among("steps on the tape", (summary["steps"] or {}).get("count"), [own["steps"]])
    samples = summary["counts"].get("samples", {}).get("total")
    result.among("samples on the tape", samples, [own["samples"]])
    if station.is_simulated or station.is_short:
        return
    allocator = station.gpu_in(summary)["allocator"] or {}
    for kind, own_bytes in own["bytes"].items():
        # It is read once a second, while it grows.
        own_mib, seen_mib = own_bytes / 2**20, allocator.get(f"{kind}_peak_mib")
        result.within(f"the {kind} MiB, by torch", seen_mib, 0.85 * own_mib - 1, own_mib + 1)
    parts = [of["evidence"]["part"] for of in summary["findings"] if of["kind"] == "memory_growth"]
    result.among("what grew", parts, [[growing]])
