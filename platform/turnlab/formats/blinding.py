"""Keeps drafts out of a coder's sight, and records where they were in it (docs/counting.md)."""

from collections.abc import Callable, Iterator
from itertools import groupby

from turnlab.dialogue import Dialogue, Segment, SourceRow, Turn
from turnlab.formats.acts import parted, with_checked_segments
from turnlab.labels import label_of

_OF_CODING = ("coder", "disputed", "flagged", "disagree", "disagree_on")
"""The fields and columns in which exports and sheets to settle tell of the coding."""


def for_coders(dialogue: Dialogue, shows_audit_drafts: bool = False) -> Dialogue:
    """Return the dialogue as files hold it, which is without the drafts of audited turns."""

    def written(turn: Turn) -> Iterator[Turn]:
        if turn.audit_record:
            turn = turn.replace(audit_record=turn.audit_record.seal())
        if not (turn.segments and turn.is_draft("segments")):
            yield turn
        elif turn.is_audited and not shows_audit_drafts:
            # An act that was typed into a row without a draft is a person's, checked or not.
            yield from keeping_acts(turn, lambda s: s.checked or s.draft_shown is False)
        elif all(segment.confidence is None for segment in turn.segments):
            yield _marked(turn)  # Nothing else would tell, once the draft has been accepted.
        else:
            yield turn

    if not any(turn.draft or turn.audit_record for turn in dialogue.turns):
        return dialogue
    collect = type(dialogue.turns)  # Packed turns stay packed.
    return dialogue.replace(turns=collect(new for turn in dialogue.turns for new in written(turn)))


def without_implied_marks(dialogue: Dialogue) -> Dialogue:
    """Undo the marks that `for_coders` gave to turns that are drafts still."""

    def unmarked(turn: Turn) -> Turn:
        if not (turn.is_draft("segments") and any(s.draft_shown for s in turn.segments or [])):
            return turn
        segments = [
            s.replace(draft_shown=None) if s.draft_shown else s for s in turn.segments or []
        ]
        return turn.replace(segments=segments)

    if not any(turn.draft for turn in dialogue.turns):
        return dialogue
    return dialogue.replace(turns=list(map(unmarked, dialogue.turns)))


def blind(dialogue: Dialogue) -> Dialogue:
    """Return the dialogue for another coder: in the same rows, without anybody's acts or notes."""

    untold = dict.fromkeys(_OF_CODING)

    def blank_row(row: SourceRow) -> SourceRow:
        columns = {n: cell for n, cell in row.columns.items() if n.lower() not in _OF_CODING}
        return row.replace(coders={}, draft_shown_to=[], columns=columns)

    def blank(turn: Turn) -> Turn:
        rows = list(map(blank_row, turn.source_rows or []))
        record = turn.audit_record and turn.audit_record.replace(was_checked=False)
        turn = turn.replace(source_rows=rows or None, audit_record=record).with_fields(untold)
        segments = turn.segments and [_blank(s).replace(note=None) for s in turn.segments]
        return with_checked_segments(turn, segments)

    return dialogue.replace(turns=list(map(blank, dialogue.turns))).with_fields(untold)


def keeping_acts(turn: Turn, is_kept: Callable[[Segment], bool]) -> Iterator[Turn]:
    """Yield a drafted turn with only some of its acts, in parts if labelled and unlabelled meet."""
    segments = [s if is_kept(s) else _undrafted(s) for s in _marked(turn).segments or []]
    if not any(segment.act for segment in segments):
        yield with_checked_segments(turn, segments)
        return
    for part in parted(turn, [list(run) for _, run in groupby(segments, lambda s: not s.act)]):
        if part.segments and all(segment.checked for segment in part.segments):
            part = with_checked_segments(part, [s.replace(checked=False) for s in part.segments])
        yield part


def with_draft_shown(turn: Turn) -> Turn:
    """Return the turn with its acts marked as made with a draft in view."""
    segments = turn.segments
    if segments and not turn.shows_draft:
        segments = [s.replace(draft_shown=True) if s.act else s for s in segments]
    rows = turn.source_rows and [r.replace(draft_shown_to=list(r.coders)) for r in turn.source_rows]
    return turn.replace(segments=segments, source_rows=rows)


def _marked(turn: Turn) -> Turn:
    pairs = zip(turn.segments or [], turn.drafts_shown(), strict=True)
    return turn.replace(segments=[segment.replace(draft_shown=shown) for segment, shown in pairs])


def _undrafted(segment: Segment) -> Segment:
    """Return a segment with only the codes that a person had given it before it was drafted."""
    if label := label_of(segment.checked_codes or {}):
        return _blank(segment).replace(act=label, checked=True)
    return _blank(segment)


def _blank(segment: Segment) -> Segment:
    return segment.replace(
        act=None,
        confidence=None,
        next_acts=None,
        probabilities=None,
        checked_codes=None,
        checked=False,
        draft_shown=None,
    )
