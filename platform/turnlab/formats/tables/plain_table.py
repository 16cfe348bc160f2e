"""Reads a table that holds no transcript, such as an assistant's database, as rows of text."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import median_high
from typing import Any

from pydantic_core import from_json

from turnlab.errors import UserError, unknown
from turnlab.formats.catalogue import imported
from turnlab.formats.reading import Source, text_lines, whole_text
from turnlab.formats.tables import delimited
from turnlab.formats.tables.header import WITHIN_ROWS, key
from turnlab.formats.tables.records import PlacedRow

MOST_ROWS = 100_000
_SQLITE_START = b"SQLite format 3\0"
PlacedCells = tuple[str, dict[str, str]]
"""Where a row stands, and its cells by the names of their columns."""


def read_table(address: str, encoding: str) -> tuple[Source, list[PlacedCells]]:
    """Read a CSV, TSV, xlsx, JSON or SQLite file. `FILE:NAME` picks a sheet or an SQLite table."""
    path, part = Path(address).expanduser(), ""
    if not path.exists() and Path(address.rpartition(":")[0]).expanduser().is_file():
        file, _, part = address.rpartition(":")
        path = Path(file).expanduser()
    if not path.is_file():
        raise UserError(f"{address}: no such file")
    source, is_delimited = Source(path, part or path.stem), False
    with path.open("rb") as stream:
        is_sqlite = stream.read(len(_SQLITE_START)) == _SQLITE_START
    if is_sqlite:
        rows = _sqlite_rows(source, part)
    elif path.suffix.lower() in (".xlsx", ".xlsm"):
        rows = imported("tables.workbook_reading:plain_rows")(source, part)
    elif path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        rows = _json_rows(path, encoding)
    elif path.suffix.lower() in (".csv", ".tsv", ".txt"):
        rows, is_delimited = delimited.plain_rows(partial(text_lines, path, encoding), path), True
    else:
        raise UserError(f"{path}: a table is a .csv, .tsv, .xlsx, .json or SQLite file")
    return source, list(_below_header(rows, source, is_delimited))


def _below_header(
    rows: Iterable[PlacedRow], source: Source, is_delimited: bool
) -> Iterator[PlacedCells]:
    cleaned = ((place, [" ".join(cell.split()) for cell in cells]) for place, cells in rows)
    filled = list(islice((row for row in cleaned if any(row[1])), MOST_ROWS + WITHIN_ROWS))
    # The first cell isn't counted, as a header may leave it empty above row numbers.
    widths = [1 + sum(map(bool, cells[1:])) for _, cells in filled[:WITHIN_ROWS]]
    if not widths or max(widths) < 2:
        raise UserError(f"{source.path}:1: a table needs a header and rows, in two columns or more")
    least = max(2, 0.7 * median_high(widths))  # A title has fewer cells, and so may a bad header.
    first = next(n for n, width in enumerate(widths) if width >= least)
    for place, _ in filled[:first]:
        source.leave_out("rows above the header", place)
    (header_place, names), below = filled[first], filled[first + 1 :]
    if not below:
        raise UserError(f"{header_place}: no row stands below the header")
    if len(below) > MOST_ROWS:
        raise UserError(f"{source.path}: a table has at most {MOST_ROWS:,} rows")
    keys = [key(name) for name in names if name]
    if twice := next((name for name in names if keys.count(key(name)) > 1), None):
        raise UserError(f"{header_place}: two columns are named '{twice}'")
    for place, cells in below:
        if cells[: len(names)] == names:
            continue
        if len(cells) == 1 < len(names) - 1:
            source.leave_out("lines of one cell, such as remarks", place)
            continue
        if is_delimited and any(names[len(cells) :]):  # Its values may have shifted.
            raise UserError(
                f"{place}: the row has {len(cells)} cells, and the header {len(names)}. "
                "Add the missing separator, also for an empty cell."
            )
        # pandas writes its index as a first column without a name.
        if any(cell and not any(names[n : n + 1]) for n, cell in enumerate(cells) if n):
            raise UserError(
                f"{place}: a cell has no column name above it. Name the column or, in a CSV file, "
                "put text that holds the separator in double quotes."
            )
        padded = zip(names, cells + [""] * len(names), strict=False)
        yield place, {name: cell for name, cell in padded if name}


def _sqlite_rows(source: Source, table: str) -> Iterator[PlacedRow]:
    try:
        with closing(sqlite3.connect(source.path)) as database:
            database.execute("PRAGMA query_only = ON")
            query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')"
            tables = [name for (name,) in database.execute(query) if not name.startswith("sqlite_")]
            if table and table not in tables:
                raise unknown("table", table, tables)
            if not table and len(tables) != 1:
                raise UserError(
                    f"{source.path} has {len(tables)} tables. Name one as in {source.path}:TABLE. "
                    f"It has {', '.join(tables) or 'none'}."
                )
            source.name = table or tables[0]
            quoted = source.name.replace('"', '""')
            found = database.execute(f'SELECT * FROM "{quoted}"')
            yield str(source.path), [column[0] for column in found.description]
            for number, values in enumerate(found, start=1):
                yield f"{source.path}, row {number}", list(map(as_cell, values))
    except sqlite3.Error as error:
        raise UserError(f"{source.path}: the SQLite file can't be read: {error}") from None


def _json_rows(path: Path, encoding: str) -> Iterator[PlacedRow]:
    text = whole_text(path, encoding)
    lines = filter(str.strip, text.split("\n"))
    try:
        content = from_json(text) if path.suffix.lower() == ".json" else [*map(from_json, lines)]
    except ValueError as error:
        raise UserError(f"{path}: Invalid JSON: {error}") from None
    if isinstance(content, dict):
        lists = [value for value in content.values() if isinstance(value, list)]
        content = lists[0] if len(lists) == 1 else content
    if not (isinstance(content, list) and all(isinstance(record, dict) for record in content)):
        raise UserError(f"{path}: a table in JSON is a list with an object for each row")
    names = list(dict.fromkeys(name for record in content for name in record))
    yield str(path), names
    for number, record in enumerate(content, start=1):
        yield f"{path}, row {number}", [as_cell(record.get(name)) for name in names]


def as_cell(value: Any) -> str:
    """Write a value of JSON, SQLite or Python as the text of a cell. An object becomes empty."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list | tuple):
        return ", ".join(filter(None, map(as_cell, value)))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None or isinstance(value, dict | bytes) else str(value)
