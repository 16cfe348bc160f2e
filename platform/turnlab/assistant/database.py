"""An assistant's table: a row for each thing on offer, and the search for the rows that match."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from turnlab.assistant import quantities
from turnlab.dialogue import is_missing
from turnlab.errors import UserError
from turnlab.formats.reading import DEFAULT_ENCODING
from turnlab.formats.summary import log_left_out
from turnlab.formats.tables.header import key
from turnlab.formats.tables.plain_table import as_cell, read_table
from turnlab.text.tokens import value_key

Row = dict[str, str]
"""The cells of a row by column, without those that are empty."""
Search = Callable[[dict[str, str]], Iterable[Mapping[str, Any]]]
"""A back end. It takes the values that a caller wants by column, and returns the matching rows."""
MOST_COLUMNS = 60
_UNKNOWN = {"not available", "unknown", "null", "tba", "tbc", "tbd", "-", "–", "?"}
_TRUTH = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)
_BETWEEN_PARTS = re.compile(r"\s*[;,|]\s*|\s+/\s+|(?<=[^\W\d]{2})/(?=[^\W\d]{2})")
_TOTAL = re.compile(r"(?:grand |sub ?)?totals?:?|sum:?|average:?", re.IGNORECASE)
_MOST_PARTS = 60


@dataclass(frozen=True)
class Column:
    """The values of one column, and the rows that have each."""

    rows_by_value: dict[str, list[int]]
    """Of spellings that differ only in case or spacing, the first stands for all."""

    @classmethod
    def of(cls, cells: Mapping[int, str]) -> "Column":
        """Index a column's cells. Cells such as `Mon, Wed` are lists if their parts recur."""
        lists = {row: _parts(cell) for row, cell in cells.items()}
        parts = [value_key(part) for listed in lists.values() for part in listed]
        if len(set(parts)) > min(_MOST_PARTS, len(parts) / 2):
            lists = {row: [cell] for row, cell in cells.items()}
        spellings, rows = dict[str, str](), dict[str, list[int]]()
        for row, listed in lists.items():
            for value in {spellings.setdefault(value_key(part), part): 0 for part in listed}:
                rows.setdefault(value, []).append(row)
        return cls(rows)

    @cached_property
    def type(self) -> Literal["yes or no", "time", "number", "text"]:
        values = self.rows_by_value
        if values and all(value.lower() in _TRUTH for value in values):
            return "yes or no"
        if values and all(map(quantities.is_time, values)):
            return "time"
        numbers = sum(quantities.number(value) is not None for value in values)
        return "number" if numbers > 0.8 * len(values) else "text"  # A price may be "free".

    @cached_property
    def amounts(self) -> dict[str, float]:
        """The number, or the minute of the day, of each value that has one."""
        read = {"time": quantities.minutes, "number": quantities.number}.get(self.type)
        found = {value: read(value) for value in self.rows_by_value} if read else {}
        return {value: amount for value, amount in found.items() if amount is not None}

    @cached_property
    def _spellings(self) -> dict[str, str]:
        return {value_key(value): value for value in self.rows_by_value}

    def spelled(self, value: str) -> str | None:
        """Return a value as the table spells it, or None if no row has it."""
        return self._spellings.get(value_key(value))

    def parts(self, cell: str) -> list[str]:
        """Return the values in a cell, which may be a list."""
        if value := self.spelled(cell):
            return [value]
        parts = list(map(self.spelled, _parts(cell)))
        return [part for part in parts if part] if all(parts) else [cell]

    def values_for(self, wanted: str) -> list[str]:
        """List the values that satisfy a value of the state, which may be a range."""
        if self.amounts and (bounds := quantities.bounds(wanted, self.type == "time")):
            return [v for v, amount in self.amounts.items() if bounds[0] <= amount <= bounds[1]]
        if self.type == "yes or no" and wanted.lower() in _TRUTH:  # A table may mix `yes` and `Y`.
            return [value for value in self.rows_by_value if is_yes(value) == is_yes(wanted)]
        return [value] if (value := self.spelled(wanted)) else []


