"""Reads xlsx workbooks: each visible sheet that has a header."""

import logging
import re
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime, time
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

log = logging.getLogger(__name__)

LEGEND = "acts"
"""The sheet that lists them."""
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
    with _damage_named(path):
        _require_small(path)
        with _sheets(path, computed=False) as sheets:
            for title, skipped, rows in _tables(path, sheets, options):
                prefix, header = f"{path}[{title}]" if len(sheets) > 1 else path, None
                for line, cells in enumerate(rows, start=skipped + 1):
                    if header is None or header.is_repeated_by(cells, options.columns):
                        header = read_header(cells, options.columns, f"{prefix}:{line}")
                    elif any(cell.strip() for cell in cells):
                        record = header.record(f"{prefix}:{line}", cells)
                        if len(sheets) > 1:  # Without ids, each sheet is a dialogue.
                            record.cells["sheet"] = title
                        yield record


def _tables(
    path: Path, sheets: list[Any], options: ReadOptions
) -> Iterator[tuple[str, int, Iterator[list[str]]]]:
    """Each table's title, the number of rows above its header, and the rows from there on."""
    rows = [_rows(path, number, sheet) for number, sheet in enumerate(sheets)]
    tops = [list(islice(own, WITHIN_ROWS)) for own in rows]
    # Beside a sheet with speakers, one without is more likely a codebook than a transcript.
    found = [find_header(top, options.columns, needs_speaker=True) for top in tops]
    if all(own is None for own in found):
        found = [find_header(top, options.columns) for top in tops]
    if all(own is None for own in found):
        raise no_header(f"{path}:1", options.columns)
    for sheet, top, rest, skipped in zip(sheets, tops, rows, found, strict=True):
        if skipped is not None:
            yield sheet.title, skipped, chain(top[skipped:], rest)
        elif sheet.title != LEGEND and any(map(any, top)):
            log.warning(
                "warning: %s[%s] has no transcript's header, and isn't read.", path, sheet.title
            )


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
                    result = computed[n].value
                    if result != "#NAME?" and (
                        result is not None or computed[n].data_type == "str"
                    ):
                        texts[n] = _text(computed[n])
            yield texts


def _cells(sheet: Any) -> Iterator[Any]:
    sheet.reset_dimensions()  # Some programs write wrong ones, which would cut rows off.
    return islice(sheet.iter_rows(), MOST_ROWS)


def _text(cell: Any) -> str:
    value = getattr(cell.value, "text", cell.value)  # An array formula is an object.
    if value is None or isinstance(value, str):
        return unescape(value or "")
    if isinstance(value, datetime | time):
        text = str(value).removesuffix(" 00:00:00")
        return text if "s" in cell.number_format.lower() else re.sub(r"(?<=\d:\d\d):00\Z", "", text)
    if cell.number_format.endswith("%") and isinstance(value, int | float):
        return f"{100 * value:.10g}%"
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
