"""Training for a fixed number of epochs, at a rate that falls to 0."""

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from turnlab.errors import UserError
from turnlab.model import DialogueModel
from turnlab.settings import require
from turnlab_modules.finite import require_finite

_WARM_UP = 0.05
"""Of the steps."""


class AdamWModel(DialogueModel):
    """The last epoch's weights are the model: the falling rate stands in for early stopping."""

    def __init__(self, learning_rate: float, batch_size: int, weight_decay: float) -> None:
        super().__init__()
        require(
            learning_rate=(learning_rate > 0, "above 0"),
            batch_size=(batch_size >= 1, "1 or more"),
            weight_decay=(weight_decay >= 0, "0 or more"),
        )
        self.learning_rate, self.batch_size = learning_rate, batch_size
        self.weight_decay = weight_decay

    @abstractmethod
    def cost(self, batch: Any) -> tuple[Tensor, int]:
        """A batch's mean cost, and its number of examples."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": list(self.parameters())}]

    def training_step(self, batch: Any) -> Tensor:
        cost, size = self.cost(batch)
        require_finite("training", cost.item(), self.current_epoch)
        self.log("train/cost", cost, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return cost

    def validation_step(self, batch: Any) -> None:
        cost, size = self.cost(batch)
        self.log("dev/cost", cost, batch_size=size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimiser = torch.optim.AdamW(
            self.parameter_groups(),
            self.learning_rate,
            betas=(0.9, 0.98),
            weight_decay=self.weight_decay,
            fused=self.device.type == "cpu",  # Fused, mixed precision would clip scaled gradients.
        )
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            raise UserError("trainer.max_epochs must be 1 or more, as the rate falls over them")
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        torch.nn.utils.clip_grad_norm_(self.parameters(), 1.0, foreach=True)
