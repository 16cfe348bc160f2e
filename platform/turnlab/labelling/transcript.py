"""Corrects the transcript for all coders: deletes segments, joins turns and renames speakers.

Each function changes all or nothing, and returns the number by which `steps.undo` takes it back.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from turnlab.dialogue import LONGEST_TURN, SourceRow, Turn, is_missing, named_role
from turnlab.errors import UserError
from turnlab.formats.rows import fold
from turnlab.formats.work.database import SETTLED
from turnlab.formats.work.final_labels import final_turn
from turnlab.formats.work.reading import team_of
from turnlab.formats.work.records import (
    Speaker,
    WholeTurn,
    WorkSegment,
    WorkTurn,
    spans_of,
    work_segments,
)
from turnlab.labelling import steps
from turnlab.labelling.rewording import Rewording
from turnlab.labelling.work import Conflict, Work, visible

_OF_WHOLE_TURNS = ("template", "response", "asr")
"""These fields describe all of a turn's words, and can't be joined."""


def delete_segment(work: Work, turn: int, texts: Sequence[str], position: int) -> int:
    """Delete the words of one of a turn's segments, which have these texts, or else the turn."""
    with work.transaction():
        whole = work.whole_turn(turn)
        if not (whole and "".join(texts) == whole.turn.text and 0 <= position < len(texts)):
            raise Conflict("That turn has just been changed, so nothing was deleted.")
        if not texts[position].strip():
            raise UserError("that segment has no words")
        before, after = "".join(texts[:position]), "".join(texts[position + 1 :])
        before = before if after else before.rstrip()
        start, end, left = len(before), len(whole.turn.text) - len(after), None
        if (before + after).strip():
            times = [word for word in whole.turn.word_times or [] if not start <= word[0] < end]
            rewording = Rewording([before, whole.turn.text[start:end], after], [before, "", after])
            left = rewording.whole_turn(
                whole._replace(turn=whole.turn.replace(word_times=times or None))
            )
        elif sum(bool(other.turn.text.strip()) for other in work.turns(whole.dialogue)) == 1:
            raise UserError("these are the call's only words. Remove the call under Files.")
        step = steps.replace_turns(work, {turn: left})
        work.count_edit_for_all()
        return steps.record(work, f"deleting {_quoted(work, whole, texts[position])}", step)


def join_turns(work: Work, turn: int) -> int:
    """Make one turn of this one and the next. Every coder's cuts and labels stay as they are.

    If the coder has given all of one of them to the other's speaker, that now holds for all coders.
    """
    with work.transaction():
        first = work.turn(turn)
        later = (t for t in work.turns(first.dialogue) if t.id > turn and t.turn.text.strip())
        if not (first.turn.text.strip() and (second := next(later, None))):
            raise UserError("this is the call's last turn")
        speaker = _joint_speaker(first, second)
        one, other = (work.whole_turn(stored.id) for stored in (first, second))
        assert one is not None
        assert other is not None
        finals = [_final(work, stored.id) for stored in (first, second)]
        labels = {}
        for coder in one.labels | other.labels:
            before, after = (_segments_to_join(work.as_coder(coder), final) for final in finals)
            labels[coder] = _chained(before, after, speaker.name)
        drafts = {
            coder: _chained(one.drafts[coder], other.drafts[coder], speaker.name)
            for coder in one.drafts.keys() & other.drafts.keys()
        }
        joined = _joined(one.turn, other.turn).replace(speaker=speaker.name, role=speaker.role)
        whole = one._replace(turn=joined, labels=labels, drafts=drafts)
        step = steps.replace_turns(work, {first.id: whole, second.id: None})
        if first.role != second.role:
            steps.require_roles_fit(work, first.dialogue, [first.id], speaker.name)
        final = _final(work, turn)
        apart = _chained(finals[0].segments, finals[1].segments, speaker.name)
        if _decided(final.segments) != _decided(apart) or (
            any(part.is_disputed for part in finals) and not final.is_disputed
        ):
            raise UserError(
                "joining these turns would change their final labels, as the coders differ on "
                "them or have labelled only one each. Finish both and settle them under Team first."
            )
        for theirs in map(work.as_coder, work.coder_names()):
            if theirs.seen_among([second.id]):
                theirs.note_seen([first.id])
        work.count_edit_for_all()
        return steps.record(work, f"joining the turn {_quoted(work, other, other.turn.text)}", step)


