"""The one rule that builds turns from rows and cues, for training and prediction alike."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import groupby
from typing import Any

from turnlab.dialogue import NO_SPEAKER, AuditRecord, Hypothesis, Turn
from turnlab.text.tokens import ends_sentence

PAUSE_SECONDS = 1.0
_NUMBERED = re.compile(r"(?!speaker|spk)(?=\S*\d)\S+", re.IGNORECASE)


@dataclass(slots=True)
class Row:
    """A table's row, a subtitle's cue or a line of text: the unit from which turns are built."""

    speaker: str
    text: str
    act: str | None = None
    role: str | None = None
    draft: bool = False
    turn: str | None = None
    """Tells apart two turns in a row by one speaker."""
    confidence: float | None = None
    next_acts: dict[str, float] | None = None
    start_time: float | None = None
    end_time: float | None = None
    columns: dict[str, str] = field(default_factory=dict)
    """The user's other columns."""
    spacing: tuple[str, str] | None = None
    """What stands before and after its text, if not just one space between rows."""
    coders: dict[str, str] = field(default_factory=dict)
    """Each coder's act, where there are several."""
    asr: list[Hypothesis] = field(default_factory=list)
    """A recogniser's alternatives for it, best first."""
    audit_record: AuditRecord | None = None
    draft_shown: bool | None = None
    """Whether its coder had a draft in view. None if nothing says so."""
    draft_shown_to: list[str] = field(default_factory=list)
    """Those of `coders` who had a draft in view."""
    probabilities: dict[str, dict[str, float]] | None = None
    checked_codes: dict[str, list[str]] | None = None
    note: str | None = None


def build_turns(rows: Iterable[Row], given_segments: bool = False) -> list[Turn]:
    """Consecutive rows of one speaker are one turn, their texts joined by a space.

    A turn is labelled or unlabelled as a whole, so it also ends where that changes. It is a draft
    while any of its rows is.
    """
    turns, spellings = [], dict[str, str]()
    for run in _runs(rows):
        speaker = spellings.setdefault(_voice(run[0].speaker), run[0].speaker)
        if len(run) == 1:
            turns.append(_join(speaker, run, given_segments))
            continue
        for _, alike in groupby(_spoken(run), lambda row: row.act is None):
            turns.append(_join(speaker, list(alike), given_segments))
    return turns


@lru_cache(maxsize=1024)
def fold(name: str) -> str:
    """Return a key that ignores letter case and spacing, to compare names of speakers or acts."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def joined_columns(rows: Sequence[dict[str, str]]) -> dict[str, str]:
    """Join the columns of several rows: their distinct values, and only the outer times."""
    joined = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        values = list(dict.fromkeys(filter(None, (row.get(name) for row in rows))))
        outer = {"start_time": values[:1], "end_time": values[-1:]}
        joined[name] = " | ".join(outer.get(name, values))
    return joined


def looks_like_ids(speakers: Sequence[str]) -> bool:
    """Whether nearly every row has a new speaker, so that these are hardly speakers' names."""
    are_numbered = all(_NUMBERED.fullmatch(speaker) for speaker in speakers)
    is_enough = len(speakers) >= (4 if are_numbered else 12)
    return is_enough and len(set(speakers)) >= 0.95 * len(speakers)


def _spoken(run: list[Row]) -> list[Row]:
    """A row without text hands the user's columns to its neighbour."""
    if all(row.text.strip() for row in run):
        return run
    kept = next((row for row in run if row.text.strip()), run[0])
    spoken = [kept]
    for row in (other for other in run if other is not kept):
        if row.text.strip():
            spoken.append(row)
        elif row.columns:
            spoken[-1] = replace(
                spoken[-1], columns=joined_columns([spoken[-1].columns, row.columns])
            )
    return spoken


@lru_cache(maxsize=1024)
def _voice(speaker: str) -> str:
    return fold(speaker).rstrip(".:")


