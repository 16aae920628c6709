"""Leaves texts in a tracker's run, through the client that the job already has."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from gputape._tracker import MLFLOW_LONGEST_TAG, verbatim

Leave = Callable[[str, str], None]


def _to_tensorboard(writer: Any, key: str, text: str) -> None:
    writer.add_text(key, verbatim(text))
    writer.flush()


def _to_mlflow(client: Any, run_id: str, key: str, text: str) -> None:
    client.set_tag(run_id, key, text[:MLFLOW_LONGEST_TAG])


def _to_wandb(run: Any, key: str, text: str) -> None:
    run.summary[key] = text


def of_lightning(loggers: Iterable[Any]) -> list[Leave]:
    trackers: list[Leave] = []
    for logger in loggers:
        kinds = {kind.__name__ for kind in type(logger).__mro__}
        if "TensorBoardLogger" in kinds:
            trackers.append(partial(_to_tensorboard, logger.experiment))
        elif "MLFlowLogger" in kinds:
            trackers.append(partial(_to_mlflow, logger.experiment, logger.run_id))
        elif "WandbLogger" in kinds:
            trackers.append(partial(_to_wandb, logger.experiment))
    return trackers


def of_process(callbacks: Iterable[Any] = ()) -> list[Leave]:
    """The runs that are open in this process, and the writers of Transformers' callbacks."""
    writers = (getattr(callback, "tb_writer", None) for callback in callbacks)
    trackers: list[Leave] = [partial(_to_tensorboard, writer) for writer in writers if writer]
    if run := getattr(sys.modules.get("wandb"), "run", None):
        trackers.append(partial(_to_wandb, run))
    if (mlflow := sys.modules.get("mlflow")) and (run := mlflow.active_run()):
        trackers.append(partial(_to_mlflow, mlflow.MlflowClient(), run.info.run_id))
    return trackers
