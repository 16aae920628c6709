"""Measures importing and reporting long runs, beside DuckDB. Exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb
import pandas
from overhead import GPUS, Bench

REPO = Path(__file__).resolve().parents[1]
DAY_ROWS = GPUS * 24 * 36_000
ROUNDS = 5
READINGS = "columns('utilization|memory|power|temperature')"
# The allocator's pages, and a level of rollups more, move the peak by less than this.
MEMORY_NOISE_MIB = 1


@dataclass
class Cost:
    wall_s: float
    cpu_s: float


def cpu_so_far_s() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def in_duckdb(query: str) -> list[tuple[float, ...]]:
    with duckdb.connect() as connection:
        connection.execute("set enable_progress_bar = false")
        return connection.execute(query).fetchall()


class Importing:
    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.folder = bench.folder

    def gputape(self, *arguments: object) -> str:
        command = [self.bench.gputape, *map(str, arguments)]
        result = subprocess.run(command, env=self.bench.env, capture_output=True, text=True)
        if result.returncode != 0:
            sys.exit(result.stderr)
        return result.stdout

    def make(self, name: str, hours: float, *options: str) -> Path:
        path = self.folder / name
        sizes = ["--gpus", str(GPUS), "--hours", str(hours)]
        subprocess.run([self.bench.build / "bench/make-tape", path, *sizes, *options], check=True)
        return path

    def imported(self, log: Path, *options: str) -> Path:
        tape = self.folder / f"{log.name}.tape"
        tape.unlink(missing_ok=True)
        self.gputape("import", log, "-o", tape, *options)
        return tape

    def race(self, tasks: dict[str, Callable[[], object]]) -> list[Cost]:
        """The best of each. They take turns, so that a busy moment does not hit just one."""
        best = [Cost(float("inf"), float("inf")) for _ in tasks]
        for _ in range(ROUNDS):
            for cost, task in zip(best, tasks.values()):
                started, cpu_s = time.perf_counter(), cpu_so_far_s()
                task()
                cost.wall_s = min(cost.wall_s, time.perf_counter() - started)
                cost.cpu_s = min(cost.cpu_s, cpu_so_far_s() - cpu_s)
        for name, cost in zip(tasks, best):
            self.bench.show(name, cost.wall_s, f"s ({cost.cpu_s:.2f} s of CPU)")
        return best

    def import_peak_mib(self, log: Path) -> float:
        """From /proc, as a child's rusage would take in the size of this Python."""
        command = [self.bench.gputape, "import", str(log), "-o", str(self.folder / "peak.tape")]
        peak_kib = 0
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
            while process.poll() is None:
                with contextlib.suppress(OSError, IndexError):
                    status = Path(f"/proc/{process.pid}/status").read_text()
                    peak_kib = int(status.split("VmHWM:")[1].split()[0])
                time.sleep(0.001)
        return peak_kib / 1024

    def import_a_day(self) -> Path:
        day, tenth = self.make("day.csv", 24), self.make("tenth.csv", 2.4)
        print(f"A day of {GPUS} GPUs at 10 Hz: {DAY_ROWS:,} rows, {day.stat().st_size:,} bytes")
        ours, of_tenth, scan, _ = self.race(
            {
                "gputape import": lambda: self.imported(day),
                "  a tenth of the rows": lambda: self.imported(tenth),
                "DuckDB, scanning the CSV": lambda: in_duckdb(
                    f"select max(columns(*)) from '{day}'"
                ),
                "DuckDB, loading it into a table": lambda: in_duckdb(
                    f"create table day as from '{day}'"
                ),
            }
        )
        show = self.bench.show
        show("Import over DuckDB's scan", ours.wall_s / scan.wall_s, "times", 1)
        show("Ten times the rows take", ours.wall_s / of_tenth.wall_s, "times", 11)
        peak_mib = self.import_peak_mib(day)
        show("Memory of the import", peak_mib, "MiB", 100)
        show("  over a tenth's", peak_mib - self.import_peak_mib(tenth), "MiB", MEMORY_NOISE_MIB)
        return day

    def report_a_day(self, log: Path) -> None:
        tape, parquet = self.imported(log), self.folder / "day.parquet"
        rows = f"from read_csv('{log}', normalize_names = true)"
        in_duckdb(f"copy ({rows}) to '{parquet}' (compression zstd)")
        figures = f"select avg({READINGS}), max({READINGS}) from '{parquet}' group by _index"
        ours, theirs = self.race(
            {
                "gputape report": lambda: self.gputape("report", tape),
                "DuckDB, mean and maximum from Parquet": lambda: in_duckdb(figures),
            }
        )
        self.bench.show("Report over DuckDB", ours.wall_s / theirs.wall_s, "times", 1)
        self.bench.show("Bytes a value, the tape", tape.stat().st_size / (5 * DAY_ROWS), "")
        self.bench.show("  DuckDB's Parquet", parquet.stat().st_size / (5 * DAY_ROWS), "")

        power = json.loads(self.gputape("report", tape, "--json", "-"))["total"]["metrics"][
            "power_w"
        ]
        ((count, mean, most),) = in_duckdb(
            f"select count(*), avg(powerdraw_w), max(powerdraw_w) from '{parquet}'"
        )
        if (power["count"], power["max"]) != (count, most) or abs(power["mean"] / mean - 1) > 0.005:
            sys.exit(f"gputape and DuckDB disagree: {power} against {count, mean, most}")

    def report_a_week(self) -> None:
        print(f"A week of {GPUS} GPUs, in the recorder's blocks of one second")
        week = self.make("week.tape", 7 * 24)
        (cost,) = self.race({"gputape report": lambda: self.gputape("report", week)})
        self.bench.show("  with a pause every half hour", cost.wall_s, "s", 1)
        week = self.make("week.tape", 7 * 24, "--starved")
        self.race({"  with a wait in every step": lambda: self.gputape("report", week)})
        week.unlink()

    def values_of(self, tape: Path) -> tuple[pandas.DataFrame, int]:
        """No more columns than the log had, and how many readings they hold."""
        self.gputape("export", tape, "-o", self.folder / "values.csv")
        table = pandas.read_csv(self.folder / "values.csv", parse_dates=["time"])
        table = table.drop(columns=["elapsed_s", "host", "uuid", "simulated"])
        table = table.dropna(axis="columns", how="all")
        return table, int(table.drop(columns=["time", "index"], errors="ignore").count().sum())

    def real_logs(self, folder: Path) -> None:
        if not folder.is_dir():
            print(f"The real logs are not in {folder}, so their size is not measured")
            return
        tape_bytes = parquet_bytes = values = 0
        for name, options in json.loads(
            (REPO / "tests/support/real_logs.json").read_text()
        ).items():
            tape = self.imported(folder / name, *options)
            table, count = self.values_of(tape)
            tape_bytes += tape.stat().st_size
            parquet_bytes += len(table.to_parquet(compression="zstd", index=False))
            values += count
        print(f"The real logs: {values:,} values")
        self.bench.show("Bytes a value, the tapes", tape_bytes / values, "")
        self.bench.show("  pandas' zstd Parquet", parquet_bytes / values, "")
        self.bench.show("Tapes over Parquet", tape_bytes / parquet_bytes, "times", 1)

    def live_recording(self, seconds: float) -> None:
        print(f"A recording of {GPUS} simulated GPUs for {seconds:g} s")
        self.bench.script()
        tape = self.folder / "live.tape"
        self.gputape("run", "-q", "-o", tape, *self.bench.job(seconds))
        self.bench.show("Bytes a value", tape.stat().st_size / self.values_of(tape)[1], "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    print(f"DuckDB {duckdb.__version__}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(build, Path(folder))
        importing = Importing(bench)
        importing.report_a_day(importing.import_a_day())
        importing.report_a_week()
        importing.real_logs(REPO.parent / "shared/logs")
        importing.live_recording(60)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
