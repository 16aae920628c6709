"""Threads that sleep in every kind of frame. The argument is the depth of a recursion."""

import asyncio
import os
import sys
import threading
import time

FOREVER = 3600


class Path(str):
    pass


def made(file, name):
    space = {"time": time}
    source = "\n" * 300 + f"def {name}():\n" + "    # far below\n" * 200 + "    time.sleep(3600)"
    exec(compile(source, "made.py", "exec"), space)
    space[name].__code__ = space[name].__code__.replace(co_filename=file)
    return space[name]


def batches():
    yield time.sleep(FOREVER)


def in_generator():
    return [batch for batch in (of for of in batches())]


async def inner():
    time.sleep(
        FOREVER,
    )


async def outer():
    await inner()


class Model:
    def __init__(self, seconds):
        if seconds:
            time.sleep(seconds)


def in_hot_constructor():
    for seconds in [0] * 200 + [FOREVER]:
        Model(seconds)


def recurse(depth):
    return recurse(depth - 1) if depth else time.sleep(FOREVER)


def through_more_code_than_is_cached():
    space = {"time": time}
    links = "".join(f"def f{number + 1}(): f{number}()\n" for number in range(400))
    exec(compile(links + "def f0(): time.sleep(3600)", "chain.py", "exec"), space)
    space["f400"]()


targets = [
    made("données/é.py", "café"),
    made("データ/訓練.py", "学習"),
    made("🙂.py", "𠮷田"),
    made("long/" * 100 + "path.py", "f" * 300),
    in_generator,
    lambda: asyncio.run(outer()),
    in_hot_constructor,
    through_more_code_than_is_cached,
]
if "odd-paths" in sys.argv:
    targets = [made(os.fsdecode(b"caf\xe9\x1b.py"), "undecodable"), made(Path("é.py"), "subclass")]
    targets.append(made("x" * 5000, "endless"))
for target in targets:
    threading.Thread(target=target, daemon=True).start()
sys.setrecursionlimit(10_000)
print("ready", flush=True)
recurse(int(sys.argv[1]))