class Database:
    """Rows of text, one of whose columns names them."""

    def __init__(self, title: str, names: Sequence[str], name: str, rows: list[Row]) -> None:
        """`title` says what the rows are, `names` lists the columns, and `name` is one of them."""
        self.title, self.name, self.rows = title, name, rows
        self.columns = {
            column: Column.of({n: row[column] for n, row in enumerate(rows) if column in row})
            for column in names
        }

    @classmethod
    def read(cls, address: str, encoding: str = DEFAULT_ENCODING) -> "Database":
        """Read a table's file. `name` names its rows, or else the first column without repeats."""
        source, placed = read_table(address, encoding)
        while len(placed) > 1 and _is_total(placed[-1][1]):
            source.leave_out("rows of totals", placed.pop()[0])
        rows = [as_row(cells) for _, cells in placed]
        names = [column for column in placed[0][1] if any(column in row for row in rows)]
        for column in placed[0][1].keys() - names:
            source.leave_out("empty columns", f"{source.path}[{column}]")
        if not 2 <= len(names) <= MOST_COLUMNS:
            raise UserError(
                f"{address}: a table must have 2 to {MOST_COLUMNS} columns that hold values"
            )
        if bad := next((column for column in names if re.search("[<>]", column)), None):
            raise UserError(f"{address}: the column '{bad}' can't have < or > in its name")
        distinct = (c for c in names if len({value_key(r[c]) for r in rows if c in r}) == len(rows))
        if not (name := next((c for c in names if key(c) == "name"), None) or next(distinct, None)):
            firsts = [value_key(row.get(names[0], "")) for row in rows]
            uses = Counter(firsts)
            place = next(
                p for (p, _), v in zip(placed, firsts, strict=True) if uses[v] > 1 or not v
            )
            raise UserError(
                f"{place}: no column names the rows, as this row's {names[0]} is missing or occurs "
                "twice. Correct that, or call a column 'name', whose values may repeat."
            )
        for (place, _), row in zip(placed, rows, strict=True):
            if name not in row:
                raise UserError(f"{place}: the row has no {name}")
        log_left_out([source])
        return cls(source.name, names, name, rows)

    def search(self, wanted: Mapping[str, str]) -> list[Row]:
        """Return the rows that satisfy all the wanted values, in the table's order."""
        found = [
            {row for value in column.values_for(value) for row in column.rows_by_value[value]}
            for column, value in ((self.columns[name], value) for name, value in wanted.items())
        ]
        return [self.rows[row] for row in sorted(set.intersection(*found))] if found else self.rows

    def satisfies(self, cell: str, column: str, wanted: str) -> bool:
        """Tell whether a cell of this column satisfies a value of the state."""
        allowed = set(map(value_key, [wanted, *self.columns[column].values_for(wanted)]))
        return not allowed.isdisjoint(map(value_key, [cell, *self.columns[column].parts(cell)]))

    def to_json(self) -> dict[str, Any]:
        """Return the arguments that rebuild it."""
        return {"title": self.title, "names": [*self.columns], "name": self.name, "rows": self.rows}


def _parts(cell: str) -> list[str]:
    is_number = quantities.number(cell) is not None
    return [cell] if is_number else [*filter(None, _BETWEEN_PARTS.split(cell))]


def _is_total(cells: Mapping[str, str]) -> bool:
    words = [cell for cell in cells.values() if cell and quantities.number(cell) is None]
    return len(words) == 1 and bool(_TOTAL.fullmatch(words[0]))


def as_row(cells: Mapping[str, Any]) -> Row:
    """Return the cells as text, without those that are empty or say that the value is unknown."""
    texts = {str(column): " ".join(as_cell(cell).split()) for column, cell in cells.items()}
    return {c: t for c, t in texts.items() if not (is_missing(t) or t.lower() in _UNKNOWN)}


def is_yes(value: str) -> bool:
    """Read a value of a yes-or-no column."""
    return _TRUTH.get(value.lower(), False)
