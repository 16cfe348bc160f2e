"""Tells whether a dialogue's checked rows may have been picked because they were doubtful."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from turnlab.dialogue import Dialogue
from turnlab.formats.tables.sheet import EXCERPT
from turnlab.tasks import Task

_FEW_TURNS = 3
"""A dialogue this short may be fully checked only because all of it was doubtful."""


@dataclass(frozen=True)
class Signs:
    """What one dialogue shows of how its rows were checked."""

    is_unfinished: bool
    has_checked_drafts: bool
    is_suspect: bool
    """In a corpus that `shows_picking`, its checked rows are not a fair sample."""

    @classmethod
    def of(cls, dialogue: Dialogue) -> Self:
        spoken = [turn for turn in dialogue.turns if turn.text.strip()]
        drafts = [turn.is_draft("segments") for turn in spoken]
        segments = [
            (s, draft) for t, draft in zip(spoken, drafts, strict=True) for s in t.segments or []
        ]
        lacks_rows = bool((dialogue.model_extra or {}).get(EXCERPT))
        # Only a model gives confidences. Without any, a draft above a checked turn is the sign.
        has_checked_drafts = any(
            s.checked if draft else s.confidence is not None or s.draft_shown
            for s, draft in segments
        )
        if any(drafts) or lacks_rows:  # Then rows whose drafts were hidden are a selection too.
            has_checked_drafts |= any(s.draft_shown is False for s, _ in segments)
        has_checked_drafts |= any(
            turn.is_audited and Task.ACTS.is_answered(turn) and not draft
            for turn, draft in zip(spoken, drafts, strict=True)
        )
        if all(segment.confidence is None for segment, _ in segments):
            answered = [d for t, d in zip(spoken, drafts, strict=True) if Task.ACTS.is_answered(t)]
            has_checked_drafts |= (True, False) in pairwise(answered)
        has_gaps = lacks_rows or not all(map(Task.ACTS.is_answered, spoken))
        is_suspect = any(drafts) or (has_checked_drafts and (has_gaps or len(spoken) <= _FEW_TURNS))
        return cls(any(drafts) or has_gaps, has_checked_drafts, is_suspect)


def shows_picking(signs: Collection[Signs]) -> bool:
    """Whether, in the corpus of these dialogues, some drafts were checked and other rows not."""
    return any(s.is_unfinished for s in signs) and any(s.has_checked_drafts for s in signs)
