"""Writes an xlsx workbook for correcting: filters, lists to choose from, no formulas."""

import errno
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import chain, count, islice
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.writer.excel import ExcelWriter

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.offered_acts import noting_acts
from turnlab.formats.tables import workbook_reading
from turnlab.formats.tables.sheet import sheet_rows
from turnlab.formats.xml_text import escape

_LONGEST_CELL = 32_767
_FIGURES = ("turn", "position", "confidence", "text_length", "audit_order")
_WIDTHS = {"text": 70, "act": 18, "act_name": 26, "next_acts": 36}
_TEXT_FORMAT = "@"
"""Excel then leaves what is typed into the cell alone, be it 007 or =."""
_WRAPPED = Alignment(wrap_text=True)


def require_room(rows: int, path: Path) -> None:
    """Refuse to start on a workbook whose rows wouldn't fit one sheet."""
    if rows >= workbook_reading.MOST_ROWS:
        raise UserError(
            f"{path} would have at least {rows:,} rows below its header, and a sheet holds "
            f"{workbook_reading.MOST_ROWS:,} in all. Write a .csv file, or fewer dialogues at once."
        )


def write(dialogues: Iterable[Dialogue], path: Path, acts: Mapping[str, str]) -> None:
    """Write a row a segment. If cutting makes more than a sheet holds, a further one takes them."""
    book, offered = Workbook(write_only=True), dict(acts)
    rows = sheet_rows(noting_acts(dialogues, offered), acts)
    header, waiting = next(rows), list(islice(rows, 1))
    with _saved(book, path):
        for number in count(1):
            sheet = book.create_sheet("dialogues" if number == 1 else f"dialogues {number}")
            fitting = islice(chain(waiting, rows), workbook_reading.MOST_ROWS - 1)
            _fill(sheet, header, fitting, len(offered))
            if not (waiting := list(islice(rows, 1))):
                break
        legend = book.create_sheet(workbook_reading.LEGEND)
        legend.column_dimensions["A"].width = legend.column_dimensions["B"].width = 30
        for act in sorted(offered):
            legend.append([_text_cell(legend, act), _text_cell(legend, offered[act])])


@contextmanager
def _saved(book: Workbook, path: Path) -> Iterator[None]:
    """Save the book after the block. Until then its sheets wait in files beside `path`."""
    # openpyxl takes no folder for them, and a kill would leave transcripts in the system's.
    usual_folder, tempfile.tempdir = tempfile.tempdir, str(path.parent)
    try:
        yield
        with ZipFile(path, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(book, archive).save()
    except BaseException as error:
        for sheet in book.worksheets:  # Left open, each would print an error when it is freed.
            with suppress(Exception):
                sheet.close()
            with suppress(Exception):
                sheet._writer.close()
        # Where lxml is installed, openpyxl writes through it, and its errors only name the cause.
        if type(error).__name__ == "SerialisationError" and str(error).startswith("IO_"):
            number = getattr(errno, str(error).removeprefix("IO_"), errno.ENOSPC)
            raise OSError(number, os.strerror(number)) from None
        raise
    finally:
        tempfile.tempdir = usual_folder


def _fill(sheet: Any, header: list[str], rows: Iterable[list[str]], acts: int) -> None:
    letters = {name: get_column_letter(number) for number, name in enumerate(header, start=1)}
    for name, letter in letters.items():
        sheet.column_dimensions[letter].width = _WIDTHS.get(name, 13)
    sheet.freeze_panes = "A2"
    titles = [_text_cell(sheet, name) for name in header]
    for title in titles:
        title.font = Font(bold=True)
    sheet.append(titles)
    last = 1
    for row in rows:
        if max(map(len, map(escape, row))) > _LONGEST_CELL:
            raise UserError(
                f"dialogue '{row[0]}' has a text of more than the {_LONGEST_CELL:,} characters "
                "that a cell of Excel holds. Write a .csv file."
            )
        sheet.append([_cell(sheet, name, text) for name, text in zip(header, row, strict=True)])
        last += 1
    sheet.auto_filter.ref = f"A1:{get_column_letter(len(header))}{last}"
    lists = {"checked": '"yes,no"'} | (
        {"act": f"{workbook_reading.LEGEND}!$A$1:$A${acts}"} if acts else {}
    )
    for name in sorted(lists.keys() & letters):
        choices = DataValidation("list", formula1=lists[name], showErrorMessage=False)
        choices.add(f"{letters[name]}2:{letters[name]}{workbook_reading.MOST_ROWS}")
        sheet.data_validations.append(choices)


def _cell(sheet: Any, name: str, text: str) -> Any:
    if name in _FIGURES and (not text or text.replace(".", "", 1).lstrip("-").isdecimal()):
        return float(text) if text else None
    cell = _text_cell(sheet, text)
    if name == "text":
        cell.alignment = _WRAPPED
    return cell


def _text_cell(sheet: Any, text: str) -> Any:
    cell = WriteOnlyCell(sheet, escape(text) or None)
    cell.data_type, cell.number_format = "s", _TEXT_FORMAT
    return cell
