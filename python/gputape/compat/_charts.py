"""`nv_gpu_stat`'s four panels."""

from __future__ import annotations

import math
import socket
import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gputape._plot import AS_TYPED, smoothed
from gputape.compat._history import CollectFile, read_history

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

_PLOT_CONFIGS: dict[str, dict[str, Any]] = {
    "utilization_gpu": {"title": "Utilization (%)", "value_fmt": "{:.0f}", "ylim": (-3, 104)},
    "memory_used": {"title": "Memory (GB)", "value_fmt": "{:.1f}"},
    "power_draw": {"title": "Power (W)", "value_fmt": "{:.0f}"},
    "temperature_gpu": {"title": "Temperature (°C)", "value_fmt": "{:.0f}"},
}
_MIB_PER_GB = 1024
# Okabe and Ito's, with grey and indigo for their black and yellow. Further GPUs get dashes.
_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#D55E00", "#56B4E9", "#CC79A7", "#777777", "#332288"]
_LEGEND_ROWS = 8
# The collector writes once a second.
_WRITING_LAG_S = 2.0


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _spelt(value: float, value_fmt: Any) -> str:
    if math.isnan(value):
        return "-"
    if callable(value_fmt):
        return str(value_fmt(value))
    if "{" in value_fmt:
        return str(value_fmt.format(value))
    return str(value_fmt % value) if "%" in value_fmt[:-1] else format(value, value_fmt)


def _longest_pause_s(times: Any) -> float:
    """Five usual intervals: readings further apart say nothing of the time between them."""
    import numpy as np

    return 5 * float(np.median(np.diff(times))) if len(times) > 1 else math.inf


def _window(time_series: Any, values: Any, t_now: float, plot_seconds: float) -> tuple[Any, Any]:
    """The times that are shown, counted from `t_now`, and their rows, with a column a GPU."""
    import numpy as np

    times, table = np.asarray(time_series, float), np.asarray(values, float)
    table = table[:, None] if table.ndim == 1 else table
    if times.ndim != 1 or table.ndim != 2 or len(times) != len(table):
        raise ValueError(f"values needs a row for each time, not {table.shape} for {times.shape}")
    ago_s = times - t_now
    shown = (ago_s >= -plot_seconds) & (ago_s <= 0)
    return ago_s[shown], table[shown]


def _are_current(ago_s: Any, table: Any) -> Any:
    """For each GPU, whether its next reading is not yet overdue."""
    import numpy as np

    return ~np.isnan(table[ago_s >= -_longest_pause_s(ago_s) - _WRITING_LAG_S]).all(axis=0)


def _silence_note(history: dict[str, Any], t_now: float, plot_seconds: float) -> str:
    """Names the GPUs that have no current reading of any kind, however long ago they stopped."""
    import numpy as np

    windows = (
        _window(history["timestamp"], history[name], t_now, plot_seconds) for name in _PLOT_CONFIGS
    )
    answers = np.any([_are_current(*window) for window in windows], axis=0)
    labels = getattr(history, "labels", None) or range(len(answers))
    silent = [str(label) for label, has_answered in zip(labels, answers) if not has_answered]
    if not silent:
        return ""
    who = "All GPUs" if len(silent) == len(answers) > 1 else f"GPU {', '.join(silent)}"
    return f"{who}: lost, or not being read"


def _draw_line(ax: Axes, gpu: int, ago_s: Any, values: Any) -> Line2D:
    import numpy as np

    round_of_colours, colour = divmod(gpu, len(_COLOURS))
    dashes = ["-", "--", ":"][round_of_colours % 3]
    (line,) = ax.plot(ago_s, values, color=_COLOURS[colour], linestyle=dashes, linewidth=1.1)
    if (smooth := smoothed(values)) is not None:
        line.set(alpha=0.15, linestyle="-", linewidth=0.5, zorder=1)
        (line,) = ax.plot(ago_s, smooth, color=_COLOURS[colour], linestyle=dashes, linewidth=1.1)
    known = np.pad(~np.isnan(values), 1)
    if (alone := known[1:-1] & ~known[:-2] & ~known[2:]).any():
        line.set(marker=".", markevery=alone)
    return line


