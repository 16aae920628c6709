"""Marks the steps, epochs and validation of a plain PyTorch loop.

Run it as `python train_pytorch.py`, or as `gputape run python train_pytorch.py`.
"""

import gputape
import torch
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, TensorDataset


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    inputs = torch.randn(4096, 256)
    targets = inputs.mean(dim=1, keepdim=True)
    loader = DataLoader(TensorDataset(inputs, targets), batch_size=64, shuffle=True)
    layers = [torch.nn.Linear(256, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 1)]
    model = torch.nn.Sequential(*layers).to(device)
    optimizer = torch.optim.Adam(model.parameters())

    with gputape.record() as recording:
        for number in range(3):
            with gputape.span("epoch") as epoch:
                for x, y in gputape.steps(loader):
                    optimizer.zero_grad()
                    mse_loss(model(x.to(device)), y.to(device)).backward()
                    optimizer.step()
            with gputape.span("validation"), torch.no_grad():
                loss = mse_loss(model(inputs.to(device)), targets.to(device)).item()
            if summary := epoch.summary():
                step_ms = summary["steps"]["duration_ms"]["mean"]
                print(f"epoch {number}: loss {loss:.4f}, {step_ms:.1f} ms a step")
    print(f"For the whole report: gputape report {recording.path}")


if __name__ == "__main__":
    main()
