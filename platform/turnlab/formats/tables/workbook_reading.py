"""Reads xlsx workbooks: each visible sheet that has a header, and the legend of acts."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path

from turnlab.codebook import Code, Codebook
from turnlab.errors import UserError, unknown
from turnlab.formats import zips
from turnlab.formats.codebooks.entries import Entry, checked_codebook, entries_of_rows
from turnlab.formats.reading import Located, ReadOptions, Source, unpacked_size
from turnlab.formats.tables.advice import with_advice
from turnlab.formats.tables.header import WITHIN_ROWS, Record, find_header, key
from turnlab.formats.tables.records import PlacedRow, read_records
from turnlab.formats.tables.sheet import read_sheet
from turnlab.formats.tables.workbook_cells import NumberedRow, Workbook

FIRST_SHEET, LEGEND = "dialogues", "acts"
"""The titles of the sheets with the rows and with the acts, in a workbook that turnlab writes."""
LEGEND_COLUMNS = ("code", "name", "definition", "roles")
CODEBOOK = "codebook"
"""The title of the sheet with the codes, unless each segment has one act."""
_CODEBOOK_TITLES = (CODEBOOK, "codesystem", "codelist", "codebuch", "codes")
"""The last may also be the title of a coded transcript."""
MOST_ROWS = 1_048_576
LARGEST_UNPACKED = 2_000_000_000
"""A workbook unpacks to at most so many bytes. A full sheet of drafts has about half as many."""
_DAMAGE = (*zips.DAMAGE, ArithmeticError, LookupError, OSError, SyntaxError, TypeError)


@with_advice
def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of a workbook's visible sheets, and note its legend in `source`."""
    return read_sheet(_records(source, options), source, options)


def plain_rows(source: Source, title: str) -> Iterator[PlacedRow]:
    """Yield the rows of the sheet with this title, or else of the first visible one with any."""
    with _opened(source.path) as book:
        visible = (s for s in book.sheets if s.is_visible and any(any(r) for _, r in book.rows(s)))
        sheets = [sheet for sheet in book.sheets if sheet.title == title] if title else [*visible]
        if title and not sheets:
            raise unknown("sheet", title, (sheet.title for sheet in book.sheets))
        for sheet in sheets[1:]:
            source.leave_out("further sheets", f"{source.path}[{sheet.title}]")
        for line, cells in book.rows(sheets[0]) if sheets else ():
            yield f"{source.path}:{line}", [getattr(cell, "shown", cell) for cell in cells]


def codebook_entries(source: Source) -> list[Entry]:
    """Return the codes on the sheet that is titled as a codebook, or else on the first one."""
    with _opened(source.path) as book:
        titles = [sheet.title for sheet in book.sheets if key(sheet.title) in _CODEBOOK_TITLES]
    rows = plain_rows(source, titles[0] if titles else "")
    return list(entries_of_rows(rows, source.path))


def _records(source: Source, options: ReadOptions) -> Iterator[Record]:
    with _opened(path := source.path) as book:
        has_several = sum(sheet.is_visible for sheet in book.sheets) > 1
        for title, rows in _transcripts(book, source, options).items():
            prefix = f"{path}[{title}]" if has_several else str(path)
            placed = ((f"{prefix}:{line}", cells) for line, cells in rows)
            for record in read_records(placed, source, options):
                if has_several:  # Without ids, each sheet is a dialogue.
                    record.cells["sheet"] = title
                yield record


@contextmanager
def _opened(path: Path) -> Iterator[Workbook]:
    """Open a workbook, and turn any damage that shows within the block into a message."""
    try:
        if unpacked_size(path) > LARGEST_UNPACKED:
            raise UserError(
                f"{path}: a workbook unpacks to at most {LARGEST_UNPACKED // 10**9} GB. "
                "Save it as CSV."
            )
        with path.open("rb") as file:
            yield Workbook(file)
    except (UserError, PermissionError):
        raise
    except _DAMAGE:
        raise UserError(
            f"{path}: not an xlsx workbook, or damaged or protected by a password. "
            "Open it in a spreadsheet, and save it again as .xlsx or .csv."
        ) from None


def _transcripts(
    book: Workbook, source: Source, options: ReadOptions
) -> dict[str, Iterator[NumberedRow]]:
    """Return the rows of each sheet that holds a transcript, by its title, and note the others."""
    rows, tops = {}, {}
    for sheet in (sheet for sheet in book.sheets if sheet.is_visible):
        remaining = islice(book.rows(sheet), MOST_ROWS)
        top = list(islice(remaining, WITHIN_ROWS))
        if any(any(cells) for _, cells in top):
            rows[sheet.title] = chain(top, remaining)
            tops[sheet.title] = [cells for _, cells in top]
    if not tops:
        raise UserError(f"{source.path}:1: no visible sheet has a header or rows")

    def with_header(needs_speaker: bool) -> list[str]:
        titles = [t for t in tops if key(t) not in _CODEBOOK_TITLES[:-1]] or tops
        found = {t: find_header(tops[t], options.columns, needs_speaker) for t in titles}
        return [title for title, row in found.items() if row is not None]

    # Beside a sheet with speakers, one without is more likely a codebook than a transcript.
    chosen = with_header(True) or with_header(False) or list(tops)[:1]
    for sheet in (sheet for sheet in book.sheets if sheet.title not in chosen):
        place = f"{source.path}[{sheet.title}]"
        if sheet.title == LEGEND:
            source.codebook = _legend(islice(book.rows(sheet), MOST_ROWS), FIRST_SHEET in chosen)
        elif sheet.title == CODEBOOK and FIRST_SHEET in chosen and sheet.title in tops:
            placed = ((f"{place}:{line}", cells) for line, cells in book.rows(sheet))
            if not options.codebook:
                source.codebook = checked_codebook(entries_of_rows(placed, source.path), place)
        elif not sheet.is_visible:
            source.leave_out("hidden sheets", place)
        elif sheet.title in tops:
            source.leave_out("sheets without a transcript's header", place)
    return {title: rows[title] for title in chosen}


def _legend(rows: Iterable[NumberedRow], is_turnlabs: bool) -> Codebook:
    """Read the legend by its header. turnlab's own has none, and is read by position."""
    filled = [[cell.strip() for cell in cells] for _, cells in rows if any(cells)]
    names = ["code" if name == "act" else name for name in map(key, filled[0] if filled else [])]
    if "code" in names[:1] and not set(names[1:]).isdisjoint(LEGEND_COLUMNS):
        del filled[0]
    else:
        names = list(LEGEND_COLUMNS if is_turnlabs else ())
    codes = []
    for cells in filled:
        fields = {n: cell for n, cell in zip(names, cells, strict=False) if n in LEGEND_COLUMNS}
        roles = filter(None, map(str.strip, fields.pop("roles", "").lower().split(",")))
        if fields.get("code"):
            codes.append(Code.model_validate({**fields, "roles": tuple(roles)}))
    return Codebook(codes)
