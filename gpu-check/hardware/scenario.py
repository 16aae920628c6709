"""A scenario that gives the simulator the timing that was measured."""

from __future__ import annotations

from typing import Any

MODELS = ("h100", "h200", "a100", "l40s", "rtx4080", "rtx2080", "gb10")
# What the simulator accepts, in seconds.
RANGES = {"period_s": (0.01, 1), "window_s": (0.01, 2), "lag_s": (0, 1)}
LEAST_FIT = 0.8


def sensor_keys(sensors: dict[str, Any]) -> dict[str, float]:
    keys = {}
    for sensor in ("utilization", "power", "instant_power", "energy"):
        fit = sensors.get(sensor, {}).get("timing")
        if fit is None or fit["explained"] < LEAST_FIT:
            continue
        for key, (lowest, highest) in RANGES.items():
            if (sensor, key) != ("energy", "window_s"):
                keys[f"{sensor}_{key}"] = min(max(fit[key], lowest), highest)
    return keys


def scenario_from(machine: dict[str, Any], parts: dict[str, Any]) -> dict[str, Any]:
    """What was not measured is left out, and so stays the model's."""
    calls, waves = (parts.get(name, {}).get("figures", {}) for name in ("calls", "waves"))
    name = machine["gpu"].lower().replace(" ", "")
    model = next((model for model in MODELS if model in name), MODELS[0])
    source = "a simulated " if machine["simulated"] else ""
    scenario: dict[str, Any] = {
        "description": f"The timing of {source}{machine['gpu']}, driver {machine['driver']}",
        "gpus": [{"model": model, **sensor_keys(waves.get("sensors", {}))}],
        "job": ["hold=8192", "repeat=8", "launch=0.7", "sync", "sleep=0.3", "end"],
    }
    if "start" in calls:
        scenario["init_delay_s"] = round(calls["start"]["init_ms"] / 1000, 4)
    latencies: dict[str, float] = {}
    # The first entry of a function is the form in which gputape calls it.
    for call, figures in (calls.get("loaded") or calls.get("idle") or {}).items():
        latencies.setdefault(call.split()[0], round(figures["median_us"] / 1000, 4))
    if latencies:
        scenario["latency_ms"] = latencies
    return scenario
