"""Single utterances with an intent and slots, as Rasa and doccano hold them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import yaml
from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter, model_validator

from turnlab.dialogue import Concept, Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.formats.reading import (
    Located,
    ReadOptions,
    Source,
    at,
    invalid_yaml,
    split_lines,
    whole_text,
)

# `[Lyon](city)`, `[Lyon](city:value)`, or the words and then a JSON object or a list of them.
_RASA_SLOT = re.compile(
    r"\[(?P<words>[^\[\]]++)\]"
    r"(?:\((?P<name>[^:()]++)(?::(?P<value>[^()]++))?\)|(?P<json>\{[^{}]++\}|\[\s*+\{[^\[\]]++\]))"
)
_FASTTEXT_LABEL = re.compile(r"__label__(\S+)")
_DOCCANO_KEYS = {"id", "text", "data", "cats", "label", "labels", "entities", "relations"}
_DOCCANO_KEYS |= {"comments", "Comments", "meta", "metadata", "intent"}


class Slot(BaseModel):
    """A slot, as `[start, end, name]` or under the keys of Rasa or doccano."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    start: int = Field(0, validation_alias=AliasChoices("start", "start_offset"))
    end: int = Field(0, validation_alias=AliasChoices("end", "end_offset"))
    name: str = Field(validation_alias=AliasChoices("entity", "label", "name"))
    value: str | bool | None = None
    role: str | None = None
    group: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _name_parts(cls, slot: object) -> object:
        if isinstance(slot, list):
            return dict(zip(("start", "end", "name"), slot, strict=False))
        return slot


