"""Puts a table's rows in the order spoken, however a sheet of drafts was sorted and edited."""

import marshal
import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from datetime import datetime
from itertools import groupby, islice, pairwise, product
from operator import itemgetter, lt
from typing import NamedTuple

from turnlab.errors import UserError
from turnlab.formats.reading import Source
from turnlab.formats.rows import fold
from turnlab.formats.tables.advice import TRIED_ROWS
from turnlab.formats.tables.cells import number, text_length
from turnlab.formats.tables.coder_rows import is_unit_id
from turnlab.formats.tables.header import SHOWN, Record
from turnlab.formats.tables.names import DATES, WORDS, key, words_of

_SHARED = ("dialogue", "split", "speaker", "turn")
_LONGEST_RUN = 1000
_INTERLEAVED = 5
"""In a log of simultaneous chats, fewer rows than this stand together on average."""
_LONGEST_GAP = 600
"""In seconds. Most rows of one talk follow each other sooner."""
_MIXED = 0.25
"""In rows without an order, more than this share of the times rise, and as many fall."""
_UNIX_TIME = re.compile(r"\d{10}(\d{3})?(\.\d+)?")
_NEWEST_FIRST = "The newest message stands first, so the rows were read from the last."


class _Entry(NamedTuple):
    turn: float | None
    position: float | None
    row: int
    """Its number in the file."""
    record: Record


def by_dialogue(
    records: Iterable[Record], may_scatter: bool, source: Source
) -> Iterator[list[Record]]:
    """Yield the rows of each id. They wait on disk, as a sheet may be larger than memory.

    Unless `may_scatter`, an id whose rows stand apart is refused, as it is likely used twice.
    A chat log is the exception, as the times of its messages show how they belong together.
    """
    with closing(sqlite3.connect("")) as database:
        database.execute("create table runs (dialogue, first_row, records)")
        numbers, reached, stretches = dict[str, int](), 0, 0
        for name, neighbours in groupby(_with_places(_with_ids(records)), _name):
            stretches += 1
            while run := list(map(tuple, islice(neighbours, _LONGEST_RUN))):
                # marshal is several times as fast as JSON, and only this process sees the file.
                stored = numbers.setdefault(name, len(numbers)), reached, marshal.dumps(run)
                database.execute("insert into runs values (?, ?, ?)", stored)
                reached += len(run)
        runs = database.execute("select * from runs order by dialogue, rowid")
        for _, of_dialogue in groupby(runs, itemgetter(0)):
            rows, found = list[int](), list[Record]()
            for _, first_row, loaded in of_dialogue:
                found += map(Record._make, marshal.loads(loaded))
                rows += range(first_row, first_row + len(found) - len(rows))
            for split in _by_split(rows, found):
                numbered = _by_number(split[1])
                sent = _times_sent(numbered or split[1])
                is_log = bool(sent) and reached < _INTERLEAVED * stretches and sent == sorted(sent)
                ordered = numbered or _in_order(*split, may_scatter or is_log)
                yield _oldest_first(ordered, sent, source)


def _by_number(records: list[Record]) -> list[Record]:
    """Sort rows that a column such as `turn_id` numbers without a gap. If none does, give none."""
    names = (name for name in records[0].others if is_unit_id(name) and key(name) != "id")
    for name in names if "turn" not in records[0].cells else ():
        with suppress(ValueError, KeyError):
            numbers = [int(record.others[name]) for record in records]
            if len(set(numbers)) == len(numbers) == max(numbers) + 1 - min(numbers):
                return [records[n] for n in sorted(range(len(records)), key=numbers.__getitem__)]
    return []


def _oldest_first(records: list[Record], sent: list[float], source: Source) -> list[Record]:
    """Reverse a log that starts with its newest row. The turns of one row keep their order."""
    if len(set(sent)) < 2 or sent != sorted(sent, reverse=True):
        return records
    by_row = groupby(zip(sent, records, strict=True), lambda pair: (pair[0], pair[1].place))
    rows = [[record for _, record in row] for _, row in by_row]
    if len(set(sent)) == 2 < len(rows):  # Two dates may be those of two sessions.
        return records
    source.remark(_NEWEST_FIRST)
    return [record for row in reversed(rows) for record in row]


