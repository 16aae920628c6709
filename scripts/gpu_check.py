"""Runs a PyTorch job under gputape, and checks the summary against torch and nvidia-smi.

Needs a GPU that nobody else is using, and no network. It changes no setting of the card.
Exits with 0 if all agree, 1 if not, and 3 if it cannot check.
"""

from __future__ import annotations

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
GPUTAPE = str(HERE / "bin/gputape")
# The driver's figure has the CUDA context and the libraries' kernels on top of torch's.
CONTEXT_MIB = 1500


class Check(NamedTuple):
    name: str
    ours: float | None
    lowest: float
    highest: float

    def passes(self) -> bool:
        return self.ours is not None and self.lowest <= self.ours <= self.highest


class SmiRow(NamedTuple):
    unix_s: float
    utilization_pct: float
    used_mib: float
    power_w: float


def read_smi(log: Path, uuid: str) -> list[SmiRow]:
    """Read here and not by gputape, so that the check is independent of it."""
    rows = []
    for cells in (line.split(", ") for line in log.read_text().splitlines()):
        if len(cells) == 5 and cells[1] == uuid and "[" not in "".join(cells):
            unix_s = datetime.strptime(cells[0], "%Y/%m/%d %H:%M:%S.%f").timestamp()
            rows.append(SmiRow(unix_s, *map(float, cells[2:])))
    return rows


def report(tape: Path, *options: str) -> Any:
    return json.loads(subprocess.check_output([GPUTAPE, "report", tape, "--json", "-", *options]))


def around(name: str, ours: float | None, theirs: float, slack: float) -> Check:
    return Check(name, ours, theirs - slack, theirs + slack)


def compare(out: Path) -> list[Check]:
    job = json.loads((out / "job.json").read_text())
    whole = report(out / "job.tape")
    started_s = datetime.fromisoformat(whole["started_at"].replace("Z", "+00:00")).timestamp()
    began_s, ended_s = job["began_unix_s"], job["ended_unix_s"]
    limits = ["--from", f"{began_s - started_s:.3f}s", "--to", f"{ended_s - started_s:.3f}s"]
    used = [gpu for gpu in report(out / "job.tape", *limits)["gpus"] if gpu["used_by_job"]]
    if len(used) != 1:
        return [Check("GPUs that the job was seen on", len(used), 1, 1)]
    (gpu,) = used
    rows = [row for row in read_smi(out / "smi.csv", gpu["uuid"]) if began_s < row.unix_s < ended_s]
    if not rows:
        return [Check("rows that nvidia-smi gave", 0, 1, float("inf"))]

    busy_pct = gpu["metrics"].get("utilization_pct", {}).get("mean")
    used_mib = gpu["metrics"].get("memory_used_mib", {}).get("max")
    reserved_mib = job["reserved_mib"]
    smi_j = statistics.mean(row.power_w for row in rows) * (ended_s - began_s)
    smi_pct = statistics.mean(row.utilization_pct for row in rows)
    peak_mib = gpu["job_memory_peak_mib"]
    return [
        Check("job peak MiB, by torch", peak_mib, reserved_mib, reserved_mib + CONTEXT_MIB),
        around("device peak MiB, by nvidia-smi", used_mib, max(row.used_mib for row in rows), 2),
        around("utilization %, by the job", busy_pct, 100 * job["busy_s"] / (ended_s - began_s), 5),
        around("utilization %, by nvidia-smi", busy_pct, smi_pct, 3),
        around("energy J, by nvidia-smi's power", gpu["energy_j"], smi_j, 0.05 * smi_j),
    ]


def record(out: Path, job: Path) -> bool:
    query = "--query-gpu=timestamp,uuid,utilization.gpu,memory.used,power.draw"
    run = [GPUTAPE, "run", "-o", str(out / "job.tape"), sys.executable, str(job)]
    with (out / "smi.csv").open("w") as log:
        command = ["nvidia-smi", query, "--format=csv,noheader,nounits", "-lms", "100"]
        with subprocess.Popen(command, stdout=log) as smi:
            try:
                return subprocess.run([*run, out / "job.json"]).returncode == 0
            finally:
                smi.terminate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, help="a folder for the tape and logs")
    parser.add_argument("--job", type=Path, default=HERE / "gpu_check_job.py")
    arguments = parser.parse_args()
    if not shutil.which("nvidia-smi"):
        print("Cannot check: nvidia-smi is not on PATH.")
        return 3
    out = arguments.out or Path(tempfile.mkdtemp(prefix="gpu-check-"))
    out.mkdir(parents=True, exist_ok=True)
    subprocess.run([GPUTAPE, "doctor", "--json", out / "doctor.json"], check=True)
    if not record(out, arguments.job):
        print(f"Cannot check: the job failed. Does {sys.executable} have PyTorch with CUDA?")
        return 3
    checks = compare(out)
    for check in checks:
        expected = f"expected {check.lowest:.1f} to {check.highest:.1f}"
        print(f"{'ok' if check.passes() else 'DIFFERS':<8}{check.name}: {check.ours}, {expected}")
    print(f"The tape and logs are in {out}")
    return 0 if all(check.passes() for check in checks) else 1


if __name__ == "__main__":
    sys.exit(main())
