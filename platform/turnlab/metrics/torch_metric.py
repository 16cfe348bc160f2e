"""The scorer as a torchmetrics class."""

from collections.abc import Sequence

import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from turnlab.dialogue import Dialogue
from turnlab.metrics.counts import add_up
from turnlab.metrics.scorer import Scorer


class DialogueMetric(Metric):
    """Gathers a scorer's counts over batches and processes, and divides only in `compute`."""

    full_state_update = False
    is_differentiable = False
    rows: list[torch.Tensor]

    def __init__(self, scorer: Scorer) -> None:
        super().__init__()
        self.scorer = scorer
        self._names = scorer.count_names
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, references: Sequence[Dialogue], hypotheses: Sequence[Dialogue]) -> None:
        """Count a batch of hypotheses against their references."""
        for reference, hypothesis in zip(references, hypotheses, strict=True):
            counts = self.scorer.count(reference, hypothesis)
            self.rows.append(
                torch.tensor([[counts[name] for name in self._names]], device=self.device)
            )

    def counts(self) -> list[dict[str, int]]:
        """The counts of each dialogue so far, for pooling and resampling."""
        return [
            dict(zip(self._names, row, strict=True)) for row in dim_zero_cat(self.rows).tolist()
        ]

    def compute(self) -> dict[str, torch.Tensor]:
        """The scores of all dialogues so far."""
        scores = self.scorer.scores(add_up(self.counts()))
        return {name: torch.tensor(score, dtype=torch.float64) for name, score in scores.items()}
