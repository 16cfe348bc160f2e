"""Gradient clipping and checks that AdaGrad and AdamW training share."""

import math

from lightning import LightningModule
from torch.optim import Optimizer

from turnlab.errors import UserError


def require_finite(part: str, loss: float, epoch: int) -> None:
    """Stop training with a user error if the loss is NaN or infinite."""
    if not math.isfinite(loss):
        raise UserError(
            f"the {part} loss is not finite ({loss}) in epoch {epoch + 1}. "
            "Try a lower model.learning_rate."
        )


def clip_norm(model: LightningModule, optimiser: Optimizer, default_norm: float) -> None:
    """Clip gradients as `trainer.gradient_clip_val` says, and else at the model's own norm."""
    given = model.trainer.gradient_clip_val
    model.clip_gradients(optimiser, default_norm if given is None else given)


def fused_setting(model: LightningModule) -> bool | None:
    """A fused optimiser is faster on the CPU, but Lightning can't clip it under mixed precision.

    None leaves the choice to PyTorch. False would also rule out its batched updates on a GPU.
    """
    is_mixed = model._trainer is not None and "mixed" in model.trainer.precision
    return True if model.device.type == "cpu" and not is_mixed else None
