import shutil

import pytest
from cluster import HOSTS, RECORDED, ranked_job, summaries_in


@pytest.fixture
def mpirun(cluster):
    """Open MPI starts a daemon on each host through the remote shell, and they meet on loopback."""
    if not shutil.which("mpirun"):
        pytest.skip("Open MPI is not installed")
    settings = {
        "plm_rsh_agent": str(cluster.remote_shell),
        "plm_rsh_no_tree_spawn": "1",
        "if_base_do_not_resolve": "1",
        "oob_tcp_if_include": "lo",
        "rtc": "^hwloc",
    }
    command = ["mpirun", "--allow-run-as-root", "--bind-to", "none", "--leave-session-attached"]
    command += ["--host", ",".join(f"{host}:2" for host in HOSTS)]
    return command + [word for pair in settings.items() for word in ("--mca", *pair)]


def test_a_slow_rank_is_named_and_no_energy_counts_twice(cluster, mpirun):
    printed = cluster.finish(cluster.start([*mpirun, *RECORDED, *ranked_job("files", 3)]))
    assert summaries_in(printed) == len(HOSTS)
    summary = cluster.check_ranked_job(slow_rank=3, tapes=4)
    assert summary["run"]["job_id"]

    (tape,) = (cluster.folder / "runs").glob("*.rank1.tape")
    tape.unlink()
    assert cluster.machine.report("runs")["run"]["missing"]["ranks"] == [1]
    assert "no tape of rank 1," in cluster.machine.gputape("report", "runs").stdout
    checked = cluster.machine.gputape("check", "runs", "--max", "energy_j=1kWh")
    assert (checked.returncode, "missing" in checked.stdout) == (3, True)


def test_two_runs_in_one_folder_stay_apart(cluster, mpirun):
    for word in ("first", "second"):
        cluster.finish(cluster.start([*mpirun, *RECORDED, "echo", word]))
    newest = cluster.machine.gputape("report", "runs")
    assert "echo second" in newest.stdout
    assert "runs holds 2 unrelated runs" in newest.stderr
    first = cluster.machine.report("runs", "--job", newest.stderr.split()[-1])
    assert [job["command"] for job in first["jobs"]] == [["echo", "first"]] * 4
