"""How the user wants a file to be read, and what reading it so would add to a study."""

import logging
import re
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from turnlab.codebook import Codebook, Takes
from turnlab.dialogue import Dialogue, Turn
from turnlab.errors import Suggestion, Unclear, UserError
from turnlab.formats.batch import Reader
from turnlab.formats.codebooks.files import read_codebook
from turnlab.formats.layout import as_layout
from turnlab.formats.reading import DEFAULT_ENCODING, Blanks, ReadOptions, Source
from turnlab.formats.sound_links import links_of
from turnlab.inference.elsewhere import COLUMN
from turnlab.labelling.dialogue_tables import DialogueTable
from turnlab.labelling.settlements import is_from_sheet
from turnlab.labels import readable
from turnlab.speech.settings import Settings, is_recording
from turnlab.text.fingerprints import fingerprint, words_fingerprint
from turnlab.tracking.model_address import reading_for

_SHOWN_TURNS, _SHOWN_CHARACTERS = 60, 600
CallKey = tuple[str, str | None]
"""A dialogue's id and split."""


class Choices(BaseModel, frozen=True, extra="forbid"):
    """The controls of one file on the start page. Most are the `ReadOptions` of their names."""

    is_codebook: bool = False
    is_table: bool | None = None
    """Whether it has a row for each call. By default it has, if a column names the calls."""
    layout: dict[str, Any] = {}
    names: dict[str, str] = {}
    """New names for speakers."""
    roles: dict[str, str] = {}
    """By the speakers' names in the file."""
    recode: dict[str, str] = {}
    drafts: str | None = None
    """The column that holds another tool's drafts."""
    encoding: str | None = None
    format: str | None = None
    takes: Takes | None = None
    blanks: Blanks | None = None
    given_segments: bool = False
    is_no_copy: bool = False
    """It is wanted although another call has the same words, as when people read from a script."""
    language: str | None = None
    speakers: int | None = None
    """How many voices a recording has."""

    def options(self, codebook: Codebook | None) -> ReadOptions:
        """Return the options with which the readers follow these choices."""
        language = self.language.lower() if self.language else None
        options = ReadOptions(
            encoding=self.encoding or DEFAULT_ENCODING,
            given_segments=self.given_segments,
            layout=as_layout(self.layout),
            roles=self.roles,
            format=self.format,
            recode=self.recode,
            speech=Settings(language=language, speakers=self.speakers),
            codebook=codebook,
            blanks=self.blanks,
            takes=self.takes,
        )
        return reading_for(f"{COLUMN}{self.drafts}", options) if self.drafts else options

    def renamed(self, dialogue: Dialogue) -> Dialogue:
        """Return a dialogue with its speakers' new names. A role that a name implied stays."""
        turns = [
            turn.replace(speaker=name, role=turn.evident_role)
            if (name := " ".join(self.names.get(turn.speaker, "").split()))
            else turn
            for turn in dialogue.turns
        ]
        return dialogue.replace(turns=turns)


