from collections.abc import Sequence
from typing import Any

class Error(RuntimeError):
    """Something cannot be read. The message names the cause and the cure."""

def step_begin() -> None:
    """Begins a step of this thread, and ends the one before if it is still open."""

def step_end() -> None:
    """Ends this thread's step."""

def count(name: str, n: float = 1) -> None:
    """Adds to the job's total of something that it gets done, such as tokens."""

def count_batch(samples: float, tokens: float) -> None:
    """For a callback. It leaves out 0, and a name that the job has counted itself."""

def counted() -> tuple[float, float]:
    """This process's samples and tokens so far."""

def latest() -> list[dict[str, Any]]:
    """The recorder's newest readings, a dict for each GPU; empty with no recorder."""

def status() -> list[dict[str, Any]]:
    """Like `latest`, from one look at the GPUs. It needs no running recorder, and is slower."""

def status_of_all() -> list[dict[str, Any]]:
    """Like `status`, whatever `CUDA_VISIBLE_DEVICES` shows."""

def executable() -> bytes:
    """The path of the `gputape` program."""

def wait_begin() -> None:
    """Begins a wait for data, which `step_begin` ends and `step_end` calls off."""

def set_rank(rank: int) -> None:
    """For a launcher that does not put the rank in the environment."""

def joint_summary(spans: Sequence[Span], with_caveats: bool) -> tuple[str, str]:
    """As `Tape.summary`, of the time in these spans. Empty unless one tape has them all."""

def readings(position: int, metrics: Sequence[str]) -> list[float | None]:
    """Some values of `latest()[position]`, for a fraction of its cost."""

def recorder_variable() -> str | None:
    """GPUTAPE_RECORDER as the C environment has it."""

def local_rank() -> int | None:
    """This process's place among those that a launcher started on its node."""

def visible_count(gpus: Sequence[dict[str, Any]], is_rocm: bool) -> int | None:
    """How many GPUs CUDA_VISIBLE_DEVICES and its kin name. None if none is set."""

def visible_positions(gpus: Sequence[dict[str, Any]], is_rocm: bool) -> list[int]:
    """Those of `latest()` that this process can use, or all where that cannot be told."""

def position_of(
    gpus: Sequence[dict[str, Any]], is_rocm: bool, ordinal: int, uuid: str
) -> int | None:
    """The one of `latest()` that is `cuda:ordinal`, by PyTorch's UUID or by the variables."""

def widget_assets() -> tuple[str, str]:
    """The widget's module and style sheet."""

class RunningMeans:
    def take(self, position: int, metrics: Sequence[str]) -> list[float | None]:
        """Like `readings`, but each is the mean since it was last taken."""
    def pause(self) -> None: ...
    def resume(self) -> None: ...

class Watch:
    def __init__(self, paths: Sequence[bytes], length_ms: int, gpus: str) -> None: ...
    def look(self) -> tuple[str, str]:
        """The charts, and what is said above them, both as JSON."""
    def has_working_recorder(self) -> bool:
        """False for tapes, and once its own recorder has died or found no GPU."""
    def close(self) -> None: ...

class Tape:
    def __init__(self, paths: Sequence[bytes]) -> None: ...
    def summary(self, span: str | None, nth: int | None, with_caveats: bool) -> tuple[str, str]:
        """The summary and, if asked for, what a notebook says beside it, both as JSON."""
    def caveats_between(self, from_unix_ms: int, to_unix_ms: int) -> str: ...
    def series(self, metric: str) -> list[tuple[dict[str, Any], bytes, bytes]]: ...
    def csv(self) -> bytes: ...
    def html(self) -> str: ...
    def tracker_texts(self) -> dict[str, str]: ...
    def plot_data(self) -> str: ...
    def tick_table(self, from_unix_ms: int, to_unix_ms: int) -> bytes: ...

class Span:
    def __init__(self, name: bytes) -> None: ...
    def end(self) -> None: ...

class Recording:
    def __init__(
        self, path: bytes, interval_ms: int, gpus: str, name: bytes, tags: dict[bytes, bytes]
    ) -> None: ...
    def stop(self) -> None: ...
    def path(self) -> bytes: ...
    def tape(self) -> Tape: ...
    def summary_json(self) -> str: ...