def _runs(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Yield the consecutive rows that have the same speaker, role and turn."""
    run: list[Row] = []
    last_voice: object = None
    record: AuditRecord | None = None
    for row in rows:
        voice, own = (_voice(row.speaker), row.role, row.turn), row.audit_record
        if voice != last_voice:
            is_new, last_voice, record = True, voice, None
        else:
            # A turn holds one record, so rows that an audit has as two turns stay two.
            is_new = bool(own is not record and own and record and own != record)
            is_new = is_new or (row.speaker == NO_SPEAKER and _may_be_another_voice(run[-1], row))
        if is_new and run:
            yield run
            run = []
        run.append(row)
        record = own or record
    if run:
        yield run


def _may_be_another_voice(last: Row, row: Row) -> bool:
    """Cues without speakers would otherwise make one turn of a whole call."""
    if row.turn or last.end_time is None or row.start_time is None:
        return False
    return ends_sentence(last.text) or row.start_time - last.end_time >= PAUSE_SECONDS


def _join(speaker: str, rows: list[Row], given_segments: bool) -> Turn:
    """Build one turn. It is validated in one call, with only the fields that aren't defaults."""
    turn: dict[str, Any] = {"speaker": speaker}
    parts, spans, reached = list[str](), [], 0
    is_draft = has_confidence = was_shown = has_extras = has_note = False
    for row in rows:
        before, after = row.spacing or (" " if parts else "", "")
        start, text = reached + len(before), row.text.strip()
        parts += before, text, after
        spans.append((start, start + len(text)))
        reached = start + len(text) + len(after)
        is_draft |= row.draft
        has_confidence |= row.confidence is not None
        was_shown |= row.draft_shown is True
        has_extras |= bool(row.columns or row.coders)
        has_note |= row.note is not None
        if (time := row.start_time) is not None:
            turn["start_time"], has_extras = min(time, turn.get("start_time", time)), True
        if (time := row.end_time) is not None:
            turn["end_time"] = max(time, turn.get("end_time", time))
        if row.audit_record:
            turn.setdefault("audit_record", row.audit_record)
        if row.asr and "asr" not in turn:
            turn["asr"] = _joined_hypotheses(rows)
    turn["text"], first = "".join(parts), rows[0]
    if first.role:
        turn["role"] = first.role
    if is_draft:
        turn["draft"] = True
    if has_segments := first.act is not None or given_segments or has_note:
        turn["segments"] = segments = []
        for row, (start, end) in zip(rows, spans, strict=True):
            segment: dict[str, Any] = {"start": start, "end": end, "act": row.act}
            if row.confidence is not None:
                segment["confidence"] = row.confidence
            if row.next_acts is not None:
                segment["next_acts"] = row.next_acts
            if row.probabilities is not None:
                segment["probabilities"] = row.probabilities
            if row.checked_codes is not None:
                segment["checked_codes"] = row.checked_codes
            if row.note is not None:
                segment["note"] = row.note
            if is_draft and not row.draft:
                segment["checked"] = True
            # A part that was cut from a row may lack its mark, and had the same draft in view.
            mark = (was_shown or None) if row.draft_shown is None else row.draft_shown
            if mark is not None and row.act and not (mark and (is_draft or has_confidence)):
                segment["draft_shown"] = mark
            if end > start:
                segments.append(segment)
    # Source rows are left out where they would say nothing that the turn doesn't.
    if has_extras or (len(rows) > 1 and not has_segments):
        sources = _source_rows(rows, spans, has_segments)
        if len(sources) > 1 or first.columns or first.coders:
            turn["source_rows"] = sources
    return Turn.model_validate(turn)


def _joined_hypotheses(rows: list[Row]) -> list[Hypothesis] | None:
    """The turn's n-th hypothesis joins each row's n-th, or the row's best if it has fewer."""
    hypotheses = []
    for rank in range(max(len(row.asr) for row in rows)):
        parts = [row.asr[rank if rank < len(row.asr) else 0] for row in rows if row.asr]
        scores = [part.score for part in parts if part.score is not None]
        text = " ".join(filter(None, (part.text.strip() for part in parts)))
        score = sum(scores) if len(scores) == len(parts) else None
        hypotheses.append(Hypothesis(text=text, score=score))
    return hypotheses or None


def _source_rows(
    rows: list[Row], spans: list[tuple[int, int]], has_segments: bool
) -> list[dict[str, Any]]:
    sources: list[dict[str, Any]] = []
    for row, (start, end) in zip(rows, spans, strict=True):
        source = {
            "start": start,
            "end": end,
            "start_time": row.start_time,
            "end_time": row.end_time,
            "columns": row.columns,
            "coders": row.coders,
            "draft_shown_to": row.draft_shown_to,
        }
        # Segments remember labelled rows, so those need only be told apart where they differ.
        may_merge = sources and has_segments and not row.coders
        if may_merge and sources[-1] | {"start": start, "end": end} == source:
            sources[-1]["end"] = end
        else:
            sources.append(source)
    return sources
