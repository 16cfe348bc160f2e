"""A task says which field a model fills, where it is asked, and how answers are checked and scored.

Views, jobs, the report and the server ask the task, so a user's own needs no edit of the platform.
docs/extending.md adds one.
"""

import ast
import inspect
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Literal, Self

from turnlab.dialogue import MOST_LABELS, Concept, Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.labels import codes_of, is_composite, label_of
from turnlab.metrics import formulas
from turnlab.metrics.acts import ActMetric, ActOrderMetric, GivenSegmentsMetric, scored_segments
from turnlab.metrics.calls import CallMetric
from turnlab.metrics.concepts import ConceptMetric, scored_concepts
from turnlab.metrics.metric import Metric, Score
from turnlab.metrics.response import ResponseMetric, scored_tokens
from turnlab.metrics.state import StateMetric
from turnlab.text.tokens import has_unspaced_script

__all__ = ["BUILT_IN", "SHIPPED", "Metric", "Score", "Task", "Unit", "all_tasks"]

Unit = Turn | Dialogue
"""The unit that gets one answer: a turn or a dialogue."""
_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")
_NOT_A_DRAFT = ("", "no", "n", "false", "0")


class Task(str):
    """A kind of answer that models give. As a string, a task is its name.

    A subclass sets `metric`, and perhaps `per`, `parse` and `is_asked`. Its labels stand in the
    field or column of the task's name, and a model's draft is marked by `NAME_is_draft`.
    """

    ACTS: ClassVar["Acts"]
    CONCEPTS: ClassVar["Task"]
    RESPONSE: ClassVar["Task"]
    STATE: ClassVar["Task"]
    SIMULATION: ClassVar["Simulation"]

    metric: Metric
    per: Literal["turn", "dialogue"] = "turn"
    has_own_labels = True
    """False if its labels follow from the transcript, so that nobody has to write them."""
    is_drafted = True
    """False if it is only scored, so that `predict` gives no answers for it."""

    def __new__(cls, name: str) -> Self:
        task = super().__new__(cls, name)
        task._check_definition()
        return task

    def parse(self, value: Any) -> Any:
        """Return a label or an answer in its proper type, or raise ValueError if it is invalid.

        A label from a table arrives as text. The result must be a JSON value.
        """
        return value

    def is_asked(self, unit: Any) -> bool:
        """Tell whether a model answers this turn or dialogue."""
        return True

    def asks(self, unit: Any) -> bool:
        """Apply `is_asked`. A view holds the outcome, as it may lack the fields that decide it."""
        noted = (unit.model_extra or {}).get(self.asked_field)
        return noted if isinstance(noted, bool) else self.is_asked(unit)

    # Where the labels and answers stand.

    @cached_property
    def field(self) -> str:
        """The field that holds the answer."""
        return str(self)

    @cached_property
    def asked_field(self) -> str:
        """The field of a view that says whether the unit is asked."""
        return f"{self.field}_is_asked"

    @property
    def needs(self) -> str:
        """What to add to a corpus that lacks this task's labels."""
        return f"give {self.per}s the field '{self.field}', or a table a column of that name"

    def remedy(self, dialogues: Sequence[Dialogue]) -> str:
        """Say what to do about these dialogues, which lack this task's labels."""
        return self.needs

    @property
    def how_to_check(self) -> str:
        """How a person marks a draft as checked."""
        return f"set their '{self.field}_is_draft' to no"

    def units(self, dialogue: Dialogue) -> Sequence[Unit]:
        """Return the turns of a dialogue or, for a task per dialogue, the dialogue itself."""
        return dialogue.turns if self.per == "turn" else [dialogue]

    def with_units(self, dialogue: Dialogue, units: Sequence[Any]) -> Dialogue:
        """Return the dialogue with changed copies of its `units`."""
        return dialogue.replace(turns=list(units)) if self.per == "turn" else units[0]

    def place(self, dialogue: Dialogue, position: int) -> str:
        """Name one of a dialogue's units in a message."""
        return f"turn {position + 1} of " * (self.per == "turn") + f"dialogue '{dialogue.id}'"

    def has_text(self, unit: Unit) -> bool:
        return any(turn.text.strip() for turn in unit.all_turns)

    def answer(self, unit: Any) -> Any:
        """Return a unit's label or draft, or None. An invalid one raises ValueError."""
        values = []
        for written in unit.own_values(self.field):
            try:
                values.append(self.parse(written))
            except (ValueError, TypeError) as error:
                raise ValueError(f"{str(written)[:50]!r} was refused: {error}") from None
        if any(value != values[0] for value in values):
            raise ValueError("its rows have different values")
        return values[0] if values else None

    def is_answered(self, unit: Any) -> bool:
        """Tell whether the unit has an answer, be it a person's or a model's."""
        return bool(unit.own_values(self.field))

    def is_draft(self, unit: Any) -> bool:
        """Tell whether a model gave the answer, and no person has accepted it in any row."""
        marks = unit.own_values(f"{self.field}_is_draft")
        return bool(marks) and all(str(m).strip().lower() not in _NOT_A_DRAFT for m in marks)

    def with_answer(self, unit: Any, answer: Any, is_draft: bool) -> Any:
        """Return a copy of the unit with this answer, or without any if it is None."""
        mark = "yes" if is_draft and answer is not None else None
        return unit.with_own_values({self.field: answer, f"{self.field}_is_draft": mark})

    def with_answer_of(self, unit: Any, answered: Any, is_draft: bool) -> Any:
        """Return a copy of the unit with the answer that a model gave in its view."""
        return self.with_answer(unit, self.answer(answered), is_draft)

    def without_answer(self, unit: Any, keep_boundaries: bool = False) -> Any:
        """Return the unit without its answer. `keep_boundaries` keeps where any segments are."""
        return self.with_answer(unit, None, False) if self.is_answered(unit) else unit

    def takes_answer(self, unit: Any) -> bool:
        """Tell whether a model's answer for this unit is kept."""
        return self.asks(unit) and not self.is_answered(unit)

    def may_redraft(self, unit: Any) -> bool:
        """Tell whether a new draft may replace the unit's answer."""
        return self.is_draft(unit)

    def targets(self, dialogue: Dialogue) -> Iterator[int]:
        """Yield the positions of the units to learn from and to score on, which aren't drafts."""
        for position, unit in enumerate(self.units(dialogue)):
            if self.asks(unit) and self.is_answered(unit) and not self.is_draft(unit):
                yield position

    def is_labelled(self, dialogue: Dialogue) -> bool:
        """Tell whether the dialogue has anything to learn."""
        return next(self.targets(dialogue), None) is not None

    # What a model is shown.

    def unanswered(self, unit: Any) -> Any:
        """Return what the field holds in the view of a model that is to fill it."""
        return None

    def shown(self, unit: Any, with_confidence: bool = False) -> Any:
        """Return the unit's answer for a model that learns or reads it."""
        return self.answer(unit) if self.asks(unit) else None

    def view_fields(self, unit: Any, shown: Any) -> dict[str, Any]:
        """Return the fields that this task adds to a model's view of the unit."""
        return {self.field: shown, self.asked_field: self.asks(unit)}

    # Checks.

    def check_answer(self, asked: Any, answered: Any) -> None:
        """Raise ValueError if a model's answer for a unit is invalid."""
        try:
            json.dumps(self.answer(answered), allow_nan=False)
        except (ValueError, TypeError) as error:
            raise ValueError(f"its {self.field} is invalid: {error}") from None

    def check_labels(self, dialogues: Iterable[Dialogue], source: str) -> None:
        """Refuse a corpus whose labels no model can learn from."""
        for dialogue in dialogues:
            for position, unit in enumerate(self.units(dialogue)):
                try:
                    if self.asks(unit):
                        self.check_answer(unit, unit)
                except ValueError as error:
                    raise UserError(
                        f"{source}, {self.place(dialogue, position)}: {error}"
                    ) from None

    # Scoring.

    @property
    def count_prefix(self) -> str:
        """The prefix of the stored counts' names, so that two metrics may use the same names."""
        return f"{self}."

    def metric_for(self, given_segments: bool = False, recognised: bool = False) -> Metric:
        """Return the metric for a model that got the segments, or the recogniser's text."""
        return self.metric

    def pairs(self, reference: Dialogue, hypothesis: Dialogue) -> Iterator[tuple[Any, Any]]:
        """Yield each target's label and answer, for the metric."""
        for position in self.targets(reference):
            if (answer := self.answer(self.units(hypothesis)[position])) is None:
                raise UserError(
                    f"{self.place(reference, position)} got no {self.field}, so it can't be scored"
                )
            yield self.reference(reference, position), answer

    def reference(self, dialogue: Dialogue, position: int) -> Any:
        """Return what a target is scored against, as a JSON value."""
        return self.answer(self.units(dialogue)[position])

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> Any:
        """Return a part of the signature that changes whenever the scores' definitions do."""
        definitions = [(score.name, score.formula) for score in self.metric.scores]
        return [definitions, _definition(self.metric)]

    # Storing.

    def to_json(self) -> str | dict[str, Any]:
        """Describe the task for a run or a model, without any of its code."""
        return {"name": str(self), "per": self.per, "scores": list(map(asdict, self.metric.scores))}

    @staticmethod
    def from_json(stored: str | Mapping[str, Any]) -> "Task":
        """Return a built-in task, or a stand-in that can compute scores from stored counts."""
        if isinstance(stored, str):
            return {str(task): task for task in SHIPPED}[stored]
        task = str.__new__(Task, stored["name"])
        task.per, task.metric = stored["per"], Metric()
        task.metric.scores = [Score(**fields) for fields in stored["scores"]]
        return task

    def __reduce__(self) -> tuple[Any, ...]:
        return str.__new__, (type(self), str(self)), vars(self)

    def _check_definition(self) -> None:
        taken = {*Turn.model_fields, *Dialogue.model_fields, *SHIPPED, "act", "dialogue"}
        if (
            not _NAME.fullmatch(self)
            or self in taken
            or hasattr(Turn, self)
            or hasattr(Dialogue, self)
        ):
            raise UserError(
                f"'{self}' can't name a task. Use lower-case letters, digits and '_', and no name "
                "that a turn or a dialogue uses already."
            )
        if self.per not in ("turn", "dialogue"):
            raise UserError(f"the task {self} must have per = 'turn' or per = 'dialogue'")
        metric = getattr(self, "metric", None)
        if not (isinstance(metric, Metric) and metric.scores):
            raise UserError(
                f"the task {self} needs a `metric`: an instance of Metric, with `scores`"
            )
        if type(metric).compute is not Metric.compute:
            raise UserError(
                f"{type(metric).__name__} must not override compute. Give each Score a formula, "
                "which reports can evaluate without your code."
            )
        for score in metric.scores:
            if (
                not _NAME.fullmatch(score.name)
                or score.name.endswith("_std")
                or score.name == "wer"
            ):
                raise UserError(
                    f"'{score.name}' can't name a score. Use lower-case letters, digits and '_', "
                    "but neither 'wer' nor the ending '_std'."
                )
            formulas.names_in(score.formula)


