"""What a work file hands out: its turns, with one coder's segments."""

from collections.abc import Callable, Iterable, Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from turnlab.dialogue import AuditRecord, Segment, Turn, named_role
from turnlab.labels import ACT, codes_of, is_composite, label_of

NumberedCodes = dict[int, list[int]]
"""The numbers of codes, by the number of their dimension. With none, no code applies."""


class WorkSegment(BaseModel):
    """A segment as the work file hands it out, the page shows it and an edit sends it back.

    It holds its text, since browsers count characters differently. The texts of a turn's segments
    join to the turn's text, spaces included. Acts are numbers, so no renaming rewrites a label.
    A scheme with one act uses `act` and `next_acts`, and any other `codes`, `draft` and
    `probabilities`.
    """

    model_config = ConfigDict(allow_inf_nan=False)

    text: str
    act: int | None = None
    checked: bool = False
    """Whether the coder has given it its act, or has coded every dimension that applies to it."""
    confidence: float | None = Field(default=None, ge=0, le=1)
    next_acts: list[tuple[int, float]] = Field(default_factory=list)
    codes: NumberedCodes = Field(default_factory=dict)
    """The dimensions that the coder has coded."""
    draft: NumberedCodes = Field(default_factory=dict)
    """What a model proposes. It counts only in the dimensions that `codes` lacks."""
    probabilities: dict[int, float] = Field(default_factory=dict)
    flagged: bool = False
    draft_shown: bool | None = None
    """Whether the coder had a draft in view. If it is None, any confidence says that they had."""
    speaker: str | None = Field(default=None, min_length=1, max_length=200)
    """Who said it, if the coder found that it wasn't the turn's speaker."""
    note: str | None = None
    """What the coder has written about it. No other coder is shown that while labelling."""

    def replace(self, **fields: Any) -> "WorkSegment":
        """Return a copy with other values for some fields."""
        return self.model_copy(update=fields)

    @property
    def is_begun(self) -> bool:
        """Whether the coder has coded it, in whole or in part."""
        return self.checked or bool(self.codes)

    @property
    def is_partly_coded(self) -> bool:
        """Whether the coder has coded some of its dimensions, but not all."""
        return bool(self.codes) and not self.checked

    @property
    def has_open_draft(self) -> bool:
        """Whether a draft stands in a dimension that the coder hasn't coded."""
        return not self.draft.keys() <= self.codes.keys()

    def without_draft(self) -> "WorkSegment":
        """Return a copy that tells nothing of a model's answer where the coder has given none."""
        if self.checked:
            return self.replace(draft={}, probabilities={})
        return self.replace(act=None, confidence=None, next_acts=[], draft={}, probabilities={})


class WorkTurn(NamedTuple):
    """A stored turn as one coder has it."""

    id: int
    dialogue: int
    turn: Turn
    """The turn without acts. If it has segments, they were given by the input."""
    role: str | None
    coder: str
    segments: list[WorkSegment]
    """The coder's segments if the turn is touched, and otherwise any that a model has drafted."""
    is_touched: bool
    text_version: int
    label_version: int
    audit_record: AuditRecord | None
    """It names acts by their numbers."""
    label_order: int | None = None
    """Of two coders, the one who touched the turn first has the lower number."""
    is_disputed: bool = False
    """Only in the final labels: whether its coders differ, and nobody has settled that."""
    is_double_coded: bool = False
    """Whether its dialogue is assigned to several coders, so that nobody is shown its drafts."""

    @property
    def version(self) -> str:
        """A name that changes whenever the text or this coder's labels do."""
        return f"{self.text_version}.{self.label_version}"

    @property
    def audit_order(self) -> int | None:
        """The turn's place in the audit's order of checking, if it was drawn."""
        return self.audit_record.order if self.audit_record else None

    def without_drafts(self) -> "WorkTurn":
        """Return a copy that has only what a coder has made of the turn."""
        if not (self.segments and self.is_touched):
            return self._replace(segments=work_segments(self.turn))
        return self._replace(segments=[segment.without_draft() for segment in self.segments])

    @property
    def is_done(self) -> bool:
        """Whether the coder has checked all of its segments."""
        return bool(self.segments) and all(segment.checked for segment in self.segments)


class WholeTurn(NamedTuple):
    """A stored turn with the segments of all coders, by their names."""

    dialogue: int
    version: int
    turn: Turn
    labels: dict[str, list[WorkSegment]]
    drafts: dict[str, list[WorkSegment]]


class Speaker(NamedTuple):
    """Who says a turn."""

    name: str
    role: str | None

    @property
    def evident_role(self) -> str | None:
        """The role, or else the name where that is a word such as `agent`."""
        return self.role or named_role(self.name)


