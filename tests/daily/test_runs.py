"""Naming runs, listing and ranking them, and taking them by name."""

import csv
import io
import json
import os
import subprocess
from datetime import datetime, timedelta

import pytest
from machine import JOB, Machine, python
from restamped import restamped

HOSTILE_NAME = "=1+1\x1b]0;owned\x07<b>"
COUNTING = """
import ctypes, sys, time, gputape
gpu = ctypes.CDLL(sys.argv[1])
lr = float(sys.argv[sys.argv.index("--lr") + 1])
gpu.gputape_sim_hold(0, ctypes.c_double(1000 / lr))
gpu.gputape_sim_busy(0, ctypes.c_double(lr))
for _ in gputape.steps(range(10)):
    gputape.count("tokens", 10 ** (10 * lr))
    time.sleep(0.06)
sys.exit(3 if lr == 0.9 else 0)
"""


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    machine = Machine(tmp_path_factory.mktemp("sweep"))
    (machine.folder / "train.py").write_text(COUNTING)
    train = [machine.interpreter, "train.py", str(machine.sim / "libgputape-simjob.so")]
    for lr, size in [("0.5", "small"), ("0.8", "large"), ("0.2", "small"), ("0.9", "small")]:
        labels = ["--name", f"lr-{lr}", "--tag", f"size={size}", "--tag", "team=a"]
        machine.gputape("run", *labels, *train, "--decay", "0.5", "--lr", lr)
    return machine


def names(machine, *arguments):
    return [run["name"] for run in machine.json("runs", "--json", "-", *arguments)]


def test_the_list_has_what_each_report_has(sweep):
    runs = sweep.json("runs", "--json", "-")
    assert [run["name"] for run in runs] == ["lr-0.9", "lr-0.2", "lr-0.8", "lr-0.5"]
    assert [run["outcome"] for run in runs] == ["failed", *["succeeded"] * 3]
    for run in runs:
        summary = sweep.report(run["name"])
        assert summary == sweep.report(run["path"])
        for key in ("name", "tags", "started_at", "duration_s"):
            assert run[key] == summary[key]
        for key in ("command", "exit_code", "directory"):
            assert run[key] == summary["jobs"][0][key]
        for key in ("job_memory_peak_mib", "energy_j"):
            assert run[key] == summary["total"][key]
        assert run["wasted.time_pct"] == summary["wasted"]["time_pct"]
        assert run["counts.tokens.per_s"] == summary["counts"]["tokens"]["per_s"]
        assert run["steps.per_s"] == pytest.approx(10 / summary["duration_s"])


def test_the_best_comes_first_and_a_failed_run_never_wins(sweep):
    assert names(sweep, "--sort", "throughput") == ["lr-0.8", "lr-0.5", "lr-0.2", "lr-0.9"]
    assert names(sweep, "--sort", "memory") == ["lr-0.8", "lr-0.5", "lr-0.2", "lr-0.9"]
    assert names(sweep, "--sort", "memory", "--reverse")[:3] == ["lr-0.2", "lr-0.5", "lr-0.8"]
    assert names(sweep, "--sort", "name") == ["lr-0.2", "lr-0.5", "lr-0.8", "lr-0.9"]
    by_any = sweep.json("runs", "--sort", "total.metrics.job_memory_mib.max", "--json", "-")
    assert [round(run["job_memory_mib.max"]) for run in by_any] == [1250, 2000, 5000, 1112]
    assert "The last one is not ranked" in sweep.gputape("runs", "--sort", "energy").stdout
    result = sweep.gputape("runs", "--sort", "speed")
    assert (result.returncode, "throughput" in result.stderr) == (2, True)


def test_filters(sweep):
    assert names(sweep, "--name", "*0.[25]") == ["lr-0.2", "lr-0.5"]
    assert names(sweep, "--tag", "size=l*", "--tag", "team=a") == ["lr-0.8"]
    assert names(sweep, "--tag", "size=large", "--tag", "team=b") == []
    assert len(names(sweep, "--since", "1h")) == len(names(sweep, "--since", "2020-01-01")) == 4
    assert names(sweep, "--since", "1ms") == []
    assert sweep.gputape("runs", "--since", "7").returncode == 2


def test_only_what_differs_is_in_the_rows(sweep):
    table, notes = sweep.gputape("runs", "--name", "lr-0.[58]").stdout.split("\n\n")
    assert [row.split("  ")[-1] for row in table.splitlines()] == [
        "Differs by",
        "--lr 0.8 [size=large]",
        "--lr 0.5 [size=small]",
    ]
    assert "tokens/s" in table
    assert "train.py" in notes and "--decay 0.5" in notes and "--lr" not in notes


