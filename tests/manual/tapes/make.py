"""Records the simulated tapes of this folder, whose reports the guides show.

Run it as root, for host names and users: PYTHONPATH=tests/support python tests/manual/tapes/make.py
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lab_week
from cluster import HOSTS, Cluster
from machine import BUILD, GPUTAPE, SIM, Machine
from served import free_port

HERE = Path(__file__).parent

PRELUDE = """
import ctypes, glob, http.server, os, sys, threading, time, gputape
gpus = ctypes.CDLL(os.environ["SIMJOB"])
def work(gpu, seconds):
    gpus.gputape_sim_busy(gpu, ctypes.c_double(1))
    time.sleep(seconds)
    gpus.gputape_sim_busy(gpu, ctypes.c_double(0))
"""

TRAIN = """
rank, gpu = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_LOCALID"])
def batches():
    for step in range(50):
        time.sleep(0.15 if rank == 3 else 0.002)
        yield step
gpus.gputape_sim_hold(gpu, ctypes.c_double(61000))
for step in gputape.steps(batches()):
    work(gpu, 0.25)
    open(f"met-{step}-{rank}", "w").close()
    while len(glob.glob(f"met-{step}-*")) < 4: time.sleep(0.005)
"""

SERVE = """
state = dict(generation_tokens_total=0, prompt_tokens_total=0, num_requests_running=0)
class Metrics(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        lines = "".join(f"vllm:{name} {value}\\n" for name, value in state.items())
        self.wfile.write(f"HTTP/1.0 200 OK\\r\\n\\r\\n{lines}".encode())
server = http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Metrics)
threading.Thread(target=server.serve_forever, daemon=True).start()
gpus.gputape_sim_hold(0, ctypes.c_double(72000))
for requests, seconds, is_stalled in [(12, 14, 0), (0, 12, 0), (20, 8, 0), (20, 9, 1), (8, 12, 0)]:
    state["num_requests_running"] = requests
    for _ in range(10 * seconds):
        if is_stalled or not requests:
            time.sleep(0.1)
            continue
        work(0, 0.1)
        state["generation_tokens_total"] += 9 * requests
        state["prompt_tokens_total"] += 31 * requests
"""


def four_ranks(cluster):
    (cluster.folder / "train.py").write_text(PRELUDE + TRAIN)
    step = {"SLURM_JOB_ID": "4711", "SLURM_STEP_ID": "0", "SLURM_STEP_NODELIST": "node[1-2]"}
    step |= {"SLURM_STEP_NUM_TASKS": "4", "SLURM_STEP_NUM_NODES": "2"}
    ranks = []
    for rank in range(4):
        host = HOSTS[rank // 2]
        own = {"SLURM_PROCID": str(rank), "SLURM_LOCALID": str(rank % 2), "SLURMD_NODENAME": host}
        command = [GPUTAPE, "run", "--no-stacks", "-o", "4711/", "python", "train.py"]
        ranks.append(cluster.start_on(host, command, **step, **own))
    cluster.finish(*ranks)


def server(cluster):
    """A stand-in for vLLM that works, has no requests, works, stalls and works."""
    (cluster.folder / "server.py").write_text(PRELUDE + SERVE)
    port = str(free_port())
    options = ["--no-stacks", "--gpus", "0", "--scrape", f"127.0.0.1:{port}", "-o", "server.tape"]
    command = [GPUTAPE, "run", *options, "python", "server.py"]
    cluster.finish(cluster.start_on(HOSTS[0], command, PORT=port))


def day(cluster):
    """Three users on two GPUs, of whom the last leaves a process idle."""
    cluster.folder.chmod(0o755)
    (cluster.folder / "train.py").write_text("open(0).read()")
    options = {"stdin": subprocess.PIPE, "cwd": cluster.folder, "env": {}}
    holders = [
        subprocess.Popen(["python3", "train.py"], user=user, **options) for user in (1, 2, 65534)
    ]
    gpus = lab_week.scenario([holder.pid for holder in holders], 2)
    for gpu, memory_mib in zip(gpus, [0, 30_000]):
        timeline = gpu["neighbours"][-1]["timeline"]
        timeline[:] = [phase for phase in timeline if phase["at_s"] < 70_000]
        timeline.append({"at_s": 70_000, "memory_mib": memory_mib, "busy": 0})
    (cluster.folder / f"{HOSTS[0]}.json").write_text(json.dumps({"gpus": gpus}))
    command = [BUILD / "bench/history/make-history", "day", "24", "600000"]
    cluster.finish(cluster.start_on(HOSTS[0], command))
    for holder in holders:
        holder.communicate()


def cluster_in(folder):
    """Its GPUs draw their usual power at rest, and the tapes name no path of the build."""
    cluster = Cluster(Machine(folder))
    for number, host in enumerate(HOSTS):
        gpus = [{"uuid": f"GPU-{number}{gpu}abcdef"} for gpu in (0, 1)]
        (folder / f"{host}.json").write_text(json.dumps({"gpus": gpus}))
    (folder / "sim").symlink_to(SIM)
    cluster.machine.env["GPUTAPE_NVML_LIBRARY"] = "sim/libnvidia-ml.so.1"
    return cluster


if __name__ == "__main__":
    for make, name in [(four_ranks, "4711"), (server, "server.tape"), (day, "day")]:
        if sys.argv[1:] and name not in sys.argv[1:]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            make(cluster_in(Path(folder)))
            shutil.rmtree(HERE / name, ignore_errors=True)
            shutil.move(Path(folder) / name, HERE / name)
