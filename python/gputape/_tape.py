"""Reading tapes."""

from __future__ import annotations

import io
import json
import os
from typing import TYPE_CHECKING, Any, NamedTuple

from gputape import _core
from gputape._notebook import framed_report, is_notebook, summary_from

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from matplotlib.figure import Figure
    from numpy.typing import NDArray


class Series(NamedTuple):
    """One metric of one GPU. `gpu` has its `host`, `index`, `uuid` and so on."""

    gpu: dict[str, Any]
    time_s: NDArray[np.float64]
    values: NDArray[np.float64]


class Tape:
    """One or more tapes as they were when opened. Made by `load`."""

    def __init__(self, native: _core.Tape) -> None:
        self._native = native

    def summary(self, span: str | None = None, nth: int | None = None) -> dict[str, Any]:
        """Of everything, of all spans of one name, or of the `nth` of them, counted from 0."""
        return summary_from(*self._native.summary(span, nth, is_notebook()))

    def series(self, metric: str) -> list[Series]:
        """Every reading of a metric, for each GPU. What was not read is absent."""
        import numpy as np

        return [
            Series(gpu, np.frombuffer(times).copy(), np.frombuffer(values).copy())
            for gpu, times, values in self._native.series(metric)
        ]

    def to_pandas(self) -> pd.DataFrame:
        """A row for each GPU and tick, as `--csv` writes them. Needs pandas."""
        from gputape._table import require

        rows = io.BytesIO(self._native.csv())
        table: pd.DataFrame = require("pandas").read_csv(rows, parse_dates=["time"])
        return table

    def plot(self) -> Figure:
        """The charts of `--plot`. A notebook shows the figure, and `savefig` writes it."""
        from gputape import _figure, _plot

        figure = _figure.NotebookFigure(layout="constrained")
        _plot.draw(figure, json.loads(self._native.plot_data()), "full")
        return figure

    def _repr_html_(self) -> str:
        return framed_report(self._native)


def load(*paths: str | os.PathLike[str]) -> Tape:
    """Opens tapes, folders of them or nvidia-smi logs as one job; with none, the newest tape."""
    return Tape(_core.Tape([os.fsencode(os.path.expanduser(path)) for path in paths]))
