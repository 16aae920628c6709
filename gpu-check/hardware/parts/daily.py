"""`attach`, `status`, `runs` and `usage`, around a job that gputape did not start."""

from __future__ import annotations

import json
import os
import pwd
import subprocess
import time
from typing import Any

from hardware.result import CONTEXT_MIB, Result
from hardware.station import Station, statistic


def run(station: Station, result: Result) -> None:
    gputape = str(station.pack / "bin/gputape")
    history, attached = (str(station.tape(name)) for name in ("history", "attached"))

    def ask(*arguments: str) -> Any:
        return json.loads(subprocess.check_output([gputape, *arguments]))

    load = station.start("unwrapped", station.job("load.py"))
    load.answer()
    reserved_mib = load.ask("hold", mib=2048)
    seconds = station.seconds(8, 3)
    load.tell("products", seconds=seconds + 2.5)
    time.sleep(1)
    options = ["--gpus", station.uuid, "--duration", f"{seconds}s"]
    record = station.start("history", [gputape, "record", "-o", history, *options])
    attach = station.start(
        "attached", [gputape, "attach", str(load.process.pid), "-o", attached, *options]
    )
    (status,) = ask("status", "--gpus", station.uuid, "--json")
    for program in (attach, record):
        program.finish()
    load.answer()
    load.finish()

    summary = station.summary("attached")
    gpu = station.gpu_in(summary)
    result.within("utilization %", statistic(gpu, "utilization_pct"), 90, 100)
    if gpu["job_memory_method"] != "process":
        result.note("The driver hides PIDs here, so the job and its user cannot be told.")
        return
    result.job_memory("the attached job's peak MiB", gpu, reserved_mib)
    result.among("why there are no stacks", summary["code_missing"], [None])
    peaks = [row["job_memory_peak_mib"] for row in ask("runs", attached, "--json", "-")]
    result.among("the peak in runs", peaks, [[gpu["job_memory_peak_mib"]]])

    me = pwd.getpwuid(os.geteuid()).pw_name
    owners = [[process["pid"], process["user"]] for process in status["processes"]]
    result.among("the processes in status", owners, [[[load.process.pid, me]]])
    (usage,) = ask("usage", history, "--json", "-")
    whole = station.gpu_in(station.summary("history"))
    result.figures(usage=usage, energy_j=whole["energy_j"])
    result.among("the user in usage", usage["user"], [me])
    result.around("that user's GPU seconds", 3600 * usage["gpu_hours"], seconds, 1)
    result.around(
        "that user's energy J", usage["energy_j"], whole["energy_j"], whole["energy_j"] / 20
    )
    result.within(
        "that user's peak MiB", usage["memory_peak_mib"], reserved_mib, reserved_mib + CONTEXT_MIB
    )
