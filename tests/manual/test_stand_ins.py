"""Runs the guides' `bash` blocks, which need a launcher, an inference server or a tracker.

Those are stand-ins here, so only gputape's part of each line is checked. tests/clusters and
tests/frameworks run it with real ones.
"""

import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from machine import GPUTAPE
from manual import blocks

LAUNCHER = """
until [ "$1" = gputape ] || [ "$1" = train.py ]; do shift || exit; done
[ "$1" = gputape ] || set -- python "$@"
exec "$@"
"""

STAND_INS = {
    **dict.fromkeys(["srun", "mpirun", "torchrun"], LAUNCHER),
    **dict.fromkeys(["vllm", "llama-server"], "true"),
    "scontrol": "echo node1",
    "gputape-tracker": "grep -q gpu_0/power_w",
}


class Metrics(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nvllm:num_requests_running 0\n")


@pytest.fixture
def metrics_address():
    with HTTPServer(("127.0.0.1", 0), Metrics) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("place", blocks("bash"))
def test_an_example_works_with_stand_ins(user, metrics_address, place):
    for name, script in STAND_INS.items():
        (user.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (user.bin / name).chmod(0o755)
    (user.folder / "sglang").mkdir()
    (user.folder / "sglang/launch_server.py").touch()
    # gputape takes the helper that is beside its own file.
    (user.bin / "gputape").unlink()
    shutil.copy(GPUTAPE, user.bin)
    user.env |= {"SLURM_JOB_ID": "4711", "SLURM_JOB_NODELIST": "node1"}
    script = re.sub(r"(?<=--scrape )\S+", metrics_address, blocks("bash")[place])
    result = user.call("bash", "-e", "-o", "pipefail", "-c", script)
    assert result.returncode == 0, result.stderr
