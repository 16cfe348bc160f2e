"""JSON with a record for each utterance, laid out as a table's rows."""

import json
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeGuard

from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.tables.advice import Doubt
from turnlab.formats.tables.column_profile import Column
from turnlab.formats.tables.header import find_header, key
from turnlab.formats.tables.names import LIKELY
from turnlab.formats.tables.records import PlacedRow, read_records
from turnlab.formats.tables.sheet import read_sheet

MOST_KEYS = 1000
_TEXTS = re.compile(r"(dialog(ue)?|utterance|turn|text|sentence|message|conversation)s?")
_LONGEST_FIELD = 300
"""The most characters of a dialogue's field, since each of its rows repeats that."""
_TALK = re.compile(r"(dialog(ue)?|conversation|transcript(ion)?|turn|message|segment|log)s?")
_CODES = re.compile(r"(act|intent|label|code|annotation|strategie|topic)s?\Z")
_PARTS = ("words", "tokens", "entities", "slots")
_LAST_NUMBER = re.compile(r"\d{1,18}\Z")
_IDS = re.compile(r"((dialog(ue)?|dial|conv(ersation)?|convo|session|call|chat)(id|idx))|id")

Entries = Callable[[], Iterable[tuple[str, Any]]]
"""Gives each JSON value with its place, each time from the first."""