def may_be_posts(records: list[Record]) -> bool:
    """Tell whether most rows were sent long before or after the next, as unrelated posts are.

    A chat may be as slow. So rows with speakers must also be out of order, or have likes or tags.
    """
    sent = _times_sent(records[:TRIED_ROWS])
    gaps = [abs(later - earlier) for earlier, later in pairwise(sent)]
    if len(gaps) < 2 or 2 * sum(gap > _LONGEST_GAP for gap in gaps) <= len(gaps):
        return False
    is_mixed = _MIXED < sum(map(lt, sent, sent[1:])) / sum(map(bool, gaps)) < 1 - _MIXED
    has_likes = any(WORDS["posts"].search(words_of(name)) for name in records[0].others)
    return is_mixed or has_likes or "speaker" not in records[0].cells


def _times_sent(records: list[Record]) -> list[float]:
    """Return when each message was sent, if a column has that as a date or a Unix time."""
    names = (name for name in records[0].others if WORDS["sent"].search(words_of(name)))
    for name, form in product(names, DATES) if "turn" not in records[0].cells else ():
        with suppress(ValueError, OverflowError, OSError):
            return [_moment(record.others.get(name, "").strip(), form) for record in records]
    return []


def _moment(cell: str, form: str) -> float:
    if form != "ISO":
        return datetime.strptime(cell, form).timestamp()
    if unix := _UNIX_TIME.fullmatch(cell):
        return float(cell) / (1000 if unix[1] else 1)
    return datetime.fromisoformat(cell).timestamp()


def _name(record: Record) -> str:
    cells = record.cells
    return cells["dialogue"] if "dialogue" in cells else cells.get("sheet", "")


def _with_ids(records: Iterable[Record]) -> Iterator[Record]:
    """Some tables give an id only where it changes, as merged cells do."""
    last, last_place, is_repeated = "", "", False
    for record in records:
        if "turn" not in record.cells and (value := record.cells.get("dialogue")) is not None:
            if not value and (is_repeated or not last):
                raise UserError(f"{record.place}: the row has no dialogue")
            is_repeated |= value == last and record.place != last_place  # A row may have two turns.
            record.cells["dialogue"] = last = value or last
            last_place = record.place
        yield record


def _with_places(records: Iterable[Record]) -> Iterator[Record]:
    """A row that was inserted into a sheet of drafts belongs with the neighbour it was cut from.

    Sorting parts the two, so in a sorted sheet their lengths must add up.
    """
    above, inserted, doubtful = list[Record](), list[Record](), list[Record]()
    met, last_dialogue, last_place, is_sorted = set[object](), None, (0.0, 0.0), False

    def placed(neighbours: list[Record]) -> Iterator[Record]:
        cut = [other for other in neighbours if _add_up(other, inserted)]
        for new in inserted:
            yield (found := _placed(new, cut + neighbours))
            if not (cut or new.cells["turn"]) and found.cells["turn"]:
                doubtful.append(new)
        inserted.clear()

    for record in records:
        cells = record.cells
        if "turn" in cells:
            turn, position = cells["turn"], cells.get("position", "0")
            if not (turn and position and cells.get("dialogue", "-")):
                inserted.append(record)
                continue
            dialogue = cells.get("split"), _name(record)
            place = number(turn) or 0, number(position) or 0
            is_sorted |= place < last_place if dialogue == last_dialogue else dialogue in met
            met.add(dialogue)
            last_dialogue, last_place = dialogue, place
        if inserted:
            yield from placed([*above, record])
        above = [record]
        yield record
    yield from placed(above)
    if doubtful and is_sorted:
        raise _unplaced(doubtful[0])


def _add_up(cut: Record, parts: list[Record]) -> bool:
    """Return whether the parts have about what the row has lost. A typo may be fixed too."""
    length, left = number(cut.cells.get("text_length", "")) or 0, text_length(cut.cells["text"])
    found = left + sum(text_length(part.cells["text"]) for part in parts)
    return left < length and abs(found - length) <= max(2, length / 10)


def _placed(record: Record, neighbours: list[Record]) -> Record:
    def agrees(other: Record, names: Iterable[str]) -> bool:
        given = ((record.cells.get(name), other.cells.get(name, "")) for name in names)
        return all(not cell or fold(cell) == fold(theirs) for cell, theirs in given)

    # Failing one with its speaker, it is another speaker's words in the neighbour's turn.
    for names in (_SHARED, ("dialogue", "split", "turn")):
        if other := next((other for other in neighbours if agrees(other, names)), None):
            shared = {n: other.cells[n] for n in (*names, "position") if n in other.cells}
            typed = {name: value for name, value in record.cells.items() if value}
            if shown := record.others.get(SHOWN) or other.others.get(SHOWN):
                record.others[SHOWN] = shown
            return record._replace(cells=record.cells | shared | typed)
    if record.cells.get("dialogue") == "":
        raise UserError(f"{record.place}: the row has no dialogue")
    return record


