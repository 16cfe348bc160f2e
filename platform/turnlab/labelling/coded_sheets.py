"""Takes the labels that a coder has made elsewhere for dialogues that the study already has.

No stored label changes. An exported sheet also holds drafts and other coders' labels, which must
not become this coder's, as that would fake their agreement.
"""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from turnlab.dialogue import Dialogue
from turnlab.formats.coders import majority
from turnlab.formats.rows import Row, fold
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.work.final_labels import by_span, copies_of, final_turn
from turnlab.formats.work.reading import team_of
from turnlab.formats.work.records import Numbering, WorkSegment, WorkTurn, ends_of
from turnlab.labelling.matching import first_difference, parts_by_row
from turnlab.labelling.work import Work
from turnlab.labels import codes_of
from turnlab.text.fingerprints import fingerprint

log = logging.getLogger(__name__)

_COPIED_SHARE, _LEAST_COMPARED = 0.98, 20
"""Independent coders seldom give the same label to this share of so many rows."""
_ADDED_BY = "sheet added by"

# Why a label is left out. Each completes the sentence "Labels left out, as …".
_IF_OWN = "If they are {coder}'s own, write that name in their rows of the column `coder`."
_DRAFT = "they are drafts without a mark in `checked`: {count}."
_NAMED = "the column `coder` names someone else: {count}, such as {where}. " + _IF_OWN
_COPIED = "they seem to be a copy of others' labels or of drafts: {count}. " + _IF_OWN
_UNASSIGNED = "their calls are assigned to other coders: {count}, such as {where}. " + _IF_OWN
_DIFFERENT = (
    "their coder has other labels than these, or other cuts, which stay: {count}, such as "
    "{where}. Change those on the page."
)
_TEXT = "the text of their calls differs from the study's: {count}, first at {where}."
_SETTLING = (
    "they overrule the coders' columns: {count}. Settlements are taken only from a sheet that "
    "still has its column `disagree`."
)


@dataclass
class _Offer:
    """One coder's labels of one turn, cut as the sheet's rows are."""

    turn: WorkTurn
    coder: str
    where: str
    segments: list[WorkSegment]
    is_named: bool
    """Whether the sheet itself says that they are this coder's."""
    others: dict[str, WorkTurn]
    """What an export may have had there: each other coder's labels, and the final ones."""


