import pickle
import time

import gputape
import simulated
import torch
from gputape.transformers import GpuMonitor
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)


class SlowLogger(TrainerCallback):
    def on_step_end(self, *arguments, **options):
        time.sleep(simulated.LOGGING_S)


def pace(model, inputs):
    if model.training:
        time.sleep(simulated.STEP_S)
    else:
        simulated.validate()


sizes = {"hidden_size": 4, "intermediate_size": 4, "vocab_size": 4}
config = BertConfig(num_hidden_layers=1, num_attention_heads=1, **sizes)
model = BertForSequenceClassification(config)
model.register_forward_pre_hook(pace)
data = [{"input_ids": torch.tensor([1, 2]), "labels": 1}] * 8
arguments = TrainingArguments(
    "out",
    use_cpu=True,
    num_train_epochs=2,
    per_device_train_batch_size=1,
    logging_steps=4,
    eval_strategy="steps",
    eval_steps=4,
    report_to="tensorboard",
    disable_tqdm=True,
)
monitor = GpuMonitor()
callbacks = [monitor, SlowLogger()]
trainer = Trainer(model, arguments, train_dataset=data, eval_dataset=data[:1], callbacks=callbacks)
simulated.start()
trainer.train()
assert gputape.latest() == []
assert "get_batch_samples" not in vars(trainer)
pickle.loads(pickle.dumps(monitor))
board = simulated.read_tensorboard(".")
simulated.save({"history": trainer.state.log_history, "tensorboard": board})
