"""What a folder of tapes stands for."""

import json

from cluster import HOSTS, RECORDED
from machine import GPUTAPE, JOB, until


def commands(summary):
    return [job["command"][-1] for job in summary["jobs"]]


def test_unrelated_runs_are_added_only_when_named_and_never_silently(machine):
    for word in ("old", "new"):
        assert machine.gputape("run", "-o", f"runs/{word}.tape", "echo", word).returncode == 0
    newest = machine.gputape("report", "--json", "-", "runs")
    assert commands(json.loads(newest.stdout)) == ["new"]
    assert "2 unrelated runs" in newest.stderr
    assert newest.stderr.endswith("one of: old.tape\n")
    assert "2 unrelated runs" in machine.gputape("export", "runs", "-o", "a.csv").stderr
    assert commands(machine.report("runs", "--job", "old.tape")) == ["old"]

    both = ["runs/old.tape", "runs/new.tape"]
    assert machine.report(*both)["run"]["count"] == 2
    assert "2 unrelated runs, which are added" in machine.gputape("report", *both).stdout

    absent = machine.gputape("report", "runs", "--job", "77")
    assert (absent.returncode, "it holds new.tape, old.tape" in absent.stderr) == (1, True)
    assert machine.gputape("report", both[0], "--job", "77").returncode == 2


def test_recordings_of_machines_are_one_history(cluster):
    record = [GPUTAPE, "record", "-o", "history/", "--duration", "300ms"]
    for host in [*HOSTS, HOSTS[0]]:
        cluster.finish(cluster.start_on(host, record))
    result = cluster.machine.gputape("report", "--json", "-", "history")
    summary = json.loads(result.stdout)
    assert (result.stderr, summary["run"]["count"], len(summary["gpus"])) == ("", 0, 4)
    found = [(node["host"], node["clock_offset_s"]) for node in summary["nodes"]]
    assert found == [("node1", 0), ("node2", 0)]


def test_tasks_that_each_see_a_gpu_0_stay_apart(machine):
    wrappers = []
    for rank in (0, 1):
        scenario = machine.folder / f"task{rank}.json"
        scenario.write_text(json.dumps({"gpus": [{"uuid": f"GPU-{rank}abcdef"}]}))
        machine.env.update(GPUTAPE_SIM_SCENARIO=str(scenario), GPUTAPE_SIM_STATE=f"{rank}.state")
        machine.env.update(RANK=str(rank), WORLD_SIZE="2")
        steps = [f"hold={1000 + rank}", "print=up", "sleep=600"]
        wrappers.append(machine.start("-o", "runs/", *JOB, *steps))

    def peaks_mib():
        result = machine.gputape("report", "--json", "-", "runs")
        gpus = json.loads(result.stdout)["gpus"] if result.returncode == 0 else []
        return {(gpu["index"], gpu["job_memory_peak_mib"]) for gpu in gpus}

    until(lambda: peaks_mib() == {(0, 1000), (0, 1001)})
    for wrapper in wrappers:
        wrapper.terminate()
        wrapper.communicate()
    rows = machine.gputape("report", "runs").stdout.splitlines()
    assert {row.split()[0] for row in rows if row.startswith("0@")} == {"0@0abcde", "0@1abcde"}


def test_a_node_that_went_down_is_named(cluster):
    def start(rank):
        job = [*RECORDED, *JOB, "hold=500", "sleep=600"]
        return cluster.start_on(HOSTS[rank], job, RANK=str(rank), WORLD_SIZE="3")

    def peaks_mib():
        result = cluster.machine.gputape("report", "--json", "-", "runs")
        nodes = json.loads(result.stdout)["nodes"] if result.returncode == 0 else []
        return [node["total"]["job_memory_peak_mib"] for node in nodes]

    survivor, victim = start(0), start(1)
    until(lambda: peaks_mib() == [500, 500])
    family = sorted(victim.children(), key=lambda child: child.name() != "gputape-record")
    for process in [family[0], victim]:
        process.kill()
    cluster.machine.started += family
    survivor.terminate()
    survivor.wait()
    summary = cluster.machine.report("runs")
    assert [node["complete"] for node in summary["nodes"]] == [True, False]
    assert summary["run"]["missing"] == {"node_count": 0, "hosts": [], "ranks": [2]}
    assert "cut off, or still recording: node2" in cluster.machine.gputape("report", "runs").stdout
