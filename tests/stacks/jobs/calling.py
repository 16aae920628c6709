"""Waits in calls of many forms, first in cold code and then in hot. Each says what it calls."""

import ctypes
import functools
import os
import sys
import time

read = os.read
libc = ctypes.CDLL(None)
buffer = ctypes.create_string_buffer(1)
source = zeros = os.open("/dev/zero", os.O_RDONLY)
CASES = []


def case(name):
    return lambda function: CASES.append((name, function))


class Tensor:
    """Its methods have no Python frame."""

    def __init__(self):
        self.item = functools.partial(os.read, source, 1)
        self.to = os.fdopen(source, "rb", buffering=0, closefd=False)


@case("item")
def accumulated(loss):
    total = b""
    total += loss.item()


@case("read")
def of_module(loss):
    os.read(source, 1)


@case("read")
def of_global(loss):
    return read(int(str(source)), len("x"))


@case("readinto")
def of_c_type(loss):
    (
        loss.to
        # over several lines
        .readinto(buffer)
    )


@case("read")
def of_ctypes(loss):
    libc.read(source, buffer, 1)


@case("max")
def with_keywords(loss):
    max(reads, key=len, default=str(1))


@case("read")
def with_stars(loss):
    os.read(*[source], *(1,), **{})


@case("read")
def with_branches(loss):
    os.read(source if loss else time.time(), (0 < len(CASES) < 99 and 1) or abs(2))


@case("read")
def with_comprehension(loss):
    os.read([fd for fd in (source, None) if fd is not None][-1], len(f"{loss!r:.1}"))


@case("item")
def as_argument(loss):
    len(loss.item())


@case("list")
def of_class(loss):
    list(reads)


@case("")
def of_either(loss):
    (os.read if loss else os.write)(source, 1)


@case("")
def of_item(loss):
    [os.read, time.sleep][0](source, 1)


@case("")
def of_result(loss):
    functools.partial(os.read, source)(1)


@case("")
def at_no_call(loss):
    for _ in reads:
        pass


def run(function):
    global reads
    reads = map(os.read, [source], [1])
    function(Tensor())


for rounds in (0, 100):
    for name, function in CASES:
        source = zeros
        for _ in range(rounds):
            run(function)
        source = sys.stdin.fileno()
        print(f"{function.__name__}:{name}", flush=True)
        run(function)
print("done", flush=True)
