"""Trainings that know nothing of gputape. Each runs in a fork, so that PyTorch is imported once."""

import json
import os
import sys
import time

import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset

SAMPLES = 22
WAIT_S = 0.02


class Slow(TensorDataset):
    def __getitems__(self, indices):
        time.sleep(WAIT_S)
        return [self[index] for index in indices]


class Stream(IterableDataset):
    def __iter__(self):
        return iter(data())


class Wrapper(torch.optim.Optimizer):
    def __init__(self, inner):
        super().__init__(inner.param_groups, {})
        self.inner = inner

    def step(self):
        self.inner.step()


class Heir(torch.optim.SGD):
    def step(self):
        super().step()


def data(kind=TensorDataset):
    return kind(torch.randn(SAMPLES, 4), torch.randn(SAMPLES, 1))


def train(optimizer_of=None, every=1, dataset=data, compiles=False, model=None, **loading):
    model = model or torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    optimizer = optimizer_of(optimizer, model) if optimizer_of else optimizer
    samples = dataset()
    loader = DataLoader(samples, 4, shuffle=not isinstance(samples, Stream), **loading)

    def learn(inputs, targets, is_due):
        loss = (model(inputs) - targets).square().mean()
        loss.backward()
        if is_due:
            optimizer.step()
            optimizer.zero_grad()
        return loss

    learn = torch.compile(learn, backend="eager") if compiles else learn
    losses = []
    for _ in range(2):
        for number, batch in enumerate(loader, 1):
            losses.append(learn(*batch, number % every == 0).item().hex())
        for inputs, _ in DataLoader(data(), 4):
            with torch.no_grad():
                model(inputs)
    compiled = torch._dynamo.utils.counters
    return [losses, compiled["frames"]["total"], compiled["stats"]]


def compiled_step(optimizer, model):
    optimizer.step = torch.compile(optimizer.step, backend="eager")
    return optimizer


def without_loader():
    weight = torch.ones(1, requires_grad=True)
    optimizer = torch.optim.Adam([weight])
    for _ in range(7):
        weight.square().backward()
        optimizer.step()
    return weight.item().hex()


def in_lightning():
    import lightning

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch):
            return (self.layer(batch[0]) - batch[1]).square().mean()

        def validation_step(self, batch):
            self.layer(batch[0])

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters())

    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = lightning.Trainer(max_epochs=2, accumulate_grad_batches=2, **quiet)
    trainer.fit(module := Module(), DataLoader(data(), 4), DataLoader(data(), 4))
    assert trainer.global_step == 6
    return module.layer.bias.item().hex()


def in_transformers():
    import transformers

    sizes = {"hidden_size": 4, "intermediate_size": 4, "vocab_size": 4, "num_attention_heads": 1}
    config = transformers.BertConfig(num_hidden_layers=1, **sizes)
    rows = [{"input_ids": torch.tensor([1, 2]), "labels": 1}] * SAMPLES
    arguments = transformers.TrainingArguments(
        "out",
        use_cpu=True,
        num_train_epochs=2,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=4,
        eval_strategy="epoch",
        save_strategy="no",
        disable_tqdm=True,
    )
    model = transformers.BertForSequenceClassification(config)
    trained = transformers.Trainer(model, arguments, train_dataset=rows, eval_dataset=rows).train()
    assert trained.global_step == 4
    return trained.training_loss.hex()


def as_rank():
    torch.distributed.init_process_group("gloo")
    result = train(model=torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1)))
    torch.distributed.destroy_process_group()
    return result


CASES = {
    "plain": train,
    "accumulating": lambda: train(every=3, dataset=lambda: data(Slow)),
    "wrapped": lambda: train(lambda inner, model: Wrapper(inner)),
    "inherited": lambda: train(lambda inner, model: Heir(model.parameters(), 0.1)),
    "compiled": lambda: train(compiles=True),
    "compiled optimizer": lambda: train(compiled_step),
    "forked workers": lambda: train(num_workers=2, persistent_workers=True),
    "spawned workers": lambda: train(
        num_workers=1, multiprocessing_context="spawn", persistent_workers=True
    ),
    "stream": lambda: train(dataset=Stream),
    "no loader": without_loader,
    "lightning": in_lightning,
    "transformers": in_transformers,
}


def tell(name, case):
    torch.manual_seed(0)
    began = time.time()
    told = {"result": case(), "pid": os.getpid(), "between": [began, time.time()]}
    with open(f"{name}.json", "w") as file:
        json.dump(told, file)


if __name__ == "__main__" and "RANK" in os.environ:
    tell("rank" + os.environ["RANK"], as_rank)
elif __name__ == "__main__":
    import torch._dynamo

    for name, case in CASES.items():
        if (pid := os.fork()) == 0:
            tell(name, case)
            sys.exit()
        assert os.waitpid(pid, 0)[1] == 0
