"""Which group a row is in, by the column that `--by` names."""

from bisect import bisect_right
from collections.abc import Iterator

from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import UserError
from turnlab.formats.rows import fold
from turnlab.formats.tables.header import key

NO_VALUE = "(empty)"


class Grouping:
    """Values that differ only in letter case or spacing are one group, spelt as it first was."""

    def __init__(self, column: str | None) -> None:
        self.column = column
        self._key = key(column or "")
        self._spellings: dict[str, str] = {}
        self._groups: dict[str, str] = {}
        self._is_column: dict[str, bool] = {}

    def of(self, dialogue: Dialogue, turn: Turn, offset: int = 0) -> str | None:
        """The group of the turn's row at this character. None if nothing is grouped."""
        if self.column is None:
            return None
        value = ""
        for name, cell in _cells(dialogue, turn, offset):
            if name not in self._is_column:
                self._is_column[name] = key(name) == self._key
            if self._is_column[name] and cell is not None and (value := str(cell).strip()):
                break
        if value not in self._groups:
            self._groups[value] = self._spellings.setdefault(fold(value), value or NO_VALUE)
        return self._groups[value]

    def require_column(self) -> None:
        """Raise UserError if no row so far had a value in the column."""
        if self.column is None or any(self._groups) or not self._groups:
            return
        if any(self._is_column.values()):
            raise UserError(f"the column '{self.column}' is empty in every row")
        names = {key(name): name for name in reversed(self._is_column)}.values()
        raise UserError(
            f"no column '{self.column}' to group by. There are: {', '.join(sorted(names))}. "
            "Your column of dialogue ids is called dialogue here."
        )


def _cells(dialogue: Dialogue, turn: Turn, offset: int) -> Iterator[tuple[str, object]]:
    if rows := turn.source_rows:
        row = min(bisect_right(rows, offset, key=lambda row: row.end), len(rows) - 1)
        yield from rows[row].columns.items()
    yield from (turn.model_extra or {}).items()
    yield from (dialogue.model_extra or {}).items()
    yield from (("speaker", turn.speaker), ("role", turn.evident_role))
    yield from (("dialogue", dialogue.id), ("split", dialogue.split))
