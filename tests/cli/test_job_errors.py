"""The error that ended a job, read from its standard error."""

import json
import os
import subprocess

import pytest
from machine import GPUTAPE, JOB, python

HEADING = "Traceback (most recent call last):"


def failed(machine, *command, mode="w", **variables):
    with (machine.folder / "job.log").open(mode) as log:
        result = machine.gputape(
            *["run", "-q", "--json", "-", "-o", "run.tape", "--", *command],
            stderr=log,
            env={**machine.env, **variables},
        )
    assert result.returncode != 0
    return json.loads(result.stdout)["post_mortem"]


def after_printing(machine, text, ending="exit 1"):
    (machine.folder / "text").write_text(text)
    return failed(machine, "sh", "-c", f"cat text >&2; {ending}")


def raised(error, label="", function="<module>"):
    lines = [HEADING, f'  File "train.py", line 9, in {function}', "    step()", *error.split("\n")]
    return "".join(f"{label}{line}\n" for line in lines)


CUDA_HINTS = """
Search for `cudaErrorMemoryAllocation' in https://docs.nvidia.com/cuda for more information.
CUDA kernel errors might be asynchronously reported at some other API call
Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions."""
TENSORFLOW = "tensorflow.python.framework.errors_impl.ResourceExhaustedError:"
TENSOR = "OOM when allocating tensor with shape[32,64] and type float on /job:localhost/device:"
NODE = (
    "\n\nDetected at node 'conv' defined at (most recent call last):\n" + '  File "a.py"\n\n' * 40
)
GLOO = "RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] "
RESET = GLOO + "Connection closed by peer [127.0.0.1]:6575"
WATCHDOG = (
    "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=3, OpType=BROADCAST, "
    "Timeout(ms)=600000) ran for 600027 milliseconds before timing out."
)
KERNEL = (
    "Indexing.cu:1290: indexSelectLargeIndex: block: [5,0,0], thread: [1,0,0] "
    "Assertion `srcIndex < srcSelectDimSize` failed."
)
LAUNCHER = raised(
    "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n"
    + "=" * 20
    + "\ntrain.py FAILED\nFailures:\n[1]:\n  rank      : 0 (local_rank: 0)\n  exitcode  : 1"
)

WORDINGS = [
    ("gpu_memory", "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB"),
    ("gpu_memory", "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20.00 MiB."),
    ("gpu_memory", "torch.AcceleratorError: CUDA error: out of memory" + CUDA_HINTS),
    ("gpu_memory", "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublas`"),
    ("gpu_memory", "RuntimeError: cuDNN error: CUDNN_STATUS_ALLOC_FAILED"),
    (
        "gpu_memory",
        "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate "
        "19.59GiB.",
    ),
    ("gpu_memory", f"{TENSORFLOW} {TENSOR}GPU:0 by allocator GPU_0_bfc"),
    ("host_memory", f"{TENSORFLOW} {TENSOR}CPU:0 by allocator cpu"),
    ("host_memory", "MemoryError"),
    ("gpu_fault", "RuntimeError: CUDA error: device-side assert triggered"),
    ("gpu_fault", "RuntimeError: CUDA error: an illegal memory access was encountered"),
    ("hang", GLOO + "Timed out waiting 5000ms for recv operation to complete"),
    ("error", "openai.RateLimitError: RESOURCE_EXHAUSTED: quota exceeded"),
    ("error", "TimeoutError: timed out waiting for the server"),
    ("error", "KeyError: 'CUDA_VISIBLE_DEVICES'"),
]


@pytest.mark.parametrize(("cause", "error"), WORDINGS)
def test_an_exception_is_told_by_its_wording(machine, cause, error):
    found = after_printing(machine, raised(error))
    assert (found["cause"], found["error"]) == (cause, error.split("\n")[0])
    assert found["advice"]


