"""Refuses an audit whose file has lost or repeated rows, since its figures would then be wrong.

Cutting, joining, editing and sorting rows are ordinary, and so is adding dialogues.

The check compares the rows' lengths. It can miss a deleted row if a neighbour grew by as much, and
it can refuse two turns that were joined and reworded at once.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from turnlab.dialogue import AuditPlace, AuditRecord, Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.audit_places import checksum, row_letters, row_texts

# Lengths are in characters other than spaces and punctuation, as in `AuditPlace`.
_NEAR = 200
"""A missing turn may have been joined to one that is at most this far away."""
_DISTINCT = 15
"""Shorter texts may be alike by chance."""
_WORD = 8
"""Correcting a word seldom changes a text's length by more."""
_PUT_BACK = (
    "An audit is valid only with all the rows that it was drawn from, so copy back what is "
    "missing from the file as it was written. To leave a row out, give it an act such as skip, "
    "and add --recode skip=."
)
_REFIT = (
    "If you removed whole dialogues for a reason that has nothing to do with their acts, such as "
    "withdrawn consent, run `turnlab corpus convert FILE NEW --refit-audit`."
)
_DROP = "`turnlab corpus convert FILE NEW --drop-audit` gives the audit up, and keeps its labels."


def require_whole_audit(dialogues: Iterable[Dialogue], allow_subset: bool = False) -> None:
    """Raise UserError if an audit has lost or repeated rows. A subset may lack whole dialogues."""
    integrity = Integrity()
    for dialogue in dialogues:
        integrity.add(dialogue)
    integrity.require_whole(allow_subset)


@dataclass(order=True, slots=True)
class _Stretch:
    """Consecutive turns of a dialogue as it was at the draw."""

    start: int
    end: int
    dialogue: str
    """The id of the dialogue that has them now."""
    first_text: str
    last_text: str


class _Change(NamedTuple):
    """Text that is missing at a place in a dialogue, or that a turn has gained there."""

    start: int
    end: int
    length: int
    description: str = ""


@dataclass
class _Original:
    """What has been found of one dialogue of the draw."""

    length: int
    stretches: list[_Stretch] = field(default_factory=list)
    losses: list[_Change] = field(default_factory=list)
    gains: list[_Change] = field(default_factory=list)


