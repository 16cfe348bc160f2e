"""What `llm:NAME` and `column:NAME` share: their options, and the segments that they fail on."""

import json
import logging
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Self

from turnlab.analysis.audit import DRAFTED_BY
from turnlab.annotator import Annotator, UsesCodebook
from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.formats.acts import parted
from turnlab.formats.reading import Blanks, ReadOptions
from turnlab.labels import ACT, codes_of
from turnlab.tasks import Task

log = logging.getLogger(__name__)

LLM, COLUMN = "llm:", "column:"
NO_DRAFT = "(no draft)"
"""A drafter's act for a segment that it failed on. It is scored as wrong, and is never written."""


def is_from_elsewhere(address: str) -> bool:
    """Tell whether an address names a language model or a column."""
    return address.startswith((LLM, COLUMN))


@dataclass(frozen=True)
class Drafting:
    """What a language model or a column needs beside its name. No model stores any of it."""

    codebook: Codebook | None = None
    llm_url: str | None = None
    send_text: bool = False
    """The user's consent that text goes to an address other than loopback."""
    recode: Mapping[str, str] = field(default_factory=dict)
    """New names for a column's codes."""
    blanks: Blanks | None = None
    """What an empty cell of a column means, where a segment may have no code."""
    llm_options: Mapping[str, Any] = field(default_factory=dict)
    """Settings of `LanguageModel`, such as `instructions`."""

    @classmethod
    def of(
        cls,
        reading: ReadOptions,
        llm_url: str | None = None,
        llm_options: Mapping[str, Any] | None = None,
        send_text: bool = False,
    ) -> Self:
        """Take the codebook and the reading of cells from the options for files."""
        cells = reading.recode, reading.blanks
        return cls(reading.codebook, llm_url, send_text, *cells, dict(llm_options or {}))

    def to_json(self) -> str:
        """Return it as text, for another process of the same command."""
        codes = self.codebook.to_json().decode() if self.codebook else None
        return json.dumps(vars(self) | {"codebook": codes}, default=dict)

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Read what `to_json` wrote."""
        fields = json.loads(text)
        codes = fields.pop("codebook")
        return cls(Codebook.from_json(codes) if codes else None, **fields)


@dataclass(frozen=True)
class Workload:
    """How much a language model would be sent, and where. Cached answers are left out."""

    address: str
    requests: int
    words: int
    """The words in the segments to draft. Their neighbours and the examples are sent too."""
    tokens: int
    """An estimate for the whole prompts."""
    needs_consent: bool

    def __add__(self, other: "Workload") -> "Workload":
        sizes = ("requests", "words", "tokens")
        return replace(self, **{name: getattr(self, name) + getattr(other, name) for name in sizes})

    def __str__(self) -> str:
        return (
            f"{self.requests:,} segments of {self.words:,} words would go to {self.address}, with "
            f"the turns around them, the codebook and any examples: about {self.tokens:,} tokens"
        )

    def require_consent(self) -> None:
        """Refuse to send anything off this machine, unless the user has agreed."""
        if self.needs_consent and self.requests:
            raise UserError(
                f"{self}. Nothing was sent, as the text would leave this machine. To allow that, "
                "add --send-text (in Python, send_text=True). A stored model also needs its "
                "address named with --llm-url."
            )

    def announce(self) -> None:
        """Require any consent, and say how large the job is."""
        self.require_consent()
        if self.requests:
            log.info("%s", f"To ask: {self.requests:,} segments, in about {self.tokens:,} tokens.")


class Drafter(Annotator, UsesCodebook):
    """A model that passes on another's codes, and so may have none for some segments.

    It is shown which turns have labels or drafts already, and leaves those alone.
    """

    tasks = (Task.ACTS,)
    reads: tuple[Task, ...] = (Task.ACTS,)
    needs_dev = False
    keeps_rows = False
    """Whether each row of an input is to stay one segment."""
    may_send = False
    """The user's consent that text leaves this machine. It lasts for one command."""
    origin: str
    """Its name in a dialogue's `drafted_by`."""

    def inspect(self, dialogues: Iterable[Dialogue]) -> None:
        """Look at a whole input before any of it is drafted, and refuse one that doesn't fit."""

    def take_examples(self, dialogues: Iterable[Dialogue]) -> Collection[Dialogue]:
        """Take the checked turns as examples, and return the dialogues that it took any from."""
        return ()

    def connect(self, drafting: Drafting) -> None:
        """Take the address and the consent that the user has given for this command."""

    def workload(self, views: Iterable[Dialogue]) -> Workload | None:
        """Return what `annotate` would send for these views, if it ever sends anything."""
        return None

    def first_prompt(self, views: Iterable[Dialogue]) -> str | None:
        """Return the first request that `annotate` would make, for a person to read."""
        return None

    def usage(self) -> dict[str, float]:
        """Return what its drafts so far have taken, for a run to log."""
        return {}

    def log_outcome(self) -> None:
        """Say what the drafts since the last call have cost, and why any are lacking."""


def is_open(turn: Turn) -> bool:
    """Tell whether a drafter is to answer a turn of its view."""
    return bool(turn.text.strip()) and not Task.ACTS.is_answered(turn)


def has_no_draft(segment: Segment) -> bool:
    """Tell whether a drafter has failed on the segment."""
    return NO_DRAFT in codes_of(segment.act).get(ACT, ())


def without_failures(dialogue: Dialogue, may_part: bool) -> Dialogue:
    """Leave unanswered what a drafter has failed on.

    A turn is labelled or unlabelled as a whole. With `may_part`, it is divided so that its other
    segments keep their drafts, unless an audit or a person's codes hold it together.
    """

    def cleared(turn: Turn) -> Iterator[Turn]:
        segments = turn.segments or []
        if not any(map(has_no_draft, segments)):
            yield turn
        elif may_part and not turn.audit_record and not any(map(_persons_codes, segments)):
            blanked = (s.replace(act=None) if has_no_draft(s) else s for s in segments)
            yield from parted(turn, [list(run) for _, run in groupby(blanked, lambda s: not s.act)])
        else:
            given = [
                s.replace(act=None, checked=False, checked_codes=_persons_codes(s))
                for s in segments
            ]
            yield Task.ACTS.with_answer(turn, given, is_draft=False)

    return dialogue.replace(turns=[part for turn in dialogue.turns for part in cleared(turn)])


def with_origin(dialogue: Dialogue, origins: Sequence[str]) -> Dialogue:
    """Add these names to the dialogue's `drafted_by`."""
    earlier = (name for cell in dialogue.own_values(DRAFTED_BY) for name in str(cell).split(" | "))
    return dialogue.with_own_values({DRAFTED_BY: " | ".join(dict.fromkeys([*earlier, *origins]))})


def without_origin(dialogue: Dialogue) -> Dialogue:
    """Empty the dialogue's `drafted_by`, as when all its drafts are replaced."""
    has_origin = dialogue.own_values(DRAFTED_BY)
    return dialogue.with_own_values({DRAFTED_BY: None}) if has_origin else dialogue


def _persons_codes(segment: Segment) -> dict[str, list[str]] | None:
    return segment.codes if segment.checked else segment.checked_codes
