"""Logs GPU figures beside the loss in Lightning. Afterwards, run `gputape report`."""

import lightning
import torch
from gputape.lightning import GpuMonitor
from lightning.pytorch.loggers import CSVLogger
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self) -> None:
        super().__init__()
        layers = [torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)]
        self.model = torch.nn.Sequential(*layers)

    def training_step(self, batch: list[torch.Tensor], index: int) -> torch.Tensor:
        loss = mse_loss(self.model(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def validation_step(self, batch: list[torch.Tensor], index: int) -> None:
        self.log("validation_loss", mse_loss(self.model(batch[0]), batch[1]))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(self.parameters())


def loader(size: int) -> DataLoader:
    inputs = torch.randn(size, 256)
    return DataLoader(TensorDataset(inputs, inputs.mean(dim=1, keepdim=True)), batch_size=64)


def main() -> None:
    trainer = lightning.Trainer(
        max_epochs=3, devices=1, logger=CSVLogger("."), callbacks=[GpuMonitor()]
    )
    trainer.fit(Regression(), loader(4096), loader(512))


if __name__ == "__main__":
    main()
