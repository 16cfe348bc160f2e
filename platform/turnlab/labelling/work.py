"""One coder's view of a work file: what the page shows, and the edits that it saves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self

from pydantic import BaseModel, Field, model_validator

from turnlab.dialogue import LONGEST_TURN, Dialogue
from turnlab.errors import UserError
from turnlab.formats.sound_links import links_of
from turnlab.formats.work.database import WorkFile
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.formats.work.reading import as_dialogue
from turnlab.formats.work.records import (
    WorkSegment,
    WorkTurn,
    ends_of,
    numbered_label,
)
from turnlab.labelling.combining import Clash, Side, combined
from turnlab.labelling.rewording import Rewording

Json = dict[str, Any]
_LONGEST_NOTE = 32_000
"""The limit is just below what a cell in Excel can hold."""
_CHANGED = "That turn was changed in another tab, or another coder has edited its text."


class Conflict(UserError):
    """An edit was made on a turn or an act that has changed since."""


class Edit(BaseModel):
    """A turn as the coder has left it. If its text differs, that changes for all coders."""

    turn: int = Field(ge=0, lt=2**62)
    version: str
    """The version of the turn that the coder saw."""
    segments: list[WorkSegment] = Field(min_length=1)
    touched: bool = True
    """False after an undo of the first edit, which hands the turn back to the model."""
    earlier: list[WorkSegment] = []
    """The turn as the coder saw it. With this, the edit is combined with any made meanwhile."""
    winner: Side | None = None
    """Whose change counts where the two clash. By default, the edit is then refused."""

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        if not all(segment.text.strip() for segment in [*self.segments, *self.earlier]):
            raise ValueError("a segment has no text")
        if ends_of(self.segments)[-1] > LONGEST_TURN:
            raise ValueError(f"a turn has at most {LONGEST_TURN:,} characters")
        if any(len(segment.note or "") > _LONGEST_NOTE for segment in self.segments):
            raise ValueError(f"a note has at most {_LONGEST_NOTE:,} characters")
        return self


class Work(WorkFile):
    """A work file with the rules of labelling: which drafts it shows, and which edits it saves."""

    @property
    def is_blind(self) -> bool:
        """Whether the coder has chosen to see no drafts."""
        return bool(self.setting(f"blind {self.coder}"))

    def set_blind(self, is_blind: bool) -> None:
        """Hide all drafts from the coder, or show them again."""
        self.set_setting(f"blind {self.coder}", is_blind)

    def dialogues(
        self,
        numbers: Iterable[int] | None = None,
        acts_as_numbers: bool = False,
        change: Callable[[WorkTurn], WorkTurn] = lambda turn: turn,
    ) -> Iterator[Dialogue]:
        """Yield these dialogues, or else all, with the coder's labels and drafts.

        Args:
            acts_as_numbers: Label each act by its number, which outlasts renaming.
            change: Is applied to each stored turn first.
        """
        # No transaction spans the dialogues, as it would keep the page from saving.
        codebook = self.codebook()
        codebook = codebook.named_by_numbers() if acts_as_numbers else codebook
        for number in self.dialogue_numbers() if numbers is None else numbers:
            turns = list(map(change, self.turns(number, codebook)))
            yield as_dialogue(self.header(number), turns, codebook)

    def call(self, number: int) -> Json:
        """Return a dialogue for the page, and record which of its drafts the coder thus sees."""
        with self.transaction(writes=False):
            header, is_blind, codebook = self.header(number), self.is_blind, self.codebook()
            turns = [visible(turn, is_blind) for turn in self.turns(number, codebook)]
            revision = self.setting("codebook revision", default=0)
            seen = self.seen_among([turn.id for turn in turns])
        self.note_seen([turn.id for turn in turns if turn.id not in seen and shows_draft(turn)])
        is_double_coded = any(turn.is_double_coded for turn in turns)
        return {
            "id": number,
            "name": header.id,
            "has_sound": bool(links_of(header)),
            "blind": is_blind or is_double_coded,
            "double_coded": is_double_coded,
            "is_own": self.own_dialogues(number - 1, 1) == [number],
            "previous": next(iter(self.own_dialogues(number, -1)), None),
            "next": next(iter(self.own_dialogues(number, 1)), None),
            "codebook_revision": revision,
            "turns": [
                {
                    "id": turn.id,
                    "version": turn.version,
                    "speaker": turn.turn.speaker,
                    "role": turn.role,
                    "audit": turn.audit_order,
                    "touched": turn.is_touched,
                    "draft_seen": turn.id in seen,
                    "segments": [
                        segment.model_dump(exclude={"draft_shown"}, exclude_defaults=True)
                        for segment in turn.segments
                    ],
                }
                for turn in turns
            ],
        }

    def save(self, edits: Sequence[Edit]) -> dict[int, str]:
        """Store all of the edits or none, and return each turn's new version.

        That version is empty if the turn also holds another's changes, which the coder has yet
        to see.
        """
        with self.transaction():
            self.join()
            codebook = self.codebook()
            versions = {edit.turn: self._save(edit, codebook) for edit in edits}
            self.count_edit()
        return versions

    def _save(self, edit: Edit, codebook: NumberedCodebook) -> str:
        stored = self.turn(edit.turn)
        if edit.version == stored.version or not edit.earlier:
            return self._store(edit, stored, codebook)
        for segment in edit.segments:
            require_fit(segment, codebook)
        earlier, mine = (self.updated(stored, s, codebook) for s in (edit.earlier, edit.segments))
        if stored.is_touched:
            theirs = self.updated(stored, stored.segments, codebook)
        elif (
            stored.turn.text.startswith(text := "".join(_texts(earlier)) + " ")
            and (rest := stored.turn.text[len(text) :]).strip()
        ):
            # Another turn may have been joined to it, whose words the edit must not label.
            last = earlier[-1].replace(text=f"{earlier[-1].text} ")
            theirs = [*earlier[:-1], last, WorkSegment(text=rest)]
        else:  # A model's new drafts are nobody's edit, but the words may have changed.
            theirs = Rewording(_texts(earlier), [stored.turn.text]).segments(earlier)
        try:
            segments = combined(earlier, mine, theirs, edit.winner)
        except Clash:
            raise Conflict(_CHANGED) from None
        changes = {"version": stored.version, "segments": segments, "earlier": theirs}
        touched = edit.touched or segments != mine
        self._store(edit.model_copy(update=changes | {"touched": touched}), stored, codebook)
        return ""

    def _store(self, edit: Edit, stored: WorkTurn, codebook: NumberedCodebook) -> str:
        text = "".join(_texts(edit.segments))
        earlier = stored.segments if stored.is_touched else []
        segments = edit.segments if edit.touched else []
        if not codebook.is_simple or any(s.codes or s.draft for s in segments):
            segments = self.updated(stored, segments, codebook)
        segments = self._with_draft_shown(edit.turn, segments, earlier)
        if (text, segments) == (stored.turn.text, earlier):
            return stored.version  # The edit is a repeat, as when the first answer was lost.
        if edit.version != stored.version:
            raise Conflict(_CHANGED)
        for segment in edit.segments:
            require_fit(segment, codebook)
        if text != stored.turn.text:
            before = _texts(edit.earlier or stored.segments)
            before = before if "".join(before) == stored.turn.text else [stored.turn.text]
            whole, rewording = self.whole_turn(stored.id), Rewording(before, _texts(edit.segments))
            self.put_whole_turn(stored.id, whole and rewording.whole_turn(whole))
        self.put_labels(edit.turn, segments)
        return self.turn(edit.turn).version

    def _with_draft_shown(
        self, turn: int, segments: list[WorkSegment], earlier: list[WorkSegment]
    ) -> list[WorkSegment]:
        """Record on each segment whether it was made blind. An unchanged label stays as it was."""
        was_shown = any(s.draft_shown or s.confidence is not None for s in earlier) or bool(
            self.seen_among([turn])
        )
        kept = {
            (end, s.act, numbered_label(s.codes)): s.draft_shown
            for s, end in zip(earlier, ends_of(earlier), strict=True)
            if s.is_begun
        }
        return [
            s.replace(
                draft_shown=kept.get(
                    (end, s.act, numbered_label(s.codes)), was_shown or s.confidence is not None
                )
            )
            for s, end in zip(segments, ends_of(segments), strict=True)
        ]

    def restate_labels(self, dialogue: int | None = None) -> None:
        """Store all coders' labels, of one dialogue or of all, as today's codebook has them.

        Which segments are complete depends on the dimensions that apply to their speakers. Call
        this within the transaction that changes those.
        """
        codebook = self.codebook()
        for work in map(self.as_coder, self.coder_names()):
            for stored in work.touched_turns(dialogue):
                if (new := work.updated(stored, stored.segments, codebook)) != stored.segments:
                    work.put_labels(stored.id, new)


def _texts(segments: Iterable[WorkSegment]) -> list[str]:
    return [segment.text for segment in segments]


def require_fit(segment: WorkSegment, codebook: NumberedCodebook) -> None:
    """Refuse a label that the codebook doesn't allow, as another tab may have changed it."""
    if segment.checked and (segment.act or codebook.is_simple) and not segment.codes:
        if not codebook.current_number(segment.act):
            raise Conflict("That act is no longer in the scheme.")
        return
    current = codebook.current(segment.codes)
    for dimension, found in segment.codes.items():
        if dimension not in current or not {*map(codebook.current_number, found)} <= {
            *current[dimension]
        }:
            raise Conflict("That code is no longer in the scheme.")
        takes, count = codebook.numbered_dimensions[dimension].takes, len(current[dimension])
        if (count > 1 and takes != "several") or (count == 0 and takes == "one"):
            raise Conflict("That dimension now takes one code.")


def coder_name(typed: str) -> str:
    """Return a coder's name without spare spaces, or raise a user error if it is unusable."""
    if not 0 < len(name := " ".join(typed.split())) <= 60 or not name.isprintable():
        raise UserError("a coder's name must have 1 to 60 printable characters")
    return name


def visible(stored: WorkTurn, is_blind: bool) -> WorkTurn:
    """Return a turn as its coder may see it: without drafts wherever labels must be blind."""
    hides_drafts = is_blind or stored.is_double_coded or stored.audit_order is not None
    return stored.without_drafts() if hides_drafts or not stored.segments else stored


def shows_draft(turn: WorkTurn) -> bool:
    """Whether a `visible` turn has a model's answer in it that the coder has yet to deal with."""
    if turn.is_touched:  # A draft without a confidence is then the coder's own label, after a cut.
        return any(
            (s.has_open_draft or (s.act and not s.checked)) and s.confidence is not None
            for s in turn.segments
        )
    return any(segment.act or segment.draft for segment in turn.segments)