@dataclass
class Report:
    """What one file would add. With an `error`, it holds whatever could be read."""

    description: str = ""
    error: str | None = None
    suggestions: list[Suggestion] = field(default_factory=list)
    """Readings that were tried on a refused file, and that work."""
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    calls: dict[CallKey, str] = field(default_factory=dict)
    """The fingerprint of each dialogue's words."""
    speakers: Counter[str] = field(default_factory=Counter)
    """How many turns each speaker has, by their name in the file."""
    roles: dict[str, str] = field(default_factory=dict)
    labels: Counter[str] = field(default_factory=Counter)
    drafts: int = 0
    """How many turns have a model's labels."""
    coders: set[str] = field(default_factory=set)
    first_turns: list[dict[str, Any]] = field(default_factory=list)
    sounds: set[Path] = field(default_factory=set)
    settles: bool = False
    """True for a sheet of disagreements."""
    content: str = ""
    """A fingerprint of all words and labels, which a copy under another name shares."""
    codebook: Codebook | None = None
    """Only for a file that is used as the codebook."""
    table: DialogueTable | None = None
    """Its rows, if they may describe calls."""
    part_of: str | None = None
    """The call of which it holds one speaker's side."""

    def add(self, dialogue: Dialogue, names: Mapping[str, str]) -> None:
        """Count one more dialogue."""
        words = self.calls[dialogue.id, dialogue.split] = words_fingerprint(dialogue)
        self.content = fingerprint([self.content, words, list(dialogue.acts())])
        self.sounds.update(link.path for link in links_of(dialogue))
        self.settles |= is_from_sheet(dialogue)
        self.labels.update(dialogue.acts())
        for turn in dialogue.turns:
            self.speakers[turn.speaker] += 1
            self.drafts += turn.draft
            if role := turn.evident_role:
                self.roles.setdefault(turn.speaker, role)
            for row in turn.source_rows or ():
                self.coders.update(row.coders)
        for turn in islice(dialogue.turns, _SHOWN_TURNS - len(self.first_turns)):
            speaker = names.get(turn.speaker) or turn.speaker
            self.first_turns.append({"call": dialogue.id, "speaker": speaker, **_shown(turn)})


def report_on(source: Source, choices: Choices, codebook: Codebook | None) -> Report:
    """Read a file, or transcribe a recording, and tell what it holds or why it is refused."""
    report, source, encoding = Report(), unread(source), choices.encoding or DEFAULT_ENCODING
    with logged(logging.WARNING) as warnings:
        try:
            if choices.is_table is None and "text" not in choices.options(None).columns:
                report.table = DialogueTable.guess(source.path, encoding)
            if choices.is_codebook:
                report.codebook = read_codebook(source.path, encoding)
                source.layout = "a codebook"
            elif choices.is_table:
                report.table = DialogueTable.read(source.path, encoding)
            else:
                for located in Reader(choices.options(codebook)).read(source):
                    report.part_of = located.part_of
                    report.add(located.dialogue, choices.names)
                if not report.calls:
                    report.error = "No speech was found in it."
        except UserError as error:
            report.error = str(error)
            if isinstance(error, Unclear) and error.suggestions:
                report.error, report.suggestions = error.problem, error.suggestions
    if report.error and codebook and not (choices.is_codebook or is_recording(source.path)):
        # The cause may be a speaker's role, which the user can correct only if it is listed.
        plain = report_on(source, choices, None)
        report = replace(plain, error=report.error, suggestions=report.suggestions, calls={})
    report.description, report.left_out = source.layout, source.left_out
    report.notes = list(dict.fromkeys([*warnings, *source.remarks]))
    return report


def call_of_side(source: Source) -> str:
    """Return the call that a file would be a side of, by its name, as `7` for `7_doctor`."""
    return re.sub(r"[ _.-][^\W\d_]+\d?$", "", source.name)


def unread(source: Source) -> Source:
    """Return a copy of a source without the notes that readers leave in it."""
    fresh = Source(source.path, source.name, source.split, sound=source.sound)
    return replace(fresh, sides={name: unread(side) for name, side in source.sides.items()})


@contextmanager
def logged(level: int) -> Iterator[list[str]]:
    """Collect what this thread logs within the block, since the page's user sees no terminal."""
    messages, thread = list[str](), threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                messages.append(record.getMessage())

    logging.getLogger("turnlab").addHandler(collector := Collector(level))
    try:
        yield messages
    finally:
        logging.getLogger("turnlab").removeHandler(collector)


def _shown(turn: Turn) -> dict[str, Any]:
    labels = [readable(segment.act) for segment in turn.segments or [] if segment.act]
    text = turn.text[:_SHOWN_CHARACTERS] + "…" * (len(turn.text) > _SHOWN_CHARACTERS)
    return {"role": turn.evident_role, "time": turn.start_time, "text": text, "labels": labels[:12]}
