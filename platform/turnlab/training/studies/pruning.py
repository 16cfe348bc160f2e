"""Prunes trials by their learning curves, without losing those that learn slowly.

Without folds, a trial is pruned only if it would miss the median of the finished trials even if it
kept improving as fast as in its last three epochs. With folds, trials are pruned by successive
halving.
"""

import math
from statistics import median

from optuna import Study
from optuna.pruners import BasePruner
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

_WINDOW = 3
"""How many of a trial's latest scores set its pace. Fewer would take noise for a standstill."""


class PacePruner(BasePruner):
    """Prunes a trial that wouldn't catch up even if it kept its recent pace to the last epoch.

    Optuna's pruners rank trials at equal epochs, so they drop one with a low learning rate or much
    dropout while it is still improving. Learning curves flatten, so a straight line is optimistic.
    To catch up means to reach the median of the complete trials' best scores.
    """

    def __init__(self, max_epochs: int | None, first_epoch: int = 1) -> None:
        """Without a limit on the epochs, only a trial that has stopped improving is pruned."""
        self._max_epochs = max_epochs if max_epochs and max_epochs > 0 else math.inf
        self._first_epoch = first_epoch

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        epochs = sorted(trial.intermediate_values)
        # A trial that has run its last epoch has nothing left to save.
        if len(epochs) <= _WINDOW or not self._first_epoch <= epochs[-1] < self._max_epochs:
            return False
        sign = 1 if study.direction == StudyDirection.MINIMIZE else -1

        def losses(scored: FrozenTrial) -> list[float]:
            return [sign * score for _, score in sorted(scored.intermediate_values.items())]

        complete = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if not (rivals := [min(losses(other)) for other in complete if other.intermediate_values]):
            return False
        best, earlier = min(losses(trial)), min(losses(trial)[:-_WINDOW])
        pace = (earlier - best) / (epochs[-1] - epochs[-1 - _WINDOW])
        gain = pace * (self._max_epochs - epochs[-1]) if pace else 0
        return best - gain > median(rivals)
