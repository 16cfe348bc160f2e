"""Writes an xlsx workbook for correcting: filters, lists to choose from, no formulas.

openpyxl writes the workbook with its headers, styles and legend. The other rows go in as XML, since
its objects for cells are slow to build, and would wait in the system's temporary folder.
"""

import errno
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from functools import lru_cache
from html import escape as escape_markup
from io import BytesIO
from itertools import chain, islice
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZIP64_LIMIT, ZIP_DEFLATED, ZipFile

from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.codebooks.entries import as_rows
from turnlab.formats.tables import workbook_reading
from turnlab.formats.tables.sheet_writing import sheet_rows
from turnlab.formats.tables.workbook_reading import CODEBOOK, FIRST_SHEET, LEGEND, LEGEND_COLUMNS
from turnlab.formats.xml_text import escape

_LONGEST_CELL = 32_767
_FIGURES = ("turn", "position", "confidence", "text_length", "audit_order")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_WIDTHS = {"text": 70, "act": 18, "act_name": 26, "next_acts": 36, "code_probabilities": 36}
_WIDTHS |= {"code": 30, "name": 30, "definition": 70, "examples": 50}
_TEXT_FORMAT = "@"
"""Excel then leaves what is typed into the cell alone, be it 007 or =."""
_HINTS = {
    "one": None,
    "optional": "Type none if no code applies.",
    "several": "Part several codes with semicolons. Type none if no code applies.",
}
_LEGEND_PROMPTS = {
    "name": "A readable name for the act",
    "definition": "What the act means, and when it applies",
    "roles": "The roles that can have the act, with commas between. If empty, anyone can.",
}


def require_room(rows: int, path: Path) -> None:
    """Refuse to start on a workbook whose rows wouldn't fit one sheet."""
    if rows >= workbook_reading.MOST_ROWS:
        raise UserError(
            f"{path} would have at least {rows:,} rows below its header, and a sheet holds "
            f"{workbook_reading.MOST_ROWS:,} in all. Write a .csv file, or fewer dialogues at once."
        )


def write(dialogues: Iterable[Dialogue], path: Path, codebook: Codebook) -> None:
    """Write a row for each segment. Rows that one sheet can't hold go on further ones."""
    book, acts = Workbook(), set[str]()

    def noting_acts(dialogue: Dialogue) -> Dialogue:
        acts.update(dialogue.acts())
        return dialogue

    rows = sheet_rows(map(noting_acts, dialogues), codebook)
    header, waiting = next(rows), list(islice(rows, 1))
    codebook = codebook.including(acts)  # The header comes once all dialogues have been seen.
    choices = (_fill_legend if codebook.is_simple else _fill_codebook)(book.active, codebook)
    with TemporaryDirectory(dir=path.parent) as folder:
        bodies: dict[Any, Path] = {}
        while waiting or not bodies:
            title = f"{FIRST_SHEET} {len(bodies) + 1}" if bodies else FIRST_SHEET
            sheet = book.create_sheet(title, len(bodies))
            styles = _add_header(sheet, header, choices)
            bodies[sheet], last = Path(folder, f"{title}.xml"), 1
            with bodies[sheet].open("w", encoding="utf-8", newline="") as body:
                fitting = islice(chain(waiting, rows), workbook_reading.MOST_ROWS - 1)
                for row in _rows_as_xml(fitting, styles):
                    body.write(row)
                    last += 1
            sheet.auto_filter.ref = f"A1:{get_column_letter(len(header))}{last}"
            waiting = list(islice(rows, 1))
        _save(book, bodies, path)


def write_codebook(codebook: Codebook, path: Path) -> None:
    """Write a workbook that holds only a codebook."""
    _fill_codebook((book := Workbook()).active, codebook)
    _save(book, {}, path)


def _fill_codebook(sheet: Any, codebook: Codebook) -> dict[str, DataValidation]:
    """Fill the sheet of codes, and return the list to choose from for each dimension's column."""
    sheet.title, sheet.freeze_panes = CODEBOOK, "A2"
    dimensions = codebook.dimensions.values()
    header, *_ = rows = as_rows(Codebook(c for d in dimensions for c in d.codes.values()))
    _fill(sheet, header, rows)
    for title in sheet[1]:
        title.font = Font(bold=True)
    choices, last = {}, 1
    for dimension in dimensions:
        first, last = last + 1, last + len(dimension.codes)
        cells = f"{CODEBOOK}!$A${first}:$A${last}"
        choices[dimension.name] = _choice(cells, _HINTS[dimension.takes])
    return choices