class _Shipped(Task):
    """A task that comes with turnlab, and so is stored by its name alone."""

    def to_json(self) -> str:
        return str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Task.from_json, (str(self),)

    def _check_definition(self) -> None:
        """Skip the checks on users' tasks, which forbid the built-in tasks' names."""


class _BuiltIn(_Shipped):
    """A task whose answer is a field of `Turn`, which also knows whether it is a draft."""

    how_to_check = "'checked' in a table, no 'draft' in a dialogue file"
    count_prefix = ""

    def answer(self, unit: Turn) -> Any:
        return getattr(unit, self.field)

    def asks(self, unit: Turn) -> bool:
        return self.is_asked(unit)

    def is_answered(self, unit: Turn) -> bool:
        return getattr(unit, self.field) is not None

    def shown(self, unit: Turn, with_confidence: bool = False) -> Any:
        return self.answer(unit)

    def view_fields(self, unit: Turn, shown: Any) -> dict[str, Any]:
        return {self.field: shown}

    def takes_answer(self, unit: Turn) -> bool:
        """A model may also answer where it isn't asked, as with the concepts of a system turn."""
        return not self.is_answered(unit)

    def is_draft(self, unit: Turn) -> bool:
        return unit.is_draft(self.field)

    def with_answer(self, unit: Any, answer: Any, is_draft: bool) -> Any:
        turn = unit.replace(**{self.field: answer})
        if not (is_draft or unit.draft):
            return turn
        answered = [task for task in BUILT_IN if task.is_answered(turn)]
        drafts = [t.field for t in answered if (is_draft if t is self else t.is_draft(unit))]
        # Without `drafted`, all of a draft turn's answers are drafts.
        drafted = drafts if 0 < len(drafts) < len(answered) else None
        if (turn.draft, turn.drafted) == (bool(drafts), drafted):
            return turn
        return turn.replace(draft=bool(drafts), drafted=drafted)

    def pairs(self, reference: Dialogue, hypothesis: Dialogue) -> Iterator[tuple[Any, Any]]:
        return ((reference.turns[p], hypothesis.turns[p]) for p in self.targets(reference))

    def check_labels(self, dialogues: Iterable[Dialogue], source: str) -> None:
        """The readers have already validated these labels."""