def read(entries: Entries, source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read JSON values that each hold an utterance, or a dialogue with a list of them."""
    names: dict[str, None] = {}
    nested: dict[str, None] = {}
    first_place, first = str(source.path), None
    for number, (place, entry) in enumerate(entries(), start=1):
        first_place, first = (place, entry) if number == 1 else (first_place, first)
        if not isinstance(entry, dict | list):
            raise unknown_shape(place, entry)
        for cells in _utterances(entry, "", place, options, nested):
            names |= dict.fromkeys(cells)
        if len(names) > MOST_KEYS:
            raise UserError(f"{place}: JSON that is read as a table has at most {MOST_KEYS:,} keys")
    if not names and first is None:
        return
    if not _has_text(names, options) and not _is_flat(first):
        raise unknown_shape(first_place, first)
    for name in nested:
        source.leave_out("nested or long values", f"{source.path}[{name}]")

    def rows() -> Iterator[PlacedRow]:
        yield first_place, list(names)
        for number, (place, entry) in enumerate(entries(), start=1):
            name = source.name if place == str(source.path) else f"{source.name}-{number}"
            for cells in _utterances(entry, name, place, options, {}):
                yield place, [cells.get(name, "") for name in names]

    yield from read_sheet(read_records(rows(), source, options, has_header=True), source, options)


def unwrap(content: Any, options: ReadOptions) -> Iterator[tuple[str, Any]]:
    """Yield the entries of a JSON document, each with the words that say where it is."""
    if isinstance(content, dict) and content:
        first = next(iter(content.values()))
        if found := _list_of_records(content, options):
            is_talk = _TALK.fullmatch(key(found)) and not _turns_key(content[found][0], options)
            content = content if is_talk else content[found]
        elif _has_text(content, options) and all(map(_is_flat, content.values())):
            # As pandas writes it by default: a column at a time, by the rows' index.
            content = [{name: content[name].get(row) for name in content} for row in first]
        elif (name := _texts(content, options)) and key(name) in ("text", "sentence"):
            lists = {k: v for k, v in content.items() if isinstance(v, list)}
            lists = {k: v for k, v in lists.items() if len(v) == len(content[name])}
            content = [
                dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)
            ]
        elif not _texts(content, options) and _holds_talk(first, options):
            for name, value in content.items():  # Dialogues or utterances by their ids.
                fields = value if isinstance(value, dict) else {"turns": value}
                yield f", key {name[:60]}", {"id": name} | fields
            return
        elif not _texts(content, options) and _keyed_turns(first, options):
            for name, value in content.items():
                turns = _keyed_turns(value, options)
                yield f", key {name[:60]}", {"id": name, "turns": turns} if turns else value
            return
        elif not _has_text(content, options) and not _texts(content, options):
            # A request or an answer may wrap the talk in an object, and a study list its sessions.
            values = (v if isinstance(v, list) else [v] for v in content.values())
            inner = [
                wrappers
                for wrappers in values
                if wrappers
                and all(isinstance(w, dict) and _list_of_records(w, options) for w in wrappers)
            ]
            if len(inner) == 1:
                yield from (entry for wrapper in inner[0] for entry in unwrap(wrapper, options))
                return
    if isinstance(content, list):
        yield from ((f", entry {n}", entry) for n, entry in enumerate(content, start=1))
    else:
        yield "", content


def unknown_shape(place: str, value: object) -> UserError:
    """Return the error for JSON in which no reader finds utterances."""
    keys = ", ".join(name[:40] for name in list(value)[:20]) if isinstance(value, dict) else ""
    found = f"an object with the keys {keys}" if keys else "a value without keys"
    worded = Counter[str]()
    for name, text in islice(_texts_in(value), MOST_KEYS):
        worded[name] += text.count(" ")
    return Doubt(
        f"{place}: this is {found}, which is no known layout. A record holds one whole dialogue "
        "('id' and 'turns'), or an utterance.",
        *({"text": name} for name, _ in (+worded).most_common(3)),
    )


def _texts_in(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """Yield all the strings in a value, each with the nearest key above it."""
    if isinstance(value, str) and name:
        yield name, value
    for item in value if isinstance(value, list) else ():
        yield from _texts_in(item, name)
    for inner, item in value.items() if isinstance(value, dict) else ():
        yield from _texts_in(item, inner)


def _has_text(names: Iterable[str], options: ReadOptions) -> bool:
    return find_header([list(names)], options.columns) is not None


def _is_flat(value: object) -> bool:
    return isinstance(value, dict) and not any(isinstance(v, dict | list) for v in value.values())


def _holds_talk(value: object, options: ReadOptions) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and _has_text(value[0], options)
    return isinstance(value, dict) and bool(_has_text(value, options) or _turns_key(value, options))


def _keyed_turns(dialogue: object, options: ReadOptions) -> list[dict[str, Any]]:
    """Return the utterances of a dialogue with keys such as `turn_0`, or else none."""
    if not isinstance(dialogue, dict) or not all(map(_LAST_NUMBER.search, dialogue)):
        return []
    # A file with sorted keys has turn_10 before turn_2.
    names = sorted(dialogue, key=lambda name: int(_LAST_NUMBER.findall(name)[0]))
    turns = (turn if isinstance(turn, list) else [turn] for turn in map(dialogue.get, names))
    utterances: list[Any] = [utterance for turn in turns for utterance in turn]
    are_records = utterances and all(isinstance(utterance, dict) for utterance in utterances)
    return utterances if are_records and _has_text(utterances[0], options) else []


def _turns_key(record: dict[str, Any], options: ReadOptions) -> str | None:
    """Return the key of a dialogue's utterances, or None if the record is an utterance itself."""
    found = _list_of_records(record, options, depth=1)
    if found and any(isinstance(record.get(name), str) for name in ("text", "utterance")):
        has_speakers = find_header([list(record[found][0])], {}, needs_speaker=True) is not None
        return found if has_speakers else None
    return found or _texts(record, options)


def _list_of_records(record: dict[str, Any], options: ReadOptions, depth: int = 0) -> str | None:
    """Return the key of the list that holds utterances, or dialogues of them."""
    found = [
        name
        for name, value in record.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if _has_text(_cells(value[0], {}), options)
        or _texts(value[0], options)
        or (depth < 1 and _list_of_records(value[0], options, depth + 1))
    ]
    lists = [name for name in found if key(name) not in _PARTS]
    if "words" in found and not (lists or depth):
        return "words" if any("speaker" in name for name in record["words"][0]) else None
    is_by_id = len(lists) > 1 and len(lists) == len(record)
    is_by_id = is_by_id and not any(_TALK.fullmatch(key(name)) for name in lists)
    return None if is_by_id else max(lists, key=lambda name: len(record[name]), default=None)


def _texts(record: dict[str, Any], options: ReadOptions) -> str | None:
    """Return the key of a list of plain texts, as a dialogue has in Hugging Face's exports."""
    for name, value in record.items():
        is_named = _TEXTS.fullmatch(key(name)) or name == options.columns.get("text")
        if is_named and isinstance(value, list) and value and isinstance(value[0], str):
            return name
    return None


def _utterances(
    entry: Any, name: str, place: str, options: ReadOptions, nested: dict[str, None]
) -> Iterator[dict[str, str]]:
    """Yield the cells of an utterance, or of each utterance of a dialogue."""
    record = entry if isinstance(entry, dict) else {"turns": entry}
    if "row_idx" in record and isinstance(record.get("row"), dict):  # Hugging Face's viewer
        record = record["row"]
    record = _with_one_talk(record, options, place)
    if not (_turns_key(record, options) or _has_text(record, options)):
        record = {name: _with_named_parts(value) for name, value in record.items()}
    if (inner := _turns_key(record, options)) is None:
        yield _cells(record, nested)
        return
    lists = {inner: record[inner]}
    if isinstance(record[inner][0], dict):
        turns = [turn if isinstance(turn, dict) else {"text": turn} for turn in record[inner]]
    else:  # Further lists of the same length hold the speakers and the acts.
        lists = {k: v for k, v in record.items() if isinstance(v, list)}
        lists = {k: v for k, v in lists.items() if len(v) == len(record[inner])}
        names = ["text" if k == inner and "text" not in options.columns else k for k in lists]
        turns = [dict(zip(names, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if side := _side_list(record, inner):
        turns, lists[side] = _with_listed_codes(turns, record[side], nested), record[side]
    fields = _cells({k: value for k, value in record.items() if k not in lists}, nested)
    ids = sorted((field for field in fields if _IDS.fullmatch(key(field))), key=len, reverse=True)
    dialogue = {"dialogue": fields.pop(ids[0]) if ids else name}
    for field in [field for field, value in fields.items() if len(value) > _LONGEST_FIELD]:
        nested[field] = None
        del fields[field]
    for turn in turns:
        cells = _cells(turn, nested)
        # A label of the whole dialogue is no act, and its summary is no utterance.
        about = {f"whole {k}" if _is_column(k) or k in cells else k: v for k, v in fields.items()}
        has_ids = any(_IDS.fullmatch(key(field)) and key(field) != "id" for field in cells)
        yield ({} if has_ids or "dialogue" in cells else dialogue) | cells | about


def _with_named_parts(turns: Any) -> Any:
    """Give keys to a list of turns such as `["Ana", "Hello."]` or `{"Ana": "Hello."}`."""
    if not isinstance(turns, list):
        return turns
    pairs = [[*turn, *turn.values()] if isinstance(turn, dict) else turn for turn in turns]
    if not all(isinstance(pair, list) and [*map(type, pair)] == [str, str] for pair in pairs):
        return turns
    speakers, texts = (Column(n, "", [pair[n] for pair in pairs]) for n in (0, 1))
    if speakers.is_speech or len(speakers.values) < 2 or texts.prose <= speakers.prose:
        return turns
    return [{"speaker": speaker, "text": text} for speaker, text in pairs]


def _with_one_talk(record: dict[str, Any], options: ReadOptions, place: str) -> dict[str, Any]:
    """Of several lists of turns, keep those that the user names as the text, in one list."""
    lists = [
        name
        for name, value in record.items()
        if isinstance(value, list) and value and isinstance(value[0], dict)
        if key(name) not in _PARTS
        and find_header([list(value[0])], {}, needs_speaker=True) is not None
    ]
    if named := [name for name in options.columns.get("text", "").split("+") if name in lists]:
        others = {name: value for name, value in record.items() if name not in lists}
        return others | {"turns": [turn for name in named for turn in record[name]]}
    if len(lists) > 1 and not any(_TALK.fullmatch(key(name)) for name in lists):
        choices = [lists[0], "+".join(lists[:2]), lists[1]]
        problem = f"{place}: {', '.join(lists[:20])} each hold a list of turns."
        raise Doubt(problem, *({"text": choice} for choice in choices))
    return record


def _side_list(record: dict[str, Any], turns: str) -> str | None:
    """Return the key of a list beside the turns that holds pairs of a text and its codes."""
    for name, entries in record.items():
        if name == turns or not (_CODES.search(key(name)) and isinstance(entries, list)):
            continue
        if all(isinstance(e, list) and len(e) == 2 and isinstance(e[0], str) for e in entries):
            return name if entries or key(name) == "annotations" else None
    return None


def _with_listed_codes(
    turns: list[dict[str, Any]], pairs: list[list[Any]], nested: dict[str, None]
) -> list[dict[str, Any]]:
    """Give each turn the codes of the next pair with its text. The others are not coded."""
    waiting: dict[str, deque[Any]] = {}
    for text, codes in pairs:
        waiting.setdefault(text.strip(), deque()).append(codes or [])
    coded = []
    for turn in turns:
        texts = (value.strip() for value in turn.values() if isinstance(value, str))
        queue = next(filter(None, map(waiting.get, texts)), None)
        coded.append({**turn, "act": queue.popleft() if queue else "#N/A"})
    if any(waiting.values()):
        nested["codes for texts that no turn has"] = None
    return coded


def _is_column(name: str) -> bool:
    return key(name) in (
        "label",
        "tag",
        "act",
        "text",
        "transcript",
        "content",
        "author",
        *LIKELY["act"],
    )


def _cells(record: dict[str, Any], nested: dict[str, None], depth: int = 0) -> dict[str, str]:
    """Return a record's plain values, and those of objects in it, such as ConvoKit's `meta`."""
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict) and depth < 1 and len(value) <= 50:
            inner = _cells(value, nested, depth + 1)
            if key(name) in ("speaker", "author", "user", "participant"):
                cells[name] = inner.pop("name", "") or inner.pop("id", "")
            is_meta = key(name) in ("meta", "metadata", "row", "data", "annotations")
            for field, cell in inner.items():
                is_free = is_meta and field not in record and field not in cells
                cells[field if is_free else f"{name}.{field}"] = cell
        elif _CODES.search(key(name)) and _is_list_of_codes(value):
            cells[name] = value[0] if len(value) == 1 else json.dumps(value, ensure_ascii=False)
        elif isinstance(value, list) and len(value) <= 20 and _is_flat(dict(enumerate(value))):
            cells[name] = "+".join(map(_text, value))
        elif isinstance(value, dict | list):
            nested[name] = None
        else:
            cells[name] = _text(value)
    return cells


def _is_list_of_codes(value: object) -> TypeGuard[list[str]]:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _text(value: object) -> str:
    return "" if value is None or value != value else str(value)  # NaN differs from itself.
