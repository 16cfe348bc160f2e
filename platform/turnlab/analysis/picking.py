"""Tells whether a dialogue's checked rows may have been picked because they were doubtful."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from turnlab.dialogue import Dialogue
from turnlab.formats.tables.sheet import EXCERPT
from turnlab.tasks import Task

_FEW_TURNS = 3
"""So short a dialogue may be checked throughout just because all of it was doubtful."""


@dataclass(frozen=True)
class Signs:
    """Of one dialogue. Rows were picked only where a corpus shows each of the first two."""

    is_unfinished: bool
    has_checked_drafts: bool
    is_suspect: bool
    """In such a corpus, its checked rows are no fair sample."""

    @classmethod
    def of(cls, dialogue: Dialogue) -> Self:
        spoken = [turn for turn in dialogue.turns if turn.text.strip()]
        drafts = [turn.is_draft("segments") for turn in spoken]
        segments = [
            (s, draft) for t, draft in zip(spoken, drafts, strict=True) for s in t.segments or []
        ]
        # Only a model gives confidences. Without any, a draft above a checked turn is the sign.
        has_checked_drafts = any(
            s.checked if draft else s.confidence is not None for s, draft in segments
        )
        if all(segment.confidence is None for segment, _ in segments):
            answered = [d for t, d in zip(spoken, drafts, strict=True) if Task.ACTS.is_answered(t)]
            has_checked_drafts |= (True, False) in pairwise(answered)
        lacks_rows = bool((dialogue.model_extra or {}).get(EXCERPT))
        has_gaps = lacks_rows or not all(map(Task.ACTS.is_answered, spoken))
        is_suspect = any(drafts) or (has_checked_drafts and (has_gaps or len(spoken) <= _FEW_TURNS))
        return cls(any(drafts) or has_gaps, has_checked_drafts, is_suspect)