def _by_split(rows: list[int], records: list[Record]) -> Iterable[tuple[list[int], list[Record]]]:
    """Part the rows of an id by their splits. An empty split is that of the row above."""
    spellings = [record.cells.setdefault("split", "") for record in records]
    if len(set(spellings)) == 1:
        return [(rows, records)]
    split, parts = next(filter(None, spellings)), dict[str, tuple[list[int], list[Record]]]()
    for row, record in zip(rows, records, strict=True):
        record.cells["split"] = split = record.cells["split"] or split
        part = parts.setdefault(fold(split), ([], []))
        part[0].append(row)
        part[1].append(record)
    return parts.values()


def _in_order(rows: list[int], records: list[Record], may_scatter: bool) -> list[Record]:
    """Sort a dialogue's records, which have these numbers in the file, by turn and position."""
    turns, positions = _figures(records, "turn"), _figures(records, "position")
    has_turns = set(turns) != {None}
    if not has_turns and (may_scatter or rows[-1] - rows[0] < len(rows)):
        return records
    for record, turn in zip(records, turns, strict=True) if has_turns else ():
        record.cells["turn"] = str(turn)
    places = list(zip(turns, positions, strict=True))
    are_whole = all(figure is not None and figure.is_integer() for figure in {*turns, *positions})
    if are_whole and all(map(lt, places, places[1:])):  # Nobody has sorted or cut them.
        return records

    entries = list(map(_Entry, turns, positions, rows, records))
    if not has_turns and (apart := _apart(entries)):
        raise UserError(
            f"{apart[1].place}: the id '{apart[1].cells.get('dialogue')}' is used twice, "
            f"before at {apart[0].place}. A dialogue's rows stand together, in their order."
        )
    if loose := [entry for entry in entries if entry.turn is None]:
        raise _unplaced(loose[0].record)
    entries.sort(key=lambda entry: (entry.turn, entry.position or 0, entry.row))
    for _, group in groupby(entries, lambda entry: entry.turn):
        of_turn = list(group)
        ties = [of_turn]
        if all(entry.position is not None for entry in of_turn):
            ties = [list(tied) for _, tied in groupby(of_turn, lambda entry: entry.position)]
        for tied in ties:
            if apart := _apart(sorted(tied, key=lambda entry: entry.row)):
                raise UserError(
                    f"{apart[1].place}: this row and {apart[0].place} have the same dialogue, "
                    "turn and position. Remove a copy, or number them, as 2 and 2.5."
                )
        _refuse_copies([entry.record for entry in of_turn if entry.position is not None])
    return [entry.record for entry in entries]


def _refuse_copies(turn: list[Record]) -> None:
    """A row is copied to cut it in two. If both still hold the same words, those count twice."""
    for _, group in groupby(turn, lambda record: int(number(record.cells["position"]) or 0)):
        if len(parts := list(group)) < 2:
            continue
        lengths = [number(part.cells.get("text_length", "")) or 0 for part in parts]
        surplus = sum(text_length(part.cells["text"]) for part in parts) - max(lengths)
        for (first, length), (second, other_length) in pairwise(zip(parts, lengths, strict=True)):
            short, long = sorted((fold(part.cells["text"]) for part in (first, second)), key=len)
            if length and length == other_length:
                is_whole = short == long or text_length(long) >= length
                is_copy = is_whole and short in long and surplus >= text_length(short)
            else:
                is_copy = short == long and first.cells == second.cells
            if short and is_copy and first.cells.get("speaker") == second.cells.get("speaker"):
                raise UserError(
                    f"{second.place}: this row and {first.place} are copies with the same words, "
                    "which would count twice. Remove one, or leave each its own part of the text. "
                    "If the words were said twice, number the turn's rows anew, as 1, 2 and 3."
                )


def _apart(entries: list[_Entry]) -> tuple[Record, Record] | None:
    """Return the first two that aren't neighbours in the file."""
    return next(((a.record, b.record) for a, b in pairwise(entries) if b.row != a.row + 1), None)


def _figures(records: list[Record], column: str) -> list[float | None]:
    figures = [number(record.cells.get(column, "")) for record in records]
    for record, figure in zip(records, figures, strict=True) if None in figures else ():
        if figure is None and record.cells.get(column):
            raise UserError(f"{record.place}: '{column}' must be a number")
    return figures


def _unplaced(record: Record) -> UserError:
    return UserError(
        f"{record.place}: the row has no turn, and no neighbour tells where it belongs. "
        "Give it the dialogue, turn and position of the row that it was cut from, plus a half."
    )
