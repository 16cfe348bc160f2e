"""Tables with a row for each code, in which a segment's words stand once for each of its codes."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

from turnlab.errors import UserError
from turnlab.formats.code_lists import weigh
from turnlab.formats.reading import ReadOptions
from turnlab.formats.rows import fold, joined_columns
from turnlab.formats.tables.cells import number
from turnlab.formats.tables.coder_rows import coder_column, is_unit_id
from turnlab.formats.tables.header import NO_TICK, Record, is_ticked, joined_cells, key
from turnlab.labels import codes_of, is_composite

_PLACES = ("beginning", "end", "paragraph", "documentname", "document", "file", "filename")
"""Columns that place a segment, in the exports of programs for qualitative research."""
_AN_ID = re.compile(r"(dial|conv|session|call|chat|meeting|transcript|interview|video|group)")
_VALUES = ("value", "present", "presence", "applies", "applied")
"""Columns of ticks, in a table with a row for every code of every segment."""
_LEAST_SHARE = 0.01
_LEAST_APART = 0.05
"""Lists of intents have a few texts twice by mistake, each time with another intent."""


class Repeats:
    """Notes the rows that repeat another's words, and merges them if they only add a code."""

    def __init__(self, options: ReadOptions) -> None:
        self._options, codebook = options, options.codebook
        self._is_several = options.takes == "several" or bool(codebook and not codebook.is_simple)
        self._counts = Counter[str]()
        """The rows, and each kind of repeat that `_kind` names."""
        self._firsts: dict[str, str] = {}
        self._acts, self._below = set[str](), Counter[str]()
        """The acts of the rows with words, and those of the rows that hold only a code."""
        self._is_list = False

    def noted(self, records: Iterable[Record]) -> Iterator[Record]:
        """Yield the records, and count the repeats among them."""
        records = iter(records)
        if (last := next(records, None)) is None:
            return
        is_one = self._options.takes in ("one", "optional")
        if is_one or "turn" in last.cells or "act" not in last.cells:
            yield from chain([last], records)
            return
        coder = coder_column(last, self._options.columns) or ""
        self._is_list = not last.cells.keys() & {"speaker", "role", "dialogue", "start_time"}
        places, seen, rows = _place_columns(last), dict[Hashable, Record](), 0
        for record in chain([last], records):
            rows += 1
            cells, text = record.cells, record.cells["text"]
            if not text and _continues(last, record):
                self._below[fold(cells["act"])] += 1
                if "dialogue" in cells:
                    cells["dialogue"] = last.cells["dialogue"]
            else:
                if cells.get("dialogue") != last.cells.get("dialogue"):
                    seen.clear()
                earlier = seen.get(identity := (text, record.others.get(coder)))
                if earlier and text and (kind := self._kind(earlier, record, places, last)):
                    self._counts[kind] += 1
                    self._firsts.setdefault(kind, record.place)
                seen[identity], last = record, record
                self._acts.add(cells.get("act", ""))
            yield record
        self._counts["rows"] = rows

    def are_codes(self) -> bool:
        """Tell, once all rows have been noted, whether the repeated ones add codes."""
        counts, acts = self._counts, set(map(fold, self._acts))
        # A row without words may also stand for a silence, whose act no words have.
        below = sum(n for act, n in self._below.items() if self._is_several or act in acts)
        if 2 * below > self._below.total():
            return True
        self._below.clear()
        found, rows = counts["placed"] + counts["next"], counts["rows"]
        if counts["apart"] > max(2, _LEAST_APART * rows, 10 * counts["copied apart"], found):
            if self._is_list and self._is_several:
                return True
            remedy = (
                "add --takes several"
                if self._is_list
                else "sort the rows in the order spoken, or give each segment an id"
            )
            raise UserError(
                f"{self._firsts['apart']}: this text stands in several rows with different acts, "
                f"as many do. If each row adds a code, {remedy}. If not, add --takes one."
            )
        if self._is_several and not weigh(dict.fromkeys(acts, 1)).separators:
            return bool(found or (self._is_list and counts["apart"]))
        if 10 * counts["copied"] > found:  # Coders often agree, and so repeat a code too.
            return False
        if 0 < counts["placed"] <= found <= _LEAST_SHARE * rows:
            raise UserError(
                f"{self._firsts['placed']}: this segment stands in an earlier row too, with "
                "another act. Remove one, add --takes several to give it both acts, or add "
                "--takes one to read it twice."
            )
        return found > _LEAST_SHARE * rows

    def merged(self, records: list[Record], is_list: bool) -> list[Record]:
        """Return a dialogue's or a list's records, with one for each segment and coder."""
        coder = coder_column(records[0], self._options.columns) or ""
        places = _place_columns(records[0])
        # An id that no two rows share numbers the rows, and not the segments.
        places = [p for p in places if len({r.others.get(p) for r in records}) < len(records)]
        segments: dict[Hashable, list[list[Record]]] = {}
        merged, run, above, last = list[list[Record]](), 0, None, list[Record]()
        for record in records:
            if last and self._below and not record.cells["text"] and _continues(last[0], record):
                last.append(record)
                continue
            words = _words(record)
            run, above = run + (words != above), words
            place = tuple(record.others.get(name, "").strip() for name in places)
            is_placed = is_list or any(place) or record.cells.get("start_time")
            identity = words, place, record.others.get(coder), None if is_placed else run
            alike = segments.setdefault(identity, [])
            # A row with the same code too was said again.
            act = fold(record.cells["act"])
            if not (alike and act) or any(fold(r.cells["act"]) in (act, "") for r in alike[-1]):
                alike.append([])
                merged.append(alike[-1])
            (last := alike[-1]).append(record)
        values = [name for name in records[0].others if key(name) in _VALUES]
        values = [
            n for n in values if all(is_ticked(r.others[n].strip()) is not None for r in records)
        ]
        return [_joined(rows, next(iter(values), None)) for rows in merged]

    def _kind(self, earlier: Record, later: Record, places: list[str], above: Record) -> str | None:
        """Say how a row repeats an earlier one: under one id, in the next row, or far apart."""
        acts = {fold(record.cells.get("act", "")) for record in (earlier, later)}
        if _words(earlier) != _words(later) or "" in acts:
            return None
        text, is_next = later.cells["text"], above.cells["text"] == later.cells["text"]
        own = [later.others.get(name, "").strip() for name in places]
        is_placed = own == [earlier.others.get(name, "").strip() for name in places] and any(own)
        is_long = len(text) > 15 or len(text.split()) > 2
        # The column that tells the dialogues apart may not be known yet.
        ids = (name for name in later.others if _AN_ID.search(key(name)) and name not in places)
        if not is_next and any(earlier.others.get(name) != later.others[name] for name in ids):
            return None
        if is_placed and (is_next or self._is_list or "dialogue" in later.cells or is_long):
            kind = "placed"
        elif any(is_composite(record.cells["act"]) for record in (earlier, later)):
            return None  # Such a row has room for all its codes.
        elif is_next and any(own) and not is_long:
            return None  # Short words are often said twice, and these have two ids.
        elif is_next or self._is_list or (len(text) > 30 and "dialogue" in later.cells):
            kind = "next" if is_next else "apart"
        else:
            return None
        if len(acts) == 1:
            return ("copied apart" if kind == "apart" else "copied") if is_long else None
        return kind if is_long or self._is_several else None


