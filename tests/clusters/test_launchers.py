"""What launchers' variables say of a wrapped command. The variables are set as each sets them."""

import pytest
from machine import GPUTAPE, JOB, python

MARK_A_STEP = """
from gputape import _core
import gputape
gputape.step_begin()
gputape.step_end()
print(_core.local_rank())
"""


@pytest.mark.parametrize(
    "names",
    [
        ("PMI_RANK", "PMI_SIZE", "PMI_LOCAL_RANK"),
        ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"),
        ("JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE", "JSM_NAMESPACE_LOCAL_RANK"),
        ("RANK", "WORLD_SIZE", "JSM_NAMESPACE_LOCAL_RANK"),
    ],
    ids=["Cray", "MVAPICH", "jsrun", "jsrun with a script that exports RANK"],
)
def test_wrapper_marks_and_python_agree_on_the_rank(machine, names):
    for rank, local_rank in ((2, 0), (3, 1)):
        machine.env.update(zip(names, map(str, (rank, 4, local_rank))))
        result = machine.gputape("run", "-o", "runs/", *python(MARK_A_STEP))
        assert result.stdout == f"{local_rank}\n"
        assert ("The whole job" in result.stderr) == (local_rank == 0)
    summary = machine.report("runs")
    assert [rank["rank"] for rank in summary["steps"]["ranks"]] == [2, 3]
    assert summary["run"]["missing"]["ranks"] == [0, 1]


def test_kubeflows_pods_are_nodes_and_not_two_ranks_of_sixteen(machine):
    machine.env.update(WORLD_SIZE="16", PET_NNODES="2", PET_NPROC_PER_NODE="8")
    for prefix in ("", "PET_"):
        machine.env.update(
            {prefix + "MASTER_ADDR": "job-master-0", prefix + "MASTER_PORT": "23456"}
        )
    command = [GPUTAPE, "run", "-o", "runs/", *JOB, "hold=99", "sleep=1.5"]
    pods = [
        machine.spawn(*command, env={**machine.env, "RANK": node, "PET_NODE_RANK": node})
        for node in "01"
    ]
    assert [pod.wait() for pod in pods] == [0, 0]
    gate = ["check", "runs", "--max", "total.job_memory_peak_mib=1000"]
    run = machine.report("runs")["run"]
    assert (run["count"], run["missing"]) == (1, None)
    assert machine.gputape(*gate).returncode == 0

    (second,) = (machine.folder / "runs").glob("*.rank1.tape")
    second.unlink()
    missing = machine.report("runs")["run"]["missing"]
    assert (missing["node_count"], missing["ranks"]) == (1, [])
    assert machine.gputape(*gate).returncode == 3
