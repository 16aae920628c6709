"""Steps and spans from Python, under `gputape run` and `gputape.record`."""

import json
import subprocess
import sys

import psutil
import pytest
from machine import GPUTAPE, SIM, is_gone, python
from tape_reader import read_tape

PRELUDE = f"""
import ctypes, json, os, signal, sys, threading, time
import gputape
_gpu = ctypes.CDLL("{SIM}/libgputape-simjob.so")
def hold(mib): _gpu.gputape_sim_hold(0, ctypes.c_double(mib))
def busy(share): _gpu.gputape_sim_busy(0, ctypes.c_double(share))
def show(value): print(json.dumps(value), flush=True)
def children():
    return [int(pid) for pid in open(f"/proc/self/task/{{os.getpid()}}/children").read().split()]
"""


def job(program):
    return python(PRELUDE + program)


def shown(machine, program, launcher=(), warnings=0):
    """What the program passed to `show`."""
    result = machine.call(*launcher, *job(program))
    assert result.returncode == 0, result.stderr
    assert len(result.stderr.splitlines()) == warnings, result.stderr
    return json.loads(result.stdout)


def counts(summary):
    return {span["name"]: span["count"] for span in summary["spans"]}


def test_epochs_match_the_truth_and_leave_out_validation(machine):
    program = """
summaries = []
with gputape.record("run.tape"):
    hold(500)
    time.sleep(0.5)
    for share in (0.9, 0.5, 0.7):
        busy(share)
        with gputape.span("train") as span:
            for _ in gputape.steps(range(30)):
                time.sleep(0.25)
        busy(0)
        summaries.append(span.summary())
        with gputape.span("validation"):
            time.sleep(0.7)
show(summaries + [gputape.load("run.tape").summary("train", nth) for nth in range(3)])
"""
    machine.script(gpus=[{"model": "h100", "idle_w": 100, "busy_w": 600}])
    for summary, share in zip(shown(machine, program), (0.9, 0.5, 0.7) * 2):
        (gpu,) = summary["gpus"]
        assert gpu["metrics"]["utilization_pct"]["mean"] == pytest.approx(100 * share, abs=2)
        assert gpu["energy_j"] == pytest.approx(
            (100 + 500 * share) * summary["duration_s"], rel=0.03
        )
        assert summary["steps"]["count"] == 30
    whole = machine.report("run.tape")
    assert counts(whole) == {"train": 3, "validation": 3}
    train = whole["spans"][0]
    assert train["total"]["metrics"]["utilization_pct"]["mean"] == pytest.approx(70, abs=2)
    assert whole["steps"]["energy_j_per_step"] == pytest.approx(
        train["total"]["energy_j"] / 90, rel=0.01
    )
    assert machine.report("run.tape", "--span", "train:1")["steps"]["count"] == 30
    text = machine.gputape("report", "run.tape").stdout
    assert "Stopped recording" in text
    assert "Energy/step" in text
    assert "train, validation" in machine.gputape("report", "run.tape", "--span", "x").stderr


def test_with_no_recorder_the_calls_do_nothing(machine):
    machine.env["GPUTAPE_RECORDER"] = "gputape-on-another-node"
    program = """
gputape.step_begin(); gputape.step_end()
with gputape.span("a") as span: batches = list(gputape.steps([1, 2]))
heavy = [name for name in ("numpy", "matplotlib", "pandas") if name in sys.modules]
show([batches, span.summary(), gputape.latest(), children(), heavy])
"""
    assert shown(machine, program) == [[1, 2], None, [], [], []]


def test_under_run_it_joins_and_never_loads_nvml(machine):
    program = """
time.sleep(0.5)
with gputape.record() as recording, gputape.span("a"):
    hold(300)
    while gputape.latest()[0]["job_memory_mib"] != 300: time.sleep(0.01)
    started = children()
show([started, recording.summary(), "libnvidia-ml" in open("/proc/self/maps").read(),
      gputape.status()[0]["memory_used_mib"]])
"""
    started, part, has_nvml, used_mib = shown(machine, program, [GPUTAPE, "run", "-q"])
    assert (started, has_nvml, used_mib) == ([], False, 300)
    whole = machine.report("gputape-runs")
    assert (len(whole["jobs"]), counts(whole), counts(part)) == (1, {"a": 1}, {"a": 1})
    assert part["duration_s"] < whole["duration_s"] - 0.5