class Acts(_BuiltIn):
    """Cuts each turn into segments, and gives each of them an act."""

    field = "segments"
    needs = "give turns 'segments' with acts, or a table an 'act' column"
    metric = ActMetric()
    _ON_ORDER, _ON_GIVEN_SEGMENTS = ActOrderMetric(), GivenSegmentsMetric()

    def is_answered(self, unit: Turn) -> bool:
        """Segments without acts are given ones, which a model is to label."""
        return unit.segments[0].act is not None if unit.segments else unit.segments is not None

    def is_labelled(self, dialogue: Dialogue) -> bool:
        return any(dialogue.turns[position].segments for position in self.targets(dialogue))

    def with_answer(self, unit: Any, answer: Any, is_draft: bool) -> Any:
        """A draft of a turn from a recording also gets the times of its segments."""
        if is_draft and answer and unit.word_times:
            times = (unit.times_of(segment.start, segment.end) for segment in answer)
            answer = [
                segment.replace(start_time=start, end_time=end)
                for segment, (start, end) in zip(answer, times, strict=True)
            ]
        return super().with_answer(unit, answer, is_draft)

    def unanswered(self, unit: Turn) -> list[Segment] | None:
        """Given segments keep the codes that a person gave them in the other dimensions."""
        if self.is_answered(unit):
            return None
        return _with_only(unit.segments, _BLANK_SEGMENT, ("start", "end", "checked_codes")) or None

    def with_answer_of(self, unit: Turn, answered: Turn, is_draft: bool) -> Any:
        """Keep a person's notes and codes, whatever the model drafts in those dimensions."""
        segments = answered.segments
        if any(segment.checked_codes for segment in unit.segments or []):
            segments = list(map(_completed, unit.segments or [], segments or []))
        if segments and self.unanswered(unit) and any(s.note for s in unit.segments or []):
            pairs = zip(segments, unit.segments or [], strict=True)
            segments = [segment.replace(note=given.note) for segment, given in pairs]
        return self.with_answer(unit, segments, is_draft)

    def without_answer(self, unit: Turn, keep_boundaries: bool = False) -> Any:
        if unit.segments is None:
            return unit
        return self.with_answer(unit, _boundaries(unit) if keep_boundaries else None, False)

    def may_redraft(self, unit: Turn) -> bool:
        """Never replace a partly checked turn, or a draft that an audit is testing."""
        segments = unit.segments or []
        has_work = unit.is_partly_checked or any(s.checked_codes or s.note for s in segments)
        return self.is_draft(unit) and not (has_work or unit.is_audited)

    def shown(self, unit: Turn, with_confidence: bool = False) -> Any:
        hints = ("confidence", "next_acts", "probabilities") * with_confidence
        names = ("start", "end", "act", "checked", *hints)
        return _with_only(unit.segments, _BLANK_SEGMENT, names)

    def check_answer(self, asked: Turn, answered: Turn) -> None:
        if not _is_list_of(answered.segments, _is_segment):
            raise ValueError(
                "segments must be a list of Segment, with whole offsets and acts as text"
            )
        answered.check_segments()
        if self.unanswered(asked) and _pieces(answered) != _pieces(asked):
            raise ValueError("its segments were given, and a model must keep them")

    def check_labels(self, dialogues: Iterable[Dialogue], source: str) -> None:
        turns = (turn for dialogue in dialogues for turn in dialogue.turns)
        labels = {(t.evident_role, s.act) for t in turns for s in t.segments or [] if s.act}
        acts = {
            (None if is_composite(label) else role, (dimension, code))
            for role, label in labels
            for dimension, codes in codes_of(label).items()
            for code in codes
        }
        if len(acts) > MOST_LABELS:
            raise UserError(
                f"{source} has {len({act for _, act in acts}):,} different acts, or "
                f"{len(acts):,} with each role's counted apart. The limit is {MOST_LABELS:,}. "
                "Is that really the act column, and is the role column right? Name others "
                "with --columns act=NAME,role=NAME."
            )

    def metric_for(self, given_segments: bool = False, recognised: bool = False) -> Metric:
        if recognised:
            return self._ON_ORDER
        return self._ON_GIVEN_SEGMENTS if given_segments else self.metric

    def reference(self, dialogue: Dialogue, position: int) -> Any:
        return scored_segments(dialogue.turns[position])

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> int:
        texts = (turn.text for dialogue in references for turn in dialogue.turns)
        return 3 if recognised else 2 if any(map(has_unspaced_script, texts)) else 1


