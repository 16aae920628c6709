import socket

import pytest
from cluster import HOSTS, RECORDED, cluster, ranked_job, summaries_in  # noqa: F401

pytestmark = [pytest.mark.frameworks, pytest.mark.timeout(600)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.mark.parametrize("once_a", ["node", "rank"])
def test_torchrun_on_two_nodes(cluster, environment, once_a):  # noqa: F811
    python = str(environment / "bin/python")
    job = ranked_job("gloo", 2, python)
    torchrun = [python, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={free_port()}", "--no-python"]
    launchers = []
    for number, host in enumerate(HOSTS):
        own = [*torchrun, "--node-rank", str(number)]
        command = [*RECORDED, *own, *job] if once_a == "node" else [*own, *RECORDED, *job]
        variables = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
        launchers.append(cluster.start_on(host, command, **variables))
    assert summaries_in(cluster.finish(*launchers)) == len(HOSTS)
    summary = cluster.check_ranked_job(slow_rank=2, tapes=2 if once_a == "node" else 4)
    assert summary["total"]["job_memory_peak_mib"] == 10_000

    for tape in (cluster.folder / "runs").iterdir():
        if cluster.machine.report(str(tape))["nodes"][0]["host"] == "node2":
            tape.unlink()
    missing = cluster.machine.report("runs")["run"]["missing"]
    assert (missing["node_count"], missing["ranks"]) == (1, [] if once_a == "node" else [2, 3])
