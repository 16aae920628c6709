"""Times `runs` and `usage` at two sizes each. Exits with 1 if a target is missed."""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from cluster import Timing, timed
from overhead import GPUS, Bench

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
import lab_week
from restamped import restamped

TAPES = 5000
REPEATS = 5


def median_timing(bench: Bench, *arguments: str | Path) -> Timing:
    timings = [timed([bench.gputape, *arguments], bench.folder / "out") for _ in range(REPEATS)]
    return Timing(*map(statistics.median, zip(*timings)))


def sweep(bench: Bench) -> list[bytes]:
    """Tapes of jobs that `run` recorded for 12 s each, side by side."""
    bench.script()
    folder = bench.folder / "sweep"
    jobs = []
    for gpu in range(GPUS):
        labels = ["--name", f"lr-{gpu}", "--tag", f"gpu={gpu}", "--gpus", str(gpu)]
        job = [f"gpu={gpu}", f"hold={4000 + 1000 * gpu}", f"busy=0.{gpu + 2}", "sleep=12"]
        run = [bench.gputape, "run", "-q", "-o", f"{folder}/", *labels]
        jobs.append(subprocess.Popen([*run, bench.sim / "gputape-sim", "job", *job], env=bench.env))
    assert [job.wait() for job in jobs] == [0] * GPUS
    return [tape.read_bytes() for tape in folder.iterdir()]


def runs(bench: Bench) -> None:
    tapes = sweep(bench)
    times_s = {}
    for count in (TAPES // 4, TAPES):
        folder = bench.folder / f"runs{count}"
        folder.mkdir()
        for number in range(count):
            (folder / f"{number}.tape").write_bytes(restamped(tapes[number % GPUS], number))
        timing = median_timing(bench, "runs", folder, "--sort", "energy")
        assert (bench.folder / "out").read_text().count("lr-") == count
        times_s[count] = timing.wall_s
    bench.show(f"runs: {TAPES} tapes, ranked", timing.wall_s, "s", 1)
    bench.show("  its memory", timing.memory_mib, "MiB", 64)
    bench.show(
        "  over its time for a quarter of them", timing.wall_s / times_s[TAPES // 4], "x", 4.4
    )
    bench.show("  as JSON", median_timing(bench, "runs", folder, "--json", "-").wall_s, "s", 1)

    # As record() and earlier releases leave them.
    for tape in folder.iterdir():
        os.truncate(tape, tape.read_bytes().rindex(b"\xffGTR"))
    first = timed([bench.gputape, "runs", folder], bench.folder / "out")
    bench.show("  with no digests, the first time", first.wall_s, "s")
    bench.show("    its memory", first.memory_mib, "MiB", 64)
    bench.show(
        "  with no digests, from then on", median_timing(bench, "runs", folder).wall_s, "s", 1
    )


def usage(bench: Bench, interval_ms: int) -> None:
    users = [1, 2, 65534] if os.geteuid() == 0 else [os.geteuid()] * 3
    holders = [subprocess.Popen(["sleep", "3600"], user=user) for user in users]
    gpus = lab_week.scenario([holder.pid for holder in holders], GPUS)
    bench.script(gpus=gpus)
    folder = bench.folder / "history"
    try:
        make = [f"{bench.build}/bench/history/make-history", str(folder), "168", str(interval_ms)]
        subprocess.run(make, env=bench.env, check=True)
    finally:
        for holder in holders:
            holder.kill()
    tapes = sorted(folder.iterdir())
    bench.show("usage: the week's tapes", sum(tape.stat().st_size for tape in tapes) / 2**20, "MiB")
    quarter = median_timing(bench, "usage", *tapes[: len(tapes) // 4])
    timing = median_timing(bench, "usage", folder, "--json", "-")
    bench.show(f"  a week of {GPUS} GPUs", timing.wall_s, "s", 1)
    bench.show("  its memory", timing.memory_mib, "MiB")
    bench.show("  over its time for a quarter of it", timing.wall_s / quarter.wall_s, "x", 4.4)
    found = json.loads((bench.folder / "out").read_text())
    if len(found) < len(holders):
        return
    true, _ = lab_week.truth(gpus)
    ranked = sorted(true.values(), key=lambda of: -of["gpu_hours"])
    for key in ("gpu_hours", "idle_gpu_hours", "energy_j"):
        error = max(abs(ours[key] / theirs[key] - 1) for ours, theirs in zip(found, ranked))
        bench.show(f"  worst error of a user's {key}", 100 * error, "%", 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--interval-ms", type=int, default=1000, help="of the week's readings")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_CACHE_HOME"] = folder
        bench = Bench(arguments.build.resolve(), Path(folder))
        runs(bench)
        usage(bench, arguments.interval_ms)
    sys.exit(bench.missed)


if __name__ == "__main__":
    main()
