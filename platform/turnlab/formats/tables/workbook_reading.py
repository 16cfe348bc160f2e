"""Reads xlsx workbooks: each visible sheet that has a header."""

import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from openpyxl import load_workbook

from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.tables.header import WITHIN_ROWS, Record, find_header, no_header, read_header
from turnlab.formats.tables.sheet import read_sheet
from turnlab.formats.xml_text import unescape

MOST_ROWS = 1_048_576
LARGEST_UNPACKED = 2_000_000_000
"""In bytes. A full sheet of drafts has about half as many."""
_DAMAGE = (
    BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    SyntaxError,
    TypeError,
    ValueError,
    OSError,
)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    return read_sheet(_records(source.path, options), source, options)


def _records(path: Path, options: ReadOptions) -> Iterator[Record]:
    found = False
    with _damage_named(path):
        _require_small(path)
        with _sheets(path, computed=False) as sheets:
            for number, sheet in enumerate(sheets):
                rows = _rows(path, number, sheet)
                first = list(islice(rows, WITHIN_ROWS))
                if (skipped := find_header(first, options.columns)) is None:
                    continue
                prefix = f"{path}[{sheet.title}]" if len(sheets) > 1 else path
                header, found = None, True
                for line, cells in enumerate(chain(first[skipped:], rows), start=skipped + 1):
                    if header is None or header.is_repeated_by(cells, options.columns):
                        header = read_header(cells, options.columns, f"{prefix}:{line}")
                    elif any(cell.strip() for cell in cells):
                        record = header.record(f"{prefix}:{line}", cells)
                        if len(sheets) > 1:  # Without ids, each sheet is a dialogue.
                            record.cells["sheet"] = sheet.title
                        yield record
    if not found:
        raise no_header(f"{path}:1", options.columns)


def _rows(path: Path, number: int, sheet: Any) -> Iterator[list[str]]:
    """A formula gives its stored result. Without one, it was text that happened to start with =."""
    with ExitStack() as opened:
        results, reached = None, 0
        for line, cells in enumerate(_cells(sheet)):
            texts = list(map(_text, cells))
            if formulas := [n for n, cell in enumerate(cells) if cell.data_type == "f"]:
                results = results or _cells(opened.enter_context(_sheets(path, True))[number])
                computed, reached = next(islice(results, line - reached, None)), line + 1
                for n in formulas:
                    if computed[n].value is not None and computed[n].data_type != "e":
                        texts[n] = _text(computed[n])
            yield texts


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut rows off.
    return islice(sheet.iter_rows(), MOST_ROWS)


def _text(cell: Any) -> str:
    value = getattr(cell.value, "text", cell.value)  # An array formula is an object.
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return str(value).upper() if isinstance(value, bool) else str(value)


@contextmanager
def _sheets(path: Path, computed: bool) -> Iterator[list[Any]]:
    with path.open("rb") as file:
        with warnings.catch_warnings(action="ignore"):  # Of styles and extensions that it lacks.
            book = load_workbook(file, read_only=True, data_only=computed, keep_links=False)
        with closing(book):
            yield [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]


def _require_small(path: Path) -> None:
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > LARGEST_UNPACKED:
            raise UserError(
                f"{path}: a workbook unpacks to at most {LARGEST_UNPACKED // 10**9} GB. "
                "Save it as CSV."
            )


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (UserError, PermissionError):
        raise
    except _DAMAGE:
        raise UserError(
            f"{path}: not an xlsx workbook, or damaged or protected by a password. "
            "Open it in a spreadsheet, and save it again as .xlsx or .csv."
        ) from None