def rename_speaker(work: Work, old: str, name: str, dialogue: int | None = None) -> int:
    """Rename a speaker in one dialogue or in all. Where the name is taken, the two become one.

    The role is then that of the other. It otherwise stays, unless the name is itself a role.
    """
    if is_missing(name := " ".join(name.split())) or len(name) > 200:
        raise UserError(
            "a speaker's name must have 1 to 200 characters, and can't be a word for an empty "
            "cell, such as n/a"
        )
    with work.transaction():
        known = {*work.roles(), *(role for code in work.codebook().codes for role in code.roles)}
        renamings, named = [], named_role(name)
        for number in [dialogue] if dialogue else work.dialogue_numbers():
            turns = defaultdict[Speaker, list[int]](list)
            for turn, speaker in work.speaking(number).items():
                turns[speaker].append(turn)
            namesake = next(
                (s for s in turns if s.name != old and fold(s.name) == fold(name)), None
            )
            own = [speaker for speaker in turns if speaker.name == old]
            # A speaker may also be one whom only the coders' corrections name.
            for speaker in own or [Speaker(old, None)] * _is_corrected_to(work, number, old):
                role = speaker.evident_role
                if namesake and namesake.evident_role:
                    role = namesake.role
                elif named and (role is None or named in known):
                    role = speaker.role and named
                new = Speaker(namesake.name if namesake else name, role)
                renamings.append(steps.Renaming(number, turns.get(speaker, []), speaker, new))
        if not renamings:
            raise Conflict(f"No speaker is called {old} any longer.")
        steps.rename(work, renamings)
        step = steps.Step(renamings=renamings, relabellings=steps.follow_renamings(work, renamings))
        work.count_edit_for_all()
        where = work.header(dialogue).id if dialogue else "all calls"
        return steps.record(work, f"renaming {old} to {name} in {where}", step)


def _is_corrected_to(work: Work, dialogue: int, speaker: str) -> bool:
    turns = (
        t for name in work.coder_names() for t in work.as_coder(name).corrected_turns(dialogue)
    )
    return any(segment.speaker == speaker for turn in turns for segment in turn.segments)


def _joint_speaker(first: WorkTurn, second: WorkTurn) -> Speaker:
    """Return who says both turns, as their coder has them."""
    heard = {
        name or stored.turn.speaker
        for stored in (first, second)
        for name in [segment.speaker for segment in stored.segments] or [None]
    }
    for stored in (first, second):
        if first.turn.speaker == second.turn.speaker or heard == {stored.turn.speaker}:
            return Speaker(stored.turn.speaker, stored.turn.role)
    raise UserError("the next turn has another speaker. Give both turns the same speaker first.")


def _final(work: Work, turn: int) -> WorkTurn:
    codebook = work.codebook()
    return final_turn([work.as_coder(c).turn(turn, codebook) for c in team_of(work)], codebook)


def _decided(segments: list[WorkSegment]) -> list[tuple[object, ...]]:
    """Return the place, speaker and codes of each segment that a person has coded."""
    return [
        (span, s.speaker, s.act, {dimension: ns for dimension, ns in s.codes.items() if ns})
        for s, span in zip(segments, spans_of(segments), strict=True)
        if s.is_begun
    ]


def _segments_to_join(work: Work, final: WorkTurn) -> list[WorkSegment]:
    """Return a coder's segments of a turn. They take in no draft that the coder hasn't seen."""
    if (stored := work.turn(final.id)).is_touched:
        return stored.segments
    if work.coder == SETTLED:  # A settlement decides all cuts of its turn.
        return [WorkSegment(text=segment.text) for segment in final.segments]
    return visible(stored, work.is_blind or not work.seen_among([final.id])).segments


def _chained(one: list[WorkSegment], other: list[WorkSegment], speaker: str) -> list[WorkSegment]:
    segments = [*one[:-1], one[-1].replace(text=f"{one[-1].text} "), *other]
    return [s.replace(speaker=None) if s.speaker == speaker else s for s in segments]


def _joined(one: Turn, other: Turn) -> Turn:
    """Return the turn with both texts, and with all that points into them."""
    shift, fields = len(one.text) + 1, dict[str, Any](other.model_extra or {})
    if shift + len(other.text) > LONGEST_TURN:
        raise UserError(f"a turn has at most {LONGEST_TURN:,} characters")
    apart = [name for name in _OF_WHOLE_TURNS if getattr(one, name) or getattr(other, name)]
    apart += (n for n, value in (one.model_extra or {}).items() if fields.get(n, value) != value)
    if (one.concepts is None, one.drafted) != (other.concepts is None, other.drafted):
        apart.append("concepts")
    if apart:
        raise UserError(f"these turns can't be joined, as each has a '{apart[0]}' of its own")

    def moved(span: Any) -> Any:
        is_placed = span.start is not None
        return span.replace(start=span.start + shift, end=span.end + shift) if is_placed else span

    def rows(turn: Turn) -> list[SourceRow]:
        times = {"start_time": turn.start_time, "end_time": turn.end_time}
        return turn.source_rows or [SourceRow(start=0, end=len(turn.text)).replace(**times)]

    if one.segments or other.segments:
        fields["segments"] = spans_of(_chained(work_segments(one), work_segments(other), ""))
    if one.concepts is not None:
        fields["concepts"] = [*one.concepts, *map(moved, other.concepts or [])]
    later = [(at + shift, start, end) for at, start, end in other.word_times or []]
    starts = [turn.start_time for turn in (one, other) if turn.start_time is not None]
    ends = [turn.end_time for turn in (one, other) if turn.end_time is not None]
    return one.replace(
        text=f"{one.text} {other.text}",
        source_rows=[*rows(one), *map(moved, rows(other))],
        word_times=one.word_times + later if one.word_times and later else None,
        start_time=min(starts, default=None),
        end_time=max(ends, default=None),
        **fields,
    )


def _quoted(work: Work, whole: WholeTurn, text: str) -> str:
    words = " ".join(text.split())
    return f"“{words[:60]}{'…' * (len(words) > 60)}” in {work.header(whole.dialogue).id}"