class _Utterance(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    text: str = Field(validation_alias=AliasChoices("text", "data"))
    intent: str | None = None
    cats: list[str] = []
    labels: list[str | Slot] = Field([], validation_alias=AliasChoices("label", "labels"))
    entities: list[Slot] | None = None


class _Example(BaseModel):
    text: str


class _Block(BaseModel):
    intent: str | None = None
    synonym: str | None = None
    examples: str | list[_Example] = ""


class _Synonyms(BaseModel):
    value: str
    synonyms: list[str]


_SLOTS = TypeAdapter[Slot | list[Slot]](Slot | list[Slot])


def labelled(turn: Turn, intents: Iterable[str], slots: Iterable[Slot] | None) -> Turn:
    """Return the turn with its intents, joined by `+`, as its act, and its slots as concepts."""
    text, act = turn.text, "+".join(sorted(filter(None, map(str.strip, intents))))
    fields: dict[str, Any] = {}
    if act and text.strip():
        start, end = len(text) - len(text.lstrip()), len(text.rstrip())
        fields["segments"] = [Segment(start=start, end=end, act=act)]
    if slots is not None:
        fields["concepts"] = as_concepts(text, slots)
    return Turn.model_validate(dict(turn) | fields)


def as_concepts(text: str, slots: Iterable[Slot]) -> list[Concept]:
    """Return the slots in the order spoken. Of two that overlap in part, the later has no span."""
    concepts, last = [], (0, 0)
    for slot in sorted(slots, key=lambda slot: (slot.start, slot.end)):
        value = text[slot.start : slot.end].lower() if slot.value is None else str(slot.value)
        name = f"{slot.name}.{slot.role}" if slot.role else slot.name
        concept, span = Concept(name=name, value=value or None), (slot.start, slot.end)
        if slot.end and (slot.start >= last[1] or span == last):
            concept, last = concept.replace(start=slot.start, end=slot.end), span
        concepts.append(concept)
    return concepts


def is_utterance(record: dict[str, Any]) -> bool:
    """Whether a JSON object is an utterance of doccano's export, or an example of Rasa's."""
    has_text = isinstance(record.get("text", record.get("data")), str)
    lists = [record[name] for name in ("cats", "entities") if name in record]
    if record.keys() <= _DOCCANO_KEYS:  # With the user's own keys, labels alone are a table's.
        lists += [record[name] for name in ("label", "labels") if name in record]
    has_speaker = any("speaker" in name.lower() or name == "role" for name in record)
    return has_text and not has_speaker and any(isinstance(found, list) for found in lists)


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """Read a single utterance of doccano's export or of Rasa's JSON."""
    found = _Utterance.model_validate(record)
    intents = [found.intent or "", *found.cats, *(x for x in found.labels if isinstance(x, str))]
    spans = [label for label in found.labels if isinstance(label, Slot)]
    return _dialogue(name, found.text, intents, spans or found.entities)


def with_synonyms(examples: Any, listed: Any) -> Any:
    """Apply the `entity_synonyms` of Rasa's JSON to its examples."""
    groups = TypeAdapter(list[_Synonyms]).validate_python(listed or [])
    if not (synonyms := {word.lower(): group.value for group in groups for word in group.synonyms}):
        return examples
    found = TypeAdapter(list[_Utterance]).validate_python(examples)
    return [
        example
        | {"entities": [_with_synonym(slot, said.text, synonyms) for slot in said.entities or []]}
        for example, said in zip(examples, found, strict=True)
    ]


def _with_synonym(slot: Slot, text: str, synonyms: dict[str, str]) -> Slot:
    said = text[slot.start : slot.end] if slot.value is None else str(slot.value)
    return slot.model_copy(update={"value": synonyms.get(said.lower(), slot.value)})


def read_fasttext(lines: list[str], source: Source) -> Iterator[Located]:
    """Read lines such as `__label__greet hello`, which doccano exports as text."""
    source.layout = "utterances with intents"
    for number, line in enumerate(lines, start=1):
        if text := _FASTTEXT_LABEL.sub("", line).strip():
            with at(place := f"{source.path}:{number}"):
                name, intents = f"{source.name}-{number}", _FASTTEXT_LABEL.findall(line)
                dialogue = _dialogue(name, text, intents, None)
            yield Located(place, dialogue)
        elif line.strip():
            source.leave_out("lines without words", f"{source.path}:{number}")


def read_rasa_yaml(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read the examples of the intents under `nlu`. A folder's other YAML files are left out."""
    text = "\n".join(split_lines(whole_text(source.path, options.encoding)))
    if not re.search(r"""^["']?nlu["']?:""", text, re.MULTILINE):
        if not source.is_in_folder:
            raise UserError(f"{source.path}:1: no key 'nlu', below which Rasa has its examples")
        source.leave_out("YAML files without Rasa's 'nlu'", source.path)
        return
    examples, synonyms = [], dict[str, str]()
    for place, block in _rasa_blocks(text, source):
        if block.synonym is not None and isinstance(block.examples, str):
            for line in block.examples.lower().splitlines():
                synonyms[line.strip().removeprefix("-").strip()] = block.synonym
        elif block.intent is None:
            source.leave_out("patterns and lookup tables", place)
        elif isinstance(block.examples, list):
            examples += [(place, block.intent, e.text.strip()) for e in block.examples]
        else:
            for line in filter(None, map(str.strip, block.examples.splitlines())):
                if line.startswith("-"):
                    examples.append((place, block.intent, line[1:].strip()))
                else:  # Rasa skips them too.
                    source.leave_out("examples without a dash", place)
    source.layout = "Rasa's YAML"
    has_slots = any(_RASA_SLOT.search(example) for *_, example in examples)
    for number, (place, intent, example) in enumerate(examples, start=1):
        with at(place):
            words, slots = _without_markup(example)
            slots = [_with_synonym(slot, words, synonyms) for slot in slots]
            if any(slot.group for slot in slots):
                source.leave_out("groups of entities", place)
            name = f"{source.name}-{number}"
            dialogue = _dialogue(name, words, [intent], slots if has_slots else None)
        yield Located(place, dialogue)


def _rasa_blocks(text: str, source: Source) -> Iterator[tuple[str, _Block]]:
    # Only text is loaded, so that the intents `yes` and `no` stay words.
    try:
        loader = yaml.BaseLoader(text.replace("\t", "    "))
        top: Any = loader.get_single_node()
        is_mapping = isinstance(top, yaml.MappingNode)
        entries = [v for k, v in top.value if k.value == "nlu"] if is_mapping else []
        nodes = [node for entry in entries if entry.id == "sequence" for node in entry.value]
        blocks = [(node, loader.construct_object(node, deep=True)) for node in dict.fromkeys(nodes)]
    except (yaml.YAMLError, RecursionError) as error:
        raise invalid_yaml(source.path, error) from None
    for node, block in blocks:
        with at(place := f"{source.path}:{node.start_mark.line + 1}"):
            yield place, _Block.model_validate(block)


def _without_markup(example: str) -> tuple[str, list[Slot]]:
    slots, removed = [], 0
    for match in _RASA_SLOT.finditer(example):
        start, words = match.start() - removed, match["words"]
        if match["json"]:
            found = _SLOTS.validate_json(match["json"])
        else:
            found = Slot.model_validate({"name": match["name"], "value": match["value"]})
        for slot in found if isinstance(found, list) else [found]:
            slots.append(slot.model_copy(update={"start": start, "end": start + len(words)}))
        removed += len(match[0]) - len(words)
    return _RASA_SLOT.sub(lambda match: match["words"], example), slots


def _dialogue(name: str, text: str, intents: list[str], slots: list[Slot] | None) -> Dialogue:
    turn = Turn(speaker="user", role="user", text=text)
    return Dialogue(id=name, turns=[labelled(turn, intents, slots)])
