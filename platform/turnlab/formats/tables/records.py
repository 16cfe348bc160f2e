"""Turns a table's rows into records, whichever kind of file holds the table."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from turnlab.errors import UserError
from turnlab.formats.codebooks.entries import is_codebook_header
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.tables import columns
from turnlab.formats.tables.advice import TRIED_ROWS, Trial
from turnlab.formats.tables.column_profile import Table, profile
from turnlab.formats.tables.header import (
    HEADINGS,
    WITHIN_ROWS,
    Header,
    Record,
    find_header,
    key,
    read_header,
)
from turnlab.formats.tables.named_cells import with_speakers, with_turns
from turnlab.formats.tables.names import IDS, numbered_exchanges, speaker_in, speakers_of_columns
from turnlab.formats.times import seconds
from turnlab.text.tokens import ends_sentence

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 2000, 500_000
_MOST_COLUMNS = 200
"""Further columns are kept, but their content isn't looked at."""
_PREVIEWED_ROWS = 200
_TITLE = re.compile(r"[-=#* ]{0,20}[^\W\d_].{0,80}")
PlacedRow = tuple[str, list[str]]
"""Where a row stands, such as `calls.csv:7`, and its cells."""
Preparation = Callable[[Header, PlacedRow], list[str]]
"""Checks a row against its header, and gives the cells to read."""


def read_records(
    rows: Iterable[PlacedRow],
    source: Source,
    options: ReadOptions,
    has_header: bool = False,
    prepare: Preparation | None = None,
) -> Iterator[Record]:
    """Yield the rows below the header, which is looked for unless `has_header` says it is first."""
    filled: Iterator[PlacedRow] = (row for row in rows if any(map(str.strip, row[1])))
    top = _sample(filled := islice(filled, TRIED_ROWS if isinstance(source, Trial) else None))
    if not top:
        raise UserError(f"{source.path}:1: no header and no rows")
    cells = [row[1] for row in top]
    found = 0 if has_header else find_header(cells[:WITHIN_ROWS], options.columns)
    if found is None:
        top = _below_titles(top, source)
        cells = [row[1] for row in top]
        is_by_number = options.columns.get("text", "").replace("+", "").isdecimal()
        found = 0 if _is_header(cells[0], cells[1:]) and not is_by_number else None
    if found is None:
        width = max(map(len, cells))
        header = _header([f"column {n + 1}" for n in range(width)], top, None, source, options)
    else:
        for place, _ in top[:found]:
            source.leave_out("rows above the header", place)
        header = _header(cells[found], top[found + 1 :], top[found][0], source, options)
        top = top[found + 1 :]
    may_have_headings = len(header.names) > 1 and not (header.is_draft or header.has_calls)
    may_have_headings &= "dialogue" not in header.standard
    # A speaker's name may stand alone in a row too, but it comes back.
    voice = header.standard.get("speaker", 0)
    speakers = Counter(row[voice] for row in cells if voice < len(row))
    title, section = "", ""
    for number, row in enumerate(chain(top, filled), start=1):
        place = row[0]
        if found is not None and header.is_repeated_by(row[1], options.columns):
            header, section = _repeated(header, row, options), f"{number}:{title}"
            continue
        if may_have_headings and (title := _heading(row[1], header, speakers)):
            source.leave_out("headings", place)
            section = f"{number}:{title}"
            continue
        record = header.record(place, prepared := prepare(header, row) if prepare else row[1])
        if section:
            record.cells[HEADINGS] = section
        if header.exchange:
            yield from with_turns(record, header, prepared, f"{source.name}-{number}")
        elif header.speakers_in_text:
            yield from with_speakers(record, header, f"{source.name}-{number}")
        else:
            yield record