LOGS = {
    "TensorFlow's reason lies below": (
        raised(f"{TENSORFLOW} Graph execution error:{NODE}{TENSOR}GPU:0"),
        ("gpu_memory", f"{TENSORFLOW} Graph execution error: {TENSOR}GPU:0"),
    ),
    "so does NCCL's": (
        raised(
            "RuntimeError: NCCL error in: NCCLUtils.cpp:94\n"
            "ncclUnhandledCudaError: Call to CUDA function failed.\nLast error:\n"
            "Cuda failure 2 'out of memory'"
        ),
        (
            "gpu_memory",
            "RuntimeError: NCCL error in: NCCLUtils.cpp:94 Cuda failure 2 'out of memory'",
        ),
    ),
    "a watchdog aborts": (
        "terminate called after throwing an instance of 'c10::DistBackendError'\n"
        + f"  what():  {WATCHDOG}\n"
        + "frame #0: c10::Error::Error() + 0x57\n" * 200
        + LAUNCHER,
        ("hang", WATCHDOG),
    ),
    "an assert shows as another error": (
        f"{KERNEL}\n" * 300 + raised("RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED"),
        ("gpu_fault", KERNEL),
    ),
    "peers and the launcher follow": (
        raised("KeyError: 'label'") + raised(RESET) + LAUNCHER,
        ("error", "KeyError: 'label'"),
    ),
    "srun labels the lines": (
        raised(RESET, " 2: [rank2]: ") + raised("KeyError: 'label'", "11: [rank11]: "),
        ("error", "[rank11]: KeyError: 'label'"),
    ),
    "a bar and colours are in the way": (
        "\r 5%|#  | 1/20 [00:01<00:19]" + raised("\x1b[1;35mValueError\x1b[0m: \x1b[35mno\x1b[0m"),
        ("error", "ValueError: no"),
    ),
    "a loader's worker": (
        raised("KeyError: Caught KeyError in DataLoader worker process 0.")
        + "Original "
        + raised("KeyError: 'label'", function="_worker_loop"),
        ("error", "KeyError: 'label'"),
    ),
    "only the launcher speaks": (LAUNCHER, ("unknown", None)),
    "only a peer speaks": (raised(RESET) + LAUNCHER, ("error", RESET)),
    "a warning": ("W0105 10:00:00 allocator.cc:1] CUDA out of memory\n", ("unknown", None)),
    "gputape's own": (f"gputape: hang: {WATCHDOG}\n  KeyError: 'label'\n", ("unknown", None)),
    "survived": (raised("OSError: retry") + "step\r" * 150, ("unknown", None)),
    "survived, and then a peer is lost": (
        raised("OSError: retry", function="load") + raised(RESET),
        ("error", RESET),
    ),
}


@pytest.mark.parametrize("name", LOGS)
def test_the_root_cause_is_picked_from_a_log(machine, name):
    text, expected = LOGS[name]
    found = after_printing(machine, text)
    assert (found["cause"], found["error"]) == expected


