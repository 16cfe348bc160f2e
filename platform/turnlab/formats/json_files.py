"""JSON and JSON Lines. Many formats share those endings, so each record's keys tell which."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pydantic_core import from_json

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats import chat, intents, messengers, sgd, tools
from turnlab.formats.blinding import without_implied_marks
from turnlab.formats.label_studio import reading as label_studio
from turnlab.formats.reading import Located, ReadOptions, Source, at, text_lines, whole_text
from turnlab.formats.tables import json_rows
from turnlab.formats.tables.advice import with_advice
from turnlab.formats.transcripts import recognisers

DEEPEST = 200
"""The limit of pydantic's parser."""
_ACT_KEYS = ("act", "dialogue_act", "dialog_act", "da", "intent", "label")


class _Layout(NamedTuple):
    name: str
    fits: Callable[[dict[str, Any]], object]
    parse: Callable[[Any, str, ReadOptions], Dialogue]
    note_unread: Callable[[Any, str, Source], None] | None = None
    """Notes for the summary what `parse` left out of a record at a place."""


def _entries_have(record: dict[str, Any], name: str, *keys: str) -> bool:
    """Whether the record has a list of that name, whose first entry, if any, has these keys."""
    if not isinstance(entries := record.get(name), list):
        return False
    return all(isinstance(entry, dict) and entry.keys() >= {*keys} for entry in entries[:1])


def _is_dialogue(record: dict[str, Any]) -> bool:
    return "id" in record and _entries_have(record, "turns", "speaker", "text")


def _is_schema_guided(record: dict[str, Any]) -> bool:
    """Turns with an act of their own are a table's rows instead."""
    if "dialogue_id" not in record or not _entries_have(record, "turns", "speaker", "utterance"):
        return False
    return not any(_has_act(turn) for turn in record["turns"][:1])


def _is_unified(record: dict[str, Any]) -> bool:
    return "data_split" in record and _is_schema_guided(record)


def _has_act(turn: dict[str, Any]) -> bool:
    return any(isinstance(turn.get(name), str) for name in _ACT_KEYS)


def _dialogue(record: Any, name: str, options: ReadOptions) -> Dialogue:
    return without_implied_marks(Dialogue.model_validate(record))


def _whisper(record: Any, name: str, options: ReadOptions) -> Dialogue:
    return recognisers.to_dialogue(recognisers.whisper(record), name, options)


def _recognised(tool: tools.Tool, record: Any, name: str, options: ReadOptions) -> Dialogue:
    return recognisers.to_dialogue(recognisers.rows_of(tool, record), name, options)


_LAYOUTS = (
    _Layout("a dialogue file", _is_dialogue, _dialogue),
    _Layout("ConvLab's unified format", _is_unified, sgd.parse, sgd.note_unread),
    _Layout("Schema-Guided Dialogue", _is_schema_guided, sgd.parse, sgd.note_unread),
    _Layout("chats", chat.is_chat, chat.parse, chat.note_unread),
    _Layout("Label Studio's export", label_studio.is_task, label_studio.parse),
    _Layout("the JSON of Whisper", recognisers.is_whisper, _whisper),
    *(
        _Layout(
            f"the JSON of {tool.name}",
            tool.wrote,
            partial(_recognised, tool),
            partial(recognisers.note_unread, tool),
        )
        for tool in tools.RECOGNISERS
    ),
    _Layout("utterances with intents", intents.is_utterance, intents.parse),
)
_WRAPPERS = ("response", "result", "data")
"""Keys under which an API or a script puts a recogniser's whole answer."""