def _heading(cells: list[str], header: Header, speakers: Counter[str]) -> str:
    """Return the text of a row that holds only a heading. Any other row gives an empty string."""
    if len(cells) - cells.count("") != 1 or speakers[cell := max(cells)] > 1:
        return ""
    number, title, standard = cells.index(cell), cell.strip(), header.standard
    if IDS["heading"].fullmatch(title[:200]) and not ends_sentence(title):
        return title if header.exchange or standard.keys() & {"speaker", "role"} else ""
    is_first = number == 0 and (0 not in header.taken or standard.get("start_time") == 0)
    is_title = _TITLE.fullmatch(title) and not title[0].islower()
    return title if is_title and (is_first or number == standard.get("speaker")) else ""


def _sample(rows: Iterator[PlacedRow]) -> list[PlacedRow]:
    """Return the first rows, and fewer of them if they are long."""
    top, size = [], 0
    for row in islice(rows, _SAMPLE_ROWS):
        top.append(row)
        size += sum(map(len, row[1]))
        if size > _SAMPLE_CHARACTERS and len(top) > WITHIN_ROWS:
            break
    return top


def _below_titles(top: list[PlacedRow], source: Source) -> list[PlacedRow]:
    """Leave out first rows of one cell, where most rows have several."""
    are_wide = [sum(map(bool, map(str.strip, cells))) > 1 for _, cells in top]
    first = are_wide.index(True) if 2 * sum(are_wide) > len(top) else 0
    titles = first if len(top[0][1]) == 1 or first > 1 else 0
    for place, _ in top[:titles]:
        source.leave_out("rows above the table", place)
    return top[titles:]


