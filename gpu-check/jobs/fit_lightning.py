"""A training in Lightning with gputape's callback."""

from __future__ import annotations

from typing import Any

import fitting
import lightning
import torch
from gputape.lightning import GpuMonitor
from lightning.pytorch.plugins.environments import LightningEnvironment


class Model(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        self.network = fitting.Network()

    def training_step(self, batch: dict[str, torch.Tensor], index: int) -> Any:
        return self.network(**batch)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.SGD(self.parameters(), lr=0.01)


class Latest(lightning.pytorch.loggers.Logger):
    name = version = "latest"

    def __init__(self) -> None:
        self.values: dict[str, float] = {}

    def log_hyperparams(self, *arguments: object) -> None:
        pass

    def log_metrics(self, metrics: dict[str, float], step: int | None = None) -> None:
        self.values.update(metrics)


def main() -> None:
    logger = Latest()
    trainer = lightning.Trainer(
        devices=1,
        # Looking for a cluster would start MPI where mpi4py is installed.
        plugins=[LightningEnvironment()],
        max_epochs=fitting.EPOCHS,
        log_every_n_steps=5,
        logger=logger,
        callbacks=[GpuMonitor()],
        enable_checkpointing=False,
        enable_progress_bar=False,
    )
    trainer.fit(Model(), torch.utils.data.DataLoader(fitting.samples()))
    fitting.give_account(trainer.strategy.root_device, trainer.global_step, logger.values)


if __name__ == "__main__":
    main()
