"""CSV and TSV, as people and spreadsheets save them."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from turnlab.dialogue import LONGEST_TURN, Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source, text_lines
from turnlab.formats.tables.header import (
    WITHIN_ROWS,
    Header,
    Record,
    find_header,
    no_header,
    read_header,
)
from turnlab.formats.tables.sheet import read_sheet, sheet_rows

_SEPARATORS = ",;\t|"
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TURN + 1))
    return read_sheet(_records(source.path, options), source, options)


def write(
    dialogues: Iterable[Dialogue], path: Path, acts: Mapping[str, str], separator: str
) -> None:
    # Without a byte-order mark, Excel misreads UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        rows = (map(as_text, row) for row in sheet_rows(dialogues, acts))
        csv.writer(stream, delimiter=separator).writerows(rows)


def as_text(cell: str) -> str:
    """Guard a cell, so that a spreadsheet shows it and doesn't run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _records(path: Path, options: ReadOptions) -> Iterator[Record]:
    skipped, separator = _locate_header(path, options)
    lines = islice(text_lines(path, options.encoding), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    header, place = None, f"{path}:{skipped + 1}"
    try:
        for cells in reader:
            if header is None or header.is_repeated_by(cells, options.columns):
                header = read_header(list(map(_unguard, cells)), options.columns, place)
            elif any(cell.strip() for cell in cells):
                _check_shape(header, cells, separator, place)
                is_guarded = "turn" in header.standard
                yield header.record(place, list(map(_unguard, cells)) if is_guarded else cells)
            place = f"{path}:{skipped + reader.line_num + 1}"
    except csv.Error as error:
        if "field limit" in str(error):
            raise _stray_quote(place, f"a cell has at most {LONGEST_TURN:,} characters") from None
        raise _stray_quote(place, str(error).replace("\t", r"\t")) from None


def _locate_header(path: Path, options: ReadOptions) -> tuple[int, str]:
    """The number of lines above it, and the separator."""
    first = [line[:100_000] for line in islice(text_lines(path, options.encoding), WITHIN_ROWS)]
    rows = [
        next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        for line in first
        for separator in _SEPARATORS
    ]
    if (found := find_header(rows, options.columns)) is None:
        raise no_header(f"{path}:1", options.columns)
    return found // len(_SEPARATORS), _SEPARATORS[found % len(_SEPARATORS)]


def _check_shape(header: Header, cells: list[str], separator: str, place: str) -> None:
    if header.unnamed(cells):
        if len(header.keys) == 1:
            raise UserError(
                f"{place}: the header has one column, and this row has more. If that is a title, "
                "name the columns as in --columns text=Words,speaker=Name. "
                "Or else put the text in quotes."
            )
        raise UserError(
            f"{place}: a cell has no column name above it. "
            f"Put text that holds {separator!r} in double quotes."
        )
    if len(cells) <= header.standard["text"]:
        raise UserError(f"{place}: the row has no text")
    if any(_runs_on(cell, separator) for cell in cells if "\n" in cell):
        raise _stray_quote(place, "a quoted cell runs on into the next rows")


def _runs_on(cell: str, separator: str) -> bool:
    """Two stray quotes in different rows are valid CSV, and swallow the rows between them.

    In prose, a space or a number's thousands would follow each separator.
    """
    between_cells = re.compile(rf"{re.escape(separator)}(?! |\d{{3}}\b)")
    return any(len(between_cells.findall(line)) >= 2 for line in cell.splitlines()[1:])


def _stray_quote(place: str, problem: str) -> UserError:
    return UserError(
        f"{place}: {problem}. A cell that starts with a double quote must end with one, "
        "and the quotes inside it are doubled."
    )
