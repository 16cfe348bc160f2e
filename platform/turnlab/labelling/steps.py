"""Records changes that reach many turns or all coders, and takes them back."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from turnlab.errors import UserError
from turnlab.formats.work.database import SETTLED
from turnlab.formats.work.records import Speaker, WholeTurn, WorkSegment
from turnlab.labelling.combining import combined, given_by_person
from turnlab.labelling.work import Conflict, Work, require_fit


class Relabelling(NamedTuple):
    """One coder's segments of a turn before and after. Those that aren't touched are drafts."""

    coder: str
    turn: int
    old: list[WorkSegment]
    new: list[WorkSegment]
    was_touched: bool = True
    is_touched: bool = True


class Renaming(NamedTuple):
    """Turns of a dialogue that go from one speaker to another."""

    dialogue: int
    turns: list[int]
    old: Speaker
    new: Speaker


class Step(BaseModel):
    """What a change has made of the work. It is all of one dialogue if it has `turns`."""

    turns: dict[int, tuple[WholeTurn | None, WholeTurn | None]] = {}
    """Each turn before and after, or None where it isn't there."""
    speakers: list[Speaker] = []
    """With `turns`: who speaks in their dialogue afterwards."""
    renamings: list[Renaming] = []
    relabellings: list[Relabelling] = []
    is_own: bool = False
    """Whether it concerns only its coder's labels, so that no other sees it."""


def record(work: Work, what: str, step: Step) -> int:
    """Keep a step that has been made for `undo`, and return its number."""
    return work.add_step(what, step.model_dump_json(exclude_defaults=True), step.is_own)


def replace_turns(work: Work, turns: dict[int, WholeTurn | None]) -> Step:
    """Replace or delete turns of one dialogue, within a transaction."""
    before = {number: work.whole_turn(number) for number in turns}
    [dialogue] = {whole.dialogue for whole in [*before.values(), *turns.values()] if whole}
    if None in [*before.values(), *turns.values()] and work.is_in_audit_frame(dialogue):
        raise UserError(
            "the audit was drawn from the turns of this call, and is valid only with all of them. "
            "A whole turn therefore can't be deleted, joined or restored. Flag it, or give it a "
            "note."
        )
    for number, whole in turns.items():
        work.put_whole_turn(number, whole)
    _fit_to_roles(work, dialogue)
    after = {number: (old, work.whole_turn(number)) for number, old in before.items()}
    return Step(turns=after, speakers=_speakers(work, dialogue))


def rename(work: Work, renamings: Sequence[Renaming]) -> None:
    """Give turns their new speakers, within a transaction. Call `follow_renamings` later."""
    for renaming in renamings:
        for turn in renaming.turns:
            work.set_speaker(turn, renaming.new)


def follow_renamings(work: Work, renamings: Sequence[Renaming]) -> list[Relabelling]:
    """Rename the speakers in all coders' corrections too, and fit the labels to new roles."""
    relabellings = []
    for dialogue, turns, old, new in renamings:
        is_gone = all(speaker.name != old.name for speaker in _speakers(work, dialogue))
        names = {old.name: new.name} if is_gone else {}
        for theirs in map(work.as_coder, work.coder_names()):
            for stored in theirs.corrected_turns(dialogue):
                segments = []
                for segment in stored.segments:
                    name = names.get(segment.speaker or "", segment.speaker)
                    segments.append(
                        segment.replace(speaker=None if name == stored.turn.speaker else name)
                    )
                if segments != stored.segments:
                    theirs.put_labels(stored.id, segments)
                    relabellings.append(
                        Relabelling(theirs.coder, stored.id, stored.segments, segments)
                    )
        if old.evident_role != new.evident_role:
            require_roles_fit(work, dialogue, turns, new.name)
            _fit_to_roles(work, dialogue)
    return relabellings


def require_roles_fit(work: Work, dialogue: int, turns: Collection[int], speaker: str) -> None:
    """Refuse if a coder has given words that are now this speaker's a code of another role."""
    codebook, moved = work.codebook(), set(turns)
    for coder in work.coder_names():
        for stored in work.as_coder(coder).touched_turns(dialogue):
            for segment in stored.segments:
                if not (segment.speaker == speaker if segment.speaker else stored.id in moved):
                    continue
                given = [segment.act] if segment.checked else []
                given += (number for found in segment.codes.values() for number in found)
                role = work.role_of(stored, segment)
                for number in filter(None, map(codebook.current_number, given)):
                    if not codebook.by_number[number].allows(role):
                        raise UserError(
                            f"{_who(coder)} has given “{segment.text.strip()[:60]}” in the call "
                            f"'{work.header(dialogue).id}' a code that the role {role} can't have. "
                            "Change that label first."
                        )


