"""Saves a fit between two batches, so that it goes on exactly as if it had not been stopped.

On several devices, a fit is saved only between epochs. A user's model can add tensors and plain
values in Lightning's `on_save_checkpoint`.
"""

import logging
import random
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.fabric.utilities.data import sized_len
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.plugins import TorchCheckpointIO

from turnlab.inference.weights import load_nested, save_nested
from turnlab.tracking.logger import CurveLogger
from turnlab.tracking.work_files import WorkFiles

log = logging.getLogger(__name__)

CHECKPOINT_PATH = "turnlab-resume"
"""The path that `WorkFilesIO` takes for the job's checkpoint."""
_SAVE_EVERY_SECONDS = 600


class WorkFilesIO(TorchCheckpointIO):
    """Keeps the job's checkpoint as safetensors. Other paths are written as Lightning does."""

    def __init__(self, files: WorkFiles, name: str) -> None:
        self._files, self._name, self._has_warned = files, name, False

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        if path != CHECKPOINT_PATH:
            return super().save_checkpoint(checkpoint, path, storage_options)
        settings = ("hyper_parameters", "datamodule_hyper_parameters")
        try:
            with self._files.writing(self._name) as file:
                save_nested({k: v for k, v in checkpoint.items() if k not in settings}, file)
        except TypeError as error:
            if not self._has_warned:
                log.warning("This fit has no checkpoints, as they would need pickle: %s", error)
            self._has_warned = True
        return None

    def load_checkpoint(self, path: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if path != CHECKPOINT_PATH:
            return super().load_checkpoint(path, *args, **kwargs)
        with self._files.reading(self._name) as file:
            return dict(load_nested(file))


class ResumableLoader:
    """A stateful loader: after a restart it draws the same batches, and skips those it served."""

    def __init__(self, batches: Any) -> None:
        self._batches, self._served = batches, 0
        self._epoch_random: dict[str, Any] | None = None
        self._resumed: dict[str, Any] | None = None
        # Lightning tells these of each new epoch.
        self.sampler = getattr(batches, "sampler", None)
        self.batch_sampler = getattr(batches, "batch_sampler", None)

    @classmethod
    def wrap(cls, batches: Iterable[Any], trainer: Trainer) -> Iterable[Any]:
        """Lightning reads ahead in batches of unknown number, and divides them among devices."""
        return batches if sized_len(batches) is None or trainer.world_size > 1 else cls(batches)

    def __len__(self) -> int:
        return len(self._batches)

    def __iter__(self) -> Iterator[Any]:
        resumed, self._resumed = self._resumed, None
        if resumed:
            _set_random_state(resumed["epoch_random"])
        self._epoch_random, self._served = _random_state(), resumed["served"] if resumed else 0
        remaining = iter(self._batches)
        if resumed:
            deque(islice(remaining, self._served), maxlen=0)
            _set_random_state(resumed["random"])
        for batch in remaining:
            self._served += 1
            yield batch

    def state_dict(self) -> dict[str, Any]:
        return {
            "served": self._served,
            "epoch_random": self._epoch_random,
            "random": _random_state(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed = state_dict


class ResumeCheckpoint(ModelCheckpoint):
    """Saves after each epoch, every ten minutes within one, and on SIGTERM.

    Lightning resumes neither the random generators nor a logger, so it saves those too.
    """

    def __init__(self, curves: CurveLogger) -> None:
        super().__init__(save_top_k=0)  # The hooks below choose the moments.
        self._curves, self._is_terminated = curves, False
        self._resumed: dict[str, Any] | None = None

    def on_fit_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._trainer = trainer
        self._usual_handler = signal.getsignal(signal.SIGTERM)  # Before Lightning adds its own.

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._due_at, self._is_between_epochs = time.monotonic() + _SAVE_EVERY_SECONDS, False
        self._saves_within_epochs = isinstance(trainer.train_dataloader, ResumableLoader)
        if self._saves_within_epochs and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_is_terminated", True))
        if self._resumed:
            self._curves.continue_from(self._resumed["curves"], trainer.global_step)
            if self._resumed["is_between_epochs"]:
                self._finish_resumed_epoch(trainer, self._resumed)
            elif isinstance(loader := trainer.train_dataloader, ResumableLoader):
                # Lightning leaves this out for a model that has asked for its number of steps.
                loader.load_state_dict(self._resumed["loader"])

    def on_train_batch_end(
        self, trainer: Trainer, model: LightningModule, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        # While Lightning thinks that it restarts, it leaves out the epoch's update of schedulers.
        trainer.fit_loop.restarting = False
        done = batch_idx + 1
        # A resumed fit would lack the gradients so far, or skip the validation that is due.
        is_safe = (
            done % trainer.accumulate_grad_batches == 0 and done < trainer.num_training_batches
        )
        is_safe &= bool(trainer.val_check_batch and done % trainer.val_check_batch)
        is_due = self._is_terminated or time.monotonic() > self._due_at
        if self._saves_within_epochs and is_safe and is_due:
            self._save(trainer, is_between_epochs=False)

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if trainer.max_steps == -1:
            self._save(trainer, is_between_epochs=True)
        else:  # Lightning would then resume with an empty epoch, so the next batch is saved.
            self._due_at = 0

    def on_validation_end(self, trainer: Trainer, model: LightningModule) -> None:
        """Saves nothing."""

    def on_train_end(self, trainer: Trainer, model: LightningModule) -> None:
        self._pass_on_sigterm()

    def state_dict(self) -> dict[str, Any]:
        loader = self._trainer.train_dataloader
        by_process: list[Any] = [_random_state()]
        if (size := self._trainer.world_size) > 1:
            torch.distributed.all_gather_object(by_process := [None] * size, _random_state())
        return {
            "is_between_epochs": self._is_between_epochs,
            "random": by_process,
            "loader": loader.state_dict() if isinstance(loader, ResumableLoader) else None,
            "curves": self._curves.history,
            "metrics": {k: float(v) for k, v in self._trainer.callback_metrics.items()},
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._resumed = state_dict

    def _save(self, trainer: Trainer, is_between_epochs: bool) -> None:
        # Resumed with nothing left to train, Lightning would skip the model's last hooks. And it
        # would forget that the fit was about to stop early.
        is_last_epoch = is_between_epochs and trainer.current_epoch + 1 == trainer.max_epochs
        if not (is_last_epoch or trainer.should_stop or trainer.global_step == trainer.max_steps):
            self._is_between_epochs = is_between_epochs
            trainer.save_checkpoint(CHECKPOINT_PATH, weights_only=False)
            self._due_at = time.monotonic() + _SAVE_EVERY_SECONDS
        self._pass_on_sigterm()

    def _finish_resumed_epoch(self, trainer: Trainer, saved: dict[str, Any]) -> None:
        """Do what Lightning does after `on_train_epoch_end`, and leaves out when it resumes."""
        for config in trainer.lr_scheduler_configs:
            is_due = config.interval == "epoch" and trainer.current_epoch % config.frequency == 0
            if config.reduce_on_plateau and is_due and config.monitor in saved["metrics"]:
                config.scheduler.step(saved["metrics"][config.monitor])
        self._curves.log_missing(saved["metrics"], trainer.global_step - 1)
        _set_random_state(saved["random"][trainer.global_rank])
        if not self._saves_within_epochs:  # Its iterator is made already, which draws a number.
            iter(trainer.train_dataloader or ())

    def _pass_on_sigterm(self) -> None:
        if self._is_terminated:
            signal.signal(signal.SIGTERM, self._usual_handler)
            signal.raise_signal(signal.SIGTERM)


def _random_state() -> dict[str, Any]:
    kind, keys, *rest = np.random.get_state()
    return {
        "python": random.getstate(),
        "numpy": (kind, np.asarray(keys).tolist(), *rest),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state() if torch.cuda.is_initialized() else None,
    }


def _set_random_state(state: dict[str, Any]) -> None:
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    if state["cuda"] is not None and torch.cuda.is_initialized():
        torch.cuda.set_rng_state(state["cuda"])
