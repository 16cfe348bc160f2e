"""The Schema-Guided Dialogue format. A slot with a span is a concept."""

from pydantic import BaseModel, ConfigDict

from turnlab.dialogue import Concept, Dialogue, Turn
from turnlab.formats.reading import ReadOptions
from turnlab.formats.templates import template


class _Slot(BaseModel):
    slot: str
    start: int | None = None
    """MultiWOZ 2.2 gives none for a value that is copied from another slot."""
    exclusive_end: int | None = None


class _Frame(BaseModel):
    slots: list[_Slot] = []


class _Turn(BaseModel):
    speaker: str
    utterance: str
    frames: list[_Frame] = []


class _Dialogue(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)

    dialogue_id: str
    turns: list[_Turn]


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """The dialogue of one record."""
    found = _Dialogue.model_validate(record)
    fields = {"id": found.dialogue_id, "turns": list(map(_turn, found.turns))}
    return Dialogue.model_validate((found.model_extra or {}) | fields)


def _turn(turn: _Turn) -> Turn:
    text, role, slots = turn.utterance, turn.speaker.lower(), _slots(turn)
    if role == "system":
        return Turn(speaker=role, role=role, text=text, template=template(text, slots))
    return Turn(speaker=role, role=role, text=text, concepts=slots if turn.frames else None)


def _slots(turn: _Turn) -> list[Concept]:
    """In the order spoken. Of two that overlap in part, the later has a value but no span."""
    spans = {
        (slot.start, slot.exclusive_end, slot.slot)
        for frame in turn.frames
        for slot in frame.slots
        if slot.start is not None and slot.exclusive_end is not None
    }
    slots, last = [], (0, 0)
    for start, end, name in sorted(spans):
        concept = Concept(name=name, value=turn.utterance[start:end].lower())
        if start >= last[1] or (start, end) == last:
            concept, last = concept.replace(start=start, end=end), (start, end)
        slots.append(concept)
    return slots