def undo(work: Work, number: int, redoes: bool = False) -> None:
    """Take back a step, or make it again. What anybody has labelled since is never lost."""
    with work.transaction():
        if (changes := work.step_changes(number, is_undone=redoes)) is None:
            raise Conflict("That change has been undone or redone already, or is too old.")
        step = Step.model_validate_json(changes)
        reverse = _restore_turns(work, step) if step.turns else Step(is_own=step.is_own)
        for dialogue, turns, old, new in step.renamings:
            speaking = work.speaking(dialogue)
            if any(speaking.get(turn, new) != new for turn in turns):
                raise Conflict(f"{new.name} has got another name or role since. Undo that first.")
            reverse.renamings.append(Renaming(dialogue, turns, new, old))
        rename(work, reverse.renamings)
        restored = (_restore_labels(work, change, step.is_own) for change in step.relabellings)
        reverse.relabellings = list(filter(None, restored))
        reverse.relabellings += follow_renamings(work, reverse.renamings)
        work.turn_step(number, reverse.model_dump_json(exclude_defaults=True))
        work.count_edit_for_all()


def _restore_turns(work: Work, step: Step) -> Step:
    codebook = work.codebook()
    for number, (old, new) in step.turns.items():
        now = work.whole_turn(number)
        if (now and now.turn) != (new and new.turn):
            raise Conflict("That turn's words or speaker have changed since, so it stays as it is.")
        labels, expected = (whole.labels if whole else {} for whole in (now, new))
        for coder in labels.keys() | expected.keys():
            if _gist(labels.get(coder, [])) != _gist(expected.get(coder, [])):
                raise Conflict(f"{_who(coder)} has changed that turn since, so it stays as it is.")
        for segments in old.labels.values() if old else ():
            for segment in segments:
                require_fit(segment, codebook)
    [dialogue] = {whole.dialogue for pair in step.turns.values() for whole in pair if whole}
    if not set(step.speakers) <= set(_speakers(work, dialogue)):
        raise Conflict(
            "A speaker of that call has got another name or role since. Undo that first."
        )
    return replace_turns(work, {number: old for number, (old, _) in step.turns.items()})


def _restore_labels(work: Work, change: Relabelling, spares_audit: bool) -> Relabelling | None:
    """Take back a change of labels, but for what its coder has changed again."""
    if not work.whole_turn(change.turn):
        return None
    theirs, codebook = work.as_coder(change.coder), work.codebook()
    stored = theirs.turn(change.turn)
    if (spares_audit and stored.audit_order) or (change.is_touched and not stored.is_touched):
        return None
    for segment in change.old:
        require_fit(segment, codebook)
    old, new = (theirs.updated(stored, part, codebook) for part in (change.old, change.new))
    now = theirs.updated(stored, stored.segments, codebook) if stored.is_touched else new
    if "".join(segment.text for segment in now) != stored.turn.text:
        return None
    is_unchanged = _gist(now) == _gist(new)
    segments = old if is_unchanged else combined(new, old, now, winner="theirs")
    segments, is_touched = theirs.updated(stored, segments, codebook), change.was_touched
    is_touched = is_touched or not is_unchanged
    theirs.put_labels(stored.id, segments if is_touched else [])
    return Relabelling(change.coder, stored.id, now, segments, stored.is_touched, is_touched)


def _fit_to_roles(work: Work, dialogue: int) -> None:
    if not work.codebook().is_simple:
        work.restate_labels(dialogue)
    work.outdate_dialogue(dialogue)


def _speakers(work: Work, dialogue: int) -> list[Speaker]:
    return list(dict.fromkeys(work.speaking(dialogue).values()))


def _gist(segments: Sequence[WorkSegment]) -> list[tuple[object, ...]]:
    return [(segment.text, *given_by_person(segment)) for segment in segments]


def _who(coder: str) -> str:
    return "A settlement" if coder == SETTLED else coder
