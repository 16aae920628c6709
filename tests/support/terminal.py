"""A real terminal, tmux, with a shell in it."""

import shlex
import subprocess
import tempfile

from machine import until


class Terminal:
    def __init__(self, machine, columns=80, rows=24, locale="C.UTF-8"):
        self.machine = machine
        # A socket's path must be short.
        self.place = tempfile.TemporaryDirectory(prefix="tmux")
        size = ["-x", str(columns), "-y", str(rows)]
        self.tmux("new-session", "-d", *size, f"env LANG={locale} PS1='$ ' bash --norc --noediting")
        self.wait_for("$")

    def tmux(self, *arguments):
        return subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.place.name}/socket", *arguments],
            env={**self.machine.env, "LANG": "C.UTF-8", "SHELL": "/bin/sh"},
            cwd=self.machine.folder,
            capture_output=True,
            encoding="utf-8",
            check=True,
            timeout=60,
        ).stdout

    def type(self, line):
        self.tmux("send-keys", "-l", line + "\n")

    def run(self, *command):
        self.type(shlex.join(command))

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def text(self):
        return self.tmux("capture-pane", "-p")

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def wait_for(self, *parts):
        def screen_with_parts():
            screen = self.text()
            return all(part in screen for part in parts) and screen

        try:
            return until(screen_with_parts)
        except AssertionError:
            raise AssertionError(f"{parts} never came; the screen is\n{self.text()}") from None

    def close(self):
        self.tmux("kill-server")
        self.place.cleanup()
