"""Copies into a work file the dialogues that it lacks, with their labels, drafts and audit."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from turnlab.analysis.integrity import Integrity
from turnlab.codebook import Code
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError
from turnlab.formats.coders import majority
from turnlab.formats.work.database import SETTLED
from turnlab.formats.work.reading import final_dialogues
from turnlab.formats.work.records import Numbering, WorkSegment, cut_at, work_segments
from turnlab.inference.views import draft_tasks, with_draft_tasks
from turnlab.labelling.adopting import Names, widen_for
from turnlab.labelling.audits import numbered
from turnlab.labelling.coded_sheets import CodedSheets
from turnlab.labelling.dialogue_tables import update_fields
from turnlab.labelling.scheme import changing
from turnlab.labelling.settlements import Sheet, is_from_sheet
from turnlab.labelling.work import Work
from turnlab.tasks import Task
from turnlab.text.fingerprints import fingerprint, words_fingerprint

log = logging.getLogger(__name__)

_NUMBERED = re.compile(r".+-\d+")


def add_dialogues(work: Work, dialogues: Iterable[Dialogue], takes_labels: bool = False) -> int:
    """Add all new dialogues or none, and count them. Their labels become this coder's.

    Of the dialogues that the work has, it takes the settlements on a sheet from `agree` and, with
    `takes_labels`, the labels that their coder lacks.
    """
    added, changed, ignored, to_restate = 0, [], [], []
    integrity, labels = Integrity(), set[tuple[str | None, str]]()
    new_fields = set[str]()
    with work.transaction(), changing(work) as codebook:
        work.join()
        numbering, sheet = _adding_numbering(work), Sheet(work)
        coded = CodedSheets(work, numbering)
        utterances = Counter(work.utterance_fingerprints())
        for dialogue in dialogues:
            name, words = dialogue.id, words_fingerprint(dialogue)
            namesake = work.find_dialogue(dialogue)
            given = _labels_fingerprint(dialogue)
            earlier = work.given_labels(namesake[0]) if namesake else []
            if namesake and is_from_sheet(dialogue):
                if sheet.take(namesake[0], dialogue, is_repeat=given in earlier):
                    work.note_given_labels(namesake[0], given)
                if namesake[1] == words and _update_roles(work, namesake[0], dialogue):
                    to_restate.append(namesake[0])
                continue
            is_first_input = given in earlier if earlier else None
            if len(dialogue.turns) == 1 and _NUMBERED.fullmatch(dialogue.id):
                # A table's utterances are named by their rows, which an inserted one moves.
                utterances[words] -= 1
                if utterances[words] >= 0:
                    if takes_labels and namesake and namesake[1] == words:
                        coded.add(namesake[0], dialogue, is_first_input)
                    continue
                if namesake:
                    name += f"-{work.last_dialogue() + 1}"
            elif namesake:
                number, stored_words = namesake
                if takes_labels:
                    coded.add(number, dialogue, is_first_input)
                if stored_words != words and _present_words(work, number) != words:
                    changed.append(dialogue.id)
                    continue
                new_fields |= update_fields(work, number, dialogue)
                if _update_roles(work, number, dialogue):
                    to_restate.append(number)
                if takes_labels:
                    continue
                if given not in earlier and _has_other_labels(work, number, dialogue):
                    ignored.append(dialogue.id)
                if not earlier:  # A file of format 1 doesn't say what it came with.
                    work.note_given_labels(number, given)
                continue
            if not added and is_from_sheet(dialogue):
                log.warning(
                    "warning: this study lacks the sheet's dialogues, so they are added as new "
                    "ones. To settle disagreements in the study that the sheet came from, name "
                    "its work file too."
                )
            number = work.add_dialogue(dialogue.replace(id=name), words)
            work.note_given_labels(number, given)
            for turn in dialogue.turns:
                _add_turn(work, number, turn, numbering)
                labels.update((turn.evident_role, label) for label in _labels(turn))
            integrity.add(dialogue)
            to_restate.append(number)
            added += 1
        # A lost row can't be put back on the page. Missing dialogues can be added later.
        integrity.require_whole(allow_subset=True)
        widen_for(work, labels | coded.labels)
        coded.store()
        for number in [] if work.codebook().is_simple else to_restate:
            work.restate_labels(number)
    sheet.report()
    coded.report()
    new_codes = [
        c.code for n, c in work.codebook().by_number.items() if n not in codebook.by_number
    ]
    if new_codes and coded.labels:
        log.warning("warning: codes that are new to the study: %s.", ", ".join(new_codes))
    if new_fields:
        log.info("New columns: %s.", ", ".join(sorted(new_fields)))
    if ignored:
        log.warning(
            "warning: %s of these dialogues, such as '%s', have other labels than in the study, "
            "which keeps its own. To add a coder's labels, run `turnlab label WORK_FILE SHEET "
            "--coder NAME`.",
            f"{len(ignored):,}",
            ignored[0],
        )
    if changed:
        log.warning(
            "warning: the study has a different text for %s of these dialogues, such as '%s', and "
            "keeps its own. To label them as they are now, rename their files, or name a new "
            "--work.",
            f"{len(changed):,}",
            changed[0],
        )
    return added


def _adding_numbering(work: Work) -> Numbering:
    """Return the numbers for an input's labels. New codes are added as they come.

    A new dimension would leave all earlier labels incomplete, so only a new work takes one.
    """
    names, is_settled = Names(work), bool(work.count_dialogues() and work.count_acts())

    @cache
    def dimension(name: str) -> int:
        if is_settled and not names.dimension(name):
            raise UserError(
                f"the new dialogues have labels in the dimension '{name}', which the study lacks. "
                "Give a --codebook that has all dimensions, or add it on the page first."
            )
        return names.add_dimension(name)

    @cache
    def code(name: str, label: str) -> int:
        dimension(name)
        return names.add_code(Code(code=label, dimension=name))

    return Numbering(dimension, code)


def _labels(turn: Turn) -> Iterator[str]:
    yield from (segment.act for segment in turn.segments or [] if segment.act)
    yield from (label for row in turn.source_rows or [] for label in row.coders.values())
    yield from turn.audit_record.said if turn.audit_record else ()


def _persons_labels(dialogue: Dialogue) -> list[tuple[str, str]]:
    return [
        (turn.text[segment.start : segment.end], segment.act)
        for turn in dialogue.turns
        for segment in turn.segments or []
        if segment.act and (segment.checked or not turn.is_draft("segments"))
    ]


def _labels_fingerprint(dialogue: Dialogue) -> str:
    rows = (row for turn in dialogue.turns for row in turn.source_rows or [])
    return fingerprint([*_persons_labels(dialogue), *(row.coders for row in rows if row.coders)])


def _present_words(work: Work, number: int) -> str:
    """Return the fingerprint of a stored dialogue's words, which may have been edited."""
    return words_fingerprint(next(work.dialogues([number])))