class Concepts(_BuiltIn):
    """Finds the slots and other pieces of meaning in each of the user's turns."""

    needs = "give user turns 'concepts', or run turn-embeddings --model.slu false"
    metric = ConceptMetric()

    def is_asked(self, unit: Turn) -> bool:
        return unit.is_users

    def without_answer(self, unit: Turn, keep_boundaries: bool = False) -> Any:
        """The concepts of a system's turn are its own acts, unless a model drafted them."""
        return super().without_answer(unit) if unit.is_users or self.is_draft(unit) else unit

    def shown(self, unit: Turn, with_confidence: bool = False) -> Any:
        names = ("name", "value", "start", "end", *("confidence", "next_values") * with_confidence)
        return _with_only(unit.concepts, _BLANK_CONCEPT, names)

    def check_answer(self, asked: Turn, answered: Turn) -> None:
        if not _is_list_of(answered.concepts, _is_concept):
            raise ValueError("concepts must be a list of Concept, with names and values as text")
        answered.check_concepts()

    def check_labels(self, dialogues: Iterable[Dialogue], source: str) -> None:
        turns = (turn for dialogue in dialogues for turn in dialogue.turns)
        if len(names := {c.name for turn in turns for c in turn.concepts or []}) > MOST_LABELS:
            raise UserError(
                f"{source} has {len(names):,} different concept names. The limit is "
                f"{MOST_LABELS:,}. Do the names hold what belongs in `value`?"
            )

    def reference(self, dialogue: Dialogue, position: int) -> Any:
        return [(c.name, c.value, c.start) for c in scored_concepts(dialogue.turns[position])]

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> int:
        return 3 if recognised else 2


