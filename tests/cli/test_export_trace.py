"""The trace for Perfetto, held to the rules of the Trace Event format."""

import sys
from collections import defaultdict

from machine import python, until
from pausing_job import PAUSING_JOB, SAVING_LINE

LOG = """timestamp, index, utilization.gpu, memory.used
2026/01/05 09:30:00.000, 0, 10, 100
2026/01/05 09:30:01.000, 0, 10, 100
2026/01/05 09:30:02.000, 0, 90, 700
2026/01/05 09:30:03.000, 0, 90, 700
2026/01/05 09:40:00.000, 0, 50, 700
2026/01/05 09:40:01.000, 0, 50, 700
"""
NAME = 'a "span"\n</script>\\é'
JOB = f"""
import gputape, os, time
with gputape.record("inner.tape"), gputape.span({NAME!r}):
    for _ in gputape.steps(range(3)):
        time.sleep(0.01)
    first, second = gputape.span("first"), gputape.span("second")
    for call in (first.__enter__, second.__enter__):
        call()
        time.sleep(0.002)
    for span in (first, second):
        span.__exit__(None, None, None)
        time.sleep(0.002)
unfinished = gputape.span("unfinished")
unfinished.__enter__()
os._exit(0)
"""
KEYS_BY_PHASE = {"M": set(), "C": {"ts"}, "X": {"ts", "dur", "cat"}, "i": {"ts", "s"}}


def checked_trace(machine, *inputs):
    trace = machine.json("export", *inputs, "-o", "-", "--format", "trace")
    ends = defaultdict(list)
    events = trace["traceEvents"]
    for event in sorted(events, key=lambda event: (event.get("ts", 0), -event.get("dur", 0))):
        assert set(event) >= {"ph", "pid", "tid", "name", "args", *KEYS_BY_PHASE[event["ph"]]}
        if event["ph"] == "X":
            open_ends = ends[event["pid"], event["tid"]]
            open_ends[:] = [end for end in open_ends if end > event["ts"]]
            assert all(event["ts"] + event["dur"] <= end for end in open_ends), "slices must nest"
            open_ends.append(event["ts"] + event["dur"])
    assert {event["pid"] for event in events} == {of["pid"] for of in named(trace, "process_name")}
    return trace


def named(trace, name):
    return [event for event in trace["traceEvents"] if event["name"] == name]


def test_counters_change_when_the_gpu_did_and_a_gap_is_marked(machine):
    (machine.folder / "gpu.csv").write_text(LOG)
    trace = checked_trace(machine, "gpu.csv", "--timezone", "UTC")

    def counter(name):
        return [(event["ts"] / 1e6, event["args"]["value"]) for event in named(trace, name)]

    assert counter("utilization_pct") == [(0, 10), (1, 90), (3, 90), (600, 50), (601, 50)]
    assert counter("memory_used_mib") == [(0, 100), (2, 700), (3, 700), (600, 700), (601, 700)]
    assert counter("power_w") == []
    assert [(gap["ts"], gap["dur"]) for gap in named(trace, "no readings")] == [(3e6, 597e6)]
    assert trace["otherData"] == {"started_at": "2026-01-05T09:30:00.000Z", "simulated": False}


def test_steps_and_spans_are_those_of_the_summary_even_from_nested_tapes(machine):
    machine.env.update(RANK="0", WORLD_SIZE="2")
    assert machine.gputape("run", "-o", "outer.tape", *python(JOB)).returncode == 0
    summary = machine.report(".")
    trace = checked_trace(machine, ".")
    steps = named(trace, "step")
    assert [step["args"]["step"] for step in steps] == [0, 1, 2]
    assert max(step["dur"] for step in steps) >= 10_000
    assert min(step["dur"] for step in steps) / 1000 == summary["steps"]["duration_ms"]["min"]
    assert [wait["ts"] + wait["dur"] for wait in named(trace, "wait")] == [s["ts"] for s in steps]
    for span in summary["spans"]:
        (event,) = named(trace, span["name"])
        assert event["dur"] == round(span["duration_s"] * 1e6)
        assert event["args"].get("open", False) == (span["name"] == "unfinished")
    assert [span["name"] for span in summary["spans"]] == [NAME, "first", "second", "unfinished"]
    gpu, job = (event["args"]["name"] for event in named(trace, "process_name"))
    assert gpu == "GPU 0 NVIDIA H100 80GB HBM3 (simulated)" and job.startswith("rank 0 (PID ")


def test_stacks_nest_under_their_rank_at_the_time_of_its_span(machine):
    (machine.folder / "train.py").write_text(PAUSING_JOB)
    machine.env.update(RANK="3", WORLD_SIZE="4")
    job = [sys.executable, "train.py", "1", NAME, "0.5"]
    assert machine.gputape("run", "-o", "run.tape", *job).returncode == 0
    trace = checked_trace(machine, ".")
    (span,) = named(trace, "saving")
    names = {event["pid"]: event["args"]["name"] for event in named(trace, "process_name")}
    assert names[span["pid"]].startswith("rank 3 (PID ")
    slices = [event for event in trace["traceEvents"] if event.get("cat") == "stack"]
    saves = [event for event in slices if event["name"] == f"save (train.py:{SAVING_LINE})"]
    assert sum(event["dur"] for event in saves) > span["dur"] / 2
    for event in saves:
        assert event["pid"] == span["pid"]
        assert span["ts"] < event["ts"] + event["dur"] / 2 < span["ts"] + span["dur"]
    tracks = {event["tid"]: event["args"]["name"] for event in named(trace, "thread_name")}
    assert tracks[saves[0]["tid"]] == "Python, main thread"
    assert named(trace, "wait (threading.py)")
    assert any(event["name"].startswith(NAME) for event in slices)


def test_an_event_is_on_its_gpu(machine):
    machine.script(gpus=[{"count": 2}], faults=[{"gpu": 1, "call": "Utilization", "kind": "lost"}])
    wrapper = machine.start("-o", "run.tape", "sh", "-c", "echo; exec cat")
    until(lambda: "gpu_lost" in machine.gputape("report", "run.tape", "--json", "-").stdout)
    wrapper.communicate()
    trace = checked_trace(machine, "run.tape")
    names = {event["pid"]: event["args"]["name"] for event in named(trace, "process_name")}
    assert names[named(trace, "gpu_lost")[0]["pid"]].startswith("GPU 1")