def test_compare_and_check_take_names(sweep):
    found = sweep.json("compare", "lr-0.5", "lr-0.8", "lr-0.2", "--json", "-")
    pairs = [found, *found["others"]]
    assert [(of["a"]["name"], of["b"]["name"]) for of in pairs] == [
        ("lr-0.5", "lr-0.8"),
        ("lr-0.5", "lr-0.2"),
    ]
    assert [of["figures"]["job_memory_peak_mib"]["b"] for of in pairs] == [1250, 5000]
    text = sweep.gputape("compare", "lr-0.5", "lr-0.8", "lr-0.2", "lr-0.9").stdout
    assert "B  lr-0.8: --lr 0.8 [size=large]" in text
    assert all(f"{mib} MiB" in text for mib in ("2,000", "1,250", "5,000", "1,112"))
    assert "D failed" in text
    limit = ["check", "--max", "job_memory_peak_mib", "--baseline", "lr-0.5"]
    assert [sweep.gputape(*limit, name).returncode for name in ("lr-0.8", "lr-0.2")] == [0, 1]
    assert "no run of that name" in sweep.gputape("report", "lr-7").stderr


def test_tapes_without_a_digest_give_the_same_list_and_are_remembered(sweep, machine):
    folder = machine.folder / "gputape-runs"
    folder.mkdir()
    for tape in (sweep.folder / "gputape-runs").iterdir():
        data = tape.read_bytes()
        (folder / tape.name).write_bytes(data[: data.rindex(b"\xffGTR")])
    (folder / "broken.tape").write_text("no tape")
    expected = sweep.json("runs", "--json", "-")
    assert machine.json("runs", "--json", "-") == expected
    (cache,) = (machine.folder / ".cache/gputape/runs").iterdir()
    cache.write_text(cache.read_text().replace("lr-0.2", "from the cache"))
    assert "from the cache" in names(machine)
    for tape in folder.iterdir():
        os.utime(tape, (1, 1))
    assert "lr-0.2" in names(machine)
    cache.write_text("1\t{ damaged")
    result = machine.gputape("runs", "--json", "-")
    assert json.loads(result.stdout) == expected
    assert "broken.tape" in result.stderr


def test_the_ranks_of_a_run_are_one_row_and_one_name(machine):
    machine.script(gpus=[{"count": 2}])
    ranks = []
    for rank in "01":
        place = {"RANK": rank, "LOCAL_RANK": rank, "WORLD_SIZE": "2", "MASTER_PORT": "29500"}
        job = [*JOB, f"gpu={rank}", "hold=100", "sleep=1"]
        run = [machine.executable, "run", "--name", "pair", *job]
        ranks.append(machine.spawn(*run, env={**machine.env, **place}))
    assert [rank.wait() for rank in ranks] == [0, 0]
    (run,) = machine.json("runs", "--json", "-")
    assert run["job_memory_peak_mib"] == 200
    (machine.folder / "pair").mkdir()
    assert len(machine.report("pair")["jobs"]) == 2


def test_a_run_does_not_win_by_its_neighbours_work(machine):
    machine.script(gpus=[{}, {"neighbours": [{"timeline": [{"memory_mib": 900, "busy": 0.6}]}]}])
    for gpu, name in enumerate(["alone", "shared"]):
        machine.gputape(
            "run", "--name", name, *JOB, f"gpu={gpu}", "hold=9", "busy=0.3", "sleep=1.2"
        )
    alone, shared = machine.json("runs", "--sort", "utilization", "--json", "-")
    assert (alone["name"], alone["unsure"]) == ("alone", [])
    assert {"utilization_pct.mean", "wasted.time_pct"} <= set(shared["unsure"])


def test_a_run_that_goes_on_or_was_cut_off_says_so(machine):
    wrapper = machine.start("--name", "long", *JOB, "hold=10", "print=ready", "sleep=100")
    while not (runs := json.loads(machine.gputape("runs", "--json", "-").stdout or "[]")):
        continue
    assert runs[0]["outcome"] == "running"
    for process in (wrapper.recorder, wrapper, wrapper.job):
        process.kill()
    wrapper.wait()
    assert machine.json("runs", "--json", "-")[0]["outcome"] == "cut_off"


def test_names_and_tags_stay_text_and_keep_no_secret(machine):
    labels = [
        "--name",
        HOSTILE_NAME,
        "--tag",
        f"@{HOSTILE_NAME[1:]}=-2+3",
        "--tag",
        "hf_token=abc1",
    ]
    outputs = [machine.gputape("run", *labels, "true", HOSTILE_NAME).stderr]
    machine.gputape("run", "true")
    for command in (["runs"], ["report", HOSTILE_NAME], ["compare", *[HOSTILE_NAME] * 3]):
        outputs.append(machine.gputape(*command).stdout)
    table = machine.gputape("runs", "--csv", "-").stdout
    for text in (*outputs, table):
        assert "\\x1b]0;owned" in text and "\x1b" not in text and "abc1" not in text
    cells = [cell for row in csv.reader(io.StringIO(table)) for cell in row]
    assert [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))] == []
    assert machine.report(HOSTILE_NAME)["tags"]["hf_token"] == "***"
    for bad in (["--tag", "lr"], ["--tag", "=1"], ["--name", "x" * 300], ["--name", "-q"]):
        assert machine.gputape("run", *bad, "true").returncode == 125


