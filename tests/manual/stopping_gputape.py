"""Stands in for the user at `gputape`: it presses Ctrl-C in commands that go on until then."""

import contextlib
import os
import pty
import sys

gputape, *arguments = sys.argv[1:]
SIGNS_OF_LIFE = {
    "top": b" GiB",
    "serve": b"watch at",
    "record": b"recording to",
    "attach": b"attached to",
}

# A test must not listen beyond loopback.
arguments = ["127.0.0.1:0" if word == ":9488" else word for word in arguments]
if arguments[0] not in SIGNS_OF_LIFE:
    os.execv(gputape, [gputape, *arguments])

pid, terminal = pty.fork()
if pid == 0:
    os.execve(gputape, [gputape, *arguments], {**os.environ, "TERM": "xterm"})
seen = b""
with contextlib.suppress(OSError):
    while SIGNS_OF_LIFE[arguments[0]] not in seen:
        seen += os.read(terminal, 65536)
    os.write(terminal, b"\x03")
    while True:
        os.read(terminal, 65536)
code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
if code != 0 or SIGNS_OF_LIFE[arguments[0]] not in seen:
    sys.exit(f"exit code {code} after {seen!r}")
