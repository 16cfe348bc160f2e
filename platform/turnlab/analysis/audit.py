"""Draws a random sample of drafted turns for a person to check, and follows its progress.

Each role and group is sampled separately, in proportion to the square root of its size. The audit
is stored in the drafts' own file, so there is no second file to lose.
"""

import heapq
import logging
import math
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import NamedTuple

from turnlab.analysis.groups import Grouping, Names
from turnlab.analysis.integrity import Integrity, require_whole_audit
from turnlab.dialogue import AuditRecord, Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.formats.audit_places import new_places
from turnlab.formats.batch import Batch
from turnlab.formats.segment_rows import with_row_segments
from turnlab.labels import codes_of, is_composite, label_of
from turnlab.tasks import Task
from turnlab.text.fingerprints import fingerprint

log = logging.getLogger(__name__)

LEAST_TURNS = 2
"""The least number of turns to draw from each stratum. Fewer give no variance."""
DRAFTED_BY = "drafted_by"
"""The field in which a dialogue names the language models or columns that were to draft it."""

_Kind = tuple[str | None, str | None, bool]
"""What a stratum's turns share: a group, a role, and whether they got a draft."""
StratumId = tuple[str, int]
"""A draw's name, and the stratum's number in it."""


class Draw(NamedTuple):
    """How an audit was drawn. Its records may lack the seed and the model, which are then None."""

    seed: int | None
    model: str | None
    by: tuple[str, ...]

    @classmethod
    def of(cls, record: AuditRecord) -> "Draw":
        """Return what the record of a drawn turn says."""
        return cls(record.seed, record.model, tuple(record.by))


class Unit(NamedTuple):
    """A turn as it was at the draw. The user may have given parts of it to other speakers since."""

    record: AuditRecord | None
    turns: list[Turn]

    @property
    def is_checked(self) -> bool:
        """True if a person has given an act to each of its parts that has words."""
        for turn in self.turns:
            if (turn.is_draft("segments") or not Task.ACTS.is_answered(turn)) and turn.text.strip():
                return False
        return True

    @property
    def rows(self) -> int:
        return sum(len(with_row_segments(turn).segments or [turn]) for turn in self.turns)


def units(dialogue: Dialogue) -> list[Unit]:
    """Return the dialogue's turns in order, with the parts of a drawn turn together."""
    found: list[Unit] = []
    number, found_last = 0, None  # The last unit with a record, and that record.
    for turn in dialogue.turns:
        record, last = turn.audit_record, found[-1].record if found else None
        if record and record.rank is None and _is_drafted(turn):
            record = None  # It was checked at the draw, so as a draft it has come after it.
        if last and last.order and _is_typed_in(turn):
            found[-1].turns.append(turn)
        elif record and record.rank is not None and record == found_last:
            # Any turns between the two parts were inserted into this one.
            inserted = [part for unit in found[number + 1 :] for part in unit.turns]
            found[number:] = [Unit(record, [*found[number].turns, *inserted, turn])]
        else:
            if record:
                number, found_last = len(found), record
            found.append(Unit(record, [turn]))
    return found


class _Drawn(NamedTuple):
    draw: str
    order: int
    rows: int
    dialogue: str
    is_checked: bool


