"""The names that a model's author needs. docs/extending.md builds a model of each kind.

`DialogueModel` is imported on its first use, so that a model of rules never loads Lightning.

To fit a second stage with a plain Trainer, first give it the trained first stage:
`second.build_on(ModelSpec(class_path, settings), first.export())`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from turnlab.annotator import (
    Annotator,
    Calibrated,
    Call,
    Conversational,
    Learned,
    Runtime,
    SecondStage,
    TurnEncoder,
    UsesCodebook,
    UsesTable,
    label_segments,
)

if TYPE_CHECKING:
    from turnlab.data.dialogue_model import DialogueModel
    from turnlab.inference.spec import ModelSpec

__all__ = [
    "Annotator",
    "Calibrated",
    "Call",
    "Conversational",
    "DialogueModel",
    "Learned",
    "ModelSpec",
    "Runtime",
    "SecondStage",
    "TurnEncoder",
    "UsesCodebook",
    "UsesTable",
    "label_segments",
]
_LATE = {"DialogueModel": "turnlab.data.dialogue_model", "ModelSpec": "turnlab.inference.spec"}


def __getattr__(name: str) -> object:
    if name not in _LATE:
        raise AttributeError(f"module 'turnlab.model' has no attribute '{name}'")
    return getattr(import_module(_LATE[name]), name)
