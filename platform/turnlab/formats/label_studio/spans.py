"""Makes segments, which cover a turn, of spans that were drawn with a mouse."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from turnlab.dialogue import Segment, Turn
from turnlab.formats.acts import with_checked_segments
from turnlab.formats.rows import Row, build_turns
from turnlab.labels import readable
from turnlab.text.tokens import starts_word


class Span(NamedTuple):
    """Characters that somebody marked, with their label."""

    start: int
    end: int
    act: str | None
    confidence: float | None = None


def labelled_turns(turn: Turn, spans: list[Span], is_draft: bool) -> list[Turn]:
    """Label a turn by its spans. Words outside them become an unlabelled turn, as in a table."""
    text = turn.text
    clipped = (s._replace(start=max(s.start, 0), end=min(s.end, len(text))) for s in spans)
    trimmed = {_trimmed(text, span) for span in clipped if text[span.start : span.end].strip()}
    drawn = sorted(trimmed, key=lambda span: span[:2])
    turn = with_checked_segments(turn, None)
    if not drawn:
        return [turn]
    for earlier, later in pairwise(drawn):
        if later.start < earlier.end:
            first, second = (readable(span.act or "no codes") for span in (earlier, later))
            raise ValueError(f"the spans '{first}' and '{second}' overlap. Remove one.")
    pieces = list(_covering(text, drawn))
    if all(piece.act for piece in pieces):
        segments = [Segment(**piece._asdict()) for piece in pieces]
        return [turn.replace(segments=segments, draft=turn.draft or is_draft)]
    rows = [
        Row(
            turn.speaker,
            text[piece.start : piece.end],
            piece.act,
            turn.role,
            draft=is_draft and piece.act is not None,
            start_time=turn.start_time,
            end_time=turn.end_time,
            audit_record=turn.audit_record,
            spacing=(text[last.end : piece.start], "") if last and last.act and piece.act else None,
        )
        for last, piece in zip([None, *pieces], pieces, strict=False)
    ]
    return build_turns(rows)


def _covering(text: str, spans: list[Span]) -> Iterator[Span]:
    """Each span takes the rest of its words, and the punctuation that follows it."""
    reached = 0
    for span, limit in zip(spans, [*(later.start for later in spans[1:]), len(text)], strict=True):
        start, end = span.start, span.end
        while start > reached and not starts_word(text, start):
            start -= 1
        if _has_words(text[reached:start]):
            yield _trimmed(text, Span(reached, start, None))
        else:
            start = reached
        while end < limit and not starts_word(text, end):
            end += 1
        if limit == len(text) or starts_word(text, limit):
            end = end if _has_words(text[end:limit]) else limit
        yield _trimmed(text, span._replace(start=start, end=end))
        reached = end
    if text[reached:].strip():
        yield _trimmed(text, Span(reached, len(text), None))


def _has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def _trimmed(text: str, span: Span) -> Span:
    piece = text[span.start : span.end]
    start = span.end - len(piece.lstrip())
    return span._replace(start=start, end=start + len(piece.strip()))
