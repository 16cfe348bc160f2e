"""Which group and unit a row is in, by the columns that `--by` and `--unit` name."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import key

NO_VALUE = "(empty)"
MISSING = {"", "na", "n/a", "nan", "."}
"""How R, SPSS and people write that a unit has no outcome."""
_NOT_THE_USERS = {"speaker", "role", "dialogue", "recording", "flagged", "disputed", "draftedby"}
_CROSSED = " × "
Names = str | Sequence[str] | None
"""The name of one column, or the names of several that are crossed."""
Place = tuple[Turn, int]
"""A turn, and the character at which one of its rows starts."""


class Grouping:
    """Crosses columns, so that each combination of their values is a group."""

    def __init__(self, names: Names) -> None:
        listed = [names] if isinstance(names, str) else names or []
        self.columns = list(map(Column, {key(name): name for name in listed}.values()))
        self.name = _CROSSED.join(column.name for column in self.columns) or None
        self.values: dict[str | None, list[str]] = {None: []}
        """Each group's value in each of the columns."""

    def of(self, dialogue: Dialogue, turn: Turn, offset: int = 0) -> str | None:
        """Return the group of the turn's row at this character, or None if nothing is grouped."""
        if not self.columns:
            return None
        values = [column.of(dialogue, turn, offset) or NO_VALUE for column in self.columns]
        self.values[group := _CROSSED.join(values)] = values
        return group

    def require_column(self) -> None:
        """Raise UserError if no row so far had a value in one of the columns."""
        for column in self.columns:
            column.require()


class Column:
    """Values that differ only in letter case or spacing are one, spelt as it first was."""

    def __init__(self, name: str) -> None:
        self.name, self._key = name, key(name)
        self._spellings: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._is_column: dict[str, bool] = {}

    def of(self, dialogue: Dialogue, turn: Turn, offset: int = 0) -> str:
        """Return the value of the turn's row at this character, or "" if it has none."""
        value = ""
        for name, cell in cells_of(dialogue, turn, offset):
            if name not in self._is_column:
                self._is_column[name] = key(name) == self._key
            if self._is_column[name] and cell is not None and (value := str(cell).strip()):
                break
        if value not in self._values:
            self._values[value] = self._spellings.setdefault(fold(value), value)
        return self._values[value]

    def require(self) -> None:
        """Raise UserError if no row so far had a value in the column."""
        if any(self._values) or not self._values:
            return
        if any(self._is_column.values()):
            raise UserError(f"the column '{self.name}' is empty in every row")
        names = {key(name): name for name in reversed(self._is_column)}.values()
        raise UserError(
            f"no column '{self.name}'. The columns are: {', '.join(sorted(names))}. Your column "
            "of dialogue ids is called dialogue here."
        )


def row_starts(turn: Turn) -> list[int]:
    """Return the character at which each of the turn's rows starts."""
    return [row.start for row in turn.source_rows or ()] or [0]


def cells_of(dialogue: Dialogue, turn: Turn, offset: int) -> Iterator[tuple[str, object]]:
    """Yield the name and value of each column that the turn's row at this character has."""
    yield from _columns(turn, offset).items()
    yield from (turn.model_extra or {}).items()
    yield from (dialogue.model_extra or {}).items()
    yield from (("speaker", turn.speaker), ("role", turn.evident_role))
    yield from (("dialogue", dialogue.id), ("split", dialogue.split))


def distinct_cells(dialogue: Dialogue, places: list[Place]) -> list[tuple[str, object]]:
    """Return each text or number that `cells_of` gives for any of these rows, mostly only once."""
    cells: list[tuple[str, object]] = [*cells_of(dialogue, *places[0])]
    cells += dict.fromkeys(chain.from_iterable(_columns(*place).items() for place in places))
    cells += (field for turn, _ in places if turn.model_extra for field in turn.model_extra.items())
    for turn in {(turn.speaker, turn.role): turn for turn, _ in places}.values():
        cells += ("speaker", turn.speaker), ("role", turn.evident_role)
    return [(name, cell) for name, cell in cells if isinstance(cell, (str, int, float))]


def usable_columns(dialogues: Iterable[Dialogue]) -> tuple[list[str], list[str]]:
    """Return the columns that can name groups or units, and those that have only numbers."""
    names, is_numeric = dict[str, str](), dict[str, bool]()
    for dialogue in dialogues:
        places = [(turn, start) for turn in dialogue.turns for start in row_starts(turn)]
        for name, cell in distinct_cells(dialogue, places) if places else ():
            if (text := str(cell).strip()).casefold() not in MISSING:
                name = names.setdefault(key(name), name)
                is_numeric[name] = is_numeric.get(name, True) and math.isfinite(as_number(text))
    own = sorted((name for name in is_numeric if key(name) not in _NOT_THE_USERS), key=fold)
    return [*own, "speaker"], [name for name in own if is_numeric[name]]


def as_number(text: str) -> float:
    """Return the number in a cell, with a decimal point or comma, or NaN if it has none."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _columns(turn: Turn, offset: int) -> dict[str, str]:
    if not (rows := turn.source_rows):
        return {}
    if len(rows) == 1:
        return rows[0].columns
    return rows[min(bisect_right(rows, offset, key=lambda row: row.end), len(rows) - 1)].columns