def _fill(sheet: Any, names: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Write rows that describe codes as text, in columns that have these meanings."""
    for line, row in enumerate(rows, start=1):
        for number, (name, text) in enumerate(zip(names, row, strict=True), start=1):
            if text:
                is_long = name in ("definition", "examples")
                _format_as_text(sheet.cell(line, number, escape(text)), is_wrapped=is_long)
    for number, name in enumerate(names, start=1):
        column = sheet.column_dimensions[get_column_letter(number)]
        column.width, column.number_format = _WIDTHS.get(name, 13), _TEXT_FORMAT


def _choice(options: str, hint: str | None = None) -> DataValidation:
    return DataValidation(
        "list", options, showErrorMessage=False, showInputMessage=bool(hint), prompt=hint
    )


def _fill_legend(legend: Any, codebook: Codebook) -> dict[str, DataValidation]:
    legend.title = LEGEND
    codes = sorted(codebook.items())
    _fill(legend, LEGEND_COLUMNS, ((n, c.name, c.definition, ", ".join(c.roles)) for n, c in codes))
    for letter, (name, prompt) in zip("BCD", _LEGEND_PROMPTS.items(), strict=True):
        cells = f"{letter}1:{letter}{workbook_reading.MOST_ROWS}"
        hint = DataValidation(sqref=cells, promptTitle=name, prompt=prompt, showInputMessage=True)
        legend.add_data_validation(hint)
    return {"act": _choice(f"{LEGEND}!$A$1:$A${len(codebook)}")} if codebook else {}


def _add_header(
    sheet: Any, header: list[str], choices: Mapping[str, DataValidation]
) -> list[int | None]:
    """Lay a sheet's columns out, and return the style of each. A column of figures has None."""
    lists = {"checked": _choice('"yes,no"'), **choices}
    sheet.freeze_panes, styles = "A2", list[int | None]()
    for number, name in enumerate(header, start=1):
        title = _format_as_text(sheet.cell(1, number, escape(name)))
        title.font = Font(bold=True)
        column = sheet.column_dimensions[letter := get_column_letter(number)]
        column.width = _WIDTHS.get(name, _WIDTHS["act"] if name in choices else 13)
        if name in _FIGURES:
            styles.append(None)
        else:
            column.number_format = _TEXT_FORMAT  # This holds for the cells that are left empty.
            styles.append(_format_as_text(Cell(sheet), is_wrapped=name == "text").style_id)
        if name in lists:
            choice = copy(lists[name])
            choice.sqref = f"{letter}2:{letter}{workbook_reading.MOST_ROWS}"
            sheet.add_data_validation(choice)
    return styles


def _format_as_text(cell: Any, is_wrapped: bool = False) -> Any:
    cell.data_type, cell.number_format = "s", _TEXT_FORMAT
    if is_wrapped:
        cell.alignment = Alignment(wrap_text=True)
    return cell


def _rows_as_xml(rows: Iterable[list[str]], styles: list[int | None]) -> Iterator[str]:
    @lru_cache(maxsize=2048)  # Most columns have few values.
    def content(text: str, style: int | None) -> str:
        if style is None and _NUMBER.fullmatch(text):
            return f"><v>{text}</v></c>"
        if len(text := escape(text)) > _LONGEST_CELL:
            raise UserError(
                f"dialogue '{row[0]}' has a text of more than the {_LONGEST_CELL:,} characters "
                "that a cell of Excel holds. Write a .csv file."
            )
        spaces = ' xml:space="preserve"' if text != text.strip() or "\n" in text else ""
        string = f"<is><t{spaces}>{escape_markup(text, quote=False)}</t></is>"
        return f' s="{style or 0}" t="inlineStr">{string}</c>'

    letters = [get_column_letter(number + 1) for number in range(len(styles))]
    for line, row in enumerate(rows, start=2):
        cells = [
            f'<c r="{letter}{line}"{content(text, style)}'
            for letter, text, style in zip(letters, row, styles, strict=True)
            if text
        ]
        yield f'<row r="{line}">{"".join(cells)}</row>'


def _save(book: Workbook, bodies: Mapping[Any, Path], path: Path) -> None:
    """Save the workbook, with the rows in each sheet's file of `bodies` below its header."""
    try:
        book.save(empty := BytesIO())
    except Exception as error:
        # Where lxml is installed, openpyxl writes through it, and its errors only name the cause.
        if type(error).__name__ == "SerialisationError" and str(error).startswith("IO_"):
            number = getattr(errno, str(error).removeprefix("IO_"), errno.ENOSPC)
            raise OSError(number, os.strerror(number)) from None
        raise
    sheets = {sheet.path.removeprefix("/"): sheet for sheet in bodies}
    with ZipFile(empty) as parts, ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name in parts.namelist():
            if (sheet := sheets.get(name)) is None:
                archive.writestr(name, parts.read(name))
                continue
            top, end, bottom = parts.read(name).partition(b"</sheetData>")
            size = f'<dimension ref="{sheet.auto_filter.ref}"'.encode()
            top = re.sub(rb'<dimension ref="[^"]*"', size, top)
            is_huge = bodies[sheet].stat().st_size > ZIP64_LIMIT / 2
            with (
                archive.open(name, "w", force_zip64=is_huge) as part,
                bodies[sheet].open("rb") as body,
            ):
                part.write(top)
                copyfileobj(body, part)
                part.write(end + bottom)
