"""The report, and the few files that the check leaves. They are whole after every part."""

from __future__ import annotations

import gzip
import io
import json
import tarfile
from pathlib import Path
from typing import Any

from hardware.scenario import scenario_from

FILES = (
    "report.txt",
    "results.json",
    "doctor.json",
    "simulator.json",
    "traces.csv.gz",
    "tapes.tar.gz",
    "logs.tar.gz",
)
MOST_BYTES = 16 << 20
MOST_LOG_BYTES = 512 << 10


def text_of(name: str, result: dict[str, Any]) -> str:
    lines = [f"{name} ({result['seconds']:.0f} s)"]
    for check in result["checks"]:
        word = "ok" if check["passes"] else "DIFFERS"
        seen = json.dumps(check["seen"])
        lines.append(f"{word:<8}{check['name']}: {seen}, expected {check['expected']}")
    lines += [f"{'':<8}{note}" for note in result["notes"]]
    if result["failure"]:
        lines.append(f"CUT OFF {result['failure']}")
    printable = ("".join(c if c.isprintable() else "?" for c in line) for line in lines)
    return "\n".join(printable) + "\n"


def archive_of(members: dict[str, bytes]) -> bytes:
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", compresslevel=6) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return data.getvalue()


class Output:
    def __init__(self, folder: Path, work: Path, doctor: Any, machine: dict[str, Any]) -> None:
        self.folder, self.work, self.machine = folder, work, machine
        self.parts: dict[str, Any] = {}
        self.left_out: set[str] = set()
        self.report = ""
        folder.mkdir(parents=True, exist_ok=True)
        self.write_json("doctor.json", doctor)
        if machine["simulated"]:
            self.say("A rehearsal: the GPU and all figures are SIMULATED.")
        self.say(", ".join(f"{key}: {value}" for key, value in machine.items()) + "\n")

    def write(self, name: str, content: bytes) -> None:
        if len(content) > MOST_BYTES:
            self.left_out.add(name)
            return
        draft = self.folder / "draft"
        draft.write_bytes(content)
        draft.replace(self.folder / name)

    def write_json(self, name: str, value: object) -> None:
        self.write(name, json.dumps(value, indent=1).encode())

    def write_archive(self, kind: str, most_bytes_each: int | None = None) -> None:
        members = {}
        for path in sorted((self.work / kind).iterdir()):
            content = path.read_bytes()
            if most_bytes_each and len(content) > most_bytes_each:
                self.left_out.add(f"the start of {path.name}")
                content = content[-most_bytes_each:]
            members[f"{kind}/{path.name}"] = content
        while len(packed := archive_of(members)) > MOST_BYTES:
            largest = max(members, key=lambda name: len(members[name]))
            self.left_out.add(largest)
            del members[largest]
        self.write(f"{kind}.tar.gz", packed)

    def say(self, text: str) -> None:
        self.report += text + "\n"
        self.write("report.txt", self.report.encode())
        print(text, flush=True)

    def add(self, name: str, result: dict[str, Any]) -> None:
        self.parts[name] = result
        self.write_json("results.json", {"machine": self.machine, "parts": self.parts})
        self.write_json("simulator.json", scenario_from(self.machine, self.parts))
        self.write_archive("tapes")
        self.write_archive("logs", MOST_LOG_BYTES)
        traces = self.work / "traces.csv"
        if traces.exists():
            self.write("traces.csv.gz", gzip.compress(traces.read_bytes(), 6))
            traces.unlink()
        self.say(text_of(name, result))

    def finish(self) -> int:
        """Gives the exit code."""
        passes = [check["passes"] for part in self.parts.values() for check in part["checks"]]
        unfinished = [name for name, part in self.parts.items() if part["failure"]]
        if self.left_out:
            self.say(f"Left out, for its size: {', '.join(sorted(self.left_out))}.")
        self.say(f"{sum(passes)} of {len(passes)} checks agree.")
        if unfinished:
            self.say(f"These parts did not finish: {', '.join(unfinished)}.")
        self.say(f"The results, tapes and logs are in {self.folder}")
        return 1 if not all(passes) else 3 if unfinished else 0
