"""The Tab key in real shells."""

import os
import shutil

import pytest
from machine import GPUTAPE
from terminal import Terminal

SHELLS = {
    "bash": ("bash --norc", "source <(gputape completion bash)"),
    "zsh": ("zsh -f", "autoload -Uz compinit; compinit -u; source <(gputape completion zsh)"),
    "fish": ("fish --no-config", "gputape completion fish | source"),
}

COMPLETED = {
    "gputape rep": "gputape report",
    "gputape report --la": "gputape report --last",
    "gputape report --last 5s morn": "gputape report --last 5s morning.tape",
    "gputape check --baseline morn": "gputape check --baseline morning.tape",
    "gputape demo gpu-l": "gputape demo gpu-lost",
    "gputape run -q -i 1s trainer-o": "gputape run -q -i 1s trainer-of-ours",
    "gputape run python morn": "gputape run python morning.tape",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_commands_options_files_and_programs(machine, shell):
    (machine.folder / "morning.tape").touch()
    programs = machine.folder / "programs"
    programs.mkdir()
    shutil.copy(shutil.which("true"), programs / "trainer-of-ours")
    machine.env["PATH"] += f":{programs}:{os.path.dirname(GPUTAPE)}"
    terminal = Terminal(machine, columns=120, rows=50)
    try:
        start, load = SHELLS[shell]
        terminal.type(start)
        terminal.type(f"{load}; printf '%s\\n' loaded | tr a-z A-Z")
        terminal.wait_for("LOADED")
        for typed, completed in COMPLETED.items():
            # The mark tells a completion from what fish only suggests.
            terminal.tmux("send-keys", "-l", typed + "\t@")
            terminal.wait_for(completed + " @")
            terminal.press("C-u")
    finally:
        terminal.close()


@pytest.mark.parametrize(
    ("words", "reply"),
    [
        (["run", "python", "--h"], "files\n"),
        (["run", "--", "--h"], "programs\n"),
        (["run", "--gpus", ""], "words\n"),
        (["status", "--j"], "words\n--json\n"),
        (["nonesuch", ""], ""),
    ],
)
def test_options_are_offered_only_where_they_are_ours(machine, words, reply):
    assert machine.gputape("--complete", *words).stdout == reply


def test_an_unknown_shell_is_told_the_known_ones(machine):
    result = machine.gputape("completion", "csh")
    assert (result.returncode, result.stdout) == (2, "")
    assert "bash, zsh and fish" in result.stderr
