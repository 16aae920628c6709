"""Times the report on 128 made-up nodes of 8 GPUs. Exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

NODES = 128
REPEATS = 5
# An hour, and on to halfway between two rollups, as a tape ends on average.
HOURS = (14.5 * 256) / 3600


class Timing(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mib: float


def timed(command: list[str | Path], output: Path) -> Timing:
    started = time.perf_counter()
    with output.open("w") as file:
        process = subprocess.Popen(command, stdout=file)
        _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{command[0]} ended with {process.returncode}")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Timing(time.perf_counter() - started, cpu_s, usage.ru_maxrss / 1024)


def planted_troubles(summary_file: Path, model_energy_j: float, text: str) -> dict[str, bool]:
    """Whether the report has what bench/cluster/main.cpp put on the tapes."""
    summary = json.loads(summary_file.read_text())
    nodes = {node["host"]: node for node in summary["nodes"]}
    findings = {finding["kind"]: finding for finding in summary["findings"]}
    hot = {summary["gpus"][gpu]["host"] for gpu in findings.get("throttled", {}).get("gpus", [])}
    slowest = summary["run"]["slowest_rank"]
    energy_error = summary["total"]["energy_j"] / ((NODES - 1) * model_energy_j) - 1
    return {
        "the missing node": summary["run"]["missing"]["hosts"] == ["gpu005"],
        "the node that was cut off": [h for h in nodes if not nodes[h]["complete"]] == ["gpu009"],
        "the wrong clock": abs(nodes["gpu012"]["clock_offset_s"] - 90) < 1,
        "the slow rank": (slowest["rank"], slowest["host"]) == (139, "gpu017"),
        "the hot node": hot == {"gpu023"},
        "no other finding": set(findings) == {"straggler", "throttled"},
        "all the energy": abs(energy_error) < 1e-6,
        "those nodes in the text": all(f"gpu{n:03}" in text for n in (5, 9, 12, 17, 23)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--show", action="store_true", help="print the report too")
    arguments = parser.parse_args()
    build = arguments.build
    report = [build / "bin/gputape", "report"]
    with tempfile.TemporaryDirectory() as temporary:
        model, runs, out = (Path(temporary, name) for name in ("model.tape", "runs", "out"))
        runs.mkdir()
        subprocess.run([build / "bench/make-tape", model, "--hours", str(HOURS)], check=True)
        subprocess.run([build / "bench/cluster/make-cluster", model, str(NODES), runs], check=True)
        size_mib = sum(tape.stat().st_size for tape in runs.iterdir()) / 2**20
        os.sync()  # or the kernel would write them out while they are timed
        as_text = sorted(timed([*report, runs], out) for _ in range(REPEATS))[REPEATS // 2]
        text = out.read_text()
        as_json = sorted(timed([*report, runs, "--json", "-"], out) for _ in range(3))[1]
        of_model = json.loads(subprocess.check_output([*report, model, "--json", "-"]))
        found = planted_troubles(out, of_model["total"]["energy_j"], text)

    if arguments.show:
        print(text)
    print(f"{NODES} made-up nodes of 8 GPUs for {60 * HOURS:.0f} min, {size_mib:.0f} MiB of tapes:")
    missed = not all(found.values())
    for name, value, unit, at_most in [
        (f"Report, median of {REPEATS}", as_text.wall_s, "s", 2),
        ("  CPU", as_text.cpu_s, "s", None),
        ("  memory", as_text.memory_mib, "MiB", 300),
        ("  lines", len(text.splitlines()), "", 60),
        ("  columns", max(map(len, text.splitlines())), "", 80),
        ("As JSON, median of 3", as_json.wall_s, "s", 2),
        ("  memory", as_json.memory_mib, "MiB", 300),
    ]:
        is_met = at_most is None or value <= at_most
        missed |= not is_met
        target = f"target {at_most}: {'met' if is_met else 'MISSED'}" if at_most else ""
        print(f"{name:<30}{value:>8.4g} {unit:<5}{target}")
    for name, is_found in found.items():
        print(f"Reports {name}: {'yes' if is_found else 'NO'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
