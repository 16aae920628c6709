"""The job of the fault tests. It runs each piece of code that comes down a socket.

Arguments: the socket's descriptor, and a tape if it is to record itself.
"""

import contextlib
import ctypes
import json
import os
import socket
import sys

import gputape

simulator = ctypes.CDLL(os.environ["PUPPET_GPU_LIBRARY"])
line = socket.socket(fileno=int(sys.argv[1]))
line.set_inheritable(False)


def hold(mib, gpu=0):
    assert simulator.gputape_sim_hold(gpu, ctypes.c_double(mib)) == 0


def busy(share, gpu=0):
    assert simulator.gputape_sim_busy(gpu, ctypes.c_double(share)) == 0


def answer(value):
    line.sendall(json.dumps(value).encode() + b"\n")


def perform(code):
    try:
        expression = compile(code, "test", "eval")
    except SyntaxError:
        return exec(code, globals())
    return eval(expression, globals())


exec(os.environ.get("PUPPET_FIRST", ""))
with gputape.record(sys.argv[2]) if sys.argv[2:] else contextlib.nullcontext() as recording:
    answer("ready")
    for request in line.makefile():
        answer(perform(json.loads(request)))

own_view = {}
if recording:
    with contextlib.suppress(gputape.Error):
        own_view = {"path": recording.path, "summary": recording.summary()}
with open("/proc/self/maps") as maps:
    answer({"has_nvml": "libnvidia-ml" in maps.read(), **own_view})
print("result")
sys.exit(7)
