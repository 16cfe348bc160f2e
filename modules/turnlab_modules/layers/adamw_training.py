"""Training for a fixed number of epochs, at a rate that falls to 0."""

import math
from abc import abstractmethod
from typing import Any

import torch
from torch import Tensor

from turnlab.errors import UserError, require
from turnlab.model import DialogueModel
from turnlab_modules.layers.optimisation import clip_norm, fused_setting, require_finite

_WARM_UP = 0.05
"""The share of the steps over which the learning rate rises."""
_CLIP_NORM = 1.0


class AdamWModel(DialogueModel):
    """Trains with AdamW through all of its epochs, as the learning rate falls over them."""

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
    def loss(self, batch: Any) -> tuple[Tensor, int]:
        """Return a batch's mean loss, and its number of examples."""

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the optimiser's parameter groups. Override it to give some layers another rate."""
        return [{"params": list(self.parameters())}]

    def training_step(self, batch: Any) -> Tensor:
        loss, size = self.loss(batch)
        require_finite("training", loss.item(), self.current_epoch)
        self.log("train/loss", loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return loss

    def validation_step(self, batch: Any) -> None:
        loss, size = self.loss(batch)
        self.log("dev/loss", loss, batch_size=size, sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimiser = torch.optim.AdamW(
            self.parameter_groups(),
            self.learning_rate,
            betas=(0.9, 0.98),
            weight_decay=self.weight_decay,
            fused=fused_setting(self),
        )
        steps = self.trainer.estimated_stepping_batches
        if not 0 < steps < math.inf:
            raise UserError(
                "trainer.max_epochs must be 1 or more, since the learning rate decays over that "
                "many epochs"
            )
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        )
        return [optimiser], [{"scheduler": schedule, "interval": "step"}]

    def configure_gradient_clipping(
        self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any
    ) -> None:
        clip_norm(self, optimizer, _CLIP_NORM)
