"""Streams the cells of an xlsx workbook as the text that was typed into them.

openpyxl finds the sheets and knows Excel's formats and calendar. The cells come straight from the
XML, since its objects for them are slow to build. python-calamine would hold a whole sheet in
memory, and it gives neither number formats nor formulas.
"""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import IO, NamedTuple
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser

from defusedxml.ElementTree import iterparse
from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils import column_index_from_string as column_number
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import from_excel, from_ISO8601, to_excel
from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS, SHEET_MAIN_NS

from turnlab.formats.tables.header import MergedCell
from turnlab.formats.xml_text import unescape

_MAIN = f"{{{SHEET_MAIN_NS}}}"
_VALUE, _FORMULA, _INLINE, _TEXT, _RUN = (_MAIN + tag for tag in ("v", "f", "is", "t", "r"))
_MERGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']""")
_NO_FIELDS = re.compile(r'"[^"]*"|\\.|\[(?![hms]+\])[^]]*\]')
"""The parts of a number format that are literal text, colours or a locale."""
_DIGITS, _NOTHING = "0123456789", Element("")
_MOST_KNOWN = 10_000
_NO_SECONDS = re.compile(r"(?<=\d:\d\d):00\Z")

NumberedRow = tuple[int, list[str]]
"""A row's number, starting at 1, and its cells."""


class Sheet(NamedTuple):
    """A worksheet, and the name of its XML file in the workbook's archive."""

    title: str
    is_visible: bool
    part: str


class _NumberFormat(NamedTuple):
    """What a cell's number format says about the text that was typed."""

    is_date: bool
    is_duration: bool
    shows_seconds: bool
    shows_day: bool
    is_percentage: bool
    least_digits: int


def _number_format(code: str) -> _NumberFormat:
    fields = _NO_FIELDS.sub("", code.lower())
    return _NumberFormat(
        is_date=is_date_format(code),
        is_duration=is_timedelta_format(code),
        shows_seconds="s" in fields,
        shows_day="d" in fields or "y" in fields,
        is_percentage=code.endswith("%"),
        least_digits=0 if code.strip("0") else len(code),
    )


class Workbook:
    """An open workbook. A damaged one raises whatever its zip or XML parser does."""

    def __init__(self, file: IO[bytes]) -> None:
        reader = ExcelReader(file, read_only=True, keep_links=False)
        self._archive = reader.archive
        with warnings.catch_warnings(action="ignore"):  # It warns of extensions that it lacks.
            reader.read_manifest()
            reader.read_workbook()
            self.sheets = [
                Sheet(sheet.name, sheet.state == "visible", link.target)
                for sheet, link in reader.parser.find_sheets()
                if link.target in reader.valid_files and "chartsheet" not in link.Type
            ]
        self._epoch = reader.wb.epoch
        self._strings: list[str] = []
        if strings := reader.package.find(SHARED_STRINGS):
            self._strings = list(map(_string, self._children(strings.PartName[1:], "sst")))
        self._formats: dict[str | None, _NumberFormat] = {}
        if ARC_STYLE in reader.valid_files:
            codes = BUILTIN_FORMATS | {
                int(own.attrib["numFmtId"]): own.attrib["formatCode"]
                for own in self._children(ARC_STYLE, "numFmts")
            }
            for number, style in enumerate(self._children(ARC_STYLE, "cellXfs")):
                code = codes.get(int(style.get("numFmtId", 0)), "General")
                self._formats[str(number)] = _number_format(code)
        self._formats[None] = self._formats.get("0", _number_format("General"))

    def rows(self, sheet: Sheet) -> Iterator[NumberedRow]:
        """Yield a sheet's rows. The cells below the first of a merged range are `MergedCell`s."""
        starting = self._merged_ranges(sheet)
        current: dict[int, tuple[int, MergedCell]] = {}
        for line, texts in self._stored_rows(sheet):
            if starting:
                current = {column: merge for column, merge in current.items() if merge[0] >= line}
                for column, (_, cell) in current.items():
                    texts += [""] * (column + 1 - len(texts))
                    texts[column] = texts[column] or cell
                for column, last_line in starting.get(line, []):
                    if column < len(texts) and texts[column]:
                        current[column] = last_line, (cell := MergedCell())
                        cell.shown = texts[column]
            yield line, texts

    def _stored_rows(self, sheet: Sheet) -> Iterator[NumberedRow]:
        strings, values, line = self._strings, _Values(self._epoch, self._formats, self._strings), 0
        for row in self._children(sheet.part, "sheetData"):
            line, texts = int(float(row.get("r", line + 1))), list[str]()
            for cell in row:
                address = cell.get("r")
                if address and (gap := column_number(address.rstrip(_DIGITS)) - 1 - len(texts)):
                    if gap < 0:
                        raise ValueError("the cells of a row are out of order")
                    texts += [""] * gap
                # Nearly all cells hold just a value, which has been met before or is a string.
                only = cell[0] if len(cell) == 1 else _NOTHING
                if (tag := only.tag) == _INLINE:
                    texts.append(_string(only))
                elif tag != _VALUE or not (stored := only.text):
                    texts.append(values.text(cell, len(texts)))
                elif (kind := cell.get("t")) == "s":
                    texts.append(strings[int(stored)])
                else:
                    known = values.known.get((stored, kind, cell.get("s")))
                    texts.append(known or values.text(cell, len(texts)))
            yield line, texts

    def _children(self, part: str, parent_tag: str) -> Iterator[Element]:
        """Yield the children of an XML file's root or of one of its children, and forget each."""
        with self._archive.open(part) as stream:
            # Entities are declared before the root, and defusedxml refuses them.
            next(iterparse(stream, ("start",)))
            stream.seek(0)
            # An event for each element would double the time, so the growing tree is watched.
            builder, parent, tag = TreeBuilder(), None, _MAIN + parent_tag
            document, parser = builder.start("document", {}), XMLParser(target=builder)
            while chunk := stream.read(2**15):
                parser.feed(chunk)
                if parent is None and len(document):
                    parent = document[0] if document[0].tag == tag else document[0].find(tag)
                if parent is not None:
                    yield from parent[:-1]  # The last may be unfinished.
                    del parent[:-1]
            parser.close()
            yield from next(document.iter(tag), ())

    def _merged_ranges(self, sheet: Sheet) -> dict[int, list[tuple[int, int]]]:
        """Return each range's first column, from 0, and its last line, by its first line."""
        # They stand after the rows, so they are searched for in a pass of their own.
        addresses, tail = set[bytes](), b""
        with self._archive.open(sheet.part) as stream:
            while chunk := stream.read(2**20):
                addresses.update(_MERGE.findall(tail + chunk))
                tail = chunk[-100:]
        ranges: dict[int, list[tuple[int, int]]] = {}
        for column, first, _, last in (range_boundaries(address.decode()) for address in addresses):
            ranges.setdefault(first, []).append((column - 1, last))
        return ranges


