"""CSV and TSV, as people and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from turnlab.codebook import Codebook
from turnlab.dialogue import LONGEST_TURN, Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.tables.advice import with_advice
from turnlab.formats.tables.header import WITHIN_ROWS, Header, find_header
from turnlab.formats.tables.records import PlacedRow, read_records
from turnlab.formats.tables.sheet import read_sheet
from turnlab.formats.tables.sheet_writing import sheet_rows

_SEPARATORS = ",;\t|"
# A spreadsheet runs a cell that starts like this as a formula, unless an apostrophe comes first.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_QUOTED = re.compile(r'"(?:[^"]|"")*+"')

Lines = Callable[[], Iterable[str]]
"""Gives a file's lines, each time from the first."""


@with_advice
def read(lines: Lines, source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of a table with a comma, semicolon, tab or bar between its cells."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_TURN + 1))
    top = list(islice(lines(), WITHIN_ROWS))
    found = locate_header(top, options)
    even = even_separator(top, "\t|;,") or even_separator(top[len(top) // 2 :], "\t|;")
    skipped, separator = found or (0, even or ",")
    for number, line in enumerate(top[:skipped], start=1):
        if line.strip(f"{_SEPARATORS} \r\n") and not line.startswith("sep="):
            source.leave_out("rows above the header", f"{source.path}:{number}")
    rows = _rows(lines, source.path, skipped, separator, has_header=bool(found))
    prepare = partial(_prepare, separator)
    return read_sheet(read_records(rows, source, options, bool(found), prepare), source, options)


def plain_rows(lines: Lines, path: Path) -> Iterator[PlacedRow]:
    """Yield the cells of each row of a table with any columns, which may have a title above it."""
    top = list(islice(lines(), WITHIN_ROWS))

    def evenness(separator: str) -> tuple[int, int]:
        widths = Counter(len(_cells(line, separator)) for line in top if line.strip()).items()
        return max(((lines, width) for width, lines in widths if width > 1), default=(0, 0))

    skipped = int(bool(top) and top[0].startswith("sep="))
    return _rows(lines, path, skipped, max("\t|;,", key=evenness))


def locate_header(
    lines: list[str], options: ReadOptions, needs_speaker: bool = False
) -> tuple[int, str] | None:
    """Return the number of lines above the header and the separator, or None without a header."""
    rows = [_cells(line, separator) for line in lines for separator in _SEPARATORS]
    if (found := find_header(rows, options.columns, needs_speaker)) is None:
        return None
    return found // len(_SEPARATORS), _SEPARATORS[found % len(_SEPARATORS)]


def even_separator(lines: list[str], candidates: str) -> str | None:
    """Return the first candidate that parts nearly all lines, and most into as many cells."""
    filled = [line for line in lines if line.strip()]
    for separator in candidates:
        widths = Counter(len(_cells(line, separator)) for line in filled)
        has_it = sum(separator in line.strip() for line in filled)
        if filled and has_it >= 0.9 * len(filled) and 2 * max(widths.values()) >= len(filled):
            return separator
    return None


def write_csv(
    dialogues: Iterable[Dialogue], path: Path, codebook: Codebook, separator: str = ","
) -> None:
    """Write a row for each segment. Of the codebook, only the acts' readable names have a place."""
    # Without a byte-order mark, Excel misreads UTF-8.
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        rows = (map(as_text, row) for row in sheet_rows(dialogues, codebook))
        csv.writer(stream, delimiter=separator).writerows(rows)


write_tsv = partial(write_csv, separator="\t")


def as_text(cell: str) -> str:
    """Guard a cell, so that a spreadsheet shows it and doesn't run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unguarded(cell: str) -> str:
    """Undo `as_text`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True))


def _rows(
    lines: Lines, path: Path, skipped: int, separator: str, has_header: bool = False
) -> Iterator[PlacedRow]:
    is_plain = separator in "\t|" and _is_unquoted_tsv(islice(lines(), skipped, None), separator)
    line, names = "", list[str]()
    reader = csv.reader(
        (line := each for each in islice(lines(), skipped, None)),
        delimiter=separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if is_plain else csv.QUOTE_MINIMAL,
    )
    place = f"{path}:{skipped + 1}"
    try:
        for number, cells in enumerate(reader):
            if number == 0:  # Only in a sheet that turnlab wrote are the names of columns guarded.
                cells = names = list(map(unguarded, cells)) if "turn" in cells else cells
            elif len(cells) > len(names) and has_header and '"' not in line:
                cells = _with_commas_in_last(cells, line, names, separator)
            yield place, cells
            place = f"{path}:{skipped + reader.line_num + 1}"
    except csv.Error as error:
        if "field limit" in str(error):
            raise _stray_quote(place, f"a cell has at most {LONGEST_TURN:,} characters") from None
        raise _stray_quote(place, str(error).replace("\t", r"\t")) from None


def _with_commas_in_last(
    cells: list[str], line: str, names: list[str], separator: str
) -> list[str]:
    """Keep the last named column whole, if a space follows each of its separators, as in prose."""
    last = max((number for number, name in enumerate(names) if name), default=0)
    parts = re.split(rf"[{separator}](?! )", line.rstrip("\r\n"))
    # Text that ends in a separator leaves an empty cell.
    is_whole = len(parts) > last and parts[:last] == cells[:last] and not any(parts[last + 1 :])
    ending = separator * (len(parts) - len(names))
    return [*parts[:last], parts[last] + ending] if is_whole and separator in ",;" else cells


def _is_unquoted_tsv(lines: Iterable[str], separator: str) -> bool:
    """Many programs write a TSV without quoting. Then quotes are words, and all rows as wide."""
    widths, has_open_quote = set(), False
    for line in filter(str.strip, lines):
        cells = line.split(separator)
        widths.add(len(cells))
        if len(widths) > 1:
            return False
        if '"' in line:
            quoted = (cell.strip() for cell in cells if cell.lstrip().startswith('"'))
            has_open_quote |= not all(map(_QUOTED.fullmatch, quoted))
    return has_open_quote


def _prepare(separator: str, header: Header, row: PlacedRow) -> list[str]:
    """Refuse a row that doesn't fit the header. In a sheet of turnlab's, remove the guards."""
    place, cells = row
    if (unnamed := header.unnamed(cells)) and len(header.names) == 1:
        raise UserError(
            f"{place}: the header has one column, and this row has more. If that is a title, name "
            "the columns as in --columns text=Words,speaker=Name. Or else put the text in quotes."
        )
    if unnamed:
        remedy = f"Put text that holds {separator!r} in double quotes."
        raise UserError(f"{place}: a cell has no column name above it. {remedy}")
    if len(cells) <= header.standard["text"]:
        raise UserError(f"{place}: the row has no text, as it has fewer cells than the header")
    whole = "\0".join(("", *cells))  # One search of this is faster than one of each cell.
    if "\n" in whole and not header.has_calls and _runs_on(cells, separator):
        raise _stray_quote(place, "a quoted cell runs on into the next rows")
    return list(map(unguarded, cells)) if header.is_draft and "\0'" in whole else cells


def _runs_on(cells: list[str], separator: str) -> bool:
    """Two stray quotes in different rows are valid CSV, and swallow the rows between them.

    In prose, a space or a number's thousands would follow each separator.
    """
    between_cells = re.compile(rf"{re.escape(separator)}(?! |\d{{3}}\b)")
    lines = (line for cell in cells if "\n" in cell for line in cell.splitlines()[1:])
    return any(len(between_cells.findall(line)) >= 2 for line in lines)


def _stray_quote(place: str, problem: str) -> UserError:
    return UserError(
        f"{place}: {problem}. A cell that starts with a double quote must end with one, "
        "and the quotes inside it are doubled."
    )
