"""The stacks on a tape that is still being written."""

from machine import until
from tape_reader import Tape, read_tape


def tape_so_far(machine):
    try:
        return read_tape(machine.folder / "run.tape")
    except (OSError, ValueError):
        return None


def samples_in(tape: Tape, function):
    return [each for each in tape.stacks if each["frames"][0]["function"] == function]


def await_stacks(machine, *functions, count=1):
    """Gives the tape once it has so many samples in each of them."""

    def with_all():
        tape = tape_so_far(machine)
        return tape and all(len(samples_in(tape, name)) >= count for name in functions) and tape

    return until(with_all)


def reasons(tape: Tape):
    return [event["message"] for event in tape.events if event["kind"] == "no_stacks"]


def await_reasons(machine):
    return until(lambda: (tape := tape_so_far(machine)) and reasons(tape))
