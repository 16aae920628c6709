"""`read` gives what each tracker's own reader finds. `fit` first has trainers log to them."""

import json
import subprocess
import sys
import time
from pathlib import Path

import simulated

STORE = "sqlite:///mlflow.db"


def in_tensorboard(folder):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    events = EventAccumulator(str(folder), {"scalars": 0, "tensors": 0}).Reload()
    found = {tag: [of.value for of in events.Scalars(tag)] for tag in events.Tags()["scalars"]}
    for tag in events.Tags()["tensors"]:
        text = events.Tensors(tag)[-1].tensor_proto.string_val[0].decode()
        found[tag.removesuffix("/text_summary")] = text
    return found


def in_mlflow(client, run):
    history = {key: client.get_metric_history(run.info.run_id, key) for key in run.data.metrics}
    return {**run.data.tags, **{key: [of.value for of in history[key]] for key in history}}


def in_wandb(file):
    def leet(*arguments):
        return json.loads(subprocess.check_output(["wandb", "leet", *arguments, file]))

    last = leet("summary")["summary"]
    found = {key: of if isinstance(of, str) else [of] for key, of in last.items()}
    history = leet("history", "--keys", "*,*/*,*/*/*")
    for key in history["keys"]:
        found[key] = [row[key] for row in history["rows"] if key in row]
    return found


def read():
    import mlflow

    client = mlflow.MlflowClient(STORE)
    experiments = [of.experiment_id for of in client.search_experiments()]
    boards = sorted({file.parent for file in Path().rglob("events.out.*")})
    return {
        "tensorboard": [in_tensorboard(folder) for folder in boards],
        "mlflow": [in_mlflow(client, run) for run in client.search_runs(experiments)],
        "wandb": [in_wandb(file) for file in Path("wandb").glob("offline-*/*.wandb")],
    }


def work(*arguments):
    """Its GPU rests whenever it logs."""
    simulated.launch(0.4)
    simulated.synchronize()
    time.sleep(0.4)


def fit():
    import gputape.lightning
    import gputape.transformers
    import lightning
    import mlflow
    import torch
    import transformers
    import wandb
    from lightning.pytorch import loggers

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3, 1)

        def forward(self, input_ids, labels=None):
            work()
            return {"loss": self.layer(input_ids).sum()}

        def training_step(self, batch):
            return self(**batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0)

    rows = [{"input_ids": torch.ones(3)}] * 12
    trainer = lightning.Trainer(
        max_epochs=1,
        log_every_n_steps=3,
        enable_checkpointing=False,
        callbacks=[gputape.lightning.GpuMonitor()],
        logger=[
            loggers.TensorBoardLogger("."),
            loggers.MLFlowLogger(tracking_uri=STORE),
            loggers.WandbLogger(),
        ],
    )
    trainer.fit(Module(), torch.utils.data.DataLoader(rows, 2))
    wandb.finish()

    mlflow.set_tracking_uri(STORE)
    arguments = transformers.TrainingArguments(
        "out",
        use_cpu=True,
        num_train_epochs=1,
        per_device_train_batch_size=2,
        logging_steps=3,
        save_strategy="no",
        report_to=["tensorboard", "mlflow", "wandb"],
    )
    callbacks = [gputape.transformers.GpuMonitor()]
    transformers.Trainer(Module(), arguments, train_dataset=rows, callbacks=callbacks).train()
    wandb.finish()


if sys.argv[1] == "fit":
    fit()
simulated.save(read())
