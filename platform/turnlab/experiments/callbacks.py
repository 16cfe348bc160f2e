"""What turnlab adds to a fit: the dev score after each epoch, and the progress of the whole."""

import logging
import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.seed import isolate_rng

from turnlab.data.evaluation import EvalSet
from turnlab.errors import UserError, interruption
from turnlab.model import DialogueModel, ModelSpec
from turnlab.progress import Advance, reporting_progress

log = logging.getLogger(__name__)


class Pruned(Exception):
    """Ends the fit of a trial that lags behind the others."""


class DevScores(Callback):
    """Logs scores such as `dev/segdaer` at each validation, or else after each epoch."""

    def __init__(self, spec: ModelSpec, eval_sets: dict[str, EvalSet]) -> None:
        """`eval_sets` has what to score on, by metric."""
        self._spec, self._eval_sets = spec, eval_sets
        self._needs_conclusion = False

    def on_validation_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if not trainer.sanity_checking:
            self._log(model)

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        if not trainer.enable_validation:
            self._log(model)

    def _log(self, model: LightningModule) -> None:
        assert isinstance(model, DialogueModel)
        if self._needs_conclusion:
            return
        try:
            with isolate_rng():  # Scoring must not change what is learned.
                restored = self._spec.restore(model.export().as_stored(), model.device)
                scores = {name: s.evaluate(restored).scores for name, s in self._eval_sets.items()}
        except Exception as error:
            if type(model).conclude is DialogueModel.conclude or interruption(error):
                raise
            self._needs_conclusion = True
            log.warning(
                "No dev score is logged by epoch: before `conclude`, the model raises %r", error
            )
            return
        for metric, by_name in scores.items():
            if (score := by_name.get(metric.partition("/")[2])) is None:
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

    def __init__(self, name: str, metric: str = "") -> None:
        """The latest value of `metric` is shown too."""
        self._name, self._metric, self._open = name, metric, ExitStack()

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._step, self._score = trainer.global_step, trainer.callback_metrics.get(self._metric)
        self._advance: Advance | None = None
        if trainer.is_global_zero and not trainer.progress_bar_callback:
            steps = trainer.estimated_stepping_batches
            total = int(steps) if 0 < steps < math.inf else None
            self._advance = self._open.enter_context(
                reporting_progress(self._name, total, "steps", self._step)
            )

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._score = trainer.callback_metrics.get(self._metric)

    def on_train_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        # A model without an optimiser takes no steps in Lightning's count.
        if self._advance and (trainer.global_step > self._step or not trainer.optimizers):
            shown = "" if self._score is None else f", {self._metric} {self._score:.1f}"
            self._advance(f"epoch {trainer.current_epoch + 1}{shown}")
        self._step = trainer.global_step

    def on_train_end(self, *_: Any) -> None:
        self._open.close()

    def on_exception(self, *_: Any) -> None:
        self._open.close()