def _string(string: Element) -> str:
    """Return the text of a string, which may be in several fonts, without its phonetic hints."""
    if len(string) == 1 and (only := string[0]).tag == _TEXT:
        text = only.text or ""
    else:
        text = "".join(part.findtext(_TEXT, "") for part in (string, *string.findall(_RUN)))
    return unescape(text) if "_x" in text else text


class _Values:
    """Turns one sheet's numbers, times and formulas back into what was typed.

    Excel takes 23:50 for hours and minutes, and shows it as typed. But it shows 24:10 as 24:10:00,
    so such a time drops its seconds if the times before it had none.
    """

    def __init__(
        self, epoch: datetime, formats: dict[str | None, _NumberFormat], strings: list[str]
    ) -> None:
        self._epoch, self._formats, self._strings = epoch, formats, strings
        self.known: dict[tuple[str, str | None, str | None], str] = {}
        """The text of the first numbers, by their stored value, type and style."""
        self._last_had_seconds = True
        self._has_seconds: dict[int, bool] = {}
        self._shared_formulas: dict[str, str] = {}

    def text(self, cell: Element, column: int) -> str:
        """Return a cell's text. A formula without a result was text that started with =."""
        if not len(cell):
            return ""
        kind, style = cell.get("t", "n"), self._formats.get(cell.get("s"), self._formats[None])
        stored = cell.findtext(_VALUE)
        if (inline := cell.find(_INLINE)) is not None:
            return _string(inline)
        if (formula := cell.find(_FORMULA)) is not None:
            typed = f"={formula.text or ''}"
            if formula.get("t") == "shared":  # Of cells that were filled down, the first has it.
                typed = self._shared_formulas.setdefault(formula.get("si", ""), typed)
            if stored == "#NAME?" or not (stored or kind == "str"):
                return unescape(typed)
        if not stored:
            return ""
        if kind == "n":
            text = self._number(stored, style, column)
            if not style.is_date and len(self.known) < _MOST_KNOWN:
                self.known[stored, cell.get("t"), cell.get("s")] = text
            return text
        if kind == "d":
            return self._time(from_ISO8601(stored), style, column)
        if kind == "b":
            return "TRUE" if int(stored) else "FALSE"
        return self._strings[int(stored)] if kind == "s" else unescape(stored)

    def _number(self, stored: str, style: _NumberFormat, column: int) -> str:
        value = int(stored) if stored.lstrip("-").isdecimal() else float(stored)
        if style.is_date:
            try:
                return self._time(from_excel(value, self._epoch, style.is_duration), style, column)
            except (OverflowError, ValueError):
                return "#VALUE!"
        if style.is_percentage:
            return f"{100 * value:.10g}%"
        if isinstance(value, int) or value.is_integer():
            return str(int(value)).zfill(style.least_digits)
        return str(value)

    def _time(self, value: datetime | time | timedelta, style: _NumberFormat, column: int) -> str:
        has_seconds = style.shows_seconds
        if isinstance(value, datetime) and value.year < 1905 and not style.shows_day:
            value = timedelta(days=to_excel(value, self._epoch))
        if isinstance(value, timedelta) and value.days > 0:
            minutes, seconds = divmod(round(value.total_seconds(), 3), 60)
            text = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
            has_seconds &= self._has_seconds.get(column, self._last_had_seconds)
        else:
            text = str(value).removesuffix(" 00:00:00")
            if not isinstance(value, datetime):
                self._has_seconds[column] = self._last_had_seconds = has_seconds
        return text if has_seconds else _NO_SECONDS.sub("", text)
