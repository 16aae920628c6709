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
_SPAN_TITLES = [
    "Span",
    "Count",
    "Time, s",
    "Utilization, mean %",
    "The job's memory, peak MiB",
    "The job's energy, J",
]
_MOST_ROWS = 16

# A frame's page takes its frame's colour scheme for the system's. A notebook that is not trusted
# loses the frame and this style, and so shows the stand-in.
_FRAME_STYLE = """<style>
.gputape-report { width: 100%; height: 85vh; border: 0 }
[data-jp-theme-light="true"] .gputape-report, .vscode-light .gputape-report { color-scheme: light }
[data-jp-theme-light="false"] .gputape-report, .vscode-dark .gputape-report { color-scheme: dark }
.gputape-report + .gputape-stand-in { display: none }
</style>"""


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


def _table(titles: list[str], rows: list[list[str]]) -> str:
    if not rows:
        return ""
    body = "".join(_row("td", cells) for cells in rows)
    return f"<table><thead>{_row('th', titles)}</thead><tbody>{body}</tbody></table>"


def _estimated(value: float | None, is_estimate: bool) -> str:
    return _number(value) + (" (an estimate)" if is_estimate and value is not None else "")


def _span_cells(span: dict[str, Any]) -> list[str]:
    total = span["total"]
    return [
        span["name"],
        _number(span["count"]),
        _number(span["duration_s"], 1),
        _number(total["metrics"].get("utilization_pct", {}).get("mean")),
        _estimated(total["job_memory_peak_mib"], total["job_memory_method"] == "device_delta"),
        _estimated(total["job_energy_j"], total["job_energy_method"] != "whole_gpu"),
    ]


def _gpu_cells(gpu: dict[str, Any], has_hosts: bool, unsure: list[str]) -> list[str]:
    index = ":".join(str(gpu[key]) for key in ("index", "mig_index") if gpu[key] is not None)
    figures = [gpu["metrics"].get(metric, {}).get(which) for _, metric, which in _GPU_COLUMNS]
    cells = [_number(figure) for figure in [*figures, gpu["energy_j"]]]
    if gpu["job_memory_method"] == "device_delta":
        cells[2] += " (an estimate)"
    names = [*(f"{metric}.{which}" for _, metric, which in _GPU_COLUMNS), "energy_j"]
    cells = [cell + " (unsure)" if name in unsure else cell for name, cell in zip(names, cells)]
    return [f"{gpu['host']}/{index}" if has_hosts else index, gpu["name"] or "", *cells]


class Summary(dict[str, Any]):
    """A dict that a notebook shows as a table."""

    # No argument of __init__, as libraries remake a mapping from its type and its items.
    _caveats = '{"facts": [], "unsure": []}'

    def _repr_html_(self) -> str:
        gpus, spans = self["gpus"], self["spans"]
        caveats = json.loads(self._caveats)
        facts = [f"{_number(self['duration_s'], 1)} s"]
        if steps := self["steps"]:
            mean_ms = (steps["duration_ms"] or {}).get("mean")
            facts.append(f"{steps['count']:,} steps of {_number(mean_ms, 1)} ms")
            if wait_ms := steps["wait_ms"]:
                facts.append(f"each after a wait for data of {_number(wait_ms['mean'], 1)} ms")
        if self["simulated"]:
            facts.append("simulated GPUs")
        if len(gpus) > _MOST_ROWS:
            facts.append(f"the first {_MOST_ROWS} of {len(gpus):,} GPUs")
        if len(spans) > _MOST_ROWS:
            facts.append(f"the first {_MOST_ROWS} of {len(spans):,} names of spans")
        has_hosts = len({gpu["host"] for gpu in gpus}) > 1
        titles = ["GPU", "Name", *(title for title, _, _ in _GPU_COLUMNS), "Energy, J"]
        unsure = dict(enumerate(caveats["unsure"]))
        rows = [
            _gpu_cells(gpu, has_hosts, unsure.get(i, [])) for i, gpu in enumerate(gpus[:_MOST_ROWS])
        ]
        gpu_table = _table(titles, rows)
        lines = "".join(
            f"<br><b>{_text(label)}</b>: {_text(text)}" for label, text in caveats["facts"]
        )
        span_table = _table(_SPAN_TITLES, [_span_cells(span) for span in spans[:_MOST_ROWS]])
        ending = [{"kind": "post-mortem", **self["post_mortem"]}] if self["post_mortem"] else []
        notes = "".join(
            f"<li><b>{_text(note['kind'])}</b>: {_text(note['message'])} "
            f"{_text(note.get('advice') or '')}</li>"
            for note in [*ending, *self["findings"], *self["events"]][:_MOST_ROWS]
        )
        return (
            f"<p><b>gputape</b>: {_text(', '.join(facts))}{lines}</p>"
            f"{gpu_table}{span_table}<ul>{notes}</ul>"
        )


def is_notebook() -> bool:
    return "ipykernel" in sys.modules


def _shown(text: str, caveats: str) -> Summary:
    summary = Summary(json.loads(text))
    summary._caveats = caveats
    return summary


def summary_from(text: str, caveats: str) -> dict[str, Any]:
    """Outside a notebook it is exactly a dict, as YAML and PyTorch's checkpoints demand."""
    summary: dict[str, Any] = _shown(text, caveats) if caveats else json.loads(text)
    return summary


def framed_report(tape: _core.Tape) -> str:
    """The page of `--html`. In a sandbox, it can reach nothing of the notebook."""
    summary = _shown(*tape.summary(None, None, with_caveats=True))
    return (
        f'{_FRAME_STYLE}<iframe class="gputape-report" title="gputape report" '
        f'sandbox="allow-scripts" srcdoc="{html.escape(tape.html())}"></iframe>'
        f'<div class="gputape-stand-in">{summary._repr_html_()}'
        "<p>To see the charts, trust this notebook or run the cell again.</p></div>"
    )
