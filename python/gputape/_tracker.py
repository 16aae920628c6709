#!/usr/bin/env python3
"""Makes a tracker's run of the JSON that `gputape` sends on standard input, and prints where it is.

Private to gputape. It imports nothing of its package, so that it also works as a lone script.
src/views/export/tracker_run.hpp describes the input.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any

MLFLOW_BATCH = 1000
MLFLOW_LONGEST_TAG = 5000


def verbatim(text: str) -> str:
    """TensorBoard takes text for Markdown."""
    return "".join(f"    {line}\n" for line in text.splitlines())


def to_tensorboard(run: Any, folder: str) -> str:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.text.summary_v2 import text_pb
    from tensorboard.summary.writer.event_file_writer import EventFileWriter

    os.makedirs(folder, exist_ok=True)
    writer = EventFileWriter(folder, filename_suffix=".gputape")

    def add(point: Any, summary: Any) -> None:
        when = {"wall_time": point["unix_ms"] / 1000, "step": point["step"]}
        writer.add_event(Event(summary=summary, **when))

    def scalars(values: dict[str, float]) -> Any:
        return Summary(value=[Summary.Value(tag=key, simple_value=values[key]) for key in values])

    for point in run["points"]:
        add(point, scalars(point["values"]))
    add(run["points"][-1], scalars(run["figures"]))
    for key, text in run["texts"].items():
        add(run["points"][-1], text_pb(key, verbatim(text)))
    writer.close()
    return f"wrote TensorBoard's events in {folder}"


def to_mlflow(run: Any, uri: str) -> str:
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow
    from mlflow.entities import Metric

    if uri:
        mlflow.set_tracking_uri(uri)
    points = [*run["points"], {**run["points"][-1], "values": run["figures"]}]
    metrics = [
        Metric(key, value, point["unix_ms"], point["step"])
        for point in points
        for key, value in point["values"].items()
    ]
    # A run that is added to keeps its name.
    with mlflow.start_run(run_name=None if "MLFLOW_RUN_ID" in os.environ else run["name"]) as made:
        client = mlflow.MlflowClient()
        for first in range(0, len(metrics), MLFLOW_BATCH):
            client.log_batch(made.info.run_id, metrics[first : first + MLFLOW_BATCH])
        mlflow.set_tags({key: text[:MLFLOW_LONGEST_TAG] for key, text in run["texts"].items()})
    return f"wrote MLflow's run {made.info.run_id}"


def to_wandb(run: Any, project: str) -> str:
    import wandb

    is_named = "WANDB_NAME" in os.environ or "WANDB_RUN_ID" in os.environ
    # W&B would add figures of this machine, which is not the job's.
    settings = wandb.Settings(x_disable_stats=True, x_disable_meta=True, console="off")
    with wandb.init(
        project=project or None, name=None if is_named else run["name"], settings=settings
    ) as made:
        # The run's own steps may be those of a training.
        made.define_metric("gputape/elapsed_s")
        for key in sorted({key for point in run["points"] for key in point["values"]}):
            made.define_metric(key, step_metric="gputape/elapsed_s")
        for point in run["points"]:
            when = {"gputape/elapsed_s": point["step"], "_timestamp": point["unix_ms"] / 1000}
            made.log({**point["values"], **when})
        made.summary.update({**run["figures"], **run["texts"]})
        where = os.path.dirname(made.dir) if made.offline else made.url
    return f"wrote W&B's run {where}"


def main() -> int:
    tracker, place = sys.argv[1:]
    run = json.load(sys.stdin)
    send = {"tensorboard": to_tensorboard, "mlflow": to_mlflow, "wandb": to_wandb}[tracker]
    try:
        if not run["points"]:
            raise ValueError("there are no readings, steps or counts in that time")
        print(send(run, place))
    except ImportError as error:
        cure = f"install the extra gputape[{tracker}], for {sys.executable}"
        print(f"{error}; {cure}", file=sys.stderr)
        return 1
    except Exception as error:
        print(" ".join(str(error).split()) or repr(error), file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
