"""Copies into a work file the dialogues that it lacks, with their labels, drafts and audit."""

import logging
from collections.abc import Callable, Iterable
from functools import cache, partial

from turnlab.data.views import draft_tasks, with_draft_tasks
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.fingerprints import words_fingerprint
from turnlab.formats.rows import fold
from turnlab.formats.sound_links import links_of
from turnlab.formats.work.database import Piece, transaction
from turnlab.labelling.audits import put_record
from turnlab.labelling.scheme import number_of
from turnlab.labelling.work import Work, as_pieces
from turnlab.tasks import Task

log = logging.getLogger(__name__)

_SAME = "where name = :name and split = :split"


def add_dialogues(work: Work, dialogues: Iterable[Dialogue]) -> int:
    """Add all new dialogues or none. Their labels become this coder's. Returns their number."""
    added, changed, act_number = 0, [], cache(partial(number_of, work))
    with transaction(work.database):
        work.join()
        for dialogue in dialogues:
            key = {"name": dialogue.id, "split": dialogue.split or ""}
            words = words_fingerprint(dialogue)
            known = work.value(f"select words from dialogues {_SAME}", **key)
            if known:
                changed += [dialogue.id] if known != words else []
                if known == words and links_of(dialogue):  # The recordings may have moved.
                    fields = dialogue.replace(turns=[]).to_line()
                    work.query(f"update dialogues set fields = :f {_SAME}", f=fields, **key)
                continue
            number = work.value(
                """insert into dialogues values (null, :name, :split, :fields, :words, :turns)
                returning id""",
                **key,
                fields=dialogue.replace(turns=[]).to_line(),
                words=words,
                turns=sum(bool(turn.text.strip()) for turn in dialogue.turns),
            )
            for turn in dialogue.turns:
                _add_turn(work, number, turn, act_number)
            added += 1
    if changed:
        log.warning(
            "warning: the work has other words for %s of these dialogues, such as '%s', and keeps "
            "its own. To label them as they are now, rename their files, or name a new --work.",
            f"{len(changed):,}",
            changed[0],
        )
    return added


def _add_turn(work: Work, dialogue: int, turn: Turn, act_number: Callable[[str], int]) -> None:
    has_acts = Task.ACTS.is_answered(turn) and bool(turn.segments)
    given = None if has_acts else turn.segments
    if has_acts and work.setting("given_segments"):
        given = [Segment(start=s.start, end=s.end) for s in turn.segments or []]
    bare = turn.replace(segments=given, audit_record=None)
    number = work.value(
        "insert into turns values (null, :d, :content, :folded, :role, 0) returning id",
        d=dialogue,
        content=_with_listed_drafts(bare).model_dump_json(exclude_defaults=True),
        folded=fold(turn.text),
        role=turn.evident_role,
    )
    if turn.audit_record:
        put_record(work, number, turn.audit_record, act_number)
    if has_acts:
        pieces = as_pieces(turn, act_number)
        (work.put_labels if any(piece.checked for piece in pieces) else work.put_drafts)(
            number, pieces
        )
    for coder in {coder for row in turn.source_rows or [] for coder in row.coders} - {work.coder}:
        (other := Work(work.database, coder)).join()
        other.put_labels(number, _coders_pieces(turn, coder, act_number))


def _with_listed_drafts(turn: Turn) -> Turn:
    """Its drafts of other tasks by name, so that a coder's acts don't count as drafts too."""
    tasks = draft_tasks(turn) - {Task.ACTS}
    return with_draft_tasks(turn, tasks).replace(drafted=sorted(t.field for t in tasks) or None)


def _coders_pieces(turn: Turn, coder: str, act_number: Callable[[str], int]) -> list[Piece]:
    rows = [row for row in turn.source_rows or [] if turn.text[row.start : row.end].strip()]
    ends = [*(row.start for row in rows[1:]), len(turn.text)]
    acts = [act_number(row.coders[coder]) if coder in row.coders else None for row in rows]
    return [
        Piece(end=end, act=act, checked=bool(act)) for end, act in zip(ends, acts, strict=False)
    ]