@with_advice
def read_lines(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of JSON Lines, with a dialogue or an utterance a line."""

    def entries() -> Iterator[tuple[str, str, Any]]:
        for number, line in enumerate(text_lines(source.path, options.encoding), start=1):
            if line := line.lstrip("\ufeff").strip():
                place = f"{source.path}:{number}"
                try:
                    record = from_json(line)
                except ValueError as error:
                    problem = _problem(error).replace("line 1 column", "column")
                    raise UserError(
                        f"{place}: {problem}. Each line holds one whole dialogue or utterance, "
                        "as a JSON object. For JSON that runs over lines, add --format json."
                    ) from None
                yield place, f"{source.name}-{number}", record

    return _read(entries, source, options)


@with_advice
def read_document(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield the dialogues of a file that is one JSON value."""
    if source.is_in_folder and messengers.describes_slack(source.path):
        source.leave_out("files that describe a Slack export", source.path)
        return iter([])
    try:
        content = from_json(whole_text(source.path, options.encoding))
    except UserError:
        raise
    except ValueError as error:
        if "trailing characters" not in str(error):
            raise UserError(f"{source.path}: {_problem(error)}") from None
        return read_lines(source, options)
    first = content[0] if isinstance(content, list) and content else None
    if isinstance(first, dict) and "service_name" in first:
        source.leave_out("schemas of Schema-Guided Dialogue", source.path)
        return iter([])
    if isinstance(content, dict) and content.keys() >= {"domains", "intents", "state"}:
        source.leave_out("ontologies of ConvLab", source.path)
        return iter([])
    if tool := _messenger_of(export := {"messages": content} if first else content, options):
        return messengers.read(tool, export, source, options)
    if _layout_of(whole := _as_one_record(content)):
        return _read(lambda: iter([(str(source.path), source.name, whole)]), source, options)
    if isinstance(content, dict) and isinstance(rasa := content.get("rasa_nlu_data"), dict):
        examples = rasa.get("common_examples")
        if rasa.get("regex_features") or rasa.get("lookup_tables"):
            source.leave_out("patterns and lookup tables", source.path)
        with at(str(source.path)):
            examples = intents.with_synonyms(examples, rasa.get("entity_synonyms"))
        examples = examples if isinstance(examples, list) else []
        content = [{"entities": []} | e if isinstance(e, dict) else e for e in examples]
    entries = [
        (f"{source.path}{where}", f"{source.name}-{number}", entry)
        for number, (where, entry) in enumerate(json_rows.unwrap(content, options), start=1)
    ]
    return _read(lambda: iter(entries), source, options)


def _messenger_of(export: Any, options: ReadOptions) -> tools.Tool | None:
    """An export to which someone has added codes is a table instead."""
    if not isinstance(export, dict) or options.columns.get("act"):
        return None
    tool = next((tool for tool in tools.MESSENGERS if tool.wrote(export)), None)
    messages = tool and tools.select("messages[?type(@) == 'object']", export)
    return None if any(map(_has_act, messages or [])) else tool


def _as_one_record(content: Any) -> Any:
    """Wrap a bare list of messages or cues, and unwrap an API's answer, as the layouts expect."""
    if isinstance(content, list) and content and isinstance(content[0], dict):
        if content[0].keys() >= {"start", "end", "text"}:
            return {"segments": content}
        if "alternatives" in content[0]:
            return {"results": content}
        is_one_chat = not any("conv" in name or "dialog" in name for name in content[0])
        return {"messages": content} if is_one_chat else content
    if isinstance(content, dict) and not _layout_of(content):
        return next((content[k] for k in _WRAPPERS if _layout_of(content.get(k))), content)
    return content


def _layout_of(record: Any) -> _Layout | None:
    fitting = (layout for layout in _LAYOUTS if isinstance(record, dict) and layout.fits(record))
    return next(fitting, None)


def _read(
    entries: Callable[[], Iterator[tuple[str, str, Any]]], source: Source, options: ReadOptions
) -> Iterator[Located]:
    """`entries` gives each record's place, its id if it has none, and the record."""
    layout = None
    for place, name, record in entries():
        # After the first record, the message says what a record of that layout lacks.
        if not (layout := _layout_of(record) or layout):
            label_studio.refuse_reduced(record, place)
            yield from json_rows.read(lambda: ((p, r) for p, _, r in entries()), source, options)
            return
        if not isinstance(record, dict):
            raise json_rows.unknown_shape(place, record)
        source.layout = layout.name
        try:
            with at(place):
                dialogue = layout.parse(record, name, options)
        except label_studio.BadTask as error:
            raise UserError(f"{place}: {error}") from None
        is_unlabelled = layout.parse is _dialogue and not any(dialogue.acts())
        if is_unlabelled and not source.remarks and any(map(_has_act, record["turns"])):
            source.remarks.append("In this format a turn's act is read only from its 'segments'.")
        if layout.parse is label_studio.parse:  # The codebook decides which controls are read.
            label_studio.note_unread(record, place, source, options)
        elif layout.note_unread:
            layout.note_unread(record, place, source)
        yield Located(place, dialogue)


def _problem(error: ValueError) -> str:
    limit = f"JSON nests at most {DEEPEST} deep"
    return f"Invalid JSON: {error}".replace("Invalid JSON: recursion limit exceeded", limit)
