"""The data types, which are also the schema of the dialogue file (docs/formats.md)."""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from typing import Annotated, Any, Literal, NamedTuple, Self, cast, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    computed_field,
    field_validator,
    model_validator,
)

from turnlab.labels import ACT, CODES_AS_LISTS, codes_of, is_composite, label_of

Split = Literal["train", "dev", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
NULL_CONCEPT = "null"
"""Some corpora give this name to the words outside all concepts."""
NO_SPEAKER = "unknown"
DONT_CARE = "dontcare"
"""The value of a slot in a state, if the user accepts any."""
LONGEST_TURN = 1_000_000
"""The limit on a turn's characters, which is about twenty hours of speech."""
MOST_LABELS = 1000
"""Labels are limited because several models keep a table of all pairs of them."""
_TAG_BYTES = 3
_SEALED: TypeAdapter[Any] = TypeAdapter(
    dict[str, int] | tuple[dict[str, int], dict[str, float], dict[str, int]]
)
_DEV_SPELLINGS = {"val", "valid", "validation", "development"}
# As pandas and spreadsheets write them. `NA`, `None` and `null` are real acts in some corpora.
_MISSING = re.compile(
    r"\s*(?:n/a|nan|<na>|#n/a|#nv|#(?:ref|value|wert|div/0|null|num|spill|calc)!|#name\?)?\s*",
    re.IGNORECASE,
)
_ROLE_WORDS = (  # noqa: SIM905
    "adviser advisor agent assistant attorney buyer caller candidate caregiver chair child client "
    "clinician coach counsellor counselor customer dispatcher doctor expert facilitator father "
    "follower giver guest host instructor interviewee interviewer judge learner mediator mentor "
    "moderator mother nurse officer operator parent participant patient physician pupil "
    "receptionist representative researcher respondent seeker seller student supporter teacher "
    "therapist tutor witness"
).split()


class _Record(BaseModel):
    model_config = ConfigDict(
        extra="allow", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    def replace(self, **fields: Any) -> Self:
        """Return a copy with other values for some fields."""
        if not fields.keys() <= self.__dict__.keys():
            return self._with_other_fields(fields)
        # `model_copy` takes three times as long, and gives each copy its own set of the names of
        # the fields that were given, which is over half of its size. Records are frozen, so they
        # can share one.
        copy = object.__new__(kind := type(self))
        _set(copy, "__dict__", self.__dict__ | fields)
        _set(copy, "__pydantic_fields_set__", _field_names(kind))
        _set(copy, "__pydantic_extra__", dict(self.__pydantic_extra__ or ()))
        _set(copy, "__pydantic_private__", None)
        return copy

    def _with_other_fields(self, fields: dict[str, Any]) -> Self:
        return self.model_copy(update=fields)


_set = object.__setattr__


@cache
def _field_names(kind: type[BaseModel]) -> set[str]:
    return set(kind.model_fields)


class Segment(_Record):
    """Characters `start` to `end` of a turn. Without an act, it is a given segment to label."""

    start: int
    end: int
    act: str | None = Field(default=None, min_length=1, exclude_if=is_composite)
    """Its label. If it was given `codes`, this is one string for all of them (labels.py)."""
    confidence: float | None = None
    next_acts: dict[str, float] | None = None
    """In a draft: the next likeliest acts with their probabilities, the likeliest first."""
    probabilities: dict[str, dict[str, float]] | None = None
    """In a draft with `codes`: the probability of each likely code, by dimension."""
    checked_codes: dict[str, list[str]] | None = None
    """In a draft that completes a partly coded segment: the codes that a person had given it."""
    checked: bool = False
    """In a draft turn: a person has checked this segment, but not all the others."""
    draft_shown: bool | None = None
    """Whether its coder had a draft in view. If it is None, `Turn.drafts_shown` infers that."""
    note: JsonValue = None
    """What a coder has written about it. turnlab writes text here, and a user's file any value."""

    @computed_field(exclude_if=lambda codes: codes is None)  # type: ignore[prop-decorator]
    @property
    def codes(self) -> dict[str, list[str]] | None:
        """Each dimension's codes, unless the segment has one act or is unlabelled.

        An empty list says that no code applies, and a missing dimension is not yet coded.
        """
        if not is_composite(self.act):
            return None
        return {dimension: list(codes) for dimension, codes in codes_of(self.act).items()}

    @model_validator(mode="after")
    def _take_codes(self) -> Self:
        if (extra := self.__pydantic_extra__) and "codes" in extra:
            try:
                codes = CODES_AS_LISTS.validate_python(extra["codes"] or {})
            except ValidationError:
                if self.act:  # It is a field of the user's.
                    return self
                raise ValueError("codes must map each dimension to a list of codes") from None
            if not all(text.strip() for name in codes for text in (name, *codes[name])):
                raise ValueError("a code or a dimension is blank")
            del extra["codes"]
            if codes:
                self.__dict__[ACT] = label_of({**codes_of(self.act), **codes})
                self.__pydantic_fields_set__.add(ACT)
        return self

    def _with_other_fields(self, fields: dict[str, Any]) -> Self:
        if "codes" in fields:
            fields[ACT] = label_of(fields.pop("codes") or {})
        return self.model_copy(update=fields)


class Concept(_Record):
    """A slot or other piece of meaning, perhaps with a value and the characters that express it."""

    name: str = Field(min_length=1)
    value: str | None = None
    start: int | None = None
    end: int | None = None
    confidence: float | None = None
    """In a draft: the probability that the turn has this concept, with this value."""
    next_values: dict[str, float] | None = None
    """In a draft: the next likeliest values with their probabilities, the likeliest first."""

    @model_validator(mode="after")
    def _check_whole_span(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("a concept must have both start and end, or neither")
        return self


class Hypothesis(_Record):
    """One entry of a recogniser's n-best list, with its log score."""

    text: str
    score: float | None = None


def _as_label(value: object) -> object:
    return label_of(CODES_AS_LISTS.validate_python(value)) if isinstance(value, dict) else value


def _as_written(label: str) -> str | dict[str, list[str]]:
    return CODES_AS_LISTS.validate_json(label) if is_composite(label) else label


_Label = Annotated[str, BeforeValidator(_as_label), PlainSerializer(_as_written, when_used="json")]
"""A file holds an act as it is, and codes by dimension as an object."""


class SourceRow(_Record):
    """The row or cue that characters `start` to `end` of a turn came from."""

    start: int
    end: int
    start_time: float | None = None
    end_time: float | None = None
    columns: dict[str, str] = {}
    coders: dict[str, _Label] = {}
    """Where several people coded the row: each one's act, by the coder's name."""
    draft_shown_to: list[str] = []
    """The coders who had a draft in view."""


class AuditPlace(NamedTuple):
    """A turn's position when its audit was last drawn, by which deleted rows are detected.

    Offsets and lengths count the characters that are neither spaces nor punctuation.
    """

    version: str
    """Identifies the audit as it was at that draw."""
    dialogue: int
    """The dialogue's number, starting at 1."""
    dialogues: int
    start: int
    end: int
    dialogue_length: int
    checksum: int
    """A hash of the turn's text."""
    rows: list[int]
    """The length of each of its rows."""


class AuditRecord(_Record):
    """A turn's state when an audit was drawn. A turn that wasn't a draft has no stratum."""

    draw: str
    """Names the draw. It is a hash of the seed and the dialogues, and gives the random order."""
    stratum: int | None = None
    """The number of its stratum, which is a combination of role and group."""
    rank: int | None = None
    """Its place in the stratum's random order."""
    said: dict[str, int] = {}
    """How many segments of each act the model had drafted."""
    expected: dict[str, float] = {}
    """The expected counts by the model's probabilities, if any. Unlikely acts are left out."""
    given: dict[str, int] = {}
    """Where the drafts completed a person's codes: how many segments had each label of theirs."""
    order: int | None = None
    """Only on a turn that was drawn: its place in the order of checking."""
    chance: float | None = Field(default=None, gt=0, le=1)
    """Only on a turn that was drawn: its inclusion probability."""
    was_checked: bool = False
    """Only on a turn that was drawn: it had been checked when the audit was last enlarged."""
    seed: int | None = None
    model: str | None = None
    by: list[str] = []
    """Only on a turn that was drawn: its draw's seed, drafting model and columns, if known."""
    place: AuditPlace | None = None
    """It is missing from records that the first release wrote."""
    sealed: str | None = None
    """The scrambled drafts, as a file holds them, so that nobody reads or edits them."""

    def relabelled(self, new_label: Callable[[str], str | None]) -> Self:
        """Return the record with other labels for its drafts. Those that get None are left out."""

        def summed(counts: Mapping[str, float]) -> dict[str, float]:
            sums: dict[str, float] = {}
            for label, count in counts.items():
                if new := new_label(label):
                    sums[new] = sums.get(new, 0) + count
            return sums

        return self.replace(
            said=summed(self.said), expected=summed(self.expected), given=summed(self.given)
        )

    def seal(self) -> Self:
        """Return the record as files hold it. Reading undoes this, and notices any change."""
        if not self.said:
            return self
        drafts = (
            (self.said, self.expected, self.given) if self.expected or self.given else self.said
        )
        text = json.dumps(drafts, ensure_ascii=False, separators=(",", ":")).encode()
        if self.order:  # Or else its length would give the act away.
            unit = 256 if self.expected or any(map(is_composite, self.said)) else 32
            text += b" " * (-len(text) % unit)
        tag = self._digest(text, _TAG_BYTES)
        sealed = (tag + self._masked(text, tag)).hex()
        return self.replace(said={}, expected={}, given={}, sealed=sealed)

    def _digest(self, data: bytes, size: int) -> bytes:
        fields = self.draw, self.stratum, self.rank, self.order, self.chance, self.place
        return hashlib.shake_128(json.dumps(fields).encode() + data).digest(size)

    def _masked(self, data: bytes, tag: bytes) -> bytes:
        mask = int.from_bytes(self._digest(tag, len(data)))
        return (int.from_bytes(data) ^ mask).to_bytes(len(data))

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if (self.stratum is None) != (self.rank is None) or (self.order and self.rank is None):
            raise ValueError("an audit record lacks its stratum or its rank")
        if self.sealed is None:
            return self
        data = bytes.fromhex(self.sealed)
        tag = data[:_TAG_BYTES]
        if self._digest(text := self._masked(data[_TAG_BYTES:], tag), _TAG_BYTES) != tag:
            raise ValueError("it was changed. Copy it back from the file as it was written")
        drafts = _SEALED.validate_json(text)
        said, expected, given = drafts if isinstance(drafts, tuple) else (drafts, {}, {})
        return self.replace(said=said, expected=expected, given=given, sealed=None)


class _Unit(_Record):
    """A turn or a dialogue, whose custom fields are on it or in its rows' columns."""

    @property
    def all_turns(self) -> Sequence["Turn"]:
        raise NotImplementedError

    def own_values(self, name: str) -> list[Any]:
        """Return the value of a user's field, or else the distinct values of that column."""
        for key, value in (self.model_extra or {}).items():
            if _folded(key) == name and not _is_blank(value):
                return [value]
        rows = (row for turn in self.all_turns for row in turn.source_rows or [])
        cells = (cell for row in rows for key, cell in row.columns.items() if _folded(key) == name)
        return list(dict.fromkeys(cell.strip() for cell in cells if not _is_blank(cell)))

    def with_fields(self, fields: Mapping[str, Any]) -> Self:
        """Return a copy with these custom fields, in any spelling. None removes a field."""
        copy, names = self.replace(), set(map(_folded, fields))
        extra = copy.model_extra
        assert extra is not None
        for key in [key for key in extra if _folded(key) in names]:
            del extra[key]
        return copy.replace(**{key: value for key, value in fields.items() if value is not None})


class Turn(_Unit):
    """What one speaker says before the next one speaks, with its annotations."""

    speaker: str
    role: str | None = None
    text: str
    template: str | None = None
    segments: list[Segment] | None = None
    concepts: list[Concept] | None = None
    response: str | None = None
    asr: list[Hypothesis] | None = None
    start_time: float | None = None
    end_time: float | None = None
    word_times: list[tuple[int, float, float]] | None = None
    """For a turn from a recording: each word's first character, and its start and end times."""
    source_rows: list[SourceRow] | None = None
    draft: bool = False
    drafted: list[str] | None = None
    """On a draft turn that also has a person's labels: the fields that a model filled."""
    audit_record: AuditRecord | None = None

    @property
    def all_turns(self) -> Sequence["Turn"]:
        return (self,)

    def with_own_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with these custom fields, also in the columns of their names."""
        spelled = {_folded(key): key for row in self.source_rows or [] for key in row.columns}
        fields = {spelled.get(name, name): value for name, value in values.items()}
        return self._with_cells(values).with_fields(fields)

    def _with_cells(self, values: Mapping[str, Any]) -> Self:
        def cell(column: str, old: str) -> str:
            return "" if (new := values.get(_folded(column), old)) is None else str(new)

        rows = self.source_rows and [
            row.replace(columns={name: cell(name, old) for name, old in row.columns.items()})
            for row in self.source_rows
        ]
        return self.replace(source_rows=rows)

    @property
    def state(self) -> Any:
        """On a user's turn: the value of each slot that the user has asked for so far, or None.

        It is stored like a field of the user's, since files may have other things under that name.
        """
        return (self.model_extra or {}).get("state")

    @property
    def state_probabilities(self) -> dict[str, dict[str, float]]:
        """With a drafted state: the likely values of each slot, the likeliest first."""
        return dict((self.model_extra or {}).get("state_probabilities") or {})

    @property
    def is_audited(self) -> bool:
        """Whether it was drawn for an audit."""
        return self.audit_record is not None and self.audit_record.order is not None

    @property
    def is_users(self) -> bool:
        """Whether concept and response models answer it. Without roles, they answer every turn."""
        return self.role != "system"

    @property
    def evident_role(self) -> str | None:
        """Its role, or else its speaker's name where that is a word such as `agent` or `client`."""
        return self.role or named_role(self.speaker)

    @property
    def is_recognised(self) -> bool:
        """In a dialogue with recogniser output: whether this turn went through the recogniser."""
        return self.asr is not None or self.role == "user"

    @property
    def label(self) -> str | None:
        """The turn's first act, or else the name of its first concept."""
        acts = [segment.act for segment in self.segments or [] if segment.act]
        return next(
            iter([*acts, *(c.name for c in self.concepts or [] if c.name != NULL_CONCEPT)]), None
        )

    @property
    def wording(self) -> str:
        """What a response model learns of a system turn, and is scored on."""
        return self.text if self.template is None else self.template

    def times_of(self, start: int, end: int) -> tuple[float, float] | None:
        """When these characters were spoken, if its words have times."""
        if not (words := self.word_times):
            return None
        first = max(bisect_right(words, start, key=itemgetter(0)) - 1, 0)
        last = max(bisect_left(words, end, key=itemgetter(0)) - 1, first)
        return words[first][1], words[last][2]

    def is_draft(self, field: str) -> bool:
        """Tell whether a model filled that field, and no person has checked it yet."""
        return self.draft and (self.drafted is None or field in self.drafted)

    @property
    def shows_draft(self) -> bool:
        """Whether its acts are drafts, or were made from drafts: only a model gives confidences."""
        return self.is_draft("segments") or any(
            s.confidence is not None for s in self.segments or []
        )

    def drafts_shown(self) -> list[bool]:
        """Tell for each segment whether a draft is or was in view of whoever labels it."""
        usual = self.shows_draft
        return [usual if s.draft_shown is None else s.draft_shown for s in self.segments or []]

    @property
    def is_partly_checked(self) -> bool:
        """Whether a person has checked some of its drafted segments, but not all."""
        return self.is_draft("segments") and any(s.checked for s in self.segments or [])

    @field_validator("text")
    @classmethod
    def _limit_text(cls, text: str) -> str:
        if len(text) > LONGEST_TURN:
            raise ValueError(f"a turn has at most {LONGEST_TURN:,} characters, not {len(text):,}")
        return text

    @field_validator("role")
    @classmethod
    def _fold_role(cls, role: str | None) -> str | None:
        return (role or "").strip().lower() or None

    @field_validator("segments")
    @classmethod
    def _order_segments(cls, segments: list[Segment] | None) -> list[Segment] | None:
        return segments and sorted(segments, key=lambda segment: segment.start)

    @model_validator(mode="after")
    def check_spans(self) -> Self:
        """Raise ValueError unless the segments and concepts fit the text."""
        self.check_segments()
        self.check_concepts()
        return self

    def check_segments(self) -> None:
        """Raise ValueError unless the segments cover the text without overlapping."""
        if self.segments is not None:
            _check_segments(self.text, self.segments)

    def check_concepts(self) -> None:
        """Raise ValueError unless the concepts' spans lie in the text, and are equal or apart."""
        if self.concepts:
            spans = {(c.start, c.end) for c in self.concepts}
            given = [(start, end) for start, end in spans if start is not None and end is not None]
            _check_apart("concept", self.text, sorted(given))


class PackedTurns(Sequence[Turn]):
    """The turns of a very long dialogue, kept as JSON in a fifth of the memory until they're read.

    They stand in for a list only between a model and a writer of tables or dialogue files.
    """

    def __init__(self, turns: Iterable[Turn]) -> None:
        self.texts = [turn.model_dump_json(exclude_defaults=True).encode() for turn in turns]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return list(map(Turn.model_validate_json, self.texts[place]))
        return Turn.model_validate_json(self.texts[place])


class Dialogue(_Unit):
    """One conversation, or a single utterance as a dialogue of one turn."""

    id: str = Field(min_length=1)
    split: Split | None = None
    turns: list[Turn]

    @field_validator("split", mode="before")
    @classmethod
    def _fold_split(cls, split: object) -> object:
        return fold_split(split) if isinstance(split, str) else split

    @property
    def all_turns(self) -> Sequence[Turn]:
        return self.turns

    def with_own_values(self, values: Mapping[str, Any]) -> Self:
        """Return a copy with these custom fields, also in the columns of their names."""
        turns = [turn._with_cells(values) for turn in self.turns]
        return self.replace(turns=turns).with_fields(values)

    def acts(self) -> Iterator[str]:
        """Yield the act of each segment that has one."""
        return (s.act for turn in self.turns for s in turn.segments or [] if s.act)

    def to_line(self) -> str:
        """Return its line of the dialogue file, without its line break."""
        if not isinstance(packed := cast(object, self.turns), PackedTurns):
            return self.model_dump_json(exclude_defaults=True)
        # No text has an unescaped quote, and the turns come before any field of the user's.
        before, _, after = self.replace(turns=[]).to_line().partition('"turns":[]')
        return f'{before}"turns":[{b",".join(packed.texts).decode()}]{after}'


def named_role(speaker: str) -> str | None:
    """Return the role of a speaker who is named after one, such as `Agent` or `client`."""
    return name if (name := speaker.strip().lower()) in _ROLE_WORDS else None


def fold_split(spelling: str) -> str | None:
    """Return a split's name in lower case, with `dev` for `validation`, or None if it is blank."""
    name = spelling.strip().lower()
    return "dev" if name in _DEV_SPELLINGS else name or None


@lru_cache(maxsize=1024)
def is_missing(value: str) -> bool:
    """Tell whether a cell is empty, or says so with `n/a`, `nan` or a spreadsheet's error."""
    return bool(_MISSING.fullmatch(value))


def describe_problem(error: ValidationError | dict[str, Any]) -> str:
    """Return the first problem of a record in plain words, quoting none of its text."""
    problem = error if isinstance(error, dict) else error.errors(include_input=False)[0]
    place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ").replace("line 1 column", "column")
    return f"{place.lstrip('.')}: {message}" if place else message


@lru_cache(maxsize=1 << 10)
def _folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and is_missing(value))


def _span_problem(kind: str, text: str, start: int, end: int, reached: int) -> ValueError:
    if start < 0 or end > len(text):
        return ValueError(f"{kind} {start}-{end} lies outside the text of {len(text)} characters")
    if not text[start:end].strip():
        return ValueError(f"{kind} {start}-{end} is empty")
    return ValueError(f"{kind} {start}-{end} overlaps the one that ends at {reached}")


def _check_apart(kind: str, text: str, spans: list[tuple[int, int]]) -> None:
    reached = 0
    for start, end in spans:
        if not reached <= start < end <= len(text) or text[start:end].isspace():
            raise _span_problem(kind, text, start, end, reached)
        reached = end


def _check_segments(text: str, segments: list[Segment]) -> None:
    spans = [(segment.start, segment.end) for segment in segments]
    _check_apart("segment", text, spans)
    reached = 0
    for start, end in [*spans, (len(text), 0)]:
        if text[reached:start].strip():
            raise ValueError(f"no segment covers characters {reached}-{start} of the text")
        reached = end
    for segment in segments:
        if segment.act is not None and not segment.act.strip():
            raise ValueError("a segment's act is blank")
        if (segment.act is None) != (segments[0].act is None):
            raise ValueError("either all segments of a turn must have an act, or none")