def test_marks_reach_both_of_two_recorders(machine):
    program = """
with gputape.span("outer"), gputape.record("inner.tape"), gputape.span("inner"):
    gputape.step_begin(); gputape.step_end()
show(os.environ["GPUTAPE_RECORDER"].count("gputape-"))
"""
    assert shown(machine, program, [GPUTAPE, "run", "-qo", "outer.tape"]) == 1
    assert counts(machine.report("outer.tape")) == {"outer": 1, "inner": 1}
    assert counts(machine.report("inner.tape")) == {"inner": 1}
    assert machine.report("inner.tape", "outer.tape")["steps"]["count"] == 1


@pytest.mark.parametrize("ranks_started_by", ["launcher", "rank 0"])
def test_ranks_that_record_themselves_are_reported_as_one_run(machine, ranks_started_by):
    rank = """
import subprocess
rank = int(os.environ["RANK"])
starts_other = rank == 0 and sys.argv[1] == "rank 0"
others = [subprocess.Popen(sys.orig_argv, env={**os.environ, "RANK": "1"})] if starts_other else []
with gputape.record() as recording:
    hold(1000 + 1000 * rank)
    for _ in gputape.steps(range(3)): pass
    open(f"holds{rank}", "w").close()
    while not os.path.exists(f"holds{1 - rank}"): time.sleep(0.01)
    time.sleep(1.5)
for other in others: other.wait()
"""
    machine.env["WORLD_SIZE"] = "2"
    launch = 'RANK=0 "$@" & RANK=1 "$@"; wait' if ranks_started_by == "launcher" else 'RANK=0 "$@"'
    machine.record("true")
    assert machine.call("sh", "-c", launch, "sh", *job(rank), ranks_started_by).stderr == ""
    summary = machine.report()
    assert sorted(each["rank"] for each in summary["jobs"]) == [0, 1]
    assert summary["total"]["job_memory_peak_mib"] == 3000
    assert [each["count"] for each in summary["steps"]["ranks"]] == [3, 3]


def test_steps_keeps_the_loader_and_times_both_parts(machine):
    program = """
class Loader:
    batch_size = 4
    def __len__(self): return 5
    def __iter__(self):
        for i in range(5):
            time.sleep(0.03)
            yield i
loader = gputape.steps(Loader())
with gputape.record() as recording:
    for _ in loader: time.sleep(0.01)
    for _ in loader: break
show([len(loader), loader.batch_size, hasattr(gputape.steps(iter([])), "__len__"),
      recording.summary()["steps"]])
"""
    length, batch_size, sized, steps = shown(machine, program)
    assert (length, batch_size, sized, steps["count"]) == (5, 4, False, 6)
    assert steps["wait_ms"]["min"] >= 30
    assert steps["duration_ms"]["p50"] >= 10
    assert not steps["ranks"][0]["open"]


def test_steps_marked_flat_out_by_threads_are_all_counted(machine):
    program = """
def work():
    for _ in gputape.steps(range(5000)): pass
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""
    steps = machine.record("-o", "run.tape", *job(program))["steps"]
    assert (steps["count"], steps["dropped"]) == (20_000, 0)
    assert read_tape(machine.folder / "run.tape").marks


def test_too_many_marks_are_counted_as_dropped(machine):
    program = """
with gputape.record() as recording:
    os.kill(children()[0], signal.SIGSTOP)
    for _ in range(100_000): gputape.step_begin(); gputape.step_end()
    os.kill(children()[0], signal.SIGCONT)
show(recording.summary()["steps"])
"""
    steps = shown(machine, program)
    assert steps["dropped"] > 0
    assert 2 * steps["count"] + steps["dropped"] == 200_000


def test_span_is_a_decorator_and_passes_exceptions_on(machine):
    program = """
import asyncio
@gputape.span("call")
def fail(error): raise error
@gputape.span("async")
async def nap(): await asyncio.sleep(0.05)
@gputape.span("generator")
def slowly():
    time.sleep(0.05)
    yield 1
with gputape.record() as recording:
    for error in (ValueError("x"), KeyboardInterrupt()):
        try: fail(error)
        except BaseException as caught: assert caught is error
    asyncio.run(nap())
    assert list(slowly()) == [1] and fail.__name__ == "fail"
    with gputape.span("\\x1b[2J\\udc80" + "é" * 300): pass
show(recording.summary()["spans"])
"""
    call, waited, generated, odd = shown(machine, program)
    assert (call["count"], call["open"]) == (2, 0)
    assert "shorter than" in call["gpus"][0]["missing"]["utilization_pct"]
    assert min(waited["duration_s"], generated["duration_s"]) >= 0.05
    assert odd["name"].startswith("\x1b[2J?é")
    text = machine.gputape("report").stdout
    assert "too short to sample" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_mark_the_same_tape(machine, method):
    (machine.folder / "train.py").write_text(
        PRELUDE
        + f"""
