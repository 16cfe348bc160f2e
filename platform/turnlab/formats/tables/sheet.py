"""From a table's records to dialogues and back, whatever file holds the table."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby, pairwise
from tempfile import TemporaryFile

from turnlab.dialogue import SPLITS, Dialogue, fold_split
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source, at
from turnlab.formats.rows import Row, build_turns, fold
from turnlab.formats.segment_rows import segment_rows
from turnlab.formats.tables.cells import text_length, to_cells, to_row, usual_spellings
from turnlab.formats.tables.header import Record, field_name, is_standard
from turnlab.formats.tables.order import by_dialogue, filled_down

_ORDER = ("dialogue", "split", "turn", "position", "speaker", "role", "text", "act", "act_name",
          "confidence", "checked", "start_time", "end_time")  # fmt: skip
_LAST = ("text_length", "spacing")
_ALWAYS = ("dialogue", "turn", "position", "speaker", "role", "text", "act", "confidence")
_LIKE_AN_ID = re.compile(
    r"id\b|call|conv|dialog|session|file|chat|ticket|meeting|inter(view|action)|recording|audio"
    r"|case|contact",
    re.IGNORECASE,
)


def read_sheet(
    records: Iterable[Record], source: Source, options: ReadOptions
) -> Iterator[Located]:
    typed, spellings = Counter[str](), None

    def counted() -> Iterator[Record]:
        for record in records:
            # A row without any of these is a total or a note.
            if any(record.cells.get(name) for name in ("speaker", "role", "text", "act")):
                typed[record.cells.get("act", "")] += 1
                yield record

    for own in by_dialogue(counted()):
        spellings = spellings or usual_spellings(dict(typed.most_common()), options.known_acts)
        first = own[0]
        if "dialogue" not in first.cells and "dialogue" not in options.columns:
            _require_one_dialogue(own)
        if (split := fold_split(first.cells["split"])) is not None and split not in SPLITS:
            raise UserError(f"{first.place}: split is train, dev or test")
        with at(first.place):
            turns = build_turns(_rows(own, spellings), options.given_segments)
            unnamed = "/".join(filter(None, [source.name, first.cells.get("sheet")]))
            name = first.cells.get("dialogue") or unnamed
            dialogue = Dialogue(id=name, split=split, turns=turns, **_constant_columns(own))
        yield Located(first.place, dialogue)


def sheet_rows(dialogues: Iterable[Dialogue], acts: Mapping[str, str]) -> Iterator[list[str]]:
    """The header, then the rows. They wait on disk, as any of them may add a column."""
    names = dict.fromkeys(_ALWAYS, "")
    with TemporaryFile("w+", encoding="ascii") as waiting:
        for dialogue in dialogues:
            shared = {"dialogue": dialogue.id} | (
                {"split": dialogue.split} if dialogue.split else {}
            )
            for rows in segment_rows(dialogue):
                for position, row in enumerate(rows, start=1):
                    figures = {"position": str(position), "text_length": str(text_length(row.text))}
                    names |= (cells := shared | figures | to_cells(row, acts))
                    waiting.write(f"{json.dumps(cells)}\n")
        header = sorted(names, key=lambda name: ([*_ORDER, name].index(name), name in _LAST))
        yield header
        waiting.seek(0)
        yield from ([cells.get(name, "") for name in header] for cells in map(json.loads, waiting))


def least_rows(dialogue: Dialogue) -> int:
    """Before a model has cut its turns."""
    return sum(len(turn.segments or [turn]) for turn in dialogue.turns)


def _rows(records: list[Record], spellings: Mapping[str, str]) -> list[Row]:
    named = list(filled_down(records, "speaker", lambda record: bool(record.cells.get("role"))))
    rows = list(map(to_row, named))
    for row in rows:
        row.act = row.act and spellings[row.act]
    for above, row in pairwise(rows):
        if row.role is None and (row.turn, fold(row.speaker)) == (above.turn, fold(above.speaker)):
            row.role = above.role
    return rows


def _constant_columns(records: list[Record]) -> dict[str, str]:
    """The user's other columns that describe the whole dialogue, such as its customer."""
    return {
        field_name(name): value.strip()
        for name, value in records[0].others.items()
        if value.strip()
        and not (is_standard(name) or field_name(name) in Dialogue.model_fields)
        and all(record.others.get(name) in (value, "") for record in records)
    }


def _require_one_dialogue(records: list[Record]) -> None:
    """A file without ids is one dialogue, unless some column looks like them."""
    for name in filter(_LIKE_AN_ID.search, records[0].others):
        runs = [value for value, _ in groupby(record.others.get(name) for record in records)]
        if 1 < len(runs) == len(set(runs)) < len(records):
            raise UserError(
                f"{records[0].place}: no column is named dialogue, but '{name}' looks like one. "
                f"Add --columns 'dialogue={name}', or --columns dialogue= for one dialogue."
            )
