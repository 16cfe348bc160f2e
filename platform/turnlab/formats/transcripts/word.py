"""Word files. Their paragraphs are read as the lines of a text file, and a table as a table."""

import re
import zlib
from collections.abc import Iterator
from typing import Any
from zipfile import BadZipFile

from docx import Document
from docx.exceptions import PythonDocxError
from docx.opc.exceptions import OpcError

from turnlab.dialogue import NO_SPEAKER
from turnlab.errors import UserError
from turnlab.formats import text_files
from turnlab.formats.reading import Located, ReadOptions, Source, unpacked_size
from turnlab.formats.tables.records import read_records
from turnlab.formats.tables.sheet import read_sheet

LARGEST_UNPACKED = 200_000_000
"""In bytes. The whole document is held in memory."""
_DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError),
    *(OpcError, PythonDocxError, AttributeError, LookupError, SyntaxError, TypeError, ValueError),
)
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_UNSHOWN = (f"{_W}txbxContent", f"{_W}moveFrom", f"{_W}del")
"""Text boxes, and what tracked changes have removed."""


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """The dialogues of a .docx file, with its tracked changes accepted."""
    body = _body(source)
    if body.find(f".//{_W}txbxContent") is not None:
        source.leave_out("text boxes", source.path)
    lines = [line for paragraph in _paragraphs(body) for line in _text(paragraph).split("\n")]
    rows = [
        [_cell(cell) for cell in row.iterchildren(f"{_W}tc")]
        for table in body.iterchildren(f"{_W}tbl")
        for row in table.iterchildren(f"{_W}tr")
    ]
    in_columns = sum(len(cell) for row in rows if sum(map(bool, row)) > 1 for cell in row)
    if len(rows) > 1 and 2 * in_columns > sum(map(len, lines)):
        if any(_text(paragraph).strip() for paragraph in body.iterchildren(f"{_W}p")):
            source.leave_out("paragraphs outside the table", source.path)
        placed = ((f"{source.path}, row {n}", row) for n, row in enumerate(rows, start=1))
        found = list(read_sheet(read_records(placed, source, options), source, options))
    else:
        found = list(text_files.read_lines(lines or [""], source, options))
    speakers = {turn.speaker for located in found for turn in located.dialogue.turns}
    has_times = any(t.start_time is not None for f in found for t in f.dialogue.turns)
    if source.is_in_folder and speakers <= {NO_SPEAKER} and not has_times:
        source.layout = ""
        source.leave_out("Word files without speakers", source.path)
    else:
        yield from found


def _body(source: Source) -> Any:
    try:
        if unpacked_size(source.path) > LARGEST_UNPACKED:
            raise UserError(
                f"{source.path}: a Word file unpacks to at most {LARGEST_UNPACKED // 10**6} MB. "
                "Save it as plain text."
            )
        return Document(str(source.path)).element.body
    except UserError:
        raise
    except _DAMAGE:
        raise UserError(
            f"{source.path}: not a Word file, or damaged or protected by a password. "
            "Open it in Word, and save it again as .docx or .txt."
        ) from None


def _is_shown(element: Any) -> bool:
    return next(element.iterancestors(*_UNSHOWN), None) is None


def _paragraphs(element: Any) -> Iterator[Any]:
    return filter(_is_shown, element.iter(f"{_W}p"))


def _text(paragraph: Any) -> str:
    # The library's own text of a paragraph lacks tracked insertions and content controls.
    return "".join(run.text for run in paragraph.iter(f"{_W}r") if _is_shown(run))


def _cell(cell: Any) -> str:
    text = " ".join(" ".join(map(_text, _paragraphs(cell))).split())
    return text.removesuffix(":") if re.fullmatch(r"(\S+ ){0,2}\S+:", text[:100]) else text
