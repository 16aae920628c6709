"""Starting and stopping a recorder from the job itself."""

from __future__ import annotations

import atexit
import json
import os
from collections.abc import Mapping
from typing import Any

from gputape import _core
from gputape._notebook import is_notebook, summary_from
from gputape._tape import Tape


def _mirror_environment() -> None:
    """Children that are given a copy of `os.environ` must find the recorder too."""
    address = _core.recorder_variable()
    if address is None:
        os.environ.pop("GPUTAPE_RECORDER", None)
    else:
        os.environ["GPUTAPE_RECORDER"] = address


class Recording:
    """Made by `record`. It lasts until `stop`, the end of its `with` block, or exit."""

    def __init__(self, native: _core.Recording) -> None:
        self._native = native
        _mirror_environment()
        atexit.register(self.stop)

    def __enter__(self) -> Recording:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Takes at most 2 s. It does nothing the second time, or in a forked child."""
        self._native.stop()
        _mirror_environment()
        atexit.unregister(self.stop)

    @property
    def path(self) -> str | None:
        """Where the tape is; None if none could be written."""
        return os.fsdecode(self._native.path()) or None

    def tape(self) -> Tape:
        """The whole tape so far. Raises `Error` if there is none."""
        return Tape(self._native.tape())

    def summary(self) -> dict[str, Any]:
        """The summary of this recording, or of it so far. Raises `Error` if there is no tape."""
        text = self._native.summary_json()
        return summary_from(text, self._caveats(json.loads(text)) if is_notebook() else "")

    def _caveats(self, summary: dict[str, Any]) -> str:
        """Of its own part of the tape, which may be another's."""
        from datetime import datetime

        began = datetime.fromisoformat(summary["started_at"].replace("Z", "+00:00"))
        from_ms = round(began.timestamp() * 1000)
        to_ms = from_ms + round(summary["duration_s"] * 1000)
        return self._native.tape().caveats_between(from_ms, to_ms)


def record(
    path: str | os.PathLike[str] | None = None,
    *,
    interval_s: float | None = None,
    gpus: str | None = None,
    name: str | None = None,
    tags: Mapping[str, object] | None = None,
) -> Recording:
    """Starts recording this process and its children, on a tape at `path`.

    With no argument it joins a recorder that is running, as under `gputape run`, or else writes
    to the usual folder. The other arguments are as `--interval`, `--gpus`, `--name` and `--tag` of
    `gputape run`; a tag's value is kept as its `str`.
    Only a bad argument raises: if nothing can be recorded, it warns once and the job goes on.
    """
    if not isinstance(gpus, (str, type(None))):
        raise TypeError(f'gpus takes text, such as "0" or "0,2", not {gpus!r}')
    if not isinstance(interval_s, (int, float, type(None))):
        raise TypeError(f"interval_s takes a number of seconds, such as 0.1, not {interval_s!r}")
    if interval_s is not None and not 0.001 <= interval_s <= 3600:
        raise ValueError(f"interval_s must be from 0.001 to 3600 seconds, not {interval_s}")
    if not isinstance(name, (str, type(None))):
        raise TypeError(f'name takes text, such as "lr-3e-4", not {name!r}')
    if not isinstance(tags, (Mapping, type(None))):
        raise TypeError(f'tags takes a dict, such as {{"lr": 3e-4}}, not {tags!r}')
    interval_ms = round(1000 * (interval_s or 0))
    place = os.fsencode(os.path.expanduser(path or ""))
    texts = {os.fsencode(str(key)): os.fsencode(str(value)) for key, value in (tags or {}).items()}
    return Recording(
        _core.Recording(place, interval_ms, gpus or "", os.fsencode(name or ""), texts)
    )
