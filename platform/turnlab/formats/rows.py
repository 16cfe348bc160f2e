"""The one rule that builds turns from rows and cues, for training and prediction alike."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from turnlab.dialogue import Segment, SourceRow, Turn

NO_SPEAKER = "unknown"
_SENTENCE_END = re.compile(r"""[.?!。？！؟।]["'”’)]*\Z""")
_PAUSE_SECONDS = 1.0


@dataclass(slots=True)
class Row:
    speaker: str
    text: str
    act: str | None = None
    role: str | None = None
    draft: bool = False
    turn: str | None = None
    """Tells apart two turns in a row by one speaker."""
    confidence: float | None = None
    start_time: float | None = None
    end_time: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The user's own."""
    spacing: tuple[str, str] | None = None
    """What stands before and after its text, if not just one space between rows."""


def build_turns(rows: Iterable[Row], given_segments: bool = False) -> list[Turn]:
    """Consecutive rows of one speaker are one turn, their texts joined by a space.

    A turn is labelled or unlabelled as a whole, so it also ends where that changes. It is a draft
    while any of its rows is.
    """
    turns, spellings = [], dict[str, str]()
    for run in _runs(rows):
        speaker = spellings.setdefault(_voice(run[0]), run[0].speaker)
        spoken = [row for row in run if row.text.strip()] or run[:1]
        for _, alike in groupby(spoken, lambda row: row.act is None):
            turns.append(_join(speaker, list(alike), given_segments))
    return turns


def fold(name: str) -> str:
    """Equal for the ways in which people type one speaker or act."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def ends_sentence(text: str) -> bool:
    return bool(_SENTENCE_END.search(text.rstrip()[-10:]))


def _voice(row: Row) -> str:
    return fold(row.speaker).rstrip(".:")


def _runs(rows: Iterable[Row]) -> Iterator[list[Row]]:
    for _, same_speaker in groupby(rows, lambda row: (_voice(row), row.role, row.turn)):
        run: list[Row] = []
        for row in same_speaker:
            if run and _may_be_another_voice(run[-1], row):
                yield run
                run = []
            run.append(row)
        yield run


def _may_be_another_voice(last: Row, row: Row) -> bool:
    """Cues without speakers would otherwise make one turn of a whole call."""
    if row.speaker != NO_SPEAKER or row.turn or last.end_time is None or row.start_time is None:
        return False
    return ends_sentence(last.text) or row.start_time - last.end_time >= _PAUSE_SECONDS


def _join(speaker: str, rows: list[Row], given_segments: bool) -> Turn:
    parts, spans, reached = [], [], 0
    for number, row in enumerate(rows):
        before, after = row.spacing or (" " if number else "", "")
        start, text = reached + len(before), row.text.strip()
        parts += [before, text, after]
        spans.append((start, start + len(text)))
        reached = start + len(text) + len(after)
    is_draft, segments = any(row.draft for row in rows), None
    if rows[0].act is not None or given_segments:
        segments = [
            Segment(
                start=start,
                end=end,
                act=row.act,
                confidence=row.confidence,
                checked=is_draft and not row.draft,
            )
            for row, (start, end) in zip(rows, spans, strict=True)
            if end > start
        ]
    return Turn(
        speaker=speaker,
        role=rows[0].role,
        text="".join(parts),
        segments=segments,
        draft=is_draft,
        start_time=min((r.start_time for r in rows if r.start_time is not None), default=None),
        end_time=max((r.end_time for r in rows if r.end_time is not None), default=None),
        source_rows=_source_rows(rows, spans),
    )


def _source_rows(rows: list[Row], spans: list[tuple[int, int]]) -> list[SourceRow] | None:
    """None where they would say nothing that the turn doesn't."""
    pairs = zip(rows, spans, strict=True)
    runs = [
        (key, [span for _, span in alike])
        for key, alike in groupby(pairs, lambda p: (p[0].start_time, p[0].end_time, p[0].columns))
    ]
    if len(runs) == 1 and not rows[0].columns:
        return None
    return [
        SourceRow(start=own[0][0], end=own[-1][1], start_time=start, end_time=end, columns=columns)
        for (start, end, columns), own in runs
    ]
