"""JSON and JSON Lines. Several formats share those endings, so each record's keys tell which."""

from collections.abc import Callable, Iterator
from typing import Any

from pydantic_core import from_json

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import chat, sgd, whisper
from turnlab.formats.label_studio import reading as label_studio
from turnlab.formats.reading import Located, ReadOptions, Source, at, text_lines, whole_text

DEEPEST = 200
"""The limit of pydantic's parser."""
_Parser = Callable[[Any, str, ReadOptions], Dialogue]


def _dialogue(record: Any, name: str, options: ReadOptions) -> Dialogue:
    return Dialogue.model_validate(record)


_BY_KEYS: dict[tuple[str, ...], _Parser] = {
    ("id", "turns"): _dialogue,
    ("dialogue_id", "turns"): sgd.parse,
    ("messages",): chat.parse,
    ("data",): label_studio.parse,
    ("segments",): whisper.parse,
    # For a message that says what it lacks.
    ("turns",): _dialogue,
    ("id",): _dialogue,
}
_KINDS = (
    "one whole dialogue ('id' and 'turns'), a chat ('messages'), a Whisper transcript "
    "('segments'), a task of Label Studio's full JSON export ('data') or a Schema-Guided dialogue"
)


def read_lines(source: Source, options: ReadOptions) -> Iterator[Located]:
    for number, line in enumerate(text_lines(source.path, options.encoding), start=1):
        if line := line.lstrip("\ufeff").strip():
            place = f"{source.path}:{number}"
            try:
                record = from_json(line)
            except ValueError as error:
                problem = _problem(error).replace("line 1 column", "column")
                raise UserError(
                    f"{place}: {problem}. Each line holds one whole dialogue, as a JSON object."
                ) from None
            yield _parse(record, place, f"{source.name}-{number}", options)


def read_document(source: Source, options: ReadOptions) -> Iterator[Located]:
    try:
        content = from_json(whole_text(source.path, options.encoding))
    except UserError:
        raise
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise UserError(f"{source.path}: {_problem(error)}") from None
        yield from read_lines(source, options)
        return
    keys = (
        content[0] if isinstance(content, list) and content and isinstance(content[0], dict) else {}
    )
    if "service_name" in keys:  # The schema that lies beside Schema-Guided dialogues.
        return
    if {"role", "content"} <= {*keys}:
        content = {"messages": content}
    elif {"start", "end", "text"} <= {*keys}:
        content = {"segments": content}
    if not isinstance(content, list):
        yield _parse(content, str(source.path), source.name, options)
        return
    for number, record in enumerate(content, start=1):
        yield _parse(record, f"{source.path}, entry {number}", f"{source.name}-{number}", options)


def _parse(record: Any, place: str, name: str, options: ReadOptions) -> Located:
    if isinstance(record, dict):
        if {"annotation_id", "annotator"} <= record.keys():
            raise UserError(f"{place}: this is Label Studio's JSON-MIN. Export as JSON instead.")
        for keys, parse in _BY_KEYS.items():
            if all(key in record for key in keys):
                try:
                    with at(place):
                        return Located(place, parse(record, name, options))
                except label_studio.BadTask as error:
                    raise UserError(f"{place}: {error}") from None
    raise UserError(f"{place}: this isn't {_KINDS}")


def _problem(error: ValueError) -> str:
    limit = f"JSON nests at most {DEEPEST} deep"
    return f"Invalid JSON: {error}".replace("Invalid JSON: recursion limit exceeded", limit)
