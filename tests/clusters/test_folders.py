"""What a folder of tapes stands for."""

import json
import os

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


def test_tapes_in_subfolders_are_pointed_at(machine):
    machine.record("-o", "gputape-runs/4711/", "true")
    for arguments in ([], ["gputape-runs"]):
        result = machine.gputape("report", *arguments)
        assert (result.returncode, "some in gputape-runs/4711;" in result.stderr) == (1, True)


def test_the_steps_of_a_slurm_job_are_not_called_unrelated(machine):
    machine.env.update(SLURM_JOB_ID="400", SLURM_STEP_NUM_TASKS="2")
    for step, task in ["00", "01", "10", "11"]:
        machine.env.update(SLURM_STEP_ID=step, SLURM_PROCID=task)
        assert machine.gputape("run", "-o", "runs/", "true").returncode == 0
    assert "holds 2 steps of job 400," in machine.gputape("report", "runs").stderr
    whole = machine.gputape("report", "runs", "--job", "400")
    assert "2 steps of the job" in whole.stdout
    assert "unrelated" not in whole.stdout + whole.stderr


def test_under_a_launcher_a_bare_name_is_a_folder(machine):
    for rank in "01":
        machine.env.update(RANK=rank, WORLD_SIZE="2")
        assert machine.gputape("run", "-o", "runs", "true").returncode == 0
    assert len(list((machine.folder / "runs").glob("*.rank?.tape"))) == 2


def test_jobs_at_one_port_of_different_hosts_are_not_paired(cluster):
    launch = {"WORLD_SIZE": "2", "MASTER_PORT": "29500"}
    for rank, host in enumerate(HOSTS):
        job = [*RECORDED, "true"]
        cluster.finish(cluster.start_on(host, job, RANK=str(rank), MASTER_ADDR=host, **launch))
    assert "2 unrelated runs" in cluster.machine.gputape("report", "runs").stderr


def test_a_node_without_a_driver_fails_the_check(cluster):
    (cluster.folder / "node2.json").write_text(json.dumps({"init": "no_driver"}))
    job = [*RECORDED, *JOB, "hold=500", "sleep=1"]
    launch = {"WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "a"}
    ranks = [cluster.start_on(host, job, RANK=str(n), **launch) for n, host in enumerate(HOSTS)]
    cluster.finish(*ranks)
    checked = cluster.machine.gputape("check", "runs", "--max", "energy_j=1kWh")
    assert (checked.returncode, "no GPU was recorded on node2" in checked.stdout) == (3, True)


def test_ranks_that_share_a_gpu_have_all_its_energy(machine):
    wrappers = []
    for rank in "01":
        machine.env.update(RANK=rank, WORLD_SIZE="2", TORCHELASTIC_RUN_ID="a")
        steps = ["hold=1000", "busy=0.3", "print=up", "sleep=600"]
        wrappers.append(machine.start("-o", "runs/", *JOB, *steps))

    def load_pct():
        result = machine.gputape("report", "--json", "-", "runs")
        metrics = json.loads(result.stdout)["total"]["metrics"] if result.returncode == 0 else {}
        return metrics.get("job_utilization_pct", {}).get("p50")

    until(lambda: load_pct() == 60)
    for wrapper in wrappers:
        wrapper.terminate()
    for wrapper in wrappers:
        wrapper.communicate()
    total = machine.report("runs")["total"]
    assert (total["job_energy_j"], total["job_energy_method"]) == (total["energy_j"], "whole_gpu")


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
    missing = {"node_count": 0, "hosts": [], "ranks": [2], "hosts_without_gpus": []}
    assert summary["run"]["missing"] == missing
    assert "cut off, or still recording: node2" in cluster.machine.gputape("report", "runs").stdout


def test_what_a_folder_lacks_is_named(machine):
    machine.script(gpus=[{}, {}])
    for rank in "012":
        machine.env.update(RANK=rank, WORLD_SIZE="3", TORCHELASTIC_RUN_ID="a")
        assert machine.gputape("run", *JOB, "hold=500", "sleep=0.5").returncode == 0
    _, cut, emptied = sorted(machine.folder.glob("gputape-runs/*"), key=lambda tape: tape.suffixes)
    cut.write_bytes(cut.read_bytes()[:-10])
    emptied.write_bytes(b"")
    # Two writes can share a timestamp, and the newest file is what a bare `report` starts from.
    os.utime(emptied, (0, cut.stat().st_mtime + 1))
    for folder in ([], ["gputape-runs"]):
        report = machine.gputape("report", *folder)
        assert f"{emptied.name} is empty" in report.stderr
        assert "Not used by the ranks that have a tape: GPU 1" in report.stdout
        told = machine.gputape("export", *folder, "-o", "a.csv").stderr
        assert f"still being written: gputape-runs/{cut.name}" in told
        assert "no tape of rank 2" in told
