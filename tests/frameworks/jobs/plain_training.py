"""30 s of plain PyTorch that know nothing of gputape. The options each make one part slow."""

import argparse
import socket
import threading
import time

import torch
from torch.utils.data import DataLoader, Dataset

parser = argparse.ArgumentParser()
for part in ("transform", "logger", "checkpoint", "model"):
    parser.add_argument(f"--{part}", type=float, default=0, help="seconds that it takes")
parser.add_argument("--workers", type=int, default=0)
options = parser.parse_args()
BATCH = 2


def augment(image):
    done = time.perf_counter() + options.transform / BATCH
    while time.perf_counter() < done:
        image = image.flip(0).roll(1)
    return image


class Images(Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        return augment(torch.ones(64))


class Model(torch.nn.Linear):
    def forward(self, batch):
        done = time.perf_counter() + options.model
        routes = 0
        while time.perf_counter() < done:
            for expert in range(100):
                routes += expert % 3
        return super().forward(batch)


def slow_peer(seconds_each):
    """A socket whose other end takes that long to answer each byte."""
    ours, theirs = socket.socketpair()

    def answer():
        while byte := theirs.recv(1):
            time.sleep(seconds_each)
            theirs.send(byte)

    threading.Thread(target=answer, daemon=True).start()
    return ours


def log_metrics(tracker, loss):
    tracker.send(b"1")
    tracker.recv(1)


def save_checkpoint(model):
    done = time.perf_counter() + options.checkpoint
    while time.perf_counter() < done:
        torch.save({**model.state_dict(), "moments": torch.ones(1_000_000)}, "model.pt")


def train():
    model = Model(64, 64)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    tracker = slow_peer(options.logger)
    print("training", flush=True)
    began = saved = time.monotonic()
    for batch in DataLoader(Images(), batch_size=BATCH, num_workers=options.workers):
        loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        value = loss.item()
        if options.logger:
            log_metrics(tracker, value)
        if time.monotonic() - began > 30:
            break
        if options.checkpoint and time.monotonic() - saved > options.checkpoint:
            save_checkpoint(model)
            saved = time.monotonic()


train()
