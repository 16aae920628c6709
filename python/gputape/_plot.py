#!/usr/bin/env python3
"""Draws the traces that `gputape` sends on standard input, and writes the image to standard output.

Private to gputape. It imports nothing of its package, so that it also works as a lone script.
"""

from __future__ import annotations

import json
import math
import sys
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness.
JOB, DEVICE, SM, POWER, EVENT = "#0072B2", "#8C8C8C", "#009E73", "#E69F00", "#D55E00"
SPIN = "#CC79A7"

# A panel's title, and its lines: metric, label and colour.
PANELS = {
    "Memory (MiB)": [("memory_used_mib", "whole GPU", DEVICE), ("job_memory_mib", "job", JOB)],
    "Utilization (%)": [
        ("utilization_pct", "whole GPU", DEVICE),
        ("sm_active_pct", "SM activity", SM),
        ("job_utilization_pct", "job", JOB),
    ],
    "Power (W)": [("power_w", "power", POWER)],
}
MOST_GPUS = 32
MOST_SWINGS = 100
# A command or a name may hold $ or a backslash, which must not be typeset.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}


def time_unit(length_s: float) -> tuple[str, float]:
    for name, seconds in (("days", 86400.0), ("hours", 3600.0), ("minutes", 60.0)):
        if length_s >= 5 * seconds:
            return name, seconds
    return "seconds", 1.0