PROGRAMS = {
    "a logged error and a later thread's": (
        """
import atexit, logging, threading, time
def load():
    try: raise RuntimeError("CUDA out of memory")
    except RuntimeError: logging.exception("skipping a batch")
def late():
    threading.main_thread().join()
    raise OSError("pin memory")
load()
atexit.register(lambda: 1 / 0)
threading.Thread(target=late).start()
{}["label"]
""",
        "KeyError: 'label'",
    ),
    "a wrapped one": (
        """
try: raise RuntimeError("CUDA out of memory")
except RuntimeError as error: raise ValueError("the step failed") from error
""",
        "RuntimeError: CUDA out of memory",
    ),
    "a class of its own": ("class Diverged(Exception): pass\nraise Diverged", "Diverged"),
    "a group": (
        """
try: {}["label"]
except KeyError as error: inner = ExceptionGroup("inner", [error, OSError("later")])
raise ExceptionGroup("tasks", [inner])
""",
        "KeyError: 'label'",
    ),
    "a crash": (
        "import faulthandler, os; faulthandler.enable(); os.kill(os.getpid(), 11)",
        "Fatal Python error: Segmentation fault",
    ),
    "syntax": ("1 +", "SyntaxError: invalid syntax"),
    "a long one": ("raise ValueError('é ' * 9000)", "ValueError: " + "é " * 162 + "é..."),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_pythons_own_tracebacks_are_read(machine, name):
    program, error = PROGRAMS[name]
    assert failed(machine, *python(program), PYTHONUTF8="1")["error"] == error


def test_secrets_in_the_error_stay_off_the_tape(machine):
    program = """
import os, sys
raise ValueError(f"bad '{sys.argv[2]}', {os.environ['DB_PASSWORD']} at {os.environ['PLACE']}")
"""
    found = failed(
        *[machine, *python(program), "--api-key", "first-one"],
        DB_PASSWORD="second-one",
        PLACE="https://ann:third-one@host/",
    )
    assert found["error"] == "ValueError: bad '***', *** at https://ann:***@host/"
    assert b"-one" not in (machine.folder / "run.tape").read_bytes()


@pytest.mark.parametrize("mode", ["a", "r+"])
def test_an_earlier_runs_error_is_not_this_ones(machine, mode):
    (machine.folder / "job.log").write_text(raised("KeyError: 'old'"))
    assert failed(machine, "false", mode=mode)["error"] is None
    assert failed(machine, *python("{}['new']"), mode=mode)["error"] == "KeyError: 'new'"


def test_the_log_is_read_though_removed_and_its_offset_stays(machine):
    with (machine.folder / "job.log").open("wb") as log:
        program = "import os; os.remove('job.log'); os.write(2, b'.\\n' * 2**20); 1 / 0"
        machine.gputape("run", "-q", "-o", "run.tape", *python(program), stderr=log)
        assert os.lseek(log.fileno(), 0, os.SEEK_CUR) == os.fstat(log.fileno()).st_size > 2**21
    assert machine.report("run.tape")["post_mortem"]["error"].startswith("ZeroDivisionError")


def test_a_pipe_is_not_read_and_the_advice_says_so(machine):
    result = machine.gputape("run", "--json", "-", *python("1 / 0"))
    found = json.loads(result.stdout)["post_mortem"]
    assert (found["cause"], found["error"]) == ("unknown", None)
    assert "only if standard error goes to a file" in found["advice"]


@pytest.mark.parametrize("name", ["TERM", "KILL"])
def test_a_job_that_was_ended_from_outside_is_not_blamed(machine, name):
    found = after_printing(machine, raised("OSError: retry"), f"kill -{name} $$")
    assert found["error"] is None
    assert found["cause"] in ("neither", "unknown")


def test_the_answer_to_a_signal_is_not_the_error(machine):
    (machine.folder / "text").write_text(raised("OSError: interrupted", "[rank0]: "))
    script = "trap 'cat text >&2; exit 1' TERM; echo; while :; do sleep 0.05; done"
    with (machine.folder / "job.log").open("w") as log:
        wrapper = machine.start("-o", "run.tape", "sh", "-c", script, stderr=log)
    wrapper.terminate()
    assert wrapper.wait() == 1
    found = machine.report("run.tape")["post_mortem"]
    assert (found["cause"], found["error"]) == ("neither", None)


def test_an_error_outranks_a_guess_from_memory(machine):
    neighbour = {"timeline": [{"memory_mib": 30720}]}
    machine.script(gpus=[{"model": "a100", "neighbours": [neighbour]}])
    script = '"$@" hold=49152 sleep=1.5; cat text >&2; exit 1'
    causes = []
    for text in ("", raised("KeyError: 'label'")):
        (machine.folder / "text").write_text(text)
        causes.append(failed(machine, "sh", "-c", script, "sh", *JOB)["cause"])
    assert causes == ["gpu_memory", "error"]


def test_of_several_tapes_the_root_cause_counts_and_not_the_first_to_exit(machine):
    def start(rank, text):
        (machine.folder / f"{rank}.txt").write_text(text)
        place = {"RANK": str(rank), "WORLD_SIZE": "2", "TORCHELASTIC_RUN_ID": "one"}
        script = f"echo; read go; cat {rank}.txt >&2; exit 1"
        with (machine.folder / f"{rank}.log").open("w") as log:
            wrapper = machine.spawn(
                *[GPUTAPE, "run", "-q", "-o", "tapes/", "sh", "-c", script],
                stdin=subprocess.PIPE,
                stderr=log,
                env={**machine.env, **place},
            )
        wrapper.stdout.readline()
        return wrapper

    for wrapper in [start(0, raised(RESET)), start(1, raised("KeyError: 'label'", "[rank1]: "))]:
        wrapper.communicate("go\n")
    found = machine.report("tapes")["post_mortem"]
    assert (found["cause"], found["error"]) == ("error", "[rank1]: KeyError: 'label'")
    assert found["at_fault"]["ranks"] == [1]


def test_an_exception_that_a_hang_follows_is_kept_whatever_is_printed_since(machine):
    program = """
import gputape, sys, threading, time
def wait():
    while True: print("waiting", file=sys.stderr); time.sleep(0.005)
steps = iter(gputape.steps(range(99)))
for step in steps:
    time.sleep(0.02)
    if step == 20:
        threading.Timer(0.3, wait).start()
        raise ValueError("bad batch")
"""
    with (machine.folder / "job.log").open("w") as log:
        result = machine.gputape(
            *["run", "-q", "--json", "-", "--hang-after", "2s", "--on-hang", "stop"],
            *python(program),
            stderr=log,
        )
    found = json.loads(result.stdout)["post_mortem"]
    assert (found["cause"], found["error"]) == ("hang", "ValueError: bad batch")
    assert "hung after an error" in found["message"]