def in_document_order(records: list[Record]) -> list[Record]:
    """Sort a dialogue's coded segments by their paragraphs, as they may be exported by code."""
    if column := paragraph_column(records[0]):
        records.sort(key=lambda record: number(record.others.get(column, "")) or 0)
    return records


def paragraph_column(record: Record) -> str | None:
    """Return the name of the column that says in which paragraph a coded segment begins."""
    names = (name for name in record.others if key(name) in ("beginning", "anfang"))
    return None if "turn" in record.cells else next(names, None)


def _continues(above: Record, record: Record) -> bool:
    """Tell whether a row without words only gives the row above a further code."""
    cells = record.cells
    is_coded = cells.get("act") and above.cells["text"] and above.cells.get("act")
    names = ("dialogue", "speaker", "role", "start_time")
    return bool(is_coded) and all(cells.get(n) in (None, "", above.cells.get(n)) for n in names)


def _place_columns(record: Record) -> list[str]:
    return [name for name in record.others if is_unit_id(name) or key(name) in _PLACES]


def _words(record: Record) -> tuple[str | None, ...]:
    return tuple(map(record.cells.get, ("text", "speaker", "start_time", "end_time", "split")))


def _joined(records: list[Record], value_column: str | None) -> Record:
    """Return one record for a segment's rows. A column of values says which codes apply."""
    if len(records) == 1 and not value_column:
        return records[0]
    typed: dict[str, list[str]] = {}
    for record in records:
        applies = not value_column or is_ticked(record.others[value_column].strip())
        for dimension, cells in codes_of(record.cells["act"]).items():
            typed.setdefault(dimension, []).extend(cells if applies else [NO_TICK])
    others = joined_columns([record.others for record in records])
    others.pop(value_column or "", None)
    return Record(records[0].place, records[0].cells | {"act": joined_cells(typed)}, others)