@dataclass
class Progress:
    """How far the audit has been checked. Each draw counts up to its first unchecked turn.

    What is checked beyond that was the user's choice, and no longer chance's. So is a dimension
    beyond the first turn in which it was left uncoded.
    """

    _drawn: list[_Drawn] = field(default_factory=list)
    _first_unchecked: dict[str, tuple[int, str]] = field(default_factory=dict)
    _first_uncoded: dict[tuple[str, str], int] = field(default_factory=dict)
    """By a draw and a dimension, the order of the first checked turn that lacks the dimension."""

    def add(self, dialogue: Dialogue, unit: Unit) -> None:
        """Note a turn, if it was drawn."""
        if not ((record := unit.record) and record.order):
            return
        self._add(_Drawn(record.draw, record.order, unit.rows, dialogue.id, unit.is_checked))
        labels = [codes_of(s.act) for turn in unit.turns for s in turn.segments or []]
        for name in {name for label in record.said for name in codes_of(label)}:
            if unit.is_checked and any(name not in codes for codes in labels):
                first = self._first_uncoded.get((record.draw, name), record.order)
                self._first_uncoded[record.draw, name] = min(first, record.order)

    def with_checked(self, are_checked: Iterable[bool]) -> "Progress":
        """Return the progress if just these drawn turns are checked, in the order of adding."""
        progress = Progress()
        for turn, is_checked in zip(self._drawn, are_checked, strict=True):
            progress._add(turn._replace(is_checked=is_checked))
        return progress

    def _add(self, turn: _Drawn) -> None:
        self._drawn.append(turn)
        if not turn.is_checked and self.counts(turn.draw, turn.order):
            self._first_unchecked[turn.draw] = turn.order, turn.dialogue

    def counted(self, unit: Unit) -> list[Turn] | None:
        """Return a drawn turn's parts with only the dimensions that count, or None if none does."""
        if not ((record := unit.record) and record.order):
            return None
        if not self.counts(record.draw, record.order):
            return None
        late = {
            name
            for (draw, name), order in self._first_uncoded.items()
            if draw == record.draw and order <= record.order
        }
        if not late:
            return unit.turns

        def cut(segment: Segment) -> Segment:
            kept = {
                name: codes for name, codes in codes_of(segment.act).items() if name not in late
            }
            return segment.replace(act=label_of(kept))

        turns = [t.replace(segments=t.segments and list(map(cut, t.segments))) for t in unit.turns]
        return turns if all(s.act for turn in turns for s in turn.segments or []) else None

    def counts(self, draw: str, order: int) -> bool:
        """Whether a drawn turn counts. Ask once all units have been added."""
        return order < self._first_unchecked.get(draw, (math.inf,))[0]

    @property
    def rows(self) -> int:
        return sum(turn.rows for turn in self._drawn)

    @property
    def counted_rows(self) -> int:
        return sum(turn.rows for turn in self._drawn if self.counts(turn.draw, turn.order))

    def what_is_left(self) -> str | None:
        """Return a sentence or two on what remains to check, or None if the audit is finished."""
        if not self._first_unchecked:
            return None
        left = sum(turn.rows for turn in self._drawn if not turn.is_checked)
        order, dialogue = min(self._first_unchecked.values())
        return (
            f"The audit counts only up to its first unchecked turn: {self.counted_rows:,} of its "
            f"{self.rows:,} rows. {left:,} are left to check. Continue at number {order} of the "
            f"audit's order, in dialogue '{dialogue}'."
        )


def allocate(turns: Sequence[int], rows: Sequence[int], wanted: int) -> list[int]:
    """Return how many turns to draw of strata with these sizes, for about `wanted` rows in all.

    A stratum's part grows with the root of its size, so that a small one has enough to compare.
    The lengths of the turns that happen to be drawn have no say, as that would favour long ones.
    """
    sizes = [min(LEAST_TURNS, count) for count in turns]
    lengths = [total / count for total, count in zip(rows, turns, strict=True)]
    expected = sum(size * length for size, length in zip(sizes, lengths, strict=True))

    def claim(stratum: int) -> tuple[float, int]:
        return (sizes[stratum] + 0.5) * lengths[stratum] / math.sqrt(rows[stratum]), stratum

    waiting = sorted(
        claim(stratum) for stratum, count in enumerate(turns) if sizes[stratum] < count
    )
    while waiting and expected + lengths[waiting[0][1]] / 2 <= wanted:
        _, stratum = heapq.heappop(waiting)
        sizes[stratum] += 1
        expected += lengths[stratum]
        if sizes[stratum] < turns[stratum]:
            heapq.heappush(waiting, claim(stratum))
    return sizes


def check_draw(dialogues: Iterable[Dialogue], rows: int, by: Names) -> None:
    """Refuse a draw that can't work, or a damaged audit, before anything is drafted."""
    if rows < 1:
        raise UserError("--audit takes the number of rows to check, such as 200")
    grouping, integrity = Grouping(by), Integrity()
    strata = set[tuple[str | None, str | None]]()
    for dialogue in dialogues:
        integrity.add(dialogue)
        strata.update((grouping.of(dialogue, turn), turn.evident_role) for turn in dialogue.turns)
    integrity.require_whole()
    grouping.require_column()
    if by and rows < (needed := LEAST_TURNS * len(strata)):
        raise UserError(
            f"{rows:,} rows are too few for {len(strata):,} combinations of role and '{by}'. "
            f"Draw {needed:,} at the very least, or group by a column with fewer values."
        )


def with_audit(
    dialogues: Iterable[Dialogue],
    rows: int,
    by: Names = None,
    seed: int = 0,
    model: str | None = None,
) -> Iterator[Dialogue]:
    """Yield the dialogues with an audit of about `rows` rows in all, old ones included.

    Drafts that no audit covers yet are frozen as they are, and get a draw of their own. The
    dialogues count as complete from now on, so call `check_draw` first. `model` names what made
    all of those drafts. Without it, the dialogues' field `drafted_by` may tell.
    """
    sampler = _Sampler(Grouping(by), seed, model)
    with TemporaryFile() as waiting:
        for dialogue in dialogues:
            sampler.add(dialogue)
            waiting.write(f"{dialogue.to_line()}\n".encode())
        sampler.draw(rows)
        waiting.seek(0)
        yield from (sampler.marked(Dialogue.model_validate_json(line)) for line in waiting)
    sampler.log_outcome()


