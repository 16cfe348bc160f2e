"""Reads dialogues once, and keeps of each turn only what counting needs."""

from array import array
from collections.abc import Hashable, Iterable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from turnlab.analysis.audit import Draw, Progress, StratumId, Unit, units
from turnlab.analysis.groups import Grouping, Names
from turnlab.analysis.integrity import Integrity
from turnlab.analysis.picking import Signs, shows_picking
from turnlab.analysis.spellings import Spellings
from turnlab.analysis.study_units import StudyUnits
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.formats.tables.sheet import EXCERPT
from turnlab.labels import label_of

Cell = tuple[str | None, str | None]
"""A group and a role."""
_Key = TypeVar("_Key", bound=Hashable)


class Numbering(dict[_Key, int], Generic[_Key]):
    """Gives each new key the next number."""

    def __missing__(self, key: _Key) -> int:
        return self.setdefault(key, len(self))


def _table(numbers: "array[int]", *fields: str) -> Any:
    return np.frombuffer(numbers, np.dtype([(name, np.int64) for name in fields]))


class Tally:
    """The labels of a corpus as tables of numbers. They are taken apart into dimensions later."""

    def __init__(
        self,
        dialogues: Iterable[Dialogue],
        by: Names,
        unit_columns: Names = None,
        outcome: str | None = None,
    ) -> None:
        self.grouping, self.progress, self.spellings = Grouping(by), Progress(), Spellings()
        self.study_units = StudyUnits(unit_columns, self.grouping, outcome)
        self.labels, self.cells = Numbering[str | None]({None: 0}), Numbering[Cell]()
        self.draws, self.strata = Numbering[str](), Numbering[StratumId]()
        self.dialogue_ids: list[str] = []
        self.excerpts: list[int] = []
        """The numbers of the dialogues from which turns were deleted."""
        self.how_drawn: dict[str, Draw] = {}
        self.rows_audited_with_drafts = self.rows_checked_with_drafts = 0
        self.has_several_coders = False
        signs, integrity = set[tuple[Signs, bool]](), Integrity()
        self._entries, self._segments, self._said = array("q"), array("q"), array("q")
        self._expected, self.has_probabilities = array("q"), False
        self._given_before = array("q")
        self._units = self._entry_count = self._checked_rows = 0
        for dialogue in dialogues:
            integrity.add(dialogue)
            self.study_units.add(dialogue)
            checked_before = self._checked_rows
            for unit in units(dialogue):
                self._add(dialogue, unit)
            if (dialogue.model_extra or {}).get(EXCERPT):
                self.excerpts.append(len(self.dialogue_ids))
            self.dialogue_ids.append(dialogue.id)
            signs.add((Signs.of(dialogue), self._checked_rows > checked_before))
        integrity.require_whole()
        self.has_picked_rows = shows_picking([found for found, _ in signs]) and any(
            found.is_suspect and has_labels for found, has_labels in signs
        )
        self.grouping.require_column()
        self.study_units.grouping.require_column()
        fields = "dialogue", "unit", "cell", "study_unit", "draw", "stratum", "order", "is_draft"
        self.entries = _table(self._entries, *fields)
        """An entry for each turn, or for each part of one that lies in another group or unit.

        Its draw and stratum are -1 and its order is 0 where it has none.
        """
        self.segments = _table(self._segments, "entry", "cell", "label", "given")
        """All rows in order. `label` may be a draft, and `given` has only a person's codes."""
        self.checked = self._by_entry(self.segments["entry"], self.segments["given"])
        """For each entry, how many segments a person gave each label."""
        said = _table(self._said, "entry", "label", "times")
        self.drafted = self._by_entry(said["entry"], said["label"], said["times"])
        """For each entry, how many segments had each label as their draft at the draw."""
        likely = _table(self._expected, "entry", "label", "hundredths")
        self.expected = self._by_entry(likely["entry"], likely["label"], likely["hundredths"] / 100)
        """The expected counts by the drafts' probabilities, or else by the drafts themselves."""
        given = _table(self._given_before, "entry", "label", "times")
        self.given_before = self._by_entry(given["entry"], given["label"], given["times"])
        """The same for the codes that a person had given a partly coded turn before the draw."""

    def cells_of(self, role: str | None) -> NDArray[np.bool_]:
        """Return whether each of the cells is of this role."""
        return np.array([of_cell == role for _, of_cell in self.cells], bool)

    def _by_entry(self, entries: Any, labels: Any, times: Any = 1) -> csr_array:
        shape = len(self.entries), len(self.labels)
        return csr_array((np.ones(len(entries)) * times, (entries, labels)), shape)

    def _add(self, dialogue: Dialogue, unit: Unit) -> None:
        record, entries, labels = unit.record, dict[tuple[int, int], int](), self.labels

        def entry_and_cell(turn: Turn, offset: int = 0) -> tuple[int, int]:
            cell = self.cells[self.grouping.of(dialogue, turn, offset), turn.evident_role]
            key = cell, self.study_units.of(dialogue, turn, offset)
            return entries.setdefault(key, self._entry_count + len(entries)), cell

        for turn in unit.turns:
            is_draft = turn.is_draft("segments")
            entry, cell = entry_and_cell(turn)
            if not turn.segments and turn.text.strip():
                self._segments.extend((entry, cell, 0, 0) * len(turn.source_rows or [turn]))
            if not is_draft:
                self.rows_checked_with_drafts += (shown := sum(turn.drafts_shown()))
                self.rows_audited_with_drafts += shown if record and record.order else 0
            elif turn.segments and len(turn.segments) > 1:
                pairs = zip(turn.segments, turn.drafts_shown(), strict=True)
                self.rows_checked_with_drafts += sum(s.checked and shown for s, shown in pairs)
            for row in turn.source_rows or ():
                self.has_several_coders |= len(row.coders) > 1
            for segment in turn.segments or ():
                given = _given(segment, is_draft)
                label = segment.act or given
                # A turn of the draw stays whole, as its frozen drafts can't be parted.
                if label and segment.start and turn.source_rows and not (record and record.rank):
                    entry, cell = entry_and_cell(turn, segment.start)
                self._segments.extend((entry, cell, labels[label], labels[given]))
                self._checked_rows += given is not None

        self.progress.add(dialogue, unit)
        self.spellings.add(unit)
        draw, stratum, order = -1, -1, 0
        if record:
            draw, order = self.draws[record.draw], record.order or 0
            if order:
                self.how_drawn[record.draw] = Draw.of(record)
            for said, times in record.said.items():
                self._said.extend((self._entry_count, labels[said], times))
            for label, count in (record.expected or record.said).items():
                self._expected.extend((self._entry_count, labels[label], round(100 * count)))
            for label, times in record.given.items():
                self._given_before.extend((self._entry_count, labels[label], times))
            self.has_probabilities |= bool(record.expected)
        if record and record.stratum is not None:
            stratum = self.strata[record.draw, record.stratum]
        is_draft = any(turn.is_draft("segments") for turn in unit.turns)
        place = len(self.dialogue_ids), self._units
        for key in entries:
            self._entries.extend((*place, *key, draw, stratum, order, is_draft))
        self._units += 1
        self._entry_count += len(entries)


def _given(segment: Segment, is_in_draft: bool) -> str | None:
    """Return the label that a person gave. A draft may have completed some codes of theirs."""
    if segment.act and (segment.checked or not is_in_draft):
        return segment.act
    return label_of(segment.checked_codes) if segment.checked_codes else None