class Response(_BuiltIn):
    """Says what the system should answer to each of the user's turns."""

    needs = (
        "a response is a turn with the role system after one with the role user. Say which "
        "speaker has which, as in --roles \"bot=system,*=user\", or add a 'role' column"
    )
    metric = ResponseMetric()
    has_own_labels = False

    def is_asked(self, unit: Turn) -> bool:
        return unit.is_users

    def remedy(self, dialogues: Sequence[Dialogue]) -> str:
        speakers = Counter(turn.speaker for dialogue in dialogues for turn in dialogue.turns)
        if len(speakers) < 2 or all(len(dialogue.turns) < 2 for dialogue in dialogues):
            return "it needs dialogues in which a system answers a user"
        names = [name for name, _ in speakers.most_common(4)]
        usual = ("bot", "assistant", "agent", "system", "operator", "ai")
        system = next((name for name in names if name.lower() in usual), "NAME")
        listed = ", ".join(name[:40] for name in names)
        return f"{self.needs.replace('bot=', f'{system}=')}. The speakers are {listed}"

    def targets(self, dialogue: Dialogue) -> Iterator[int]:
        """The label is the system turn that follows, so the corpus needs no field for it."""
        roles = pairwise(turn.role for turn in dialogue.turns)
        return (position for position, pair in enumerate(roles) if pair == ("user", "system"))

    def check_answer(self, asked: Turn, answered: Turn) -> None:
        if not isinstance(answered.response, str | None):
            raise ValueError("a response must be text")

    def pairs(self, reference: Dialogue, hypothesis: Dialogue) -> Iterator[tuple[str, str]]:
        for position in self.targets(reference):
            yield reference.turns[position + 1].wording, hypothesis.turns[position].response or ""

    def reference(self, dialogue: Dialogue, position: int) -> str:
        return scored_tokens(dialogue.turns[position + 1].wording)

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> int:
        return 3


