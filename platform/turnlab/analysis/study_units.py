"""The independent units of a study, which are its dialogues unless `--unit` names a column."""

import math
import re
from collections import Counter, defaultdict

import numpy as np

from turnlab.analysis.estimation import Floats
from turnlab.analysis.groups import (
    MISSING,
    NO_VALUE,
    Column,
    Grouping,
    Names,
    Place,
    as_number,
    distinct_cells,
    row_starts,
)
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.tables.header import key
from turnlab.formats.tables.sheet import EXCERPT

_MOST_VARYING = 0.1
"""A column that varies within a larger part of the units describes turns, and not units."""
_MAY_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class StudyUnits:
    """Numbers the units, and keeps what the user's columns say about each."""

    def __init__(self, names: Names, groups: Grouping, outcome: str | None = None) -> None:
        self.grouping, self._groups = Grouping(names), groups
        self.names: list[list[str]] = []
        """Each unit's value in each column that names it, or else its dialogue's id."""
        self.unnamed = 0
        """The number of dialogues with rows that name no unit, which then form one of their own."""
        self._numbers: dict[str | None, int] = {}
        self._outcome = None if outcome is None else Column(outcome)
        self._outcomes: dict[int, tuple[float, str]] = {}
        self._commas: dict[bool, str] = {}
        """An outcome whose comma may mark thousands, and one whose comma can't."""
        self._default = 0
        self._cells = defaultdict[tuple[int, str | None], dict[str, str | None]](dict)

    def add(self, dialogue: Dialogue) -> None:
        """Take in the next dialogue. Its rows without a unit get its only one, if it has one."""
        places = [(turn, start) for turn in dialogue.turns for start in row_starts(turn)]
        telling = places if self.grouping.columns else places[:1]
        found = dict.fromkeys(self.grouping.of(dialogue, *place) for place in telling)
        named = [name for name in found if name and NO_VALUE not in self.grouping.values[name]]
        for name in named:
            if name not in self._numbers:
                self._numbers[name] = len(self.names)
                self.names.append(self.grouping.values[name])
        if len(named) == 1:
            self._default = self._numbers[named[0]]
        elif len(named) < len(found):
            self._default = len(self.names)
            self.names.append([""] * len(self.grouping.columns) or [dialogue.id])
            self.unnamed += bool(self.grouping.columns)
        is_plain = not (self.grouping.columns or self._groups.columns or self._outcome)
        whole: dict[tuple[int, str | None], list[Place]] = {(self._default, None): places}
        for part, own in (whole if is_plain and places else self._parts(dialogue, places)).items():
            kept = self._cells[part]
            for name, cell in distinct_cells(dialogue, own):
                if (text := str(cell).strip()) and kept.setdefault(name, text) != text:
                    kept[name] = None

    def _parts(
        self, dialogue: Dialogue, places: list[Place]
    ) -> dict[tuple[int, str | None], list[Place]]:
        """Sort a dialogue's rows by unit and group, and note the units' outcomes."""
        parts = defaultdict[tuple[int, str | None], list[Place]](list)
        for place in places:
            unit = self.of(dialogue, *place)
            if outcome := self._outcome:
                self._add_outcome(unit, outcome.name, outcome.of(dialogue, *place), dialogue.id)
            parts[unit, self._groups.of(dialogue, *place)].append(place)
        return parts

    def of(self, dialogue: Dialogue, turn: Turn, offset: int = 0) -> int:
        """Return the number of the unit of a row in the dialogue that was added last."""
        return self._numbers.get(self.grouping.of(dialogue, turn, offset), self._default)

    def outcomes(self) -> Floats:
        """Return each unit's outcome, which is NaN where it has none."""
        if self._outcome:
            self._outcome.require()
        if self._outcome and self._commas.keys() == {True}:
            raise UserError(
                f"the comma of '{self._commas[True]}' in the outcome '{self._outcome.name}' may "
                "mark decimals or thousands. Write decimals with a point, and thousands without a "
                "mark."
            )
        return np.array([self._outcomes.get(n, (math.nan,))[0] for n in range(len(self.names))])

    def _add_outcome(self, unit: int, column: str, text: str, dialogue: str) -> None:
        if text.casefold() in MISSING:
            return
        if not math.isfinite(number := as_number(text)):
            raise UserError(
                f"dialogue '{dialogue}': the outcome '{column}' must be a number such as 3.5, "
                f"not '{text}'. Write yes and no as 1 and 0, or compare them as groups."
            )
        if "," in text:
            self._commas.setdefault(bool(_MAY_BE_THOUSANDS.fullmatch(text)), text)
        first, where = self._outcomes.setdefault(unit, (number, dialogue))
        if first != number:
            raise UserError(
                f"the outcome '{column}' is {first:g} in dialogue '{where}' and {number:g} in "
                f"{('another of its rows' if where == dialogue else repr(dialogue))}, but these "
                "are one unit. Each unit must have one outcome. If each speaker of each dialogue "
                "has their own, add --unit dialogue --unit speaker."
            )

    def described(self) -> tuple[list[str], dict[tuple[int, str | None], list[str]]]:
        """Return the columns that describe units, and their cells for each unit in each group."""
        keys = [column.name for column in self.grouping.columns] or ["dialogue"]
        keys += (column.name for column in self._groups.columns)
        taken = set(map(key, [*keys, "role", EXCERPT]))
        filled = Counter(name for cells in self._cells.values() for name in cells)
        varying = Counter(n for cells in self._cells.values() for n in cells if cells[n] is None)
        # A table's column is also a field of the dialogue, under a tidied name.
        firsts = {key(name): name for name in reversed(filled)}
        filled = Counter({name: n for name, n in filled.items() if firsts[key(name)] == name})
        own = [n for n in filled if key(n) not in taken and varying[n] <= _MOST_VARYING * filled[n]]
        return [*keys, *own], {
            (unit, group): [
                *self.names[unit],
                *self._groups.values[group],
                *(cells.get(name) or "" for name in own),
            ]
            for (unit, group), cells in self._cells.items()
        }