def _legend_figures(ago_s: Any, values: Any, stat_seconds: float) -> list[float]:
    """The last value if it is current, and the mean and maximum of the last `stat_seconds`."""
    import numpy as np

    recent = values[(ago_s >= -stat_seconds) & ~np.isnan(values)]
    if not len(recent):
        return [math.nan] * 3
    return [recent[-1] if _are_current(ago_s, values) else math.nan, recent.mean(), recent.max()]


def _add_legend(ax: Axes, lines: list[Any], rows: list[list[str]], stat_seconds: float) -> None:
    """A table beside the panel, so that it hides no line."""
    from matplotlib.lines import Line2D

    heading = ["GPU", "last", "mean", "max"]
    widths = [max(map(len, column)) for column in zip(heading, *rows)]
    columns = math.ceil(len(rows) / _LEGEND_ROWS)
    per_column = math.ceil(len(rows) / columns)
    entries = list(zip(lines, rows))
    for column in reversed(range(columns)):
        entries.insert(column * per_column, (Line2D([], [], linestyle=""), heading))
    legend = ax.legend(
        [line for line, _ in entries],
        ["  ".join(cell.rjust(width) for cell, width in zip(row, widths)) for _, row in entries],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        ncol=columns,
        borderaxespad=0,
        borderpad=0,
        columnspacing=0.8,
        frameon=False,
        handlelength=1.2,
        handletextpad=0.3,
        labelspacing=0.15,
        prop={"family": "monospace", "size": 7},
    )
    for text in legend.get_texts():
        text.update(AS_TYPED)
    ax.text(
        -stat_seconds,
        1,
        f" last {stat_seconds:g} s",
        transform=ax.get_xaxis_transform(),
        va="bottom",
        color="0.45",
        fontsize=7.5,
        in_layout=False,
    )