def refitted(dialogues: Sequence[Dialogue] | Batch) -> Iterator[Dialogue]:
    """Return what is left of an audit, as an audit of these dialogues alone."""
    require_whole_audit(dialogues, allow_subset=True)
    if not any(turn.audit_record for dialogue in dialogues for turn in dialogue.turns):
        raise UserError("these dialogues have no audit to refit")
    return with_audit(dialogues, rows=1)


def has_unaudited_drafts(dialogue: Dialogue) -> bool:
    """Whether it has drafts that the next draw would freeze."""
    return any(not unit.record and _is_drafted(unit.turns[0]) for unit in units(dialogue))


def without_records(dialogue: Dialogue) -> Dialogue:
    """Return the dialogue as part of no audit. Its checked turns stay, as ordinary labels."""
    return dialogue.replace(turns=[turn.replace(audit_record=None) for turn in dialogue.turns])


@dataclass
class _Stratum:
    turns: int = 0
    rows: int = 0
    drawn: int = 0
    undrawn_ranks: list[int] = field(default_factory=list)


class _Sampler:
    """Sees all dialogues in `add`, and again in the same order in `marked`."""

    def __init__(self, grouping: Grouping, seed: int, model: str | None) -> None:
        self._seed, self._model, self._drafters = seed, model, dict[str | None, None]()
        self._draws: dict[str, Draw] = {}
        self._grouping, self._name, self._last_order = grouping, fingerprint(seed), 0
        self._strata: dict[StratumId, _Stratum] = {}
        self._new: dict[_Kind, _Stratum] = {}
        self._orders: dict[tuple[StratumId, int], int] = {}
        self._drawn_rows = Counter[str]()
        self._dialogues, self._marked, self._has_codes = 0, 0, False

    def add(self, dialogue: Dialogue) -> None:
        self._name = fingerprint([self._name, dialogue.id, len(dialogue.turns)])
        self._dialogues += _has_words(dialogue)
        is_sampled = _sampling_frame(dialogue)
        if not self._model and has_unaudited_drafts(dialogue):
            cells = map(str, dialogue.own_values(DRAFTED_BY))
            names: list[str | None] = [name for cell in cells for name in cell.split(" | ")]
            self._drafters |= dict.fromkeys(names or [None])
        for unit in units(dialogue):
            if (record := unit.record) and record.stratum is not None and record.rank is not None:
                stratum = self._strata.setdefault((record.draw, record.stratum), _Stratum())
                stratum.drawn += record.order is not None
                stratum.undrawn_ranks += [] if record.order else [record.rank]
                self._last_order = max(self._last_order, record.order or 0)
                if record.order:
                    self._draws[record.draw] = Draw.of(record)
            elif record is None and is_sampled(turn := unit.turns[0]):
                stratum = self._new.setdefault(self._kind(dialogue, turn), _Stratum())
            else:
                continue
            stratum.turns += 1
            stratum.rows += unit.rows

    def draw(self, rows: int) -> None:
        if self._strata and self._grouping.columns and not self._new:
            log.info("An audit keeps the groups of its first draw, whatever --by says now.")
        dialogues_name = self._name
        self._name = fingerprint([self._name, sorted(self._strata)])[:8]
        drafters = None if None in self._drafters else " and ".join(map(str, self._drafters))
        columns = tuple(column.name for column in self._grouping.columns)
        self._draws[self._name] = Draw(self._seed, self._model or drafters or None, columns)
        shuffler = random.Random(self._name)
        self._new_ranks: dict[_Kind, tuple[int, Iterator[int]]] = {}
        for number, (kind, stratum) in enumerate(self._new.items(), start=1):
            stratum.undrawn_ranks = shuffler.sample(range(1, stratum.turns + 1), stratum.turns)
            self._new_ranks[kind] = number, iter(list(stratum.undrawn_ranks))
            self._strata[self._name, number] = stratum
        strata = self._strata.values()
        sizes = allocate([s.turns for s in strata], [s.rows for s in strata], rows)
        queue = []
        for (name, stratum), size in zip(self._strata.items(), sizes, strict=True):
            for rank in heapq.nsmallest(max(size - stratum.drawn, 0), stratum.undrawn_ranks):
                # The strata take turns, so that an audit is of use wherever its checking stops.
                place = (stratum.drawn + 0.5) / size if stratum.drawn >= LEAST_TURNS else 0
                queue.append((place, stratum.drawn, name, rank))
                stratum.drawn += 1
        for order, (_, _, name, rank) in enumerate(sorted(queue), start=self._last_order + 1):
            self._orders[name, rank] = order
        drawn = sorted((name, stratum.drawn) for name, stratum in self._strata.items())
        self._version = fingerprint([dialogues_name, drawn])[:8]

    def marked(self, dialogue: Dialogue) -> Dialogue:
        turns, found, is_sampled = [], units(dialogue), _sampling_frame(dialogue)
        self._marked += (has_words := _has_words(dialogue))
        places = new_places([u.turns for u in found], self._version, self._marked, self._dialogues)
        for unit, place in zip(found, places, strict=True):
            record = unit.record or self._frozen(dialogue, unit.turns[0], is_sampled)
            record = record.replace(place=place if has_words else None)
            if record.stratum is not None and record.rank is not None:
                name = record.draw, record.stratum
                if order := record.order or self._orders.get((name, record.rank)):
                    self._drawn_rows["before" if record.order else "new"] += unit.rows
                    self._has_codes |= any(map(is_composite, record.said))
                    chance = self._strata[name].drawn / self._strata[name].turns
                    record = record.replace(
                        order=order, chance=float(f"{chance:.4g}"), was_checked=unit.is_checked
                    )
                    if draw := self._draws.get(record.draw):
                        record = record.replace(seed=draw.seed, model=draw.model, by=list(draw.by))
            turns += [turn.replace(audit_record=record) for turn in unit.turns]
        return dialogue.replace(turns=turns)

    def log_outcome(self) -> None:
        new, total = self._drawn_rows["new"], self._drawn_rows.total()
        if not total:
            log.warning("warning: no turn is a draft, so there is nothing to audit.")
        elif not new:
            log.info("The audit stays at %s rows. A larger --audit enlarges it.", f"{total:,}")
        else:
            log.info(
                "The audit has %s rows%s. Sort by audit_order, and fill in %s from the top. "
                "Their drafts are hidden, so that they don't sway you. Delete no rows.",
                f"{total:,}",
                f", of which {new:,} are new" if new < total else "",
                "each dimension, with none where no code applies," if self._has_codes else "act",
            )

    def _kind(self, dialogue: Dialogue, turn: Turn) -> _Kind:
        return self._grouping.of(dialogue, turn), turn.evident_role, _is_drafted(turn)

    def _frozen(
        self, dialogue: Dialogue, turn: Turn, is_sampled: Callable[[Turn], bool]
    ) -> AuditRecord:
        if not is_sampled(turn):
            return AuditRecord(draw=self._name)
        number, ranks = self._new_ranks[self._kind(dialogue, turn)]
        said = Counter(segment.act for segment in turn.segments or [] if segment.act)
        given = (label_of(segment.checked_codes or {}) for segment in turn.segments or [])
        return AuditRecord(
            draw=self._name,
            stratum=number,
            rank=next(ranks),
            said=dict(said),
            expected=_expected(turn.segments or []),
            given=dict(Counter(filter(None, given))),
        )