class Integrity:
    """Takes the dialogues in any order, and keeps little of those that are unchanged."""

    def __init__(self) -> None:
        self._originals = defaultdict[tuple[str, int], dict[int, _Original]](dict)
        """By the audit's version and its number of dialogues, and then by a dialogue's number."""
        self._former_texts: set[tuple[int, int]] = set()
        self._changed_texts: dict[tuple[int, int], str] = {}
        self._older = defaultdict[str, dict[int, _OlderStratum]](dict)
        self._has_sample, self._has_others = False, False

    def add(self, dialogue: Dialogue) -> None:
        """Note a dialogue's turns. A copied row raises UserError at once."""
        for record, turns in _recorded_turns(dialogue):
            self._has_sample |= (record.chance or 1) < 1
            self._has_others |= record.rank is not None and not record.order
            if record.place:
                self._add_turn(dialogue.id, record, record.place, turns)
            elif record.stratum is not None:
                stratum = self._older[record.draw].setdefault(record.stratum, _OlderStratum())
                stratum.add(record, turns, _where(dialogue.id, turns[0].text))

    def require_whole(self, allow_subset: bool = False) -> None:
        """Raise UserError unless each turn of each audit is there once. Call this last."""
        if self._has_sample and not (self._has_others or allow_subset or self._is_complete()):
            raise UserError(
                "only the audit's own rows are here, without the drafts that they were drawn from. "
                "Save the sheet with all its rows, and not only those that a filter shows."
            )
        for text in sorted(self._changed_texts.keys() & self._former_texts):
            raise UserError(
                f"{self._changed_texts[text]} has the audit_record of another row, as after "
                f"sorting only some of the columns. Undo that, and sort whole rows. {_DROP}"
            )
        originals = (one for found in self._originals.values() for one in found.values())
        if missing := [loss for original in originals for loss in _losses(original)]:
            more = f" Rows are missing in {len(missing):,} places." if len(missing) > 1 else ""
            raise UserError(f"{missing[0].description}.{more} {_PUT_BACK} {_DROP}")
        if not allow_subset:
            self._require_all_dialogues()

    def _is_complete(self) -> bool:
        """Whether all dialogues are there without a loss, as when undrawn turns were joined."""
        return bool(self._originals) and all(
            len(found) == total and not any(map(_losses, found.values()))
            for (_, total), found in self._originals.items()
        )

    def _require_all_dialogues(self) -> None:
        for (_, total), found in self._originals.items():
            if len(found) < total:
                first = next(number for number in range(1, total + 1) if number not in found)
                before = found.get(first - 1)
                place = f"the one after '{before.stretches[0].dialogue}'" if before else None
                raise UserError(
                    f"the audit lacks {total - len(found):,} of the {total:,} dialogues that it "
                    f"was drawn from, such as {place or f'number {first:,}'}. Put them back, or "
                    f"name all of its files, from after it was last enlarged. {_REFIT}"
                )
        for strata in self._older.values():
            if len(strata) != max(strata) or not all(s.is_whole for s in strata.values()):
                raise UserError(f"the audit lacks some of its turns. {_PUT_BACK} {_REFIT}")

    def _add_turn(
        self, name: str, record: AuditRecord, place: AuditPlace, turns: list[Turn]
    ) -> None:
        if place.start == place.end:
            return
        found = self._originals[place.version, place.dialogues]
        original = found.setdefault(place.dialogue, _Original(place.dialogue_length))
        first, last = turns[0].text[:_NEAR], turns[-1].text[:_NEAR]
        stretches = original.stretches
        if stretches and (stretches[-1].end, stretches[-1].dialogue) == (place.start, name):
            stretches[-1].end, stretches[-1].last_text = place.end, last
        else:
            stretches.append(_Stretch(place.start, place.end, name, first, last))

        texts = row_texts(turns)
        rows = row_letters(texts)
        lengths = list(map(len, rows))
        now, then = (checksum(rows), sum(lengths)), (place.checksum, sum(place.rows))
        gone, new = ([], []) if lengths == place.rows else _unmatched(place.rows, rows)
        # A row that was only inserted holds no other turn's words, but one that has grown may.
        typed = (turn for turn in turns if not turn.audit_record)
        inserted = row_letters(row_texts(typed)) if gone else [rows[number] for number in new]
        if (gain := now[1] - (place.end - place.start) - sum(map(len, inserted))) > 0:
            original.gains.append(_Change(place.start, place.end, gain))
        if now == then and rows:
            return
        self._former_texts.add(then)
        where = _where(name, first)
        if now[1] >= _DISTINCT:
            self._changed_texts[now] = where
        if record.rank and not record.order and any(t.is_draft("segments") for t in turns):
            return  # It counts by the drafts in its record, whatever its rows.
        if (
            len(rows) == len(texts)
            and (copy := _copied_row(place.rows, rows, new, turns)) is not None
        ):
            raise _twice(_where(name, texts[copy]))
        if _lacks_row(gone, len(new), lost := then[1] - now[1]):
            original.losses.append(_Change(place.start, place.end, lost, f"{where} has lost a row"))


@dataclass
class _OlderStratum:
    """Records without a place still show a lost or copied turn, by their ranks and chances."""

    ranks: set[int | None] = field(default_factory=set)
    chances: list[float] = field(default_factory=list)

    def add(self, record: AuditRecord, turns: list[Turn], where: str) -> None:
        if record.rank in self.ranks or (len(turns) > 1 and turns[0] == turns[1]):
            raise _twice(where)
        self.ranks.add(record.rank)
        self.chances += [record.chance] if record.chance else []

    @property
    def is_whole(self) -> bool:
        chance = float(f"{len(self.chances) / len(self.ranks):.4g}")
        return self.ranks == set(range(1, len(self.ranks) + 1)) and set(self.chances) == {chance}


