"""The GPU under test, and how a part starts programs on it."""

from __future__ import annotations

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import psutil

from hardware.result import CannotCheck

NOBODY = 65534
# A display server takes less.
MOST_USED_MIB, MOST_BUSY_PCT = 1024, 10


@dataclass(frozen=True)
class Station:
    pack: Path
    work: Path
    uuid: str
    is_short: bool
    is_simulated: bool
    own_job: Path | None = None
    user: int | None = None

    def seconds(self, full: float, short: float) -> float:
        return short if self.is_short else full

    def tape(self, name: str) -> Path:
        return self.work / "tapes" / f"{name}.tape"

    def log(self, name: str) -> Path:
        return self.work / "logs" / name

    def await_free_gpu(self, seconds: float) -> None:
        """Parts fill the GPU's memory and make it fault, which would hurt anyone else on it."""
        status = [str(self.pack / "bin/gputape"), "status", "--json", "--gpus", self.uuid]
        cure = "name a free, whole GPU in CUDA_VISIBLE_DEVICES"
        deadline = time.monotonic() + seconds
        while True:
            (gpu,) = json.loads(subprocess.check_output(status))
            used_mib, busy_pct = gpu["memory_used_mib"], gpu["utilization_pct"]
            if used_mib is None or busy_pct is None:
                raise CannotCheck(f"GPU {gpu['index']} does not tell whether it is in use; {cure}")
            if used_mib <= MOST_USED_MIB and busy_pct <= MOST_BUSY_PCT:
                return
            if time.monotonic() > deadline:
                use = f"{used_mib} MiB, {busy_pct}%"
                raise CannotCheck(f"GPU {gpu['index']} is in use ({use}); {cure}")
            time.sleep(0.1)

    def job(self, script: str | Path, *arguments: object) -> list[str]:
        stand_in = [self.pack / "rehearsal/on_simulator.py"] if self.is_simulated else []
        command = [sys.executable, *stand_in, self.pack / "jobs" / script, *arguments]
        return [str(word) for word in command]

    def recorded(self, name: str, job: Sequence[str], *options: str) -> list[str]:
        gputape = str(self.pack / "bin/gputape")
        return [gputape, "run", "-o", str(self.tape(name)), *options, "--", *job]

    def start(self, name: str, command: Sequence[str], **changes: Any) -> Program:
        """Standard error is a file, since gputape reads a job's error only from one."""
        options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        if self.user is not None:
            options.update(user=self.user, group=self.user, extra_groups=[])
        log = self.log(f"{name}.log")
        with log.open("w") as errors:
            options.update(cwd=self.work / "scratch", text=True, stderr=errors, **changes)
            return Program(subprocess.Popen(command, **options), log)

    def summary(self, name: str, between_unix_s: Sequence[float] = ()) -> Any:
        command = [str(self.pack / "bin/gputape"), "report", str(self.tape(name)), "--json", "-"]
        whole = json.loads(subprocess.check_output(command))
        if not between_unix_s:
            return whole
        began_s = datetime.fromisoformat(whole["started_at"].replace("Z", "+00:00")).timestamp()
        from_s, to_s = (f"{unix_s - began_s:.3f}s" for unix_s in between_unix_s)
        return json.loads(subprocess.check_output([*command, "--from", from_s, "--to", to_s]))

    def gpu_in(self, summary: Any) -> Any:
        (gpu,) = (gpu for gpu in summary["gpus"] if gpu["uuid"] == self.uuid)
        return gpu


@dataclass(frozen=True)
class Program:
    """A job that answers in lines of JSON."""

    process: subprocess.Popen[str]
    log: Path

    def tell(self, action: str, **arguments: object) -> None:
        print(json.dumps([action, arguments]), file=self.process.stdin, flush=True)

    def answer(self) -> Any:
        # Frameworks print too.
        for line in self.process.stdout or ():
            if line.startswith('{"answer":'):
                return json.loads(line)["answer"]
        raise self.failure()

    def ask(self, action: str, **arguments: object) -> Any:
        self.tell(action, **arguments)
        return self.answer()

    def wait(self) -> int:
        self.process.communicate()
        return self.process.returncode

    def finish(self) -> None:
        if self.wait() != 0:
            raise self.failure()

    def failure(self) -> CannotCheck:
        code = self.process.wait()
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if "Error" in line and not line.startswith(" ")]
        last = (errors or lines or ["nothing"])[-1]
        return CannotCheck(f"its job ended with code {code}, and said in {self.log.name}: {last}")

    def recorder(self) -> psutil.Process:
        for child in psutil.Process(self.process.pid).children():
            if child.name() == "gputape-record":
                return child
        raise CannotCheck(f"gputape started no recorder; see {self.log.name}")


def statistic(gpu: Any, metric: str, name: str = "mean") -> float | None:
    value: float | None = gpu["metrics"].get(metric, {}).get(name)
    return value


def troubles(summary: Any) -> list[Any]:
    """Importing a framework can itself be a slow start of so short a job."""
    findings = [of for of in summary["findings"] if of["severity"] == "trouble"]
    return [finding for finding in findings if finding["kind"] != "slow_start"]
