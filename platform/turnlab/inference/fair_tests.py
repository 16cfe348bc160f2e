"""Which checked turns may test a model: an audit's do, and those picked as doubtful don't."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from turnlab.analysis.audit import Progress, units
from turnlab.analysis.picking import Signs, shows_picking
from turnlab.dialogue import AuditRecord, Dialogue
from turnlab.inference.schemes import without_drafted_codes
from turnlab.tasks import Task
from turnlab.text.fingerprints import turn_spans, words_fingerprint

LEAST_ROWS = 30
"""An unfinished audit becomes the test set once this many of its rows count."""
_OUTSIDE = AuditRecord(draw="")
"""A turn without any record would pass for a part of the drawn turn before it."""
Spans = Mapping[str, Sequence[tuple[int, int]]]
"""By a dialogue's `words_fingerprint`, some of its `turn_spans`."""


@dataclass(frozen=True)
class Audit:
    """The audit of a corpus, as a test."""

    references: list[Dialogue]
    """Its dialogues, with only the turns that count labelled. Empty while those are too few."""
    rows: int
    note: str | None

    @classmethod
    def of(cls, dialogues: Sequence[Dialogue]) -> Self:
        audited = [d for d in dialogues if any(turn.is_audited for turn in d.turns)]
        progress = Progress()
        for dialogue in audited:
            for unit in units(dialogue):
                progress.add(dialogue, unit)
        rows, note = progress.counted_rows, progress.what_is_left()
        if note and rows < LEAST_ROWS:
            return cls(
                [], 0, f"{note} It becomes the test set once {LEAST_ROWS} of its rows count."
            )

        def reference(dialogue: Dialogue) -> Dialogue:
            turns = [
                turn
                for unit in units(dialogue)
                for turn in progress.counted(unit)
                or [Task.ACTS.without_answer(t).replace(audit_record=_OUTSIDE) for t in unit.turns]
            ]
            return dialogue.replace(turns=turns)

        return cls(list(filter(Task.ACTS.is_labelled, map(reference, audited))), rows, note)


def without_audit(dialogue: Dialogue) -> Dialogue:
    """Remove the acts of the turns that were drawn, whether they are checked yet or not."""
    if not any(turn.is_audited for turn in dialogue.turns):
        return dialogue
    turns = [
        Task.ACTS.without_answer(turn) if record and record.order else turn
        for record, parts in units(dialogue)
        for turn in parts
    ]
    return dialogue.replace(turns=turns)


def as_coded(
    dialogues: Sequence[Dialogue], for_acts: bool = True
) -> tuple[list[Dialogue], Callable[[Dialogue], bool]]:
    """Return the dialogues `without_drafted_codes`, and a test of whether one of those may have
    had its checked rows picked. That matters only to a test of acts."""
    coded = list(map(without_drafted_codes, dialogues))
    pairs = zip(coded, dialogues, strict=True) if for_acts else ()
    signs = {id(dialogue): Signs.of(with_drafts) for dialogue, with_drafts in pairs}
    has_picking = shows_picking(signs.values())
    return coded, lambda dialogue: has_picking and signs[id(dialogue)].is_suspect


def fair_references(dialogues: Sequence[Dialogue], notes: list[str]) -> tuple[list[Dialogue], bool]:
    """Return what to score acts on, and whether it is an audit. `notes` gets what was left out."""
    audit = Audit.of(dialogues)
    notes += filter(None, [audit.note])
    if audit.references:
        notes.append(f"The test is the audit: {audit.rows:,} rows.")
        return audit.references, True
    rest, is_picked = as_coded(list(map(without_audit, dialogues)))
    if picked := sum(is_picked(d) and Task.ACTS.is_labelled(d) for d in rest):
        notes.append(
            f"Dialogues left out, as only some of their drafts are checked: {picked:,}. Rows that "
            "were picked as doubtful are not a fair test. `predict --audit` draws a random sample "
            "instead."
        )
    return [dialogue for dialogue in rest if not is_picked(dialogue)], False


def learned_spans(dialogues: Sequence[Dialogue]) -> dict[str, list[tuple[int, int]]]:
    """Say where the checked turns lie, for each dialogue that is only partly checked."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for dialogue in dialogues:
        targets = set(Task.ACTS.targets(dialogue))
        spans.setdefault(words_fingerprint(dialogue), []).extend(
            span
            for position, span in enumerate(turn_spans(dialogue))
            if position in targets or dialogue.turns[position].is_partly_checked
        )
    whole = {
        words_fingerprint(dialogue)
        for dialogue in dialogues
        if len(list(Task.ACTS.targets(dialogue))) == len(dialogue.turns)
    }
    return {words: found for words, found in spans.items() if words not in whole}


def unlearned(
    references: Sequence[Dialogue], learned: Collection[str], in_part: Spans
) -> Iterator[Dialogue]:
    """Yield the references without the acts that a model has learned from."""
    for dialogue in references:
        if (words := words_fingerprint(dialogue)) not in learned:
            yield dialogue
        elif words in in_part:
            turns = [
                Task.ACTS.without_answer(turn)
                if any(a < end and start < b for a, b in in_part[words])
                else turn
                for turn, (start, end) in zip(dialogue.turns, turn_spans(dialogue), strict=True)
            ]
            if Task.ACTS.is_labelled(rest := dialogue.replace(turns=turns)):
                yield rest
