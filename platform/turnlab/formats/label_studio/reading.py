"""Reads a task of the JSON export: spans with `Labels` or `ParagraphLabels`, and `Choices`."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from turnlab.dialogue import NO_SPEAKER, Dialogue, SourceRow, Turn
from turnlab.errors import UserError
from turnlab.formats.acts import Recoding
from turnlab.formats.blinding import with_draft_shown, without_implied_marks
from turnlab.formats.coders import majority
from turnlab.formats.intents import Slot, labelled
from turnlab.formats.label_studio.controls import SEGMENT, SOURCE, Controls
from turnlab.formats.label_studio.spans import Span, labelled_turns
from turnlab.formats.label_studio.writing import shown
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.rows import fold
from turnlab.formats.transcripts.speakers import prefixes
from turnlab.labels import ACT

_TEXTS = ("text", "transcript", "utterance", "content")
_IDS = ("dialogue_id", "conversation_id", "call_id", "dialogue", "id")
_NAMES_INTENTS = re.compile(r"intent|(?<![a-z])acts?(?![a-z])", re.IGNORECASE)
_NAMES_SLOTS = re.compile(r"slot|entit|concept|(?<![a-z])ner(?![a-z])", re.IGNORECASE)


class BadTask(Exception):
    """A task that can't be read. The caller adds the file and the entry to the message."""


class _Value(BaseModel):
    start: int
    end: int
    text: str | None = None
    labels: list[str] = []
    paragraphlabels: list[str] = []
    choices: list[str] = []
    start_offset: int = Field(default=0, alias="startOffset")
    end_offset: int = Field(default=0, alias="endOffset")


class _Result(BaseModel):
    type: str = "labels"
    from_name: str = ""
    to_name: str = ""
    value: dict[str, Any] = {}
    score: float | None = None

    @property
    def is_span(self) -> bool:
        """True if it is a span with its labels."""
        return self.type.endswith("labels")


class _Answer(BaseModel):
    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    updated_at: str | None = None
    completed_by: Any = None

    @property
    def coder(self) -> str:
        """An export gives the person's number, or an object with their address."""
        person = self.completed_by
        return str(person.get("email", person.get("id")) if isinstance(person, dict) else person)


