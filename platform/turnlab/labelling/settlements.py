"""Lists the coders' disagreements, and stores what is settled on the page or on a sheet.

Settlements are stored as the labels of a reserved coder, so they never change the agreement.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.formats.coders import majority
from turnlab.formats.work.database import SETTLED
from turnlab.formats.work.final_labels import by_span, final_turn
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.formats.work.reading import team_of
from turnlab.formats.work.records import Numbering, WorkSegment, WorkTurn
from turnlab.labelling.adopting import Names
from turnlab.labelling.matching import first_difference, parts_by_row
from turnlab.labelling.work import Conflict, Json, Work, require_fit
from turnlab.labels import codes_of

log = logging.getLogger(__name__)

_COLUMN = "disagree"
_LISTED = 30


def disagreements(work: Work, settled: bool = False, skip: int = 0) -> Json:
    """Return how many turns are `open` or `settled`, and a page of one kind with all their labels.

    Whoever is shown these can no longer label those turns blind.
    """
    turns, counts = list[Json](), Counter[bool]()
    with work.snapshot() as copy:
        codebook, team = copy.codebook(), team_of(copy)
        for number in copy.shared_turns():
            copies = [copy.as_coder(coder).turn(number, codebook) for coder in team]
            final = final_turn(copies, codebook)
            labelled = [t for t in copies if any(segment.is_begun for segment in t.segments)]
            has_settlement = any(turn.coder == SETTLED for turn in labelled)
            if not (final.is_disputed or has_settlement):
                continue
            counts[is_settled := not final.is_disputed] += 1
            if is_settled == settled and skip < counts[settled] <= skip + _LISTED:
                people = sorted((t for t in labelled if t.coder != SETTLED), key=lambda t: t.coder)
                turns.append(
                    {
                        "turn": number,
                        "call": copy.header(final.dialogue).id,
                        "speaker": final.turn.speaker,
                        "role": final.role,
                        "audit": final.audit_order,
                        "final": _for_page(final),
                        "coders": [
                            {"name": t.coder, "version": t.version, "segments": _for_page(t)}
                            for t in people
                        ],
                    }
                )
    work.note_seen([turn["turn"] for turn in turns])
    return {"open": counts[False], "settled": counts[True], "turns": turns}


def _for_page(turn: WorkTurn) -> list[Json]:
    shown = {"text", "act", "checked", "codes", "speaker"}
    return [
        segment.without_draft().model_dump(include=shown, exclude_defaults=True)
        for segment in turn.segments
    ]


def settle(work: Work, turn: int, coder: str, version: str) -> None:
    """Make one coder's cuts and labels of a turn the final ones. All coders' own stay."""
    with work.transaction():
        codebook = work.codebook()
        chosen = work.as_coder(coder).turn(turn, codebook)
        if chosen.version != version or not chosen.is_touched:
            raise Conflict(f"{coder} has changed that turn since, so nothing was settled.")
        segments = [s.without_draft().replace(flagged=False) for s in chosen.segments]
        if not _store(work, turn, segments, codebook):
            raise UserError(f"{coder} hasn't finished that turn, so their cuts can't settle it")


def settle_otherwise(work: Work, turn: int, segments: Sequence[WorkSegment]) -> None:
    """Settle a turn with labels that may be no coder's, as a team does after talking it over."""
    with work.transaction():
        codebook, stored = work.codebook(), work.turn(turn)
        if "".join(segment.text for segment in segments) != stored.turn.text:
            raise Conflict("The words of that turn have changed since, so nothing was settled.")
        given = [
            WorkSegment(text=s.text, act=s.act, codes=s.codes, speaker=s.speaker, checked=True)
            for s in segments
        ]
        for segment in given:
            if not segment.text.strip():
                raise UserError("a segment has no text")
            require_fit(segment, codebook)
        if not _store(work, turn, work.updated(stored, given, codebook), codebook):
            raise UserError("give every segment a code in each of its dimensions")


def reopen(work: Work, turn: int) -> None:
    """Take back a turn's settlement."""
    with work.transaction():
        work.as_coder(SETTLED).put_labels(work.turn(turn).id, [])
        work.count_edit()


def _store(work: Work, turn: int, segments: list[WorkSegment], codebook: NumberedCodebook) -> bool:
    """Store a settlement, unless its cuts would leave words of a finished turn without a label."""
    people = [work.as_coder(coder).turn(turn, codebook) for coder in work.coders()]
    settlement = people[0]._replace(coder=SETTLED, segments=segments, is_touched=True)
    was_done = final_turn(people, codebook).is_done
    if was_done and not final_turn([*people, settlement], codebook).is_done:
        return False
    (settlements := work.as_coder(SETTLED)).join()
    settlements.put_labels(turn, segments)
    settlements.count_edit()
    return True