def test_a_list_replaces_only_an_earlier_one(sweep):
    (sweep.folder / "notes.csv").write_text("name,score\n")
    assert sweep.gputape("runs", "--csv", "notes.csv").returncode == 2
    for _ in range(2):
        assert sweep.gputape("runs", "--csv", "all.csv", "--json", "all.json").returncode == 0


def test_record_takes_a_name_and_tags(machine):
    program = """
import gputape
for lr in (0.1, 0.2):
    with gputape.record(name=f"lr-{lr}", tags={"lr": lr}): pass
for bad in ({"name": 3}, {"tags": ["a"]}, {"tags": {"": 1}}):
    try: gputape.record(**bad)
    except (TypeError, ValueError): print("refused")
"""
    assert machine.call(*python(program)).stdout.split() == ["refused"] * 3
    runs = machine.json("runs", "--json", "-")
    assert [(run["name"], run["tags"]) for run in runs] == [
        ("lr-0.2", {"lr": "0.2"}),
        ("lr-0.1", {"lr": "0.1"}),
    ]


def test_the_commit_is_gits_in_each_kind_of_checkout(machine):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        return machine.call("git", *identity, *arguments, check=True).stdout.strip()

    def commit_seen_in(folder):
        (machine.folder / folder).mkdir(exist_ok=True)
        result = machine.gputape("run", "--json", "-", "sleep", "0.1", cwd=machine.folder / folder)
        return json.loads(result.stdout)["jobs"][0]["git_commit"]

    git("init", "repo")
    assert commit_seen_in("repo") is None
    git("-C", "repo", "commit", "--allow-empty", "-m", "first")
    first = git("-C", "repo", "rev-parse", "HEAD")
    assert commit_seen_in("repo/below") == first
    git("-C", "repo", "worktree", "add", "../other")
    git("-C", "other", "commit", "--allow-empty", "-m", "second")
    git("-C", "repo", "pack-refs", "--all")
    assert commit_seen_in("other") == git("-C", "other", "rev-parse", "HEAD") != first
    git("-C", "repo", "checkout", "--detach")
    assert commit_seen_in("repo") == first
    assert (
        f"[commit {first[:7]}]"
        in machine.gputape("runs", *machine.folder.glob("*/gputape-runs")).stdout
    )
    assert first[:12] in machine.gputape("report", "repo/below/gputape-runs").stdout


def test_a_copy_that_was_made_later_has_its_own_time(sweep, machine):
    tape = next((sweep.folder / "gputape-runs").iterdir())
    (machine.folder / "later.tape").write_bytes(restamped(tape.read_bytes(), 5))
    (run,) = machine.json("runs", "later.tape", "--json", "-")
    assert run["started_at"] == machine.report("later.tape")["started_at"]


@pytest.mark.parametrize(
    ("part", "begins", "hours"),
    [
        (["--from", "23:00", "--to", "1:30"], "2026-01-06 23:00", 2.5),
        (["--from", "2026-01-05 22:15", "--to", "2026-01-06T00:15:00"], "2026-01-05 22:15", 2),
        (["--from", "2026-01-07"], "2026-01-07 00:00", 4),
        (["--from", "2026-01-06T12:00Z", "--to", "18h"], "2026-01-06 13:00", 1),
        (["--to", "21:00"], "2026-01-05 20:00", 25),
    ],
)
def test_from_and_to_take_clock_times(machine, part, begins, hours):
    machine.env["TZ"] = "Europe/Berlin"
    times = [datetime(2026, 1, 5, 20) + timedelta(minutes=minute) for minute in range(32 * 60 + 1)]
    rows = [f"{time:%Y/%m/%d %H:%M:%S}.000, 0, 50 %" for time in times]
    log = "\n".join(["timestamp, index, utilization.gpu [%]", *rows])
    summary = json.loads(machine.gputape("report", "-", "--json", "-", *part, input=log).stdout)
    utc = datetime.fromisoformat(begins) - timedelta(hours=1)
    assert summary["started_at"] == f"{utc:%Y-%m-%dT%H:%M}:00.000Z"
    assert summary["duration_s"] == 3600 * hours


def test_a_clock_time_outside_the_run_is_refused_with_its_extent(sweep):
    started = datetime.fromisoformat(sweep.report("lr-0.5")["started_at"].removesuffix("Z"))

    def clock(after_s):
        return f"{started + timedelta(seconds=after_s):%H:%M:%S.%f}"[:-3]

    sweep.env["TZ"] = "UTC"
    for part, code, words in [
        (["--from", "2099-01-01"], 1, "past the end: the recording is"),
        (["--to", "2001-01-01 10:00"], 1, "before the start"),
        (["--from", clock(0.3), "--to", clock(0.1)], 2, "later than --from"),
        (["--from", "noon"], 2, "such as 14:30"),
        (["--from", "25:61"], 2, "such as 14:30"),
    ]:
        result = sweep.gputape("report", "lr-0.5", *part, stdin=subprocess.DEVNULL)
        assert (result.returncode, words in result.stderr) == (code, True), result.stderr
