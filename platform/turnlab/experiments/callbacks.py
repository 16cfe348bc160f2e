"""What turnlab adds to a fit: the dev score after each epoch, and the progress of the whole."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.seed import isolate_rng

from turnlab.data.evaluation import EvalSet
from turnlab.errors import UserError
from turnlab.model import DialogueModel, ModelSpec
from turnlab.progress import tracking


class Pruned(Exception):
    """Ends the fit of a trial that lags behind the others."""


class DevScores(Callback):
    """Logs scores such as `dev/segdaer` at each validation, or else after each epoch."""

    def __init__(self, spec: ModelSpec, eval_sets: dict[str, EvalSet]) -> None:
        """`eval_sets` has what to score on, by metric."""
        self._spec, self._eval_sets = spec, eval_sets

    def on_validation_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(model)

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if not trainer.enable_validation:
            self._log(model)

    def _log(self, model: LightningModule) -> None:
        assert isinstance(model, DialogueModel)
        with isolate_rng():  # Scoring must not change what is learned.
            restored = self._spec.restore(model.export(), model.device)
            for metric, eval_set in self._eval_sets.items():
                scores = eval_set.evaluate(restored).scores
                if (score := scores.get(metric.partition("/")[2])) is None:
                    raise UserError(f"the dev dialogues have no labels to compute {metric} from")
                model.log(metric, score, prog_bar=True, sync_dist=True)


class Pruning(Callback):
    """Ends the fit when `should_prune(epochs, score)` says so."""

    def __init__(self, metric: str, should_prune: Callable[[int, float], bool]) -> None:
        self._metric, self._should_prune = metric, should_prune

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        score = trainer.callback_metrics.get(self._metric)
        if score is None or trainer.world_size > 1:
            return
        if self._should_prune(trainer.current_epoch + 1, float(score)):
            raise Pruned


class FitProgress(Callback):
    """Reports the batches of all epochs as one task, so that the time left is the whole fit's."""

    def __init__(self, name: str) -> None:
        self._name, self._open = name, ExitStack()

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._step = trainer.global_step
        self._advance: Callable[[], None] | None = None
        if trainer.is_global_zero and not trainer.progress_bar_callback:
            steps = trainer.estimated_stepping_batches
            total = int(steps) if 0 < steps < math.inf else None
            self._advance = self._open.enter_context(
                tracking(self._name, total, "steps", self._step)
            )

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # A model without an optimiser takes no steps in Lightning's count.
        if self._advance and (trainer.global_step > self._step or not trainer.optimizers):
            self._advance()
        self._step = trainer.global_step

    def on_train_end(self, *_: Any) -> None:
        self._open.close()

    def on_exception(self, *_: Any) -> None:
        self._open.close()
