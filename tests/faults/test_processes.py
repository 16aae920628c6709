"""Many processes, misleading PIDs, and a job that misbehaves."""

import psutil
import pytest
from machine import JOB, OWN_PIDS, until
from recorded_job import RecordedJob, peak, troubles

NEIGHBOUR = {"timeline": [{"memory_mib": 8000, "busy": 0.2}]}

SCRIBBLE = """
import random
for mapping in open("/proc/self/maps"):
    if "memfd:gputape " in mapping and " rw-s " in mapping:
        begin, end = (int(address, 16) for address in mapping.split()[0].split("-"))
        ctypes.memmove(begin, {stray}, end - begin)
"""


def test_200_processes_on_a_gpu_are_all_counted(machine, start):
    machine.script(gpus=[{"model": "h100", "neighbours": [NEIGHBOUR]}])
    job = start()
    workers = [*JOB, "repeat=200", "fork", "hold=10", "sleep=100", "end", "end", "wait"]
    job.do(f"import subprocess; workers = subprocess.Popen({workers})")
    job.await_reading("job_memory_mib", 2000)
    for worker in psutil.Process(job.do("workers.pid")).children():
        worker.kill()
    job.do("workers.wait()")
    summary = job.finish()
    job.assert_true_peak(summary)
    assert (troubles(summary), job.warnings) == ([], [])


def test_a_thread_id_is_taken_for_its_process(machine, start):
    machine.script(pids="thread")
    job = start()
    job.do("from concurrent.futures import ThreadPoolExecutor; pool = ThreadPoolExecutor(1)")
    job.do("pool.submit(hold, 700).result()")
    job.await_reading("job_memory_mib", 700)
    job.assert_true_peak(job.finish())


@pytest.mark.parametrize(
    "quirk",
    [{"pids": "host"}, {"process_memory": "zero"}, {"process_memory": "unavailable"}],
    ids=str,
)
def test_the_hosts_pids_or_useless_sizes_give_a_labelled_estimate(machine, start, quirk):
    machine.script(gpus=[{"model": "h100", "base_used_mib": 40}], **quirk)
    job = start()
    job.do("hold(3000)")
    job.work(100)
    summary = job.finish()
    assert peak(summary) == (3000, "device_delta")
    assert "estimate" in job.report_text()
    assert "job_utilization_pct" in summary["gpus"][0]["missing"]
    job.assert_true_energy(summary["gpus"][0])


def test_with_the_hosts_pids_no_estimate_is_made_beside_another_job(machine, start):
    machine.script(pids="host", gpus=[{"model": "h100", "neighbours": [NEIGHBOUR]}])
    job = start()
    job.do("hold(3000)")
    job.await_reading("memory_used_mib", 11000)
    summary = job.finish()
    assert peak(summary) == (None, None)
    assert summary["total"]["job_memory_peak_mib"] is None
    assert summary["gpus"][0]["job_energy_j"] is None
    assert "Peak memory unknown" in job.report_text()


def test_in_a_container_a_hosts_pid_is_never_matched(machine, start, namespaces):
    # Every small number is listed, so one of them is also the job's number in the container.
    timeline = [{"memory_mib": 3000, "busy": 0.2}]
    neighbours = [{"pid": pid, "timeline": timeline} for pid in range(1, 24)]
    machine.script(driver_version="525.147.05", gpus=[{"model": "h200", "neighbours": neighbours}])
    job = start(launcher=OWN_PIDS)
    assert job.do("os.getpid()") < 24
    # A job that is under way may be one of those that were there at the first look.
    known = False if job.way == "run" else None
    assert job.finish()["gpus"][0]["used_by_job"] is known


def test_thousands_of_short_processes_leave_nothing_behind(start, way):
    job = start()
    job.hold(300)
    descriptors = job.recorder.num_fds()
    # Only the wrapper adopts orphans, and this machine's init may not reap them.
    child = "(: &)" if way == "run" else "(: & wait)"
    assert job.do(f"os.system('for i in $(seq 1000); do {child}; done')") == 0
    job.do("""
for _ in range(300):
    if os.fork() == 0:
        with gputape.span("short"): pass
        os._exit(0)
    assert os.wait()[1] == 0
""")
    until(lambda: job.family[0].children(recursive=True) == job.family[1:])
    # The tape may have been opened since.
    until(lambda: job.recorder.num_fds() <= descriptors + 1)
    summary = job.finish()
    assert [(span["name"], span["count"]) for span in summary["spans"]] == [("short", 300)]
    job.assert_true_peak(summary)
    assert (troubles(summary), job.warnings) == ([], [])


def test_the_script_is_run_once_and_never_forked(machine, start):
    first = """
def note(word):
    with open("notes", "a") as notes: notes.write(word)
note("ran")
os.register_at_fork(before=lambda: note("forked"))
"""
    start(first=first).finish()
    assert (machine.folder / "notes").read_text() == "ran"


def test_eight_ranks_that_each_record_the_node_count_it_once(machine, way):
    machine.script(gpus=[{"model": "h100", "count": 8}])
    ranks = []
    for rank in range(8):
        machine.env |= {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "8"}
        ranks.append(RecordedJob(machine, way, tape="ranks/run.tape").await_first_sample())
        ranks[-1].hold(1000, gpu=rank)
    for rank, job in reversed(list(enumerate(ranks))):
        job.end()
        assert job.summary(f"ranks/run.rank{rank}.tape")["jobs"][0]["rank"] == rank
    summary = machine.report(*(job.tape for job in ranks))
    assert [gpu["job_memory_peak_mib"] for gpu in summary["gpus"]] == [1000] * 8
    assert summary["total"]["job_memory_peak_mib"] == 8000
    for gpu in summary["gpus"]:
        ranks[0].assert_true_energy(gpu)


@pytest.mark.parametrize(
    "stray",
    ["random.Random(1).randbytes(end - begin)", "bytes(end - begin)", "b'\\1' * (end - begin)"],
    ids=["random", "zeros", "ones"],
)
def test_a_scribbled_mark_ring_loses_marks_but_invents_none(machine, start, stray):
    job = start()
    job.mark_steps(10)
    until(job.so_far)
    job.do(SCRIBBLE.format(stray=stray))
    job.await_event("warning")
    job.mark_steps(5)
    job.hold(200)
    summary = job.finish()
    assert job.was_warned("overwrote the memory that holds its marks")
    assert summary["steps"]["count"] == 15
    assert 0 < summary["steps"]["dropped"] < 100
    assert [rank["rank"] for rank in summary["steps"]["ranks"]] == [None]
    assert {span["name"] for span in summary["spans"]} == {"look"}
    job.assert_true_peak(summary)