def _recorded_turns(dialogue: Dialogue) -> Iterator[tuple[AuditRecord, list[Turn]]]:
    """Yield each record with the parts of its turn. A part that was typed in has no record."""
    record, parts = None, list[Turn]()
    for turn in dialogue.turns:
        if turn.audit_record is None:
            parts += [turn] if record and record.order and not turn.shows_draft else []
        elif record and turn.audit_record.rank == record.rank and turn.audit_record == record:
            parts.append(turn)
        else:
            if record:
                yield record, parts
            record, parts = turn.audit_record, [turn]
    if record:
        yield record, parts


def _unmatched(lengths: list[int], rows: list[str]) -> tuple[list[int], list[int]]:
    """Return the lengths that no row has any longer, and the indices of the rows with new ones."""
    left, new = Counter(lengths), []
    for number, row in enumerate(rows):
        left[len(row)] -= 1
        new += [number] if left[len(row)] < 0 else []
    return list(left.elements()), new


def _copied_row(
    lengths: list[int], rows: list[str], new: list[int], turns: list[Turn]
) -> int | None:
    """Return the index of a new row that repeats the words of another row of its speaker."""
    speakers = [turn.speaker for turn in turns for _ in row_texts([turn])]
    growth = sum(map(len, rows)) - sum(lengths)
    for number in new:
        row = rows[number]
        others = [r for n, r in enumerate(rows) if n != number and speakers[n] == speakers[number]]
        is_added = len(rows) > len(lengths) and growth >= 0.8 * len(row)
        if row and row in others and (is_added or len(row) in lengths):
            return number
        if is_added and len(row) >= _DISTINCT and any(row in other for other in others):
            return number
    return None


def _lacks_row(gone: list[int], new_rows: int, lost: int) -> bool:
    """Whether rows of these lengths were deleted, as against edited, cut or joined."""
    if not new_rows:
        return bool(gone)
    if len(gone) < 2 or lost <= 0:
        return False
    return lost in gone or (new_rows < len(gone) and lost >= max(min(gone), sum(gone) / 5))


def _losses(original: _Original) -> list[_Change]:
    """Return what a dialogue lacks, unless a turn nearby has it. A copy raises UserError."""
    losses, reached, last = list(original.losses), 0, None
    for stretch in sorted(original.stretches):
        where = _where(stretch.dialogue, stretch.first_text)
        if stretch.start < reached:
            raise _twice(where)
        if gap := stretch.start - reached:
            losses.append(_Change(reached, stretch.start, gap, f"a turn is missing before {where}"))
        reached, last = stretch.end, stretch
    if last and (gap := original.length - reached):
        where = _where(last.dialogue, last.last_text)
        losses.append(_Change(reached, original.length, gap, f"a turn is missing after {where}"))
    losses.sort()
    for gain in original.gains:
        near = [c for c in losses if gain.start - _NEAR <= c.end and c.start <= gain.end + _NEAR]
        for loss in _joined(near, gain.length):
            losses.remove(loss)
    return losses


def _joined(losses: list[_Change], gain: int) -> list[_Change]:
    """Return consecutive losses that add up to a gain. A typo may have been fixed too."""
    for first in range(len(losses)):
        for stop, lost in enumerate(accumulate(c.length for c in losses[first:]), start=first + 1):
            if abs(gain - lost) <= (max(lost // 5, min(lost // 3, _WORD)) if lost > _WORD else 0):
                return losses[first:stop]
    return []


def _where(dialogue: str, text: str) -> str:
    return f"{text[:60]!r} in dialogue '{dialogue}'"


def _twice(where: str) -> UserError:
    return UserError(
        f"{where} is in the audit twice, and would count twice. Remove the copy. The parts of a "
        "turn that you have cut must stand together, each with its own words."
    )
