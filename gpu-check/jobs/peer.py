"""nvitop's collector on the first visible GPU, ten times a second, until it is ended."""

from __future__ import annotations

import os
import signal

from answers import answer
from nvitop import Device, ResourceMetricCollector


def main() -> None:
    gpu = Device(uuid=os.environ["CUDA_VISIBLE_DEVICES"])
    # The training is not this process's child.
    collector = ResourceMetricCollector([gpu], root_pids={1}, interval=0.1)
    with collector(tag="job"):
        answer()
        signal.pause()


if __name__ == "__main__":
    main()