def _has_other_labels(work: Work, number: int, dialogue: Dialogue) -> bool:
    """Whether an input has a person's label that isn't among the work's final ones."""
    if not (given := set(_persons_labels(dialogue))):
        return False
    [stored] = final_dialogues(work, [number])
    return not given.issubset(_persons_labels(stored))


def _update_roles(work: Work, number: int, dialogue: Dialogue) -> bool:
    """Take over the roles of the dialogue's speakers, and tell whether one is new."""
    has_new_role = False
    for speaker, role in {turn.speaker: turn.role for turn in dialogue.turns if turn.role}.items():
        if all(turn.role == role for turn in dialogue.turns if turn.speaker == speaker):
            has_new_role |= work.set_role(number, speaker, role)
    return has_new_role


def _add_turn(work: Work, dialogue: int, turn: Turn, numbering: Numbering) -> None:
    has_acts = Task.ACTS.is_answered(turn) and bool(turn.segments)
    given = None if has_acts else turn.segments and [s.replace(note=None) for s in turn.segments]
    if has_acts and work.setting("given_segments"):
        given = [Segment(start=s.start, end=s.end) for s in turn.segments or []]
    rows = turn.source_rows and [
        row.replace(coders={}, draft_shown_to=[]) for row in turn.source_rows
    ]
    bare = turn.replace(segments=given, audit_record=None, source_rows=rows)
    number = work.add_turn(dialogue, _with_listed_drafts(bare))
    if turn.audit_record:
        work.put_audit_record(number, numbered(turn.audit_record, numbering))
    coders = sorted({coder for row in turn.source_rows or [] for coder in row.coders})
    by_coder = {coder: _coders_segments(turn, coder, numbering) for coder in coders}
    segments = work_segments(turn, numbering) if has_acts else []
    votes = [majority(row.coders.values()) for row in turn.source_rows or []]
    if not any(segment.is_begun for segment in segments):
        if segments and not coders:
            work.put_drafts(number, segments)
    elif not coders:
        by_coder[work.coder] = segments
        if turn.is_draft("segments"):  # Its other segments show their drafts.
            work.note_seen([number])
    elif votes != [segment.act for segment in turn.segments or []]:
        by_coder[SETTLED] = segments
    if work.coder not in by_coder and any(segment.note for segment in turn.segments or []):
        by_coder[work.coder] = [WorkSegment(text=s.text, note=s.note) for s in work_segments(turn)]
    for coder, labels in by_coder.items():
        (theirs := work.as_coder(coder)).join()
        theirs.put_labels(number, labels)


def _with_listed_drafts(turn: Turn) -> Turn:
    """List a turn's drafts of other tasks by name, so that a coder's acts won't count as drafts."""
    tasks = draft_tasks(turn) - {Task.ACTS}
    return with_draft_tasks(turn, tasks).replace(drafted=sorted(t.field for t in tasks) or None)


def _coders_segments(turn: Turn, coder: str, numbering: Numbering) -> list[WorkSegment]:
    """Return a segment for each row of a sheet, with the act that one of its coders gave it."""
    rows = [row for row in turn.source_rows or [] if turn.text[row.start : row.end].strip()]
    texts = cut_at(turn.text, (row.start for row in rows[1:]))
    return [
        numbering.segment(text, row.coders.get(coder), is_persons=True).replace(
            draft_shown=coder in row.draft_shown_to
        )
        for text, row in zip(texts, rows, strict=False)
    ]