def smoothed(values: Any) -> Any:
    """A moving mean of values that swing so often that their line would be a block; else None."""
    import numpy as np

    values = np.asarray(values, float)
    known = ~np.isnan(values)
    swings = np.nansum(np.abs(np.diff(values)))
    if swings == 0 or swings < MOST_SWINGS * np.ptp(values[known]):
        return None
    window = np.hanning(len(values) // 60 * 2 + 3)
    sums, weights = (np.convolve(of, window, "same") for of in (np.nan_to_num(values), known))
    return np.divide(sums, weights, out=np.full(len(values), np.nan), where=known)


def draw_trace(axes: Axes, buckets: list[Any], span: tuple[float, float], **line: Any) -> None:
    """A line of means, in a band that reaches each bucket's extremes."""
    width = (span[1] - span[0]) / len(buckets)
    times = [span[0] + (i + 0.5) * width for i in range(len(buckets))]
    means, lowest, highest = zip(*(bucket or [math.nan] * 3 for bucket in buckets))
    is_sparse = sum(bucket is not None for bucket in buckets) < len(buckets) / 20
    smooth = smoothed(means)
    opacity = 0.3 if smooth is None else 0.1
    axes.fill_between(times, lowest, highest, color=line["color"], alpha=opacity, linewidth=0.5)
    axes.plot(times, means if smooth is None else smooth, marker="." if is_sparse else "", **line)


def draw_events(axes: Axes, events: list[Any], span: tuple[float, float], unit_s: float) -> None:
    """A line for each, and each kind's name at its first."""
    named: set[str] = set()
    for event in events:
        at = event["time_s"] / unit_s
        axes.axvline(at, color=EVENT, linestyle=":")
        if event["kind"] in named:
            continue
        axes.text(
            at,
            0.97 - 0.14 * len(named),
            f" {event['kind']} ",
            transform=axes.get_xaxis_transform(),
            ha="right" if at > 0.3 * span[0] + 0.7 * span[1] else "left",
            va="top",
            color=EVENT,
            **AS_TYPED,
        )
        named.add(event["kind"])


def draw_panel(axes: Axes, title: str, gpu: Any, span: tuple[float, float], unit_s: float) -> None:
    lines = [line for line in PANELS[title] if line[0] in gpu["traces"]]
    for metric, label, colour in lines:
        is_estimate = metric == "job_memory_mib" and gpu["job_memory_is_estimate"]
        name = f"{label} (estimate)" if is_estimate else label
        # The whole GPU's line must show from under the job's, where they are the same.
        width = 2.6 if metric == "memory_used_mib" and len(lines) > 1 else 1.2
        draw_trace(axes, gpu["traces"][metric], span, label=name, color=colour, linewidth=width)
    if "%" in title and gpu["spins"]:
        axes.broken_barh(
            [(start / unit_s, (end - start) / unit_s) for start, end in gpu["spins"]],
            (0, 100),
            color=SPIN,
            alpha=0.3,
            linewidth=0,
            label="spinning",
        )
    if not lines:
        axes.text(0.5, 0.5, "not measured", transform=axes.transAxes, ha="center", color=DEVICE)
    draw_events(axes, gpu["events"][:20], span, unit_s)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def finish_column(column: list[Axes], title: str) -> None:
    labels = {
        label: handle for axes in column for handle, label in zip(*axes.get_legend_handles_labels())
    }
    highest = [axes.dataLim.ymax for axes in column if math.isfinite(axes.dataLim.ymax)]
    top = 100 if "%" in title else max([1.0, *highest])
    column[0].set_ylim(-0.02 * top, 1.05 * top)
    if top > 1000:
        column[0].yaxis.set_major_formatter("{x:,.0f}")
    column[0].set_title(title, loc="left", fontsize=10, fontweight="bold", pad=20)
    if list(labels) not in ([], ["power"], ["whole GPU"]):
        column[0].legend(
            labels.values(),
            labels.keys(),
            loc="lower left",
            bbox_to_anchor=(0, 1),
            ncol=4,
            borderpad=0,
            borderaxespad=0.3,
            columnspacing=1,
            frameon=False,
            fontsize=8,
        )


def draw(figure: Figure, data: Any, layout: str) -> None:
    gpus = [gpu for gpu in data["gpus"] if gpu["used"] or layout != "full"] or data["gpus"]
    measured = {metric for gpu in gpus for metric in gpu["traces"]}
    titles = [title for title, lines in PANELS.items() if measured & {line[0] for line in lines}]
    if layout != "full" or not titles:
        titles = list(PANELS)[:1]
    heading = data["title"] + (" [simulated GPUs]" if data["simulated"] else "")
    if len(gpus) > MOST_GPUS:
        heading += f" (the first {MOST_GPUS} of {len(gpus)} GPUs)"
        gpus = gpus[:MOST_GPUS]
    figure.set_size_inches(3 + 3.4 * max(len(titles), 2), 1.9 + 1.4 * max(len(gpus), 1))
    figure.suptitle(heading, fontsize=11, **AS_TYPED)
    if not gpus:
        figure.text(0.5, 0.5, "No GPU was recorded.", ha="center", color=DEVICE)
        return
    unit, unit_s = time_unit(data["to_s"] - data["from_s"])
    span = (data["from_s"] / unit_s, max(data["to_s"], data["from_s"] + 0.001) / unit_s)
    grid = figure.subplots(len(gpus), len(titles), sharex=True, sharey="col", squeeze=False)
    for row, gpu in zip(grid, gpus):
        row[0].set_ylabel(gpu["label"], fontsize=9, **AS_TYPED)
        for axes, title in zip(row, titles):
            draw_panel(axes, title, gpu, span, unit_s)
    for column, title in zip(grid.T, titles):
        finish_column(list(column), title)
        column[-1].set_xlabel(unit)
        column[-1].set_xlim(*span)


def main() -> None:
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError:
        sys.exit(f"matplotlib is missing; run {sys.executable} -m pip install matplotlib")
    if sys.argv[1:] == ["--version"]:
        print("matplotlib", matplotlib.__version__)
        return
    if len(sys.argv) != 3:
        sys.exit("gputape-plot is gputape's own helper; use `gputape report --plot FILE`")
    image_format, layout = sys.argv[1:]
    matplotlib.rcParams["text.usetex"] = False
    data = json.load(sys.stdin)
    if image_format == "window":
        from matplotlib import pyplot

        draw(pyplot.figure(layout="constrained"), data, layout)
        pyplot.show()
    else:
        figure = Figure(layout="constrained")
        draw(figure, data, layout)
        # gputape knows its own charts by these, and replaces no other.
        metadata = {"Creator": "gputape-plot"} if image_format in ("pdf", "svg") else None
        figure.savefig(sys.stdout.buffer, format=image_format, dpi=110, metadata=metadata)


if __name__ == "__main__":
    main()