def _is_header(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Tell whether a first row with unknown names is a header, or the first row of data."""
    cells = [cell.strip() for cell in first]
    found = profile(cells[:_MOST_COLUMNS], below)
    if any(seconds(cell) for cell in cells) or any(c.name in c.values for c in found):
        return False
    # Words above a column of numbers or times are its name.
    if all(cells[1:]) and any(c.words and None not in c.times for c in found if len(below) > 2):
        return True
    # In a narrow table, a cell of several words is likelier an utterance than a name.
    longest = 2 if len(cells) < 4 else 4
    return not any(len(cell.split()) > longest or cell.endswith((*".?!",)) for cell in cells)


def _header(
    names: Sequence[str],
    below: list[PlacedRow],
    place: str | None,
    source: Source,
    options: ReadOptions,
) -> Header:
    """Settle what each column holds. `place` is the header's, or None if the table has none."""
    if is_shown := source.is_previewed and not source.rows:  # Even if the table is then refused.
        source.rows = [[name.strip("\ufeff").strip() for name in names]]
        source.rows += [list(cells) for _, cells in below[:_PREVIEWED_ROWS]]
    if place and "text" not in options.columns and is_codebook_header(names):
        raise UserError(
            f"{place}: these are the columns of a codebook, so give it as --codebook. If it holds "
            "talk, name the column of words with --columns text=NAME."
        )
    header, titles = _without_drafts(names, options, place or below[0][0])
    sample = [cells for _, cells in below if not header.is_repeated_by(cells, options.columns)]
    if titles:
        sample = [["" if n in titles else c for n, c in enumerate(cells)] for cells in sample]
    most = max([_MOST_COLUMNS + len(options.codebook or ()), *header.taken])
    usual, profiled = dict(header.standard), profile(header.names[: most + 1], sample)
    table = Table(header, profiled, options.columns, place or below[0][0])
    if header.exchange:  # The user has named its columns, which stand for the speakers.
        spoken = [header.names[own.number] for own in header.exchange]
        known = speakers_of_columns(spoken)
        header.exchange = [
            own._replace(speaker=known.get(name) or speaker_in(name))
            for own, name in zip(header.exchange, spoken, strict=True)
        ]
        header.standard.pop("speaker", None)
    if place:
        columns.complete(table, source, options)
    else:
        columns.complete_by_position(table)
    if numbered_exchanges([header.names[own.number] for own in header.exchange]):
        header.has_calls = table.is_open("dialogue")
    meanings = _meanings(header)
    source.columns = meanings if is_shown else source.columns
    kept = {name for name, number in usual.items() if meanings.get(name) == header.names[number]}
    chosen = ", ".join(f"{n}={_cut(titles)}" for n, titles in meanings.items() if n not in kept)
    kind = "a table" if place else "a table without a header"
    source.layout = "a sheet of turnlab's" if header.is_draft else kind
    source.layout += f" ({chosen})" if chosen and not header.is_draft else ""
    source.remarks += _remarks(table)
    header.names = [titles.get(number, name) for number, name in enumerate(header.names)]
    return header


def _meanings(header: Header) -> dict[str, str]:
    """Return the columns that were taken for each meaning, as `--columns` would name them."""
    numbers = {meaning: [number] for meaning, number in header.standard.items()}
    numbers["text"] = [own.number for own in header.exchange] or numbers["text"]
    numbers |= {"dialogue": header.ids} if header.ids else {}
    if acts := header.acts or [own.acts for own in header.exchange if own.acts is not None]:
        numbers["act"] = acts
    for column in header.codes:
        numbers.setdefault(column.dimension, []).append(column.number)
    return {meaning: "+".join(header.names[n] for n in own) for meaning, own in numbers.items()}


def _cut(titles: str) -> str:
    return titles if titles.count("+") < 5 else "+".join([*titles.split("+")[:4], "..."])


def _remarks(table: Table) -> Iterator[str]:
    """Yield sentences on the choices that the user should check."""
    header = table.header
    if header.speakers_in_text:
        unit = "Each row is a dialogue, and the" if header.has_calls else "The"
        yield f"{unit} names in its text are the speakers."
    if header.exchange and header.has_calls:
        yield "Each row is a dialogue, and its numbered columns are the turns."
    if header.exchange and (header.acts or header.codes or "act" in header.standard):
        which = "first" if header.labels_first_turn else "last"
        yield f"A row's act is that of its {which} turn."
    is_settled = "act" in _meanings(header) or header.codes or header.is_draft or header.has_calls
    if table.is_open("act") and not is_settled and (column := columns.hinted_acts(table)):
        option = shlex.quote(f"act={column.name}")
        yield f"If '{column.name}' holds the acts, add --columns {option}."


def _without_drafts(
    names: Sequence[str], options: ReadOptions, place: str
) -> tuple[Header, dict[int, str]]:
    """Read a header as if its columns of another model's drafts had no names, and return those."""
    keys, drafts = set(map(key, names)), set(map(key, options.draft_columns))
    is_sheet = {"turn", "position", "confidence"} <= keys  # There, turnlab has named the columns.
    titles = {n: name.strip() for n, name in enumerate(names) if key(name) in drafts}
    titles = {} if is_sheet else titles
    shown = ["" if number in titles else name for number, name in enumerate(names)]
    return read_header(shown, options.columns, place), titles


def _repeated(header: Header, row: PlacedRow, options: ReadOptions) -> Header:
    """Read the header of a table that was pasted below. Its names mean what they meant above."""
    place, cells = row
    if [cell.strip("\ufeff").strip() for cell in cells] == header.names:
        return header
    new, titles = _without_drafts(cells, options, place)
    new.names = [titles.get(number, name) for number, name in enumerate(new.names)]
    numbers = {name: number for number, name in enumerate(new.names)}
    for name, number in header.standard.items():
        if header.names[number] in numbers:
            new.standard.setdefault(name, numbers[header.names[number]])
    new.acts = [numbers[header.names[n]] for n in header.acts if header.names[n] in numbers]
    for column in (column for column in header.codes if header.names[column.number] in numbers):
        new.codes.append(column._replace(number=numbers[header.names[column.number]]))
        new.standard.pop("act", None)
    new.ids = [numbers[header.names[n]] for n in header.ids if header.names[n] in numbers]
    new.has_coders, new.in_milliseconds = header.has_coders, header.in_milliseconds
    if "text" not in new.standard or header.exchange:
        raise UserError(f"{place}: this further header doesn't have the same columns of text")
    return new
