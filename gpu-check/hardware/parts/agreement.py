"""A job of known memory and duty cycle, against its own account and against nvidia-smi."""

from __future__ import annotations

import json
import shutil
import statistics
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from hardware.result import CannotCheck, Result
from hardware.station import Program, Station, statistic


class SmiRow(NamedTuple):
    unix_s: float
    utilization_pct: float
    used_mib: float
    power_w: float


def start_smi(station: Station, name: str) -> Program | None:
    """It logs to NAME.csv ten times a second."""
    if not shutil.which("nvidia-smi"):
        return None
    query = "--query-gpu=timestamp,uuid,utilization.gpu,memory.used,power.draw"
    command = ["nvidia-smi", "-i", station.uuid, query, "--format=csv,noheader,nounits"]
    with station.log(f"{name}.csv").open("w") as log:
        return station.start(name, [*command, "-lms", "100"], stdout=log)


def read_smi(log: Path) -> list[SmiRow]:
    """Read here and not by gputape, so that the check is independent of it."""
    rows = []
    # The last line may be cut off.
    for cells in (line.split(", ") for line in log.read_text().split("\n")[:-1]):
        if len(cells) == 5 and "[" not in "".join(cells):
            unix_s = datetime.strptime(cells[0], "%Y/%m/%d %H:%M:%S.%f").timestamp()
            rows.append(SmiRow(unix_s, *map(float, cells[2:])))
    return rows


def run(station: Station, result: Result) -> None:
    smi = start_smi(station, "agreement-smi")
    account = station.log("agreement.json")
    if station.own_job:
        job = station.job(station.own_job, account)
    else:
        job = station.job("duty_cycle.py", account, int(station.seconds(16, 4)))
    station.start("agreement", station.recorded("agreement", job)).finish()

    own = json.loads(account.read_text())
    began_s, ended_s = own["began_unix_s"], own["ended_unix_s"]
    gpu = station.gpu_in(station.summary("agreement", (began_s, ended_s)))
    busy_pct = statistic(gpu, "utilization_pct")
    result.among("the job is seen on its GPU", gpu["used_by_job"], [True])
    result.job_memory("job peak MiB, by torch", gpu, own["reserved_mib"])
    duty_pct = 100 * own["busy_s"] / (ended_s - began_s)
    result.around("utilization %, by the job", busy_pct, duty_pct, 5)
    result.figures(missing=gpu["missing"], rejected=gpu["rejected"])

    if smi is None:
        raise CannotCheck("nvidia-smi is not on PATH")
    smi.process.terminate()
    smi.wait()
    logged = read_smi(station.log("agreement-smi.csv"))
    rows = [row for row in logged if began_s < row.unix_s < ended_s]
    if not rows:
        raise CannotCheck("nvidia-smi gave no rows; see agreement-smi.csv")
    used_mib = statistic(gpu, "memory_used_mib", "max")
    result.around("device peak MiB, by nvidia-smi", used_mib, max(of.used_mib for of in rows), 2)
    smi_pct = statistics.mean(row.utilization_pct for row in rows)
    result.around("utilization %, by nvidia-smi", busy_pct, smi_pct, 3)
    smi_j = statistics.mean(row.power_w for row in rows) * (ended_s - began_s)
    result.around("energy J, by nvidia-smi's power", gpu["energy_j"], smi_j, 0.05 * smi_j)
