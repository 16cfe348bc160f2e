"""Reads a table's column of entities as the concepts of its turns."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from turnlab.dialogue import Concept, Turn, is_missing
from turnlab.formats.reading import Source
from turnlab.formats.tables.header import key

_NAMES = ("entities", "slots", "concepts", "slotvalues")
_NAME_KEYS = ("entity", "slot", "type", "label", "name")
_PAIR = re.compile(r"\s*(\w[\w .-]{0,60}?)\s*[=:]\s*(\S.*?)\s*")
_BETWEEN_PAIRS = re.compile(r"[;|\n]|,(?=\s*\w[\w .-]{0,60}?(?:=|:(?!\d\d)))")
_LONGEST_CELL = 10_000
_Value = str | int | float | bool | None
_CELL: TypeAdapter[Any] = TypeAdapter(dict[str, _Value | list[_Value]] | list[dict[str, Any]])


def with_entities(turns: list[Turn], source: Source, place: str) -> list[Turn]:
    """Give turns the concepts that a column such as `entities` lists. The column itself is kept."""
    columns = next((row.columns for turn in turns for row in turn.source_rows or ()), ())
    if not (column := next((name for name in columns if key(name) in _NAMES), None)):
        return turns
    result = []
    for turn in turns:
        cells = dict.fromkeys(row.columns.get(column, "") for row in turn.source_rows or ())
        try:
            pairs = dict.fromkeys(pair for cell in cells for pair in _pairs(cell))
        except ValueError:
            source.leave_out(f"cells of '{column}' that aren't like food=thai; area=north", place)
            result.append(turn)
            continue
        is_labelled = pairs or (turn.is_users and not turn.draft)
        result.append(turn.replace(concepts=_concepts(turn.text, pairs)) if is_labelled else turn)
    return result


def _pairs(cell: str) -> Iterator[tuple[str, str]]:
    """Read `food=thai; area=north`, an object, or a list of Rasa's entities, in JSON or Python."""
    if is_missing(cell := cell.strip()) or cell.lower() in ("none", "-"):
        return
    if len(cell) > _LONGEST_CELL:
        raise ValueError
    if cell[0] not in "[{":
        for part in filter(str.strip, _BETWEEN_PAIRS.split(cell)):
            if not (match := _PAIR.fullmatch(part)):
                raise ValueError
            yield match[1], match[2]
        return
    try:  # pandas writes a list or a dict as Python does.
        parsed = _CELL.validate_python(
            ast.literal_eval(cell) if re.match(r"[\[{\s]*'", cell) else from_json(cell)
        )
    except (SyntaxError, TypeError, RecursionError, MemoryError, ValidationError):
        raise ValueError from None
    named: list[tuple[Any, Any]] = []
    for entity in parsed if isinstance(parsed, list) else ():
        name = next(filter(None, map(entity.get, _NAME_KEYS)), None)
        named.append((name, entity.get("value", entity.get("text"))))
    for name, values in parsed.items() if isinstance(parsed, dict) else ():
        named += [(name, value) for value in (values if isinstance(values, list) else [values])]
    if not all(name for name, _ in named):
        raise ValueError
    yield from ((str(name), str(value)) for name, value in named if value not in (None, ""))


def _concepts(text: str, pairs: dict[tuple[str, str], None]) -> list[Concept]:
    """Give each value the span where it is said, unless an earlier value has a part of that."""
    concepts, spans = list[Concept](), list[tuple[int, int]]()
    for name, value in pairs:
        concept = Concept(name=name, value=value.lower())
        said = re.search(rf"(?<!\w){re.escape(value)}(?!\w)", text, re.IGNORECASE)
        start, end = said.span() if said and said[0].strip() else (0, 0)
        if end and all(last <= start or end <= first for first, last in spans):
            concept = concept.replace(start=start, end=end)
            spans.append((start, end))
        concepts.append(concept)
    return concepts
