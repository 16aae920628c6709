"""Usage: fit_lightning PACKAGE CASE"""

import csv
import importlib
import os
import pickle
import sys
import time

import gputape
import simulated
import torch
from gputape.compat import GpuUsageLogger
from gputape.lightning import GpuMonitor

pl = importlib.import_module(sys.argv[1])


class Model(pl.LightningModule):
    def __init__(self, error=None):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)
        self.error = error

    def training_step(self, batch, index):
        time.sleep(simulated.STEP_S)
        if self.error and index == 2:
            raise self.error
        loss = self.layer(batch).sum()
        self.log("loss", loss)
        return loss

    def validation_step(self, batch, index):
        simulated.validate()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


class RankLogger(pl.loggers.Logger):
    """Unlike Lightning's own loggers, it listens on every rank."""

    name = version = "ranks"

    def __init__(self):
        self.values = {}

    def log_hyperparams(self, *arguments):
        pass

    def log_metrics(self, metrics, step):
        self.values.update(metrics)
        simulated.save(self.values, f"rank{os.environ['LOCAL_RANK']}")


class FailingLogger(RankLogger):
    def log_metrics(self, metrics, step):
        if any(key.startswith("gpu") for key in metrics):
            raise OSError("the disk is full")


class Queueing(Model):
    def training_step(self, batch, index):
        simulated.launch(0.2)
        return self.layer(batch).sum()


class Item(pl.Callback):
    """Waits for the GPU as `loss.item()` does, and then for a logger."""

    def on_train_batch_end(self, *arguments):
        simulated.synchronize()
        time.sleep(simulated.LOGGING_S)


def batches(count):
    return torch.utils.data.DataLoader(torch.ones(count, 2))


def trainer(*callbacks, **options):
    quiet = {"enable_progress_bar": False, "enable_model_summary": False}
    usual = {"max_epochs": 2, "log_every_n_steps": 4, "num_sanity_val_steps": 0}
    options = {"accelerator": "cpu", "enable_checkpointing": False, **quiet, **usual, **options}
    return pl.Trainer(callbacks=list(callbacks), **options)


def csv_logger():
    return pl.loggers.CSVLogger("csv", name="", version="")


def read_csv():
    columns = {}
    with open("csv/metrics.csv") as file:
        for row in csv.DictReader(file):
            for key in filter(row.get, row):
                columns.setdefault(key, []).append((int(row["step"]), float(row[key])))
    return columns


def loggers():
    simulated.start()
    monitor = GpuMonitor()
    both = [csv_logger(), pl.loggers.TensorBoardLogger("board")]
    trainer(monitor, logger=both, val_check_interval=4).fit(Model(), batches(8), batches(1))
    assert gputape.latest() == []
    pickle.loads(pickle.dumps(monitor))
    return {"csv": read_csv(), "tensorboard": simulated.read_tensorboard("board")}


def ddp_spawn():
    options = {"strategy": "ddp_spawn", "devices": 2, "logger": [csv_logger(), RankLogger()]}
    trainer(GpuMonitor(), GpuUsageLogger(), max_epochs=1, **options).fit(Model(), batches(16))
    return read_csv()


def item():
    trainer(GpuMonitor(), Item(), logger=False, max_epochs=1).fit(Queueing(), batches(40))


def failures():
    for error, caught in ((ValueError("bad batch"), ValueError), (KeyboardInterrupt(), SystemExit)):
        try:
            trainer(GpuMonitor(), logger=False).fit(Model(error), batches(8))
        except caught:
            assert gputape.latest() == []
        else:
            raise AssertionError(f"{error!r} was swallowed")
    finished = trainer(GpuMonitor(["power_w", "powr"]), logger=FailingLogger())
    finished.fit(Model(), batches(4))
    os.environ["GPUTAPE_NVML_LIBRARY"] = "/no/driver"
    trainer(GpuMonitor(), logger=csv_logger()).fit(Model(), batches(4))
    return {"steps": finished.global_step, "without_driver": read_csv()}


def compat():
    everything = GpuUsageLogger(True, True, True, True, True, True)
    trainer(everything, logger=csv_logger()).fit(Model(), batches(3))
    assert gputape.latest() == []
    return read_csv()


if __name__ == "__main__":
    simulated.save(globals()[sys.argv[2]]())