import multiprocessing
@gputape.span("worker")
def work(): hold(100); time.sleep(0.6)
if __name__ == "__main__":
    with gputape.record("run.tape"), gputape.span("main"):
        workers = [multiprocessing.get_context("{method}").Process(target=work) for _ in range(2)]
        for worker in workers: worker.start()
        for worker in workers: worker.join()
"""
    )
    assert machine.call(sys.executable, "train.py").stderr == ""
    summary = machine.report("run.tape")
    assert [len(span["instances"]) for span in summary["spans"]] == [1, 2]
    assert summary["total"]["job_memory_peak_mib"] in (100, 200)


def test_a_forked_child_that_exits_does_not_end_the_recording(machine):
    program = """
with gputape.record() as recording:
    with gputape.span("before"):
        child = os.fork()
        if child == 0: sys.exit()
        os.waitpid(child, 0)
    with gputape.span("after"): pass
show(recording.summary())
"""
    summary = shown(machine, program)
    assert (summary["complete"], counts(summary)) == (True, {"before": 1, "after": 1})


@pytest.mark.parametrize(
    "call", ["gputape.status()", "gputape.load().summary()", "span.summary()", "gputape.latest()"]
)
def test_a_daemon_thread_that_polls_does_not_spoil_the_exit(machine, call):
    program = f"""
gputape.record()
with gputape.span("a") as span: pass
span.summary()
def poll():
    while True: {call}
threading.Thread(target=poll, daemon=True).start()
class SlowExit:
    def __del__(self, sleep=time.sleep): sleep(0.5)
sys.modules["slow_exit"] = SlowExit()
time.sleep(0.1)
show(1)
"""
    assert shown(machine, program) == 1


def test_a_recording_counts_only_its_own_time_and_memory_held_before(machine):
    program = """
hold(700)
while time.process_time() < 1: pass
with gputape.record(interval_s=0.02, gpus="0") as recording: time.sleep(0.3)
show([recording.summary(), recording.path, children()])
"""
    summary, path, left = shown(machine, program)
    assert summary["total"]["job_memory_peak_mib"] == 700
    assert summary["jobs"][0]["cpu_s"] < 0.5
    assert summary["overhead"]["interval_ms"] == 20
    assert machine.report(path) == summary
    assert all(is_gone(psutil.Process(pid)) for pid in filter(psutil.pid_exists, left))


def test_a_recording_that_is_never_stopped_ends_whole_at_exit(machine):
    assert machine.call(*job("gputape.record()\nwith gputape.span('a'): pass")).returncode == 0
    summary = machine.report()
    assert (summary["complete"], counts(summary)) == (True, {"a": 1})


def test_load_gives_arrays_and_frames(machine):
    summary = machine.record(*job("hold(9); time.sleep(0.5)"))
    program = """
tape = gputape.load()
(power,) = tape.series("power_w")
frame = tape.to_pandas()
show([tape.summary(), power.gpu["index"], len(power.time_s), float(power.values.max()),
      int(frame.power_w.count()), bool(frame.fan_pct.isna().all())])
"""
    power = summary["gpus"][0]["metrics"]["power_w"]
    assert shown(machine, program) == [
        summary,
        0,
        power["count"],
        power["max"],
        power["count"],
        True,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("gputape.load(b'no\\xff.tape')", "gputape.Error: cannot read no\\xff.tape"),
        ("gputape.record(gpus='first')", "ValueError: gpus takes a list"),
        ("gputape.record(gpus=0)", "TypeError: gpus takes text"),
        ("gputape.record(interval_s='1s')", "TypeError: interval_s takes a number"),
        ("gputape.record(interval_s=0)", "ValueError: interval_s must be"),
        ("gputape.span(print)", "TypeError: a span needs a name"),
        ("gputape.record().tape().series('watts')", "ValueError: there is no metric"),
        ("gputape.record().tape().summary('a')", "gputape.Error: there is no span"),
    ],
)
def test_mistakes_are_named(machine, call, message):
    assert message in machine.call(*job(call)).stderr


def test_a_library_of_another_version_is_warned_of(machine):
    program = """
import socket
link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
link.connect("\\0" + os.environ["GPUTAPE_RECORDER"])
link.send(b"hello\\x000")
assert link.recv(100) == b""
"""
    result = machine.gputape("run", *job(program), stdout=subprocess.DEVNULL)
    assert (result.returncode, result.stderr.count("another version")) == (0, 1)
