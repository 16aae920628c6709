"""Fine-tunes a pretrained model on the CPU, while a simulated GPU is busy in each forward pass."""

import ctypes
import os
import sys

import simulated
import transformers
from gputape.transformers import GpuMonitor

ctypes.CDLL(os.environ["SIMJOB"]).gputape_sim_hold(0, ctypes.c_double(9000))
tokenizer = transformers.AutoTokenizer.from_pretrained(sys.argv[1])
model = transformers.AutoModelForSequenceClassification.from_pretrained(sys.argv[1])
model.register_forward_pre_hook(lambda *_: simulated.launch(0.3))
model.register_forward_hook(lambda *_: simulated.synchronize())
texts = [
    ("very " * length + word, word == "good") for word in ("good", "bad") for length in range(8)
]
rows = [{**tokenizer(text), "labels": int(is_good)} for text, is_good in texts]
arguments = transformers.TrainingArguments(
    "out",
    use_cpu=True,
    num_train_epochs=2,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    include_num_input_tokens_seen="non_padding",
    save_strategy="no",
    disable_tqdm=True,
)
trainer = transformers.Trainer(
    model, arguments, train_dataset=rows, processing_class=tokenizer, callbacks=[GpuMonitor()]
)
steps = trainer.train().global_step
simulated.save({"steps": steps, "tokens": 2 * sum(len(row["input_ids"]) for row in rows)})
