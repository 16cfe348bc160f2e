"""Reads a task of the JSON export: spans with `Labels` on a text, or with `ParagraphLabels`."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from turnlab.dialogue import Dialogue, Turn
from turnlab.formats.label_studio.spans import Span, labelled_turns
from turnlab.formats.label_studio.writing import SOURCE, shown
from turnlab.formats.reading import ReadOptions
from turnlab.formats.rows import NO_SPEAKER, fold
from turnlab.formats.speaker_lines import prefixes

_TEXTS = ("text", "transcript", "utterance", "content")
_IDS = ("dialogue_id", "conversation_id", "call_id", "dialogue", "id")


class BadTask(Exception):
    """The caller knows the file and the entry."""


class _Value(BaseModel):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = []
    paragraphlabels: list[str] = []
    start_offset: int = Field(default=0, alias="startOffset")
    end_offset: int = Field(default=0, alias="endOffset")


class _Result(BaseModel):
    type: str = "labels"
    to_name: str = ""
    value: dict[str, Any] = {}
    score: float | None = None


class _Answer(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None


class _Task(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    data: dict[str, Any]
    annotations: list[_Answer] = []
    predictions: list[_Answer | int] = []
    """An export may give only their ids."""


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """A submitted annotation checks the whole dialogue. Predictions alone are drafts."""
    task = _Task.model_validate(record)
    submitted = [own for own in task.annotations if own.result and not own.was_cancelled]
    submitted.sort(key=lambda own: (own.ground_truth, own.updated_at or ""))
    answers = submitted or [own for own in task.predictions if isinstance(own, _Answer)]
    results = [r for own in answers[-1:] for r in own.result if r.type.endswith("labels")]
    if submitted and not results:
        raise BadTask("its annotation has no spans. Label with Labels or ParagraphLabels.")
    if isinstance(source := task.data.get(SOURCE), str):
        dialogue = Dialogue.model_validate_json(source)
        if not submitted:
            return dialogue
        text, starts = shown(dialogue)
        if text != task.data.get("text"):
            raise BadTask("its text was changed after turnlab wrote it")
    else:
        text, starts, turns = _foreign(task.data, results[0].to_name if results else "")
        ids = (task.data[key] for key in _IDS if isinstance(task.data.get(key), str | int))
        own = next((str(value) for value in ids if value != text), name)
        simple = {
            k: v for k, v in task.data.items() if isinstance(v, str | int | float) and v != text
        }
        dialogue = Dialogue.model_validate(simple | {"id": own, "turns": turns})
    spans: list[list[Span]] = [[] for _ in starts]
    for result in results:
        span = _span(result, text, starts)
        for number in range(max(bisect_right(starts, span.start) - 1, 0), len(starts)):
            if (offset := starts[number]) >= span.end:
                break
            spans[number].append(span._replace(start=span.start - offset, end=span.end - offset))
    try:
        pairs = zip(dialogue.turns, spans, strict=True)
        turns = [t for turn, own in pairs for t in labelled_turns(turn, own, not submitted)]
    except ValueError as error:
        raise BadTask(f"in dialogue '{dialogue.id}', {error}") from None
    return dialogue.replace(turns=turns)


def _foreign(data: dict[str, Any], to_name: str) -> tuple[str, list[int], list[Turn]]:
    """A task that turnlab didn't write: its text, where each turn starts, and the turns."""
    texts = {key: value for key, value in data.items() if isinstance(value, str | list) and value}
    if not texts:
        raise BadTask("its data has no text")
    lists = (key for key, value in texts.items() if isinstance(value[0], dict))
    longest = max(texts, key=lambda key: len(str(texts[key])))
    content = texts[next(key for key in (*lists, to_name, *_TEXTS, longest) if key in texts)]
    if isinstance(content, str):
        found = list(_spoken_lines(content))
        return content, [start for start, _ in found], [turn for _, turn in found]
    turns = [_paragraph(own) for own in content]
    starts, reached = [], 0
    for turn in turns:
        starts.append(reached)
        reached += len(turn.text) + 1
    return "\n".join(turn.text for turn in turns), starts, turns


def _paragraph(paragraph: object) -> Turn:
    fields = {fold(k): v for k, v in paragraph.items()} if isinstance(paragraph, dict) else {}
    names = {
        "speaker": ("author", "speaker", "name", "role"),
        "text": ("text", "content", "utterance"),
        "role": ("role",),
        "start_time": ("start",),
        "end_time": ("end",),
    }
    own = {name: fields[key] for name, keys in names.items() for key in keys[::-1] if key in fields}
    return Turn.model_validate({"speaker": NO_SPEAKER} | own)


def _spoken_lines(text: str) -> Iterator[tuple[int, Turn]]:
    lines = list(re.finditer(r"[^\r\n]+", text))
    runs: list[tuple[str, int, int]] = []
    for line, prefix in zip(lines, prefixes([line[0] for line in lines]), strict=True):
        if prefix:
            runs.append((prefix.speaker, line.start() + prefix.end, line.end()))
        elif runs and runs[-1][0] != NO_SPEAKER:
            runs[-1] = (*runs[-1][:2], line.end())
        else:
            runs.append((NO_SPEAKER, *line.span()))
    return ((start, Turn(speaker=who, text=text[start:end].rstrip())) for who, start, end in runs)


def _span(result: _Result, text: str, starts: list[int]) -> Span:
    value = _Value.model_validate(result.value)
    acts = [act.strip() for act in value.labels or value.paragraphlabels]
    if len(acts) != 1:
        raise BadTask(f"the span at {value.start} has {len(acts)} labels, and a segment has one")
    ends = [(0, value.start), (0, value.end)]
    if value.paragraphlabels:
        if not 0 <= value.start <= value.end < len(starts):
            raise BadTask(f"a span is in paragraph {value.end}, which it doesn't have")
        ends = [(starts[value.start], value.start_offset), (starts[value.end], value.end_offset)]
    # Depending on the tag and the version, an emoji counts as one character or as two.
    for count in (_characters, _code_units):
        start, end = (count(text, *own) for own in ends)
        is_within = 0 <= start <= end <= len(text)
        is_alike = value.text is None or _letters(value.text) == _letters(text[start:end])
        if is_within and (is_alike or (value.paragraphlabels and value.start < value.end)):
            return Span(start, end, acts[0], result.score)
    raise BadTask(f"the span at {value.start} doesn't match the task's text")


def _characters(text: str, first: int, count: int) -> int:
    return first + count


def _code_units(text: str, first: int, count: int) -> int:
    units = text[first : first + count].encode("utf-16-le")[: 2 * count]
    return first + len(units.decode("utf-16-le", "ignore"))


def _letters(text: str) -> str:
    """A span's copy of its text spells a line break with a backslash."""
    return re.sub(r"\\n|\s", "", text)
