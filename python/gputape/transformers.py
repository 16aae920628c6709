"""A callback for the Hugging Face `Trainer`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from transformers import Trainer
from transformers.trainer_callback import CallbackHandler, DefaultFlowCallback, TrainerCallback

from gputape._guard import guarded
from gputape.frameworks import _trackers
from gputape.frameworks._hook import caller_of_type
from gputape.frameworks._monitor import DEFAULT_METRICS, Monitor, Place
from gputape.frameworks._pace import size_of

__all__ = ["GpuMonitor"]


class GpuMonitor(TrainerCallback):
    """Records `train`, marks steps, epochs and evaluation, and logs `metrics` of the rank's GPU.

    It logs `gpu/METRIC` with each logged loss, and `gpu_epoch/METRIC` after each epoch.
    """

    def __init__(self, metrics: Sequence[str] = DEFAULT_METRICS) -> None:
        self._monitor = Monitor(metrics)
        self._samples = self._tokens = 0  # of the step under way
        self._tokens_seen = 0
        self._has_left_path = False

    @guarded
    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._monitor.start(_place(args))
        self._monitor.wait_at(caller_of_type(Trainer), "get_batch_samples", take=self._measure)
        self._tokens_seen, self._has_left_path = state.num_input_tokens_seen, False
        if handler := caller_of_type(CallbackHandler):
            _move_before_reporters(self, handler.callbacks)

    @guarded
    def on_epoch_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # The reporters open their runs after this callback's `on_train_begin`.
        if not self._has_left_path:
            self._has_left_path = True
            self._monitor.leave_texts(_open_trackers)
        self._monitor.begin_epoch()

    @guarded
    def on_step_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._monitor.begin_step()

    @guarded
    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # A trainer that counts tokens may leave out padding, and adds up all ranks.
        seen, self._tokens_seen = self._tokens_seen, state.num_input_tokens_seen
        tokens = (self._tokens_seen - seen) / args.world_size or self._tokens
        self._monitor.end_step(self._samples, tokens)
        # No hook comes before an evaluation, so the trainer's intent stands in for one.
        if control.should_evaluate:
            self._monitor.begin_validation()
        elif not (self._monitor.sees_fetches or control.should_log or control.should_save):
            # Releases before 4.46 fetch in the loop itself.
            self._monitor.begin_wait()

    @guarded
    def on_prediction_step(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # An evaluation that another callback asked for is first seen here.
        self._monitor.begin_validation()

    @guarded
    def on_evaluate(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._monitor.end_validation()

    @guarded
    def on_log(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        logs = kwargs["logs"]
        if "loss" in logs and self._monitor.is_started:
            values = self._monitor.step_values()
            logs.update(values)
            # The trainer has already copied the logs.
            state.log_history[-1].update(values)

    @guarded
    def on_epoch_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        if values := self._monitor.end_epoch():
            values["epoch"] = state.epoch
            state.log_history.append({**values, "step": state.global_step})
            # Setting `should_log` instead would change the steps over which the loss is averaged.
            if handler := caller_of_type(CallbackHandler):
                handler.call_event("on_log", args, state, control, logs=values)
        if control.should_evaluate:
            self._monitor.begin_validation()

    @guarded
    def on_train_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        self._monitor.leave_texts(_open_trackers, is_over=True)
        self._monitor.stop()

    @guarded
    def _measure(self, fetched: Any) -> None:
        sizes = [size_of(batch) for batch in fetched[0]]
        self._samples, self._tokens = (sum(size[at] for size in sizes) for at in (0, 1))


def _open_trackers() -> list[_trackers.Leave]:
    return _trackers.of_process(getattr(caller_of_type(CallbackHandler), "callbacks", ()))


def _move_before_reporters(callback: GpuMonitor, callbacks: list[Any]) -> None:
    """TensorBoard and its like come before the user's callbacks, and would miss what those add.

    The list is being iterated over, which a move of its current item towards the front survives.
    """
    here = callbacks.index(callback)
    flows = [at for at in range(here) if isinstance(callbacks[at], DefaultFlowCallback)]
    callbacks.insert(flows[-1] + 1 if flows else 0, callbacks.pop(here))


def _place(args: Any) -> Place:
    is_distributed = args.world_size > 1
    has_peers = is_distributed and args.process_index == 0
    return Place(
        rank=args.process_index if is_distributed else None,
        local_rank=args.local_process_index,
        ordinal=args.device.index if args.device.type == "cuda" else None,
        peers=range(1, int(os.environ.get("LOCAL_WORLD_SIZE", 1))) if has_peers else (),
    )