class Numbering(NamedTuple):
    """Finds the numbers for the names in some labels. A name without a number is left out."""

    dimension: Callable[[str], int | None]
    code: Callable[[str, str], int | None]
    """Takes the name of a dimension, and that of a code in it."""

    def of(self, codes: Mapping[str, Iterable[str]]) -> NumberedCodes:
        """Return the numbers of each dimension's codes."""
        return {
            number: sorted({n for code in found if (n := self.code(name, code))})
            for name, found in codes.items()
            if (number := self.dimension(name))
        }

    def label(self, label: str) -> str | None:
        """Return a label with numbers in place of its names, as audits store it."""
        if is_composite(label):
            return numbered_label(self.of(codes_of(label)))
        return str(number) if (number := self.code(ACT, label)) else None

    def segment(self, text: str, label: str | None, is_persons: bool) -> WorkSegment:
        """Return a segment with a person's label, or else with that label as its draft."""
        if not is_composite(label):
            act = self.code(ACT, label) if label else None
            return WorkSegment(text=text, act=act, checked=bool(label) and is_persons)
        codes = self.of(codes_of(label))
        if is_persons:
            return WorkSegment(text=text, codes=codes, checked=True)
        return WorkSegment(text=text, draft=codes)


BY_NUMBERS = Numbering(int, lambda dimension, code: int(code))
"""For labels whose names are numbers already."""
_NO_NUMBERS = Numbering(lambda dimension: None, lambda dimension, code: None)


def numbered_label(codes: NumberedCodes) -> str | None:
    """Return the label that has these numbers for names."""
    return label_of({str(dimension): map(str, found) for dimension, found in codes.items()})


def work_segments(turn: Turn, numbering: Numbering = _NO_NUMBERS) -> list[WorkSegment]:
    """Convert a turn's segments for storing. An uncut turn gets one segment for all its text."""
    if not (segments := turn.segments):
        return [WorkSegment(text=turn.text)] if turn.text.strip() else []
    is_draft, converted = turn.is_draft("segments"), []
    texts = cut_at(turn.text, (segment.start for segment in segments[1:]))
    for segment, text in zip(segments, texts, strict=True):
        made = numbering.segment(text, segment.act, segment.checked or not is_draft)
        made.confidence = segment.confidence and min(max(segment.confidence, 0), 1)
        made.draft_shown = segment.draft_shown
        made.note = segment.note if isinstance(segment.note, str) else None
        if made.draft:
            made.codes = numbering.of(segment.checked_codes or {})
            made.probabilities = {
                number: probability
                for dimension, by_code in (segment.probabilities or {}).items()
                for code, probability in by_code.items()
                if (number := numbering.code(dimension, code))
            }
        elif segment.next_acts and not made.codes:
            numbers = ((numbering.code(ACT, act), p) for act, p in segment.next_acts.items())
            made.next_acts = [(number, p) for number, p in numbers if number]
            if made.next_acts and not made.act:  # The scheme lacks the likeliest act.
                made.act, made.confidence = made.next_acts.pop(0)
        converted.append(made)
    return converted


def with_one_segment(turn: Turn) -> Turn:
    """Return the turn with one segment for all its words, unless it has segments."""
    return turn.replace(segments=spans_of(work_segments(turn))) if turn.segments is None else turn


def completed(labels: list[WorkSegment], drafts: list[WorkSegment]) -> list[WorkSegment]:
    """Give a coder's segments the drafts of those dimensions in which they have nothing yet.

    A draft counts only for a segment that is cut as it is.
    """
    by_span = {(end, s.text): s for s, end in zip(drafts, ends_of(drafts), strict=True)}
    segments = []
    for own, end in zip(labels, ends_of(labels), strict=True):
        new = by_span.get((end, own.text), own)
        if new.act and not own.act:
            own = own.replace(act=new.act, confidence=new.confidence, next_acts=new.next_acts)
        added = {d: found for d, found in new.draft.items() if d not in own.codes | own.draft}
        changes = {
            "draft": own.draft | added,
            "probabilities": new.probabilities | own.probabilities,
            "confidence": own.confidence if own.has_open_draft else new.confidence,
        }
        segments.append(own.replace(**changes) if added else own)
    return segments


def cut_at(text: str, offsets: Iterable[int]) -> list[str]:
    """Cut a text into parts that join to it again."""
    return [text[start:end] for start, end in pairwise([0, *offsets, len(text)])]


def ends_of(segments: Iterable[WorkSegment]) -> list[int]:
    """Return the offset in its turn at which each segment ends."""
    return list(accumulate(len(segment.text) for segment in segments))


def spans_of(segments: list[WorkSegment]) -> list[Segment]:
    """Return each segment's span in its turn, without its outer spaces and without an act."""
    return [
        Segment(start=end - len(s.text.lstrip()), end=end - len(s.text) + len(s.text.rstrip()))
        for s, end in zip(segments, ends_of(segments), strict=True)
    ]