class State(_Shipped):
    """Follows the user's goals: after each of their turns, the value of each slot so far."""

    needs = "give user turns a 'state' that maps slots to values, or 'concepts' with values"
    metric = StateMetric()

    def parse(self, value: Any) -> dict[str, str]:
        is_flat = isinstance(value, dict) and not any(
            isinstance(v, list | dict) for v in value.values()
        )
        if not is_flat:
            raise ValueError("a state maps each slot to one value")
        return {slot: str(v) for slot, v in value.items() if v is not None and str(v).strip()}

    def is_asked(self, unit: Turn) -> bool:
        return unit.is_users

    def asks(self, unit: Turn) -> bool:
        return unit.is_users

    def answer(self, unit: Turn) -> dict[str, str] | None:
        return None if unit.state is None else self.parse(unit.state)

    def is_answered(self, unit: Turn) -> bool:
        return isinstance(unit.state, dict)

    def is_draft(self, unit: Turn) -> bool:
        return self.is_answered(unit) and super().is_draft(unit)

    def with_answer(self, unit: Turn, answer: Any, is_draft: bool) -> Turn:
        """A table's column called `state` is the user's own, and stays as it is."""
        mark = "yes" if is_draft and answer is not None else None
        return unit.with_fields(
            {"state": answer, "state_is_draft": mark, "state_probabilities": None}
        )

    def with_answer_of(self, unit: Turn, answered: Turn, is_draft: bool) -> Turn:
        turn = self.with_answer(unit, self.answer(answered), is_draft)
        return turn.with_fields({"state_probabilities": answered.state_probabilities or None})

    def view_fields(self, unit: Turn, shown: Any) -> dict[str, Any]:
        """A system knows its own acts, so a tracker is shown the concepts of the system's turns."""
        if not unit.is_users:
            return {"concepts": Task.CONCEPTS.shown(unit)}
        return {} if shown is None else {self.field: shown}

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> int:
        return 1


class Simulation(_Shipped):
    """A task that is scored by simulated calls, one for each dialogue's goal."""

    per = "dialogue"
    needs = "give dialogues a 'goal', or user turns a 'state'"
    metric = CallMetric()
    has_own_labels = is_drafted = False

    def goal(self, dialogue: Dialogue) -> dict[str, Any]:
        """Return the `constraints` and `requests` of its `goal`, or else of the call as it went.

        `first` has the values that the caller asked for before changing their mind.
        """
        turns = [dialogue.turns[position] for position in Task.STATE.targets(dialogue)]
        states = [Task.STATE.answer(turn) for turn in turns]
        names = (concept.name for turn in turns for concept in turn.concepts or [])
        asked = [name.removeprefix("request-") for name in names if name.startswith("request-")]
        goal = (dialogue.model_extra or {}).get("goal")
        if not (isinstance(goal, dict) and isinstance(goal.get("constraints"), dict)):
            goal = {"constraints": states[-1] if states else {}, "requests": asked}
        constraints = Task.STATE.parse(goal["constraints"])
        earliest = {slot: value for state in reversed(states) for slot, value in state.items()}
        first = {
            s: earliest[s] for s, value in constraints.items() if earliest.get(s, value) != value
        }
        requests = list(dict.fromkeys(map(str, goal.get("requests") or [])))
        return {"constraints": constraints, "requests": requests, "first": first}

    def targets(self, dialogue: Dialogue) -> Iterator[int]:
        return iter([0] if self.goal(dialogue)["constraints"] else [])

    def takes_answer(self, unit: Dialogue) -> bool:
        return False

    def reference(self, dialogue: Dialogue, position: int) -> Any:
        return self.goal(dialogue)

    def view_fields(self, unit: Dialogue, shown: Any) -> dict[str, Any]:
        return {}

    def scoring_version(self, references: Sequence[Dialogue], recognised: bool) -> int:
        return 1