def nv_gpu_plot_values(
    time_series: Any,
    values: Any,
    t_now: float | None = None,
    ax: Axes | None = None,
    plot_seconds: float = 300.0,
    stat_seconds: float = 60.0,
    plot_config: dict[str, Any] | None = None,
    min_ymax: float = 10.0,
    plot_kws: dict[str, Any] | None = None,
    *,
    labels: Sequence[str] | None = None,
) -> Axes:
    """One panel, with a line for each column of `values`, up to `t_now` or the last timestamp.

    `plot_config` may have `title`, `value_fmt` (a format or a function) and `ylim`.
    """
    import numpy as np

    if not 0 < plot_seconds < math.inf:
        raise ValueError(f"plot_seconds must be above 0, not {plot_seconds}")
    if t_now is None:
        times = np.asarray(time_series, float)
        t_now = max(times[np.isfinite(times)], default=0.0)
    ago_s, table = _window(time_series, values, t_now, plot_seconds)
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    config = {"title": "", "value_fmt": "{:.1f}", **(plot_config or {})}
    gaps = np.flatnonzero(np.diff(ago_s) > _longest_pause_s(ago_s)) + 1

    drawn, rows = [], []
    for gpu, column in enumerate(table.T):
        line = _draw_line(ax, gpu, np.insert(ago_s, gaps, np.nan), np.insert(column, gaps, np.nan))
        line.set(**(plot_kws or {}))
        drawn.append(line)
        figures = _legend_figures(ago_s, column, stat_seconds)
        label = labels[gpu] if labels else str(gpu)
        rows.append([label, *(_spelt(figure, config["value_fmt"]) for figure in figures)])

    readings = table[np.isfinite(table)]
    if len(readings):
        _add_legend(ax, drawn, rows, min(stat_seconds, plot_seconds))
    else:
        note = "not measured" if len(table) else "no readings in this time"
        ax.text(0.5, 0.5, note, transform=ax.transAxes, ha="center", va="center", color="0.45")
    top = max(min_ymax, 1.08 * readings.max(initial=0), 1e-9)
    ylim = config.get("ylim")
    ax.set_ylim(-0.03 * top, top)
    if ylim is not None:
        ax.set_ylim(*ylim)
    ax.set_xlim(-plot_seconds, 0)
    ax.axvline(-stat_seconds, color="0.45", linestyle="--", linewidth=0.8)
    ax.set_title(config["title"], loc="left", fontsize=9, fontweight="bold", pad=4, **AS_TYPED)
    ax.tick_params(labelsize=8, left=len(readings) > 0, labelleft=len(readings) > 0)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def draw_panels(
    plot_context: dict[str, Any],
    t_now: float | None = None,
    collect_file: CollectFile = None,
    values_dict: dict[str, Any] | None = None,
    plot_configs: dict[str, dict[str, Any]] | None = None,
    hostname: str | None = None,
    figsize: tuple[float, float] = (5.4, 7.4),
    dpi: float = 100,
    plot_seconds: float = 300.0,
    **kwargs: Any,
) -> Figure:
    """On the figure of `plot_context`, which gets one if it has none."""
    import numpy as np

    if unknown := set(plot_configs or {}) - set(_PLOT_CONFIGS):
        raise ValueError(f"plot_configs takes {', '.join(_PLOT_CONFIGS)}, not {sorted(unknown)}")
    t_now = time.time() if t_now is None else t_now
    history = values_dict or read_history(collect_file, t_now - plot_seconds, t_now)
    if plot_context.get("fig") is None:
        plot_context["fig"] = _new_figure(figsize=figsize, dpi=dpi, layout="constrained")
    figure: Figure = plot_context["fig"]
    if plot_context.get("axs") is None:
        plot_context["axs"] = figure.subplots(len(_PLOT_CONFIGS), sharex=True)

    for ax, (name, config) in zip(np.ravel(plot_context["axs"]), _PLOT_CONFIGS.items()):
        # Much quicker than `clear`, which makes every tick anew.
        for artist in filter(None, [*ax.lines, *ax.texts, ax.get_legend()]):
            artist.remove()
        values = np.asarray(history[name] if history else [], float)
        nv_gpu_plot_values(
            history["timestamp"] if history else [],
            values / _MIB_PER_GB if name == "memory_used" else values,
            t_now,
            ax,
            plot_seconds,
            plot_config={**config, **(plot_configs or {}).get(name, {})},
            labels=getattr(history, "labels", None),
            **kwargs,
        )
    ax.set_xlabel("seconds", fontsize=8)
    own = [socket.gethostname()]
    hosts = ", ".join(filter(None, dict.fromkeys(getattr(history, "hosts", None) or own)))
    moment = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(t_now))
    simulated = "\n[simulated GPUs]" if getattr(history, "simulated", False) else ""
    silence = _silence_note(history, t_now, plot_seconds) if history else ""
    title = f"{hostname or hosts}  {moment}{simulated}\n{silence}".strip()
    figure.suptitle(title, fontsize=10, **AS_TYPED)
    return figure


def _new_figure(**options: Any) -> Figure:
    if in_notebook():
        from gputape._figure import NotebookFigure

        return NotebookFigure(**options)
    from matplotlib import pyplot

    return pyplot.figure(**options)


def nv_gpu_stat_draw(
    t_now: float | None = None,
    collect_file: CollectFile = None,
    values_dict: dict[str, Any] | None = None,
    plot_configs: dict[str, dict[str, Any]] | None = None,
    plot_context: dict[str, Any] | None = None,
    hostname: str | None = None,
    figsize: tuple[float, float] = (5.4, 7.4),
    dpi: float = 100,
    plot_seconds: float = 300.0,
    clear_output: Any = None,
    **kwargs: Any,
) -> None:
    """Utilization, memory, power and temperature: shown in a notebook, else on a pyplot figure.

    `plot_context` keeps `fig` and `axs` between calls. `clear_output`, true or a function, clears
    the cell first. Further arguments go to `nv_gpu_plot_values`.
    """
    context = {} if plot_context is None else plot_context
    options = (t_now, collect_file, values_dict, plot_configs, hostname, figsize, dpi, plot_seconds)
    figure = draw_panels(context, *options, **kwargs)
    if callable(clear_output):
        clear_output(wait=True)
    if in_notebook():
        from IPython import display

        if clear_output and not callable(clear_output):
            display.clear_output(wait=True)
        display.display(figure)
