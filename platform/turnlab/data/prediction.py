"""The one path from dialogues to drafts, for testing, `predict` and serving alike."""

from collections.abc import Iterable, Iterator
from itertools import islice, tee

import torch

from turnlab.data.answer_checks import checked_answers
from turnlab.data.views import as_recognised, input_view, with_drafts
from turnlab.dialogue import Dialogue
from turnlab.model import Annotator

_DIALOGUES_AT_ONCE = 32


def predict(
    model: Annotator, dialogues: Iterable[Dialogue], asr: bool = False
) -> Iterator[Dialogue]:
    """Fill in what each dialogue lacks, and keep the labels that it has.

    With `asr`, the 1-best stands in for each transcript and its labels.
    """
    dialogues, asked = tee(map(as_recognised, dialogues) if asr else dialogues)
    views = (input_view(dialogue, asr) for dialogue in asked)
    for dialogue, answered in zip(dialogues, answers(model, views), strict=True):
        yield with_drafts(dialogue, answered, model.tasks)


def answers(model: Annotator, views: Iterable[Dialogue]) -> Iterator[Dialogue]:
    """The model's checked answers to dialogues that have been through `input_view`."""
    if isinstance(model, torch.nn.Module):
        model.eval()
    remaining = iter(views)
    while batch := list(islice(remaining, _DIALOGUES_AT_ONCE)):
        with torch.inference_mode():
            annotated = model.annotate(batch)
        yield from checked_answers(type(model).__name__, model.tasks, batch, annotated)
