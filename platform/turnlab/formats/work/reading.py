"""Makes dialogues of a work file: the team's final labels, or one coder's."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import groupby
from pathlib import Path

from turnlab.codebook import Codebook
from turnlab.dialogue import Dialogue, Segment, Turn
from turnlab.errors import UserError, unknown
from turnlab.formats.acts import act_key, parted
from turnlab.formats.audit_places import row_texts, with_rows
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.work.database import FORMER_CODES, SETTLED, StorageError, WorkFile
from turnlab.formats.work.exports import Export
from turnlab.formats.work.final_labels import copies_of, final_turn
from turnlab.formats.work.numbered_codebook import NumberedCodebook
from turnlab.formats.work.records import WorkSegment, WorkTurn, spans_of
from turnlab.labels import ACT

log = logging.getLogger(__name__)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Read the final labels or, with `--columns coder=NAME`, one coder's work."""
    with copy_of(source.path) as work:
        coders = work.coders()
        if (chosen := options.columns.get("coder")) and chosen not in coders:
            raise unknown("coder", chosen, coders)
        source.layout = f"the labelling of {chosen or ', '.join(coders) or 'nobody yet'}"
        source.has_one_act = True  # So a comma in an act's name is never taken to part two.
        source.codebook = work.codebook()
        export = Export(work, whose=chosen) if options.is_export else None
        if export and export.withheld:
            log.warning(
                "warning: double-coded calls that are written without labels, as a coder has yet "
                "to finish them blind: %s, such as '%s'. Commands that read the work file itself "
                "have all labels.",
                f"{len(export.withheld):,}",
                work.header(min(export.withheld)).id,
            )
        for dialogue in final_dialogues(work, coder=chosen, change=export or (lambda turn: turn)):
            yield Located(f"{source.path}[{dialogue.id}]", dialogue)


def final_dialogues(
    work: WorkFile,
    numbers: Iterable[int] | None = None,
    coder: str | None = None,
    acts_as_numbers: bool = False,
    change: Callable[[WorkTurn], WorkTurn] = lambda turn: turn,
) -> Iterator[Dialogue]:
    """Yield these dialogues, or else all, as every count, export and training takes them.

    Args:
        coder: Take this coder's labels and drafts alone, in place of the team's final ones.
        acts_as_numbers: Label each act by its number, which outlasts renaming.
        change: Is applied to each final turn first.
    """
    codebook = work.codebook().named_by_numbers() if acts_as_numbers else work.codebook()
    work = work.as_coder(coder).with_own_audit() if coder else work
    coders = [coder] if coder else team_of(work)
    for number in work.dialogue_numbers() if numbers is None else numbers:
        copies = copies_of(work, number, coders, codebook)
        turns = [change(final_turn(one, codebook)) for one in copies]
        yield as_dialogue(work.header(number), turns, codebook)


def team_of(work: WorkFile) -> list[str]:
    """Return whose labels make the final ones. The first has the most, and so the best drafts."""
    return work.coders() + [SETTLED] * (SETTLED in work.coder_names())


@contextmanager
def copy_of(path: Path) -> Iterator[WorkFile]:
    """Open a temporary copy of a work file for reading."""
    with _naming_damage(path), ExitStack() as stack:
        with WorkFile.open(path) as original:
            copy = stack.enter_context(original.snapshot())
        yield copy


def read_codebook(path: Path) -> Codebook:
    """Return the codes of a work file, with all that its coders have said about them."""
    with copy_of(path) as work:
        return Codebook(work.codebook().codes)


def read_coder_names(path: Path) -> list[str]:
    """Return the people who have opened a work file, the one with the most labels first."""
    with _naming_damage(path), WorkFile.open(path) as work:
        return work.coders()


def renamed_codes(work: WorkFile) -> dict[str, str]:
    """Map the former names of renamed and merged codes to today's, in the form of `--recode`."""
    codebook, known = work.codebook(), work.known_acts()
    former = [(c.number, name) for c in known for name in (c.origin, c.name) if name]
    in_use = {(code.dimension, act_key(code.code)) for code in codebook.codes}
    new_names = {}
    for number, name in [*former, *work.setting(FORMER_CODES, default=[])]:
        code = codebook.by_number.get(codebook.current_number(number) or 0)
        if code and (code.dimension, act_key(name)) not in in_use:
            new_names[f"{code.dimension}:{name}"] = code.code
            if code.dimension == ACT:
                new_names[name] = code.code
    return new_names


