"""Measures what the Lightning callback adds to a step. Exits with 1 if the target is missed.

Run it with the Python of `scripts/frameworks-env`. The hooks of a step are called through
Lightning's own dispatch in a real `fit`, with and without the callback, as whole steps vary by more
than the callback costs.
"""

from __future__ import annotations

import argparse
import logging
import os
import statistics
import sys
import tempfile
import time
import warnings
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.trainer.call import _call_callback_hooks

TARGET_US = 20
STEPS = 1000
ROUNDS = 25
HOOKS = (
    ("on_train_batch_start", (None, 0)),
    ("on_before_zero_grad", (None,)),
    ("on_before_backward", (None,)),
    ("on_after_backward", ()),
    ("on_before_optimizer_step", (None,)),
    ("on_train_batch_end", (None, [torch.ones(8, 4), torch.ones(8)], 0)),
)


class IdleLogger(Logger):
    name = version = "idle"

    def __init__(self) -> None:
        self.newest: dict[str, float] = {}

    def log_hyperparams(self, *arguments: Any) -> None:
        pass

    def log_metrics(self, metrics: dict[str, float], step: int) -> None:
        self.newest = metrics


class Measurement(LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.added_us = 0.0

    def configure_optimizers(self) -> Any:
        return torch.optim.SGD(self.parameters(), lr=0)

    def training_step(self, batch: Any, index: int) -> None:
        callbacks = self.trainer.callbacks
        rounds = [self.step_us([]) - self.step_us(callbacks) for _ in range(ROUNDS)]
        self.added_us = -statistics.median(rounds)
        if "gpu/power_w" not in self.logger.newest:
            sys.exit("the callback logged no readings, so nothing was measured")

    def step_us(self, callbacks: list[Any]) -> float:
        trainer, loop = self.trainer, self.trainer.fit_loop.epoch_loop
        trainer.callbacks = callbacks
        started_s = time.thread_time()
        for _ in range(STEPS):
            for name, arguments in HOOKS:
                _call_callback_hooks(trainer, name, *arguments)
            loop._batches_that_stepped += 1
        return 1e6 * (time.thread_time() - started_s) / STEPS


def added_us(log_every_n_steps: int) -> float:
    from gputape.lightning import GpuMonitor

    measurement = Measurement()
    trainer = Trainer(
        accelerator="cpu",
        max_epochs=1,
        callbacks=[GpuMonitor()],
        logger=IdleLogger(),
        log_every_n_steps=log_every_n_steps,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(measurement, torch.utils.data.DataLoader([0]))
    return measurement.added_us


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    sys.path.insert(0, str(build / "python"))
    logging.disable(logging.INFO)
    warnings.simplefilter("ignore")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        os.environ["GPUTAPE_DIR"] = folder
        os.environ["GPUTAPE_NVML_LIBRARY"] = str(build / "lib/gputape/sim/libnvidia-ml.so.1")
        for every in (50, 1):
            cost_us = added_us(every)
            missed |= cost_us >= TARGET_US
            name = f"Lightning callback, log_every_n_steps={every}"
            verdict = "met" if cost_us < TARGET_US else "MISSED"
            print(f"{name:<46}{cost_us:>9.2f} µs    target {TARGET_US}: {verdict}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
