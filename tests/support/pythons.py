"""The interpreters whose stacks are read, and jobs on them that stand still when asked."""

import functools
import json
import os
import subprocess
from pathlib import Path

import pytest
from machine import BUILD, REPO

PROBE = str(BUILD / "tests/stack-probe")
JOBS = REPO / "tests/stacks/jobs"
YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]
BUILDS = [
    *(f"conda-{version}" for version in VERSIONS),
    *(f"pyenv-{version}" for version in VERSIONS[:-1]),
    "system",
]


@functools.cache
def interpreters():
    listed = subprocess.check_output([REPO / "scripts/pythons-env"], text=True)
    return dict(line.split(" ", 1) for line in listed.splitlines())


def interpreter(name):
    """By build, such as "conda-3.12" or "system", or any of a version."""
    for build, path in reversed(interpreters().items()):
        source, version = build.split("-")
        if name in (build, version) or (name == source and version in VERSIONS):
            return path
    pytest.skip(f"scripts/pythons-env found no Python {name}")


class Job:
    """It prints a line at each place where it waits, and goes on when it is sent one."""

    def __init__(self, machine, *command, **options):
        if os.geteuid() != 0 and YAMA.exists() and int(YAMA.read_text()) > 0:
            pytest.skip("Yama lets only root read the memory of a sibling")
        self.machine = machine
        self.process = machine.spawn(*command, stdin=subprocess.PIPE, stderr=None, **options)
        self.said = self.process.stdout.readline().strip()
        assert self.said, "the job has ended"
        self.pid = self.process.pid
        self.probe = None

    def go_on(self):
        print(file=self.process.stdin, flush=True)
        self.said = self.process.stdout.readline().strip()

    def read(self):
        """With one reader for all of the job's life, as in a recording."""
        if not self.probe:
            self.probe = self.machine.spawn(PROBE, "watch", str(self.pid), stdin=subprocess.PIPE)
        print(file=self.probe.stdin, flush=True)
        return json.loads(self.probe.stdout.readline() or pytest.fail(self.probe.stderr.read()))

    def main_stack(self):
        """Each frame is [file, function, line, call]."""
        return self.read()["threads"][0]["stack"]
