"""A training in Transformers with gputape's callback."""

from __future__ import annotations

import fitting
from gputape.transformers import GpuMonitor
from transformers import Trainer, TrainingArguments


def main() -> None:
    arguments = TrainingArguments(
        "out",
        num_train_epochs=fitting.EPOCHS,
        per_device_train_batch_size=1,
        logging_steps=5,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    data = fitting.samples()
    trainer = Trainer(fitting.Network(), arguments, train_dataset=data, callbacks=[GpuMonitor()])
    trainer.train()
    logged = {key: value for entry in trainer.state.log_history for key, value in entry.items()}
    fitting.give_account(arguments.device, trainer.state.global_step, logged)


if __name__ == "__main__":
    main()
