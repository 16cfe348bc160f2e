"""Tables with a row for each text and coder."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import groupby, pairwise

from turnlab.formats.rows import fold, joined_columns
from turnlab.formats.tables.advice import Doubt
from turnlab.formats.tables.cells import yes_or_no
from turnlab.formats.tables.header import CODER_PREFIX, SHOWN, SHOWN_TO, Record, key

_CODER = re.compile(r"(coder|annotator|rater|labell?er|worker|judge|codedby)(id|name|no|nr)?")
_UNIT = re.compile(
    r"(utt|utterance|turn|line|row|segment|unit|item|sentence)(id|no|nr|idx|index|num|number)?|id"
)


def coder_column(record: Record, columns: Mapping[str, str]) -> str | None:
    """Return the name of the column that says who coded each row, if there is one."""
    if "turn" in record.cells or "act" not in record.cells:
        return None
    if (given := columns.get("coder")) is not None:
        names = (name for name in record.others if key(name) in (key(given), f"column{given}"))
        return next(names, None) if given else None
    return next((name for name in record.others if _CODER.fullmatch(key(name))), None)


def merge_coders(records: list[Record], columns: Mapping[str, str], in_order: bool) -> list[Record]:
    """Return one record for each text, with each coder's act in a column.

    `in_order` says that the rows are a dialogue, in which the same words may be said again.
    """
    if (column := coder_column(records[0], columns)) is None:
        if "coder" not in columns:
            _refuse_repeats(records)
        return records
    coders = [record.others.get(column, "").strip() for record in records]
    blocks = [coder for coder, _ in groupby(coders)]
    if len(set(coders)) == 1:
        return records
    if in_order and len(blocks) > len(set(coders)):
        units = _neighbours(records, coders)
    else:
        units = _by_text(records, coders, in_order)
    return records if len(units) == len(records) else [_merged(unit, column) for unit in units]


def is_unit_id(column: str) -> bool:
    """Whether a column's name says that it numbers the texts."""
    return bool(_UNIT.fullmatch(key(column)))


def _text(record: Record) -> tuple[str, ...]:
    ids = (value.strip() for name, value in record.others.items() if is_unit_id(name))
    return fold(record.cells.get("speaker", "")), fold(record.cells["text"]), *ids


def _neighbours(records: list[Record], coders: list[str]) -> list[dict[str, Record]]:
    """Group the rows by text, where the coders' rows of each text stand together."""
    units: list[dict[str, Record]] = []
    last = None
    for record, coder in zip(records, coders, strict=True):
        if _text(record)[:2] != last or coder in units[-1]:
            units.append({})
        units[-1][coder], last = record, _text(record)[:2]
    return units


def _by_text(records: list[Record], coders: list[str], in_order: bool) -> list[dict[str, Record]]:
    """Group the rows of one coder after another by text. The n-th "Yes" of each is one text."""
    texts = [_text(record) for record in records]
    if len(set(texts)) == len(texts):  # Its ids number the rows, and not the texts.
        texts = [text[:2] for text in texts]
    units: dict[object, dict[str, Record]] = {}
    uses = Counter[object]()
    for record, coder, text in zip(records, coders, texts, strict=True):
        uses[coder, text] += 1
        units.setdefault((text, uses[coder, text]), {})[coder] = record
    shared = sum(len(unit) for unit in units.values() if len(unit) > 1)
    if in_order and 2 * shared <= len(records) - max(Counter(coders).values()):
        # The coders divided the dialogue between them, and a few short texts only look alike.
        return [{coder: record} for record, coder in zip(records, coders, strict=True)]
    return list(units.values())


def _merged(unit: dict[str, Record], column: str) -> Record:
    first = next(iter(unit.values()))
    acts = {f"{CODER_PREFIX}{coder}": record.cells["act"] for coder, record in unit.items()}
    others = joined_columns([record.others for record in unit.values()])
    cells = {name: value for name, value in first.cells.items() if name != "act"}
    if others.pop(SHOWN, None) is not None:
        others[SHOWN_TO] = " | ".join(
            coder
            for coder, record in unit.items()
            if yes_or_no(record.others.get(SHOWN, ""), SHOWN, record.place)
        )
    return Record(first.place, cells, {n: v for n, v in others.items() if n != column} | acts)


def _refuse_repeats(records: list[Record]) -> None:
    if "turn" in records[0].cells or "act" not in records[0].cells:
        return
    repeats = [(a, b) for a, b in pairwise(records) if a.cells["text"] == b.cells["text"]]
    repeats = [(a, b) for a, b in repeats if _text(a)[0] == _text(b)[0] and " " in a.cells["text"]]
    if len(repeats) < max(3, 0.4 * len(records)):
        return
    names = repeats[0][0].others
    differing = [n for n in names if all(a.others.get(n) != b.others.get(n) for a, b in repeats)]
    if differing:
        fewest = min(differing, key=lambda name: len({r.others.get(name) for r in records}))
        problem = "most texts stand in several rows, as if each coder had one."
        raise Doubt(f"{repeats[0][1].place}: {problem}", {"coder": fewest}, {"coder": ""})