def is_from_sheet(dialogue: Dialogue) -> bool:
    """Whether a dialogue comes from the sheet that `turnlab agree` writes for settling."""
    return any(unit.own_values(_COLUMN) for unit in (dialogue, *dialogue.turns))


class _Row(NamedTuple):
    """A row of the sheet."""

    text: str
    label: str | None
    """It is None unless the row is checked."""
    is_disputed: bool
    is_changed: bool


class Sheet:
    """Takes the checked rows of a sheet as settlements, within a transaction."""

    def __init__(self, work: Work) -> None:
        self._work, self._names = work, Names(work)
        self._is_given, self._settled, self._unchecked = False, 0, 0
        self._problems: list[str] = []

    def take(self, number: int, dialogue: Dialogue, is_repeat: bool) -> bool:
        """Settle a stored dialogue's turns, and tell whether all that the sheet says was taken.

        If the sheet `is_repeat`, what was settled or reopened since stays as it is.
        """
        self._is_given, problems = True, len(self._problems)
        rows = list(_rows(dialogue))
        self._unchecked += sum(row.is_disputed and not row.label for row in rows)
        if is_repeat or not any(r.label and (r.is_disputed or r.is_changed) for r in rows):
            return True
        work, codebook = self._work, self._work.codebook()
        turns = work.as_coder(SETTLED).turns(number, codebook)
        if first_difference(texts := [row.text for row in rows], turns) is not None:
            self._problems.append(
                f"the text of '{dialogue.id}' differs between the sheet and the study"
            )
            return False
        for stored, parts in zip(turns, parts_by_row(texts, turns), strict=True):
            own = [rows[n] for n in parts]
            if not any(row.label and (row.is_disputed or row.is_changed) for row in own):
                continue
            where = f"{stored.turn.text[:60]!r} in '{dialogue.id}'"
            segments = [
                self._segment(part, row.label, where, codebook)
                for part, row in zip(parts.values(), own, strict=True)
            ]
            segments = work.updated(stored, segments, codebook)
            if by_span(stored._replace(segments=segments)) == by_span(stored):
                continue
            if _store(work, stored.id, segments, codebook):
                self._settled += 1
            else:
                self._problems.append(f"the cuts of {where} need all of its rows checked")
        return len(self._problems) == problems

    def _segment(
        self, text: str, label: str | None, where: str, codebook: NumberedCodebook
    ) -> WorkSegment:
        for name, codes in codes_of(label).items():
            dimension = codebook.numbered_dimensions.get(self._names.dimension(name) or 0)
            if dimension is None:
                raise UserError(
                    f"{where} is settled in '{name}', which is not a dimension of the study"
                )
            for code in codes:
                if not codebook.current_number(self._names.code(name, code)):
                    raise UserError(
                        f"{where} is settled as '{code}', which the study's codebook lacks. "
                        "Correct the sheet, or add that code on the page first."
                    )
            if len(codes) > 1 and dimension.takes != "several":
                raise UserError(f"{where} is settled with several codes, but '{name}' takes one")
        numbering = Numbering(self._names.dimension, self._names.code)
        return numbering.segment(text, label, is_persons=True)

    def report(self) -> None:
        """Log what became of the sheet, if there was one."""
        if self._is_given:
            log.info("Turns newly settled by the sheet: %s.", f"{self._settled:,}")
        if self._unchecked:
            log.warning(
                "warning: %s of the sheet's disagreements have no mark in `checked`, so they are "
                "not settled.",
                f"{self._unchecked:,}",
            )
        if self._problems:
            more = f" Such places in all: {len(self._problems):,}." * (len(self._problems) > 1)
            log.warning("warning: not settled, since %s.%s", self._problems[0], more)


def _rows(dialogue: Dialogue) -> Iterator[_Row]:
    pairs = [
        (turn, segment)
        for turn in dialogue.turns
        if turn.text.strip()
        for segment in turn.segments or [Segment(start=0, end=len(turn.text))]
    ]
    for turn, segment in pairs:
        own = _only_rows_of(turn, segment)
        cells = own.own_values(_COLUMN) or dialogue.replace(turns=[]).own_values(_COLUMN)
        label = segment.act if segment.checked or not turn.is_draft("segments") else None
        votes = majority(act for row in own.source_rows or [] for act in row.coders.values())
        text = turn.text[segment.start : segment.end]
        yield _Row(text, label, "yes" in cells, codes_of(label) != codes_of(votes))


def _only_rows_of(turn: Turn, segment: Segment) -> Turn:
    rows = turn.source_rows or []
    return turn.replace(
        source_rows=[row for row in rows if row.start < segment.end and segment.start < row.end]
    )
