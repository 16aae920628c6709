"""What a notebook shows: the live widget, a summary and a tape."""

from __future__ import annotations

import html
import json
import os
import sys
from typing import TYPE_CHECKING, Any

from gputape import _core

if TYPE_CHECKING:
    from gputape._live import Live

_GPU_COLUMNS = (
    ("Utilization, mean %", "utilization_pct", "mean"),
    ("Memory in use, peak MiB", "memory_used_mib", "max"),
    ("The job's, peak MiB", "job_memory_mib", "max"),
    ("Power, mean W", "power_w", "mean"),
    ("Temperature, peak °C", "temperature_c", "max"),
)
_MOST_ROWS = 16


def live(
    *paths: str | os.PathLike[str],
    seconds: float = 300,
    interval_s: float = 1,
    gpus: str | None = None,
) -> Live:
    """A widget with the last `seconds` of this machine's GPUs, or of tapes that are being written.

    It is redrawn every `interval_s`, also while another cell runs. `gpus` is as `--gpus`.
    """
    if not 1 <= seconds <= 30 * 86400:
        raise ValueError(f"seconds must be from 1 to 30 days' worth, not {seconds}")
    if not 0.1 <= interval_s <= 3600:
        raise ValueError(f"interval_s must be from 0.1 to 3600 seconds, not {interval_s}")
    if gpus is not None and (paths or not isinstance(gpus, str)):
        raise ValueError('gpus takes text, such as "0,2", and is for this machine, not for tapes')
    try:
        from gputape import _live
    except ModuleNotFoundError as error:
        raise ImportError("gputape.live() needs anywidget: pip install anywidget") from error
    names = [os.fsencode(os.path.expanduser(path)) for path in paths]
    return _live.shared(names, seconds, interval_s, gpus)


def _text(text: object) -> str:
    # A notebook takes what is between two dollar signs for mathematics.
    return html.escape(str(text)).replace("$", "<span>$</span>")


def _number(value: float | None, decimals: int = 0) -> str:
    return "unknown" if value is None else f"{value:,.{decimals}f}"


def _row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{_text(cell)}</{tag}>" for cell in cells) + "</tr>"


def _gpu_cells(gpu: dict[str, Any], has_hosts: bool) -> list[str]:
    index = ":".join(str(gpu[key]) for key in ("index", "mig_index") if gpu[key] is not None)
    figures = [gpu["metrics"].get(metric, {}).get(which) for _, metric, which in _GPU_COLUMNS]
    cells = [_number(figure) for figure in [*figures, gpu["energy_j"]]]
    if gpu["job_memory_method"] == "device_delta":
        cells[2] += " (an estimate)"
    return [f"{gpu['host']}/{index}" if has_hosts else index, gpu["name"] or "", *cells]


class Summary(dict[str, Any]):
    """A dict that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        gpus = self["gpus"]
        facts = [f"{_number(self['duration_s'], 1)} s"]
        if steps := self["steps"]:
            mean_ms = (steps["duration_ms"] or {}).get("mean")
            facts.append(f"{steps['count']:,} steps of {_number(mean_ms, 1)} ms")
        if self["simulated"]:
            facts.append("simulated GPUs")
        if len(gpus) > _MOST_ROWS:
            facts.append(f"the first {_MOST_ROWS} of {len(gpus):,} GPUs")
        has_hosts = len({gpu["host"] for gpu in gpus}) > 1
        titles = ["GPU", "Name", *(title for title, _, _ in _GPU_COLUMNS), "Energy, J"]
        rows = "".join(_row("td", _gpu_cells(gpu, has_hosts)) for gpu in gpus[:_MOST_ROWS])
        ending = [{"kind": "post-mortem", **self["post_mortem"]}] if self["post_mortem"] else []
        notes = "".join(
            f"<li><b>{_text(note['kind'])}</b>: {_text(note['message'])} "
            f"{_text(note.get('advice') or '')}</li>"
            for note in [*ending, *self["findings"], *self["events"]][:_MOST_ROWS]
        )
        return (
            f"<p><b>gputape</b>: {_text(', '.join(facts))}</p>"
            f"<table><thead>{_row('th', titles)}</thead><tbody>{rows}</tbody></table>"
            f"<ul>{notes}</ul>"
        )


def summary_from(text: str) -> dict[str, Any]:
    """Outside a notebook it is exactly a dict, as YAML and PyTorch's checkpoints demand."""
    summary: dict[str, Any] = json.loads(text)
    return Summary(summary) if "ipykernel" in sys.modules else summary


def framed_report(tape: _core.Tape) -> str:
    """The page of `--html`. In a sandbox, it can reach nothing of the notebook."""
    return (
        '<iframe title="gputape report" sandbox="allow-scripts" '
        f'style="width: 100%; height: 85vh; border: 0" srcdoc="{html.escape(tape.html())}">'
        "</iframe>"
    )