Task.ACTS, Task.CONCEPTS, Task.RESPONSE = Acts("acts"), Concepts("concepts"), Response("response")
Task.STATE, Task.SIMULATION = State("state"), Simulation("simulation")
BUILT_IN: tuple[Task, ...] = (Task.ACTS, Task.CONCEPTS, Task.RESPONSE)
"""The tasks whose answers are fields of `Turn`. Every model's training view has their labels."""
SHIPPED: tuple[Task, ...] = (*BUILT_IN, Task.STATE, Task.SIMULATION)
_BLANK_SEGMENT, _BLANK_CONCEPT = Segment(start=0, end=0), Concept(name="blank")


def all_tasks(groups: Iterable[Iterable[Task]]) -> tuple[Task, ...]:
    """Return the tasks that any group has, each once, with the built-in ones first."""
    found = dict.fromkeys(task for group in groups for task in group)
    return (*(t for t in BUILT_IN if t in found), *(t for t in found if t not in BUILT_IN))


def _definition(metric: Metric) -> dict[str, str]:
    """Describe the methods and the settings that a user's metric adds to `Metric`."""
    added = {name: getattr(metric, name) for name in {*dir(metric)} - {*dir(Metric)} | {"count"}}
    return {
        name: _source(member) if callable(member) else json.dumps(member, default=_plain)
        for name, member in sorted(added.items())
    }


def _plain(value: object) -> object:
    """Stand in for a value that JSON lacks, with one that is the same in every process."""
    return sorted(map(str, value)) if isinstance(value, set | frozenset) else type(value).__name__


def _source(function: Callable[..., Any]) -> str:
    """Return a function's source without its comments and layout, or "" if it is in no file."""
    try:
        source = inspect.getsource(function)
        return ast.unparse(ast.parse(f"class _:\n{source}" if source[0].isspace() else source))
    except (OSError, TypeError, SyntaxError):
        return ""


def _with_only(parts: Any, blank: Segment | Concept, names: Sequence[str]) -> Any:
    """Copy only the named fields, since any field of a user's may give a label away."""
    return parts and [blank.replace(**{n: getattr(part, n) for n in names}) for part in parts]


def _is_list_of(items: Any, is_valid: Callable[[object], bool]) -> bool:
    return items is None or (isinstance(items, list | tuple) and all(map(is_valid, items)))


def _is_segment(segment: object) -> bool:
    return (
        isinstance(segment, Segment)
        and type(segment.start) is type(segment.end) is int
        and isinstance(segment.act, str | None)
        and _are_probabilities(segment.confidence, segment.next_acts)
        and isinstance(by_dimension := segment.probabilities or {}, dict)
        and all(_are_probabilities(None, of_codes) for of_codes in by_dimension.values())
    )


def _is_concept(concept: object) -> bool:
    return (
        isinstance(concept, Concept)
        and isinstance(concept.name, str)
        and concept.name != ""
        and isinstance(concept.value, str | None)
        and {type(concept.start), type(concept.end)} in ({int}, {type(None)})
        and _are_probabilities(concept.confidence, concept.next_values)
    )


def _are_probabilities(confidence: object, alternatives: object) -> bool:
    if not isinstance(others := alternatives or {}, dict):
        return False
    numbers = [*others.values(), 0 if confidence is None else confidence]
    return all(isinstance(name, str) for name in others) and all(
        isinstance(number, float | int) and math.isfinite(number) for number in numbers
    )


def _boundaries(turn: Turn) -> list[Segment] | None:
    return [Segment(start=s.start, end=s.end) for s in turn.segments or []] or None


def _completed(given: Segment, draft: Segment) -> Segment:
    """Return a partly coded segment with a draft's codes in the dimensions that it lacks."""
    own, drafted = given.checked_codes or {}, codes_of(draft.act)
    label = label_of({**drafted, **own})
    if not any(
        drafted[name] or name in (draft.probabilities or {}) for name in drafted.keys() - own.keys()
    ):
        return given.replace(act=label, checked=bool(own), checked_codes=None)
    probabilities = {n: p for n, p in (draft.probabilities or {}).items() if n not in own}
    return given.replace(
        act=label, confidence=draft.confidence, probabilities=probabilities or None
    )


def _pieces(turn: Turn) -> list[str]:
    return [turn.text[segment.start : segment.end].strip() for segment in turn.segments or []]