def as_dialogue(
    header: Dialogue, turns: Sequence[WorkTurn], codebook: NumberedCodebook
) -> Dialogue:
    """Put stored turns into their dialogue, with the codebook's names in their labels."""
    by_speaker = {stored.turn.speaker: stored for stored in turns}
    return header.replace(
        turns=[turn for stored in turns for turn in _as_turns(stored, codebook, by_speaker)]
    )


def _as_turns(
    stored: WorkTurn, codebook: NumberedCodebook, by_speaker: Mapping[str, WorkTurn]
) -> Iterator[Turn]:
    """Yield the turn or turns that a stored one has become. `by_speaker` has a turn of each.

    A turn ends where its speaker changes, and where labelled and unlabelled segments meet.
    """
    turn = stored.turn
    if record := stored.audit_record:
        record = record.relabelled(
            lambda numbers: codebook.label(codebook.codes_of_stored(numbers), stored.role)
        )
        # The page can neither delete nor copy a row, so all its edits of the text are fair.
        texts = [segment.text.strip() for segment in stored.segments]
        place = record.place and with_rows(record.place, texts or row_texts([turn]))
        turn = turn.replace(audit_record=record.replace(place=place))
    if not stored.segments:
        yield turn
        return
    pairs = []
    for segment, span in zip(stored.segments, spans_of(stored.segments), strict=True):
        span = span.replace(note=segment.note) if segment.note else span
        if codebook.is_simple:
            pairs.append((segment, _with_act(span, segment, codebook)))
            continue
        speakers = by_speaker.get(segment.speaker) if segment.speaker else stored
        role, is_audited = speakers.role if speakers else None, stored.audit_order is not None
        pairs.append((segment, _with_codes(span, segment, codebook, role, is_audited)))
    runs = [list(run) for _, run in groupby(pairs, lambda p: (p[0].speaker, p[1].act is None))]
    for part, run in zip(parted(turn, [[s for _, s in run] for run in runs]), runs, strict=True):
        segments = [segment for segment, _ in run]
        changes: dict[str, object] = {"flagged": "yes"} if any(s.flagged for s in segments) else {}
        changes |= {"coder": stored.coder} if any(s.is_begun for s in segments) else {}
        changes |= {"disputed": "yes"} if stored.is_disputed else {}
        if speaker := segments[0].speaker:
            role = by_speaker[speaker].turn.role if speaker in by_speaker else None
            changes |= {"speaker": speaker, "role": role}
        if part.segments and all(span.checked for span in part.segments):
            changes["segments"] = [span.replace(checked=False) for span in part.segments]
        elif part.segments:
            has_others = part.concepts is not None or part.response is not None
            drafted = ["segments", *(part.drafted or [])] if has_others else None
            changes |= {"draft": True, "drafted": drafted}
        yield part.replace(**changes)


def _with_act(span: Segment, segment: WorkSegment, codebook: NumberedCodebook) -> Segment:
    codes, others = codebook.by_number, [] if segment.checked else segment.next_acts
    return span.replace(
        act=codes[segment.act].code if segment.act else None,
        checked=segment.checked,
        confidence=segment.confidence,
        draft_shown=segment.draft_shown if segment.act else None,
        next_acts={codes[act].code: probability for act, probability in others} or None,
    )


def _with_codes(
    span: Segment,
    segment: WorkSegment,
    codebook: NumberedCodebook,
    role: str | None,
    is_audited: bool,
) -> Segment:
    """Label a span with the coder's codes and, in the other dimensions, with any draft.

    A partly coded segment is a person's label unless a draft completes it. In an audit it gets no
    draft, which an export might show, and yet it stays unchecked until it is complete.
    """
    if is_audited and segment.codes:
        segment = segment.without_draft()
    if not (segment.is_begun or segment.draft):
        return span
    span = span.replace(
        act=codebook.label(segment.draft | segment.codes, role),
        confidence=segment.confidence,
        draft_shown=segment.draft_shown if segment.is_begun else None,
    )
    if segment.checked or not (segment.has_open_draft or is_audited):
        return span.replace(checked=True)
    probabilities: dict[str, dict[str, float]] = {}
    for number, probability in segment.probabilities.items():
        if codebook.dimension_of[number] not in segment.codes:
            code = codebook.by_number[number]
            probabilities.setdefault(code.dimension, {})[code.code] = probability
    given = codebook.names(segment.codes)
    return span.replace(probabilities=probabilities or None, checked_codes=given or None)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except StorageError as error:
        raise UserError(f"{path}: the work file is damaged: {error}") from None
