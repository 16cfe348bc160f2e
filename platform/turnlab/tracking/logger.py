"""Sends a Trainer's curves to the runs that share its fit."""

import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities import rank_zero_only
from mlflow.entities import Metric

from turnlab.tracking.runs import Run, points

_FLUSH_SECONDS = 5


class CurveLogger(Logger):
    """Unlike Lightning's `MLFlowLogger`, it writes in batches and never ends a run."""

    def __init__(self, runs: Sequence[Run], hidden: Collection[str] = ()) -> None:
        """Metrics that are `hidden` reach callbacks, but not the runs."""
        super().__init__()
        self._runs, self._hidden = runs, {"epoch", *hidden}
        self.history: list[tuple[int, dict[str, float]]] = []
        self._waiting: list[Metric] = []
        self._flushed_at = time.monotonic()

    @property
    def name(self) -> str:
        return "lightning_logs"  # With `version`, the folder of a recipe's ModelCheckpoint.

    @property
    def version(self) -> str:
        return self._runs[0].id if self._runs else ""

    def log_hyperparams(self, params: Any, *args: Any, **kwargs: Any) -> None:
        """The runs already have the whole config."""

    @rank_zero_only
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        self.history.append(
            (step or 0, {k: float(v) for k, v in metrics.items() if k not in self._hidden})
        )
        self._waiting += points(self.history[-1][1], step or 0)
        if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
            self._flush()

    @rank_zero_only
    def continue_from(self, history: Sequence[tuple[int, dict[str, float]]], step: int) -> None:
        """Begin with the curves of the attempt that left a checkpoint."""
        for earlier, metrics in history:
            self.log_metrics(metrics, earlier)
        for run in self._runs:
            run.set_tags({"resumed_at_step": str(step)})

    def log_missing(self, metrics: Mapping[str, float], step: int) -> None:
        """Log those values that aren't the last of their curves yet."""
        last = {name: value for _, logged in self.history for name, value in logged.items()}
        self.log_metrics({k: value for k, value in metrics.items() if last.get(k) != value}, step)

    def finalize(self, status: str) -> None:
        self._flush()

    def _flush(self) -> None:
        waiting, self._waiting, self._flushed_at = self._waiting, [], time.monotonic()
        for run in self._runs if waiting else []:
            run.log_points(waiting)
