"""The Schema-Guided Dialogue format, and ConvLab's unified one: acts with slots, and states."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict

from turnlab.dialogue import SPLITS, Concept, Dialogue, Turn, fold_split
from turnlab.formats.intents import Slot, as_concepts
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.templates import template

_SYSTEM_ACTS = {
    "confirm": "expl-conf",
    "req_more": "reqmore",
    "goodbye": "bye",
    "greet": "welcomemsg",
    "nooffer": "canthelp",
    "recommend": "offer",
}
_USER_ACTS = {
    "request_alts": "reqalts",
    "goodbye": "bye",
    "thank_you": "thankyou",
    "thank": "thankyou",
    "greet": "hello",
}
"""The acts that have another name in DSTC2, whose names an assistant goes by."""
_BACK_END = ("service_call", "service_results", "db_results")


class _Act(NamedTuple):
    name: str
    slot: str = ""
    value: str | None = None
    span: tuple[int, int] | None = None


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Slot(_Record):
    slot: str
    start: int | None = None
    """MultiWOZ 2.2 gives none for a value that is copied from another slot."""
    exclusive_end: int | None = None


class _Action(_Record):
    act: str
    slot: str = ""
    values: list[str] = []


class _State(_Record):
    slot_values: dict[str, list[str]] = {}


class _Frame(_Record):
    service: str = ""
    slots: list[_Slot] = []
    actions: list[_Action] = []
    state: _State | None = None


class _UnifiedAct(_Record):
    intent: str
    slot: str = ""
    value: str | None = None
    start: int | None = None
    end: int | None = None


class _Turn(_Record):
    speaker: str
    utterance: str
    frames: list[_Frame] = []
    dialogue_acts: dict[str, list[_UnifiedAct]] | None = None
    state: dict[str, dict[str, str]] | None = None
    """By domain and slot, in ConvLab's format."""


class _Dialogue(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    dialogue_id: str
    turns: list[_Turn]
    data_split: str = ""


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """Return the dialogue of one record in either format."""
    found, states = _Dialogue.model_validate(record), _States()
    turns = [_turn(turn, states) for turn in found.turns]
    fields: dict[str, Any] = {"id": found.dialogue_id, "turns": turns}
    if found.data_split:
        split = fold_split(found.data_split)
        fields["split" if split in SPLITS else "data_split"] = split
    return Dialogue.model_validate((found.model_extra or {}) | fields)


def note_unread(record: Any, place: str, source: Source) -> None:
    """Note the parts of a record that have no place in a dialogue."""
    parts = [part for turn in record["turns"] for part in (turn, *turn.get("frames", ()))]
    if any(part.get(key) for part in parts for key in _BACK_END):
        source.leave_out("the back end's calls and results", place)


class _States:
    """Joins the states of a dialogue's services into one.

    A slot keeps its plain name, unless an earlier service of the dialogue has a slot of that name.
    """

    def __init__(self) -> None:
        self._owners: dict[str, str] = {}
        self._by_service: dict[str, dict[str, str]] = {}

    def after(self, services: Iterable[tuple[str, dict[str, list[str]]]]) -> dict[str, str]:
        """Take each service's slots, with all spellings of their values, and return the state."""
        for service, slots in services:
            old = self._by_service.get(service, {})
            self._by_service[service] = {
                slot: old[slot] if old.get(slot) in values else values[0]
                for slot, values in slots.items()
                if any(values)
            }
        state = {}
        for service, chosen in self._by_service.items():
            for slot, value in chosen.items():
                is_first = self._owners.setdefault(slot, service) == service
                state[slot if is_first else f"{service}-{slot}"] = value
        return state


def _turn(turn: _Turn, states: _States) -> Turn:
    text, role, acts = turn.utterance, turn.speaker.lower(), list(_acts(turn))
    spans = sorted({(*act.span, act.slot) for act in acts if act.span})
    slots = as_concepts(text, (Slot(start=start, end=end, name=n) for start, end, n in spans))
    said = partial(Turn, speaker=role, role=role, text=text)
    if role == "system":
        concepts = [_concept(_SYSTEM_ACTS, act) for act in acts if act.name]
        return said(template=template(text, slots), concepts=concepts or None)
    # A value that the user gives is a concept of its slot's name, with or without a span.
    spanned, concepts = {slot.name for slot in slots}, slots.copy()
    for act in (a for a in acts if a.name and not (a.name == "inform" and a.slot in spanned)):
        if act.name == "inform" and act.slot and act.value:
            concepts.append(Concept(name=act.slot, value=act.value.lower()))
        else:
            concepts.append(_concept(_USER_ACTS, act))
    is_labelled = turn.frames or turn.dialogue_acts is not None
    user = said(concepts=concepts if is_labelled else None)
    services = [(frame.service, frame.state.slot_values) for frame in turn.frames if frame.state]
    for domain, values in (turn.state or {}).items():
        services.append((domain, {slot: value.split("|") for slot, value in values.items()}))
    return user.replace(state=states.after(services)) if services else user


def _acts(turn: _Turn) -> Iterator[_Act]:
    """Yield a turn's acts. Schema-Guided Dialogue lists the spans apart, so they have no name."""
    for frame in turn.frames:
        for slot in frame.slots:
            if slot.start is not None and slot.exclusive_end is not None:
                yield _Act("", slot.slot, span=(slot.start, slot.exclusive_end))
        for action in frame.actions:
            values: list[Any] = action.values or [None]
            yield from (_Act(action.act.lower(), action.slot, value) for value in values)
    for act in (act for listed in (turn.dialogue_acts or {}).values() for act in listed):
        span = None if act.start is None or act.end is None else (act.start, act.end)
        yield _Act(act.intent.lower(), act.slot, act.value or None, span)


def _concept(names: dict[str, str], act: _Act) -> Concept:
    name = names.get(act.name, act.name)
    return Concept(name=f"{name}-{act.slot}" if act.slot else name, value=act.value)