class CodedSheets:
    """Collects the labels of known dialogues, and stores them at the end of one transaction."""

    def __init__(self, work: Work, numbering: Numbering) -> None:
        self._work, self._numbering = work, numbering
        self._offers: list[_Offer] = []
        self._seen: list[int] = []
        self._taken, self._blind, self._known = Counter[str](), Counter[str](), 0
        self._left, self._examples = Counter[str](), dict[str, str]()
        self.labels: set[tuple[str | None, str]] = set()
        """Each label on offer, with its speaker's role."""

    def add(self, number: int, dialogue: Dialogue, is_first_input: bool | None) -> None:
        """Note the labels of a stored dialogue's copy.

        Args:
            is_first_input: Whether the dialogue came into the study with these very labels. A file
                of format 1 doesn't say, which is None.
        """
        rows = [row for turn in segment_rows(dialogue) for row in turn if row.text.strip()]
        labelled = sum(bool(row.coders or (row.act and not row.draft)) for row in rows)
        self._leave(_DRAFT, sum(bool(row.act and row.draft) for row in rows))
        if is_first_input:
            self._known += labelled
        if is_first_input or not labelled:
            return
        work, codebook, texts = self._work, self._work.codebook(), [row.text for row in rows]
        team = copies_of(work, number, team_of(work), codebook)
        finals = [final_turn(copies, codebook) for copies in team]
        if (text := first_difference(texts, finals)) is not None:
            self._leave(_TEXT, labelled, f"{text[:60]!r} in '{dialogue.id}'")
            return
        # A blind sheet may have a column `coder`. Unlike other exports, it lacks `draft_shown`.
        marks = {s.draft_shown for turn in finals for s in turn.segments if s.is_begun}
        was_blanked = bool(marks) and None not in marks and all(r.draft_shown is None for r in rows)
        is_assigned = work.own_dialogues(number - 1, 1) == [number]
        for copies, final, parts in zip(team, finals, parts_by_row(texts, finals), strict=True):
            where = f"{final.turn.text[:60]!r} in '{dialogue.id}'"
            others = {t.coder: t for t in copies if t.coder != work.coder and _is_begun(t)}
            own, are_named = [rows[n] for n in parts], True
            given: defaultdict[str, dict[int, tuple[str, bool]]] = defaultdict(dict)
            for n, row in zip(parts, own, strict=True):
                name = next((c.strip() for k, c in row.columns.items() if fold(k) == "coder"), "")
                is_named = fold(name) == fold(work.coder)
                is_mine = fold(work.coder) in fold(name).split(", ")
                for coder, label in row.coders.items():
                    given[coder][n] = label, coder in row.draft_shown_to
                if row.coders:
                    self._leave(_SETTLING, _overrules(row))
                elif not row.act or row.draft:
                    continue
                elif name and not is_named and not (was_blanked and others):
                    self._leave(_NAMED, not is_mine, f"{name!r} at {where}")
                    self._known += is_mine
                    self._seen.append(final.id)
                elif not is_named and others and (is_first_input is None or _is_exported(row)):
                    self._leave(_COPIED)
                elif not (is_named or is_assigned or final.audit_order):
                    self._leave(_UNASSIGNED, 1, f"'{dialogue.id}'")
                else:
                    # Whoever has written their name over another's has seen that one's label.
                    overwrote = is_named and bool(others) and row.draft_shown is not None
                    given[work.coder][n] = row.act, bool(row.draft_shown) or overwrote
                    are_named &= is_named
            if any(row.act and row.draft for row in own):
                self._seen.append(final.id)
            for coder, labels in given.items():
                self.labels.update((final.role, label) for label, _ in labels.values())
                segments = [
                    self._numbering.segment(text, labels[n][0], is_persons=True).replace(
                        draft_shown=labels[n][1], note=None if rows[n].coders else rows[n].note
                    )
                    if n in labels
                    else WorkSegment(text=text)
                    for n, text in parts.items()
                ]
                is_named = coder != work.coder or are_named
                has_own = any(t.coder == work.coder and _is_begun(t) for t in copies)
                rivals = {} if has_own else others | {"": final}
                self._offers.append(_Offer(final, coder, where, segments, is_named, rivals))

    def store(self) -> None:
        """Give each coder the labels that they lack. The codebook must allow them by now."""
        work, codebook = self._work, self._work.codebook()
        for offer in self._offers:
            offer.segments = work.updated(offer.turn, offer.segments, codebook)
        copied, seen = self._copied_turns(), set(self._seen)
        for offer in self._offers:
            (theirs := work.as_coder(offer.coder)).join()
            stored, labelled = theirs.turn(offer.turn.id), [s for s in offer.segments if s.is_begun]
            old = theirs.updated(stored, stored.segments, codebook) if stored.is_touched else []
            same = sum(_same_labels(offer.segments, [s.without_draft() for s in old]))
            if offer.turn.id in copied and not offer.is_named and same < len(labelled):
                self._leave(_COPIED, len(labelled) - same)
                self._known += same
                continue
            old = old or [WorkSegment(text=segment.text) for segment in offer.segments]
            if [*by_span(stored._replace(segments=old))] != [
                *by_span(stored._replace(segments=offer.segments))
            ]:
                self._leave(_DIFFERENT, len(labelled) - same, offer.where)
                self._known += same
                continue
            was_seen = offer.turn.id in seen or bool(theirs.seen_among([offer.turn.id]))
            pairs = zip(old, offer.segments, strict=True)
            new = [self._completed(own, given, was_seen, offer) for own, given in pairs]
            if new != old:
                theirs.put_labels(offer.turn.id, theirs.updated(stored, new, codebook))
                theirs.count_edit()
        if self._taken[work.coder]:  # Nor can they label those turns blind later.
            work.note_seen(self._seen)
            work.set_setting(self._sheet_setting(), work.coder)

    def _completed(
        self, own: WorkSegment, given: WorkSegment, was_seen: bool, offer: _Offer
    ) -> WorkSegment:
        """Return a coder's segment with the sheet's label, or with the dimensions that it lacks."""
        if not given.is_begun:
            return own
        has, offered = _answers(own) if own.is_begun else {}, _answers(given)
        if any(has.get(dimension, codes) != codes for dimension, codes in offered.items()):
            self._leave(_DIFFERENT, 1, offer.where)
            return own
        if offered.keys() <= has.keys():
            self._known += 1
            return own
        was_seen |= bool(given.draft_shown or own.draft_shown) or own.confidence is not None
        self._taken[offer.coder] += 1
        self._blind[offer.coder] += not was_seen
        notes = dict.fromkeys(filter(None, [own.note, given.note]))
        return own.replace(
            act=given.act,
            codes=own.codes | given.codes,
            checked=given.checked,
            draft_shown=was_seen,
            note=" | ".join(notes) or None,
        )

    def _copied_turns(self) -> set[int]:
        """Return the turns whose labels stood in an export that has lost its column `coder`.

        That is judged over the whole sheet. To leave out only the rows that agree would lower the
        coders' agreement.
        """
        unnamed = [offer for offer in self._offers if not offer.is_named]
        adder = self._work.setting(self._sheet_setting())
        if adder != self._work.coder and adder in self._work.coders():
            return {offer.turn.id for offer in unnamed}
        compared = defaultdict[tuple[str, bool], list[tuple[int, bool]]](list)
        for offer in unnamed:
            for whose, other in offer.others.items():
                is_begun = _is_begun(other)
                if not is_begun and any(segment.draft_shown for segment in offer.segments):
                    continue  # A draft that is marked as seen may well have been accepted.
                found = _same_labels(offer.segments, other.segments)
                compared[whose, is_begun] += ((offer.turn.id, is_same) for is_same in found)
        return {
            turn
            for rows in compared.values()
            if len(rows) >= _LEAST_COMPARED
            and sum(is_same for _, is_same in rows) >= _COPIED_SHARE * len(rows)
            for turn, _ in rows
        }

    def _sheet_setting(self) -> str:
        """Return the name of the setting that says who has added these very labels before."""
        labels = [(o.turn.id, [_answers(s) for s in o.segments]) for o in self._offers]
        return f"{_ADDED_BY} {fingerprint(repr(labels))}"

    def _leave(self, reason: str, count: int = 1, where: str = "") -> None:
        if count:
            self._left[reason] += count
            self._examples.setdefault(reason, where)

    def report(self) -> None:
        """Log what was taken and what was left."""
        for coder, count in (+self._taken).items():
            blind = self._blind[coder]
            log.info("New labels of %s: %s, of which blind: %s.", coder, f"{count:,}", f"{blind:,}")
        if self._known:
            log.info("Labels that the study already has: %s.", f"{self._known:,}")
        for reason, count in self._left.items():
            said = reason.format(
                count=f"{count:,}", where=self._examples[reason], coder=self._work.coder
            )
            log.warning("warning: labels left out, as %s", said)


def _is_begun(turn: WorkTurn) -> bool:
    return any(segment.is_begun for segment in turn.segments)


def _is_exported(row: Row) -> bool:
    """Whether a row's label was made on the page. Only an audit marks empty rows as blind too."""
    return row.draft_shown is False and not row.audit_record


def _overrules(row: Row) -> bool:
    """Whether a person has given a row another label than the majority of its coders."""
    votes = majority(row.coders.values())
    return bool(row.act) and not row.draft and codes_of(row.act) != codes_of(votes)


def _answers(segment: WorkSegment) -> dict[int, list[int]]:
    return {0: [segment.act]} if segment.act else segment.codes


def _same_labels(given: list[WorkSegment], stored: list[WorkSegment]) -> Iterator[bool]:
    """Tell for each given label whether the stored one at its first word is the same, if any is."""
    ends = ends_of(stored)
    for segment, end in zip(given, ends_of(given), strict=True):
        start = end - len(segment.text.lstrip())
        other = next((s for s, its in zip(stored, ends, strict=True) if its > start), None)
        answers = other.draft | _answers(other) if other else {}
        if segment.is_begun and answers:
            yield answers == _answers(segment)