def _expected(segments: Sequence[Segment]) -> dict[str, float]:
    """Return how many of the segments have each label, by the probabilities that they came with.

    A confidence alone will do, as what it leaves open needs no label.
    """
    sums = defaultdict[str, float](float)
    for segment in segments:
        if not segment.act or segment.confidence is None or not 0 <= segment.confidence <= 1:
            return {}
        others = {} if is_composite(segment.act) else segment.next_acts or {}
        for label, probability in (others | {segment.act: segment.confidence}).items():
            sums[label] += min(max(probability, 0), 1)
    return {label: round(total, 2) for label, total in sums.items() if total >= 0.01}


def _sampling_frame(dialogue: Dialogue) -> Callable[[Turn], bool]:
    """Return the test of which turns a draw covers: drafts, and those that a model failed on.

    A model fails on some kinds of talk more than on others, so leaving those out would bias shares.
    """
    if not dialogue.own_values(DRAFTED_BY):
        return _is_drafted
    return lambda t: _is_drafted(t) or bool(t.text.strip() and not Task.ACTS.is_answered(t))


def _is_typed_in(turn: Turn) -> bool:
    return turn.audit_record is None and all(s.confidence is None for s in turn.segments or [])


def _has_words(dialogue: Dialogue) -> bool:
    """A format may drop a dialogue that has no text, which loses nothing."""
    return any(turn.text.strip() for turn in dialogue.turns)


def _is_drafted(turn: Turn) -> bool:
    return bool(turn.segments) and turn.is_draft("segments")