class _Task(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    data: dict[str, Any]
    annotations: list[_Answer] = []
    predictions: list[_Answer | int] = []
    """An export may give only their ids."""

    @property
    def submitted(self) -> list[_Answer]:
        """The annotations, with the ground truth or else the newest last."""
        answers = [a for a in self.annotations if a.result and not a.was_cancelled]
        return sorted(answers, key=lambda answer: (answer.ground_truth, answer.updated_at or ""))


class _Choices(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    choices: list[str] = []


def is_task(record: dict[str, Any]) -> bool:
    """Tell whether a JSON object is a task of the full JSON export, or one to import."""
    has_answers = record.keys() & {"annotations", "predictions"}
    return isinstance(record.get("data"), dict) and bool(
        has_answers or record.keys() <= {"id", "data", "meta"}
    )


def refuse_reduced(record: object, place: str) -> None:
    """Refuse a JSON-MIN export with spans. With choices alone, it is read as a table."""
    is_reduced = isinstance(record, dict) and {"annotation_id", "annotator"} <= record.keys()
    values = record if isinstance(record, dict) and is_reduced else {}
    if SOURCE in values or any(isinstance(value, list) for value in values.values()):
        raise UserError(f"{place}: this is Label Studio's JSON-MIN. Export as JSON instead.")


def note_unread(record: object, place: str, source: Source, options: ReadOptions) -> None:
    """Note what `parse` passes over in a task that it has read."""
    if not (submitted := (task := _Task.model_validate(record)).submitted):
        return
    last, controls = submitted[-1], Controls(options)
    read = [*_task_choices(last, controls), *_span_choices(last, controls, SOURCE in task.data)]
    if len(submitted) > 1 and not _task_choices(last, controls):
        source.leave_out("all but one annotation of a task", place)
    known = set(map(id, read))
    for result in last.result:
        control = f"{source.path}[{result.from_name or result.type}]"
        is_read = result.is_span or id(result) in known
        if not is_read and control not in source.left_out.get("controls", []):
            source.leave_out("controls", control)


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    """Return a task's dialogue, labelled by its annotation or else drafted by its predictions."""
    task, controls = _Task.model_validate(record), Controls(options)
    submitted, is_ours = task.submitted, SOURCE in task.data
    answers = submitted or [answer for answer in task.predictions if isinstance(answer, _Answer)]
    results = [r for answer in answers[-1:] for r in answer.result if r.is_span]
    intents = [r for answer in answers[-1:] for r in _task_choices(answer, controls)]
    if submitted and not results and (not intents or is_ours):
        raise BadTask(
            "its annotation has no spans and no one set of choices. "
            "Label with Labels, ParagraphLabels, or Choices that are named intent."
        )
    if isinstance(source := task.data.get(SOURCE), str):
        dialogue = Dialogue.model_validate_json(source)
        if not submitted:
            return without_implied_marks(dialogue)
        text, starts = shown(dialogue)
        if text != task.data.get("text"):
            raise BadTask("its text was changed after turnlab wrote it")
    else:
        text, starts, turns = _foreign(task.data, next((r.to_name for r in results + intents), ""))
        ids = (task.data[key] for key in _IDS if isinstance(task.data.get(key), str | int))
        name = next((str(value) for value in ids if value != text), name)
        simple = {
            k: v for k, v in task.data.items() if isinstance(v, str | int | float) and v != text
        }
        dialogue = Dialogue.model_validate(simple | {"id": name, "turns": turns})
    spans: list[list[Span]] = [[] for _ in starts]
    are_slots = any(
        _NAMES_SLOTS.search(r.from_name) and not controls.dimension(r.from_name, False)
        for r in results
    )
    # Label Studio stores nothing for a task in which no box was ticked.
    unticked = [a for a in task.annotations if not (a.result or a.was_cancelled or is_ours)]
    if not (controls.may_lack(task.data) and len(starts) == 1) or results:
        unticked = []
    has_intent = not is_ours and bool(intents or are_slots or unticked)
    has_codes = controls.has_codes or (is_ours and any(r.from_name == SEGMENT for r in results))
    drawn_spans: Iterable[Span] = (_labelled_span(result, text, starts) for result in results)
    if results and has_codes and not has_intent:
        lacking = [controls.may_lack(task.data, t) if submitted else [] for t in dialogue.turns]
        drawn_spans = _coded_spans(answers[-1], controls, is_ours, lacking, text, starts)
    for span in drawn_spans:
        for number in range(max(bisect_right(starts, span.start) - 1, 0), len(starts)):
            if (offset := starts[number]) >= span.end:
                break
            spans[number].append(span._replace(start=span.start - offset, end=span.end - offset))
    # In a task that turnlab wrote, each turn tells whether it was shown as a draft.
    has_drafts = bool(submitted and task.predictions) and not is_ours
    if has_intent:
        voters, may_lack = [*unticked, *submitted], controls.may_lack(task.data)
        has_drafts |= bool(unticked and task.predictions)

        def vote(answer: _Answer) -> str | None:
            return _vote(answer, controls, may_lack if voters else [])

        dialogue = _with_intent(dialogue, spans, voters or answers[-1:], vote, not voters, options)
        turns = [with_draft_shown(turn) if has_drafts else turn for turn in dialogue.turns]
        return dialogue.replace(turns=turns)
    try:
        turns = [
            with_draft_shown(new) if has_drafts or any(turn.drafts_shown()) else new
            for turn, drawn in zip(dialogue.turns, spans, strict=True)
            for new in labelled_turns(turn, drawn, not submitted)
        ]
    except ValueError as error:
        raise BadTask(f"in dialogue '{dialogue.id}', {error}") from None
    return dialogue.replace(turns=turns)


def _task_choices(answer: _Answer, controls: Controls) -> list[_Result]:
    """Return the choices that label the whole task.

    They are those of the user's dimensions, or else the one named like an intent, or the only one.
    """
    choices = [r for r in answer.result if r.type == "choices" and "start" not in r.value]
    of_spans = [result.from_name for result in answer.result if result.is_span]
    if any(controls.dimension(name, False) for name in of_spans):
        return []
    if of_dimensions := [r for r in choices if controls.dimension(r.from_name, False)]:
        return of_dimensions
    if any(map(_NAMES_INTENTS.search, of_spans)):
        return []
    named = [result for result in choices if _NAMES_INTENTS.search(result.from_name)]
    is_only = len(choices) == 1 and all(map(_NAMES_SLOTS.search, of_spans))
    return named[:1] or (choices if is_only else [])


def _span_choices(answer: _Answer, controls: Controls, is_ours: bool) -> list[_Result]:
    """Return the choices that give a span its codes in a dimension."""
    choices = (r for r in answer.result if r.type == "choices" and "start" in r.value)
    has_segments = is_ours and any(r.is_span and r.from_name == SEGMENT for r in answer.result)
    return [result for result in choices if controls.dimension(result.from_name, has_segments)]


def _vote(answer: _Answer, controls: Controls, may_lack: list[str]) -> str | None:
    """Return the label that an annotation gives the whole task, if any."""
    chosen = [
        (controls.dimension(r.from_name, False) or ACT, _Choices.model_validate(r.value).choices)
        for r in _task_choices(answer, controls)
    ]
    if controls.has_codes:
        return controls.label(chosen, may_lack)
    return "+".join(sorted(chosen[0][1])) if chosen else None


def _coded_spans(
    answer: _Answer,
    controls: Controls,
    is_ours: bool,
    lacking: list[list[str]],
    text: str,
    starts: list[int],
) -> Iterator[Span]:
    """Yield one span for all the labels and choices that have the same characters.

    `lacking` has, for each turn, the dimensions in which no choice says that no code applies.
    """
    regions: dict[tuple[int, int], list[tuple[_Result, _Value]]] = {}
    for result in [
        *(r for r in answer.result if r.is_span),
        *_span_choices(answer, controls, is_ours),
    ]:
        value = _Value.model_validate(result.value)
        regions.setdefault(_extent(value, text, starts), []).append((result, value))
    for (start, end), found in regions.items():
        has_choices, chosen = not all(result.is_span for result, _ in found), []
        for result, value in found:
            codes = value.labels or value.paragraphlabels or value.choices
            dimension = controls.dimension(result.from_name, is_ours)
            if (is_ours and result.from_name == SEGMENT) or (
                has_choices and not dimension and not any(map(controls.is_code, codes))
            ):
                continue  # This label only marks the span.
            chosen.append((dimension or ACT, codes))
        may_lack = lacking[max(bisect_left(starts, end) - 1, 0)] if lacking else []
        yield Span(start, end, controls.label(chosen, may_lack), found[0][0].score)


def _with_intent(
    dialogue: Dialogue,
    spans: list[list[Span]],
    answers: list[_Answer],
    vote: Callable[[_Answer], str | None],
    is_draft: bool,
    options: ReadOptions,
) -> Dialogue:
    """The task's intent is the act of its first turn, and its spans are slots."""
    by_coder = {answer.coder: label for answer in answers if (label := vote(answer)) is not None}
    votes = list(by_coder.values())
    if answers[-1].ground_truth and answers[-1].coder in by_coder:
        votes = [by_coder[answers[-1].coder]]
    intent, turns = majority(votes, Recoding(options.recode)), []
    for number, (turn, drawn) in enumerate(zip(dialogue.turns, spans, strict=True)):
        slots = [
            Slot(start=max(span.start, 0), end=min(span.end, len(turn.text)), name=span.act or "")
            for span in drawn
        ]
        turn = labelled(
            turn, [intent] if intent and not number else [], slots if any(spans) else None
        )
        if len(by_coder) > 1 and not number:
            row = SourceRow(start=0, end=len(turn.text), coders=by_coder)
            turn = turn.replace(source_rows=[row])
        if len(dialogue.turns) == 1 and turn.speaker == NO_SPEAKER:
            turn = turn.replace(speaker="user", role="user")
        turns.append(turn.replace(draft=is_draft and bool(turn.segments or turn.concepts)))
    return dialogue.replace(turns=turns)


def _foreign(data: dict[str, Any], to_name: str) -> tuple[str, list[int], list[Turn]]:
    """Return the text, the turns' offsets and the turns of a task that turnlab didn't write."""
    texts = {key: value for key, value in data.items() if isinstance(value, str | list) and value}
    if not texts:
        raise BadTask("its data has no text")
    lists = (key for key, value in texts.items() if isinstance(value[0], dict))
    longest = max(texts, key=lambda key: len(str(texts[key])))
    content = texts[next(key for key in (*lists, to_name, *_TEXTS, longest) if key in texts)]
    if isinstance(content, str):
        found = list(_spoken_lines(content))
        return content, [start for start, _ in found], [turn for _, turn in found]
    turns = [_paragraph(paragraph) for paragraph in content]
    starts = list(accumulate((len(turn.text) + 1 for turn in turns[:-1]), initial=0))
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
    found = {
        name: fields[key] for name, keys in names.items() for key in keys[::-1] if key in fields
    }
    return Turn.model_validate({"speaker": NO_SPEAKER} | found)


def _spoken_lines(text: str) -> Iterator[tuple[int, Turn]]:
    lines = list(re.finditer(r"[^\r\n]+", text))
    runs: list[tuple[str, int, int]] = []
    for line, prefix in zip(lines, prefixes([line[0] for line in lines]), strict=True):
        if prefix:
            runs.append((prefix.speaker, line.start() + prefix.start, line.end()))
        elif runs and runs[-1][0] != NO_SPEAKER:
            runs[-1] = (*runs[-1][:2], line.end())
        else:
            runs.append((NO_SPEAKER, *line.span()))
    return ((start, Turn(speaker=who, text=text[start:end].rstrip())) for who, start, end in runs)


def _labelled_span(result: _Result, text: str, starts: list[int]) -> Span:
    value = _Value.model_validate(result.value)
    acts = [act.strip() for act in value.labels or value.paragraphlabels]
    if len(acts) != 1:
        raise BadTask(
            f"the span at {value.start} has {len(acts)} labels. If a segment may have several "
            "codes, add --codebook or --takes several."
        )
    return Span(*_extent(value, text, starts), acts[0], result.score)


def _extent(value: _Value, text: str, starts: list[int]) -> tuple[int, int]:
    """Return the offsets of a span in the task's text."""
    ends = [(0, value.start), (0, value.end)]
    if is_paragraphs := bool(
        value.paragraphlabels or ("end_offset" in value.model_fields_set and value.choices)
    ):
        if not 0 <= value.start <= value.end < len(starts):
            raise BadTask(f"a span is in paragraph {value.end}, which it doesn't have")
        ends = [(starts[value.start], value.start_offset), (starts[value.end], value.end_offset)]
    # Depending on the tag and the version, an emoji counts as one character or as two.
    in_units = [first + _characters(text[first : first + count], count) for first, count in ends]
    for start, end in ([first + count for first, count in ends], in_units):
        is_within = 0 <= start <= end <= len(text)
        is_alike = value.text is None or _letters(value.text) == _letters(text[start:end])
        if is_within and (is_alike or (is_paragraphs and value.start < value.end)):
            return start, end
    raise BadTask(f"the span at {value.start} doesn't match the task's text")


def _characters(text: str, units: int) -> int:
    """Count the characters in a text's first units of UTF-16."""
    return len(text.encode("utf-16-le")[: 2 * units].decode("utf-16-le", "ignore"))


def _letters(text: str) -> str:
    """Remove white space, also the `\\n` that stands for a line break in a span's text."""
    return re.sub(r"\\n|\s", "", text)
