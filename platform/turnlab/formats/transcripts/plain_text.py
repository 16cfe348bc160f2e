"""Builds the dialogue of a transcript from its lines or paragraphs."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, groupby, pairwise

from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Located, ReadOptions, Source, at, split_lines, whole_text
from turnlab.formats.rows import Row, build_turns
from turnlab.formats.transcripts.insertions import without_insertions
from turnlab.formats.transcripts.lines import TITLES, Line, understand
from turnlab.formats.transcripts.misreadings import doubt_in_lines, doubt_in_turns
from turnlab.formats.transcripts.speakers import runs_on
from turnlab.formats.transcripts.teams_copies import as_downloaded

_UTTERANCE_END = "__eou__"
"""DailyDialog has a dialogue a line, and this mark after each turn."""
_PRAAT_REPORT = re.compile(r"Object id: \d+|(Object|Editor) type: [A-Z]\w+|-- Voice report for .*")
"""The first line of what Praat's Info window shows of an object, an editor or a voice."""
_LINKED_TIME = re.compile(r"(\[[\d:.]{4,12}\])\([^()\s]{1,300}\)")
"""In Markdown, a time stamp may link to its place in the recording."""
_FEW_UNNAMED = 0.1
"""Where fewer lines than this share lack a name, the summary says that they were joined."""


def read_lines(
    lines: list[str], source: Source, options: ReadOptions, margins: Iterable[int] | None = None
) -> Iterator[Located]:
    """Yield the dialogue in a transcript's lines. Those of pages, with `margins`, are wrapped."""
    first = next(filter(str.strip, lines), "").strip()
    if _UTTERANCE_END in first:
        yield from _dialogue_a_line(lines, source, options)
        return
    if _PRAAT_REPORT.fullmatch(first):
        raise UserError(
            f"{source.path}:1: this is a report from Praat's Info window, and no transcript. In "
            "Praat, select the TextGrid and choose Save as text file. --format lines reads each "
            "line as it is."
        )
    lines = [_LINKED_TIME.sub(r"\1", x) if "](" in x else x for x in as_downloaded(lines)]
    found = understand(lines, options.layout, margins or ())
    source.layout = found.description
    if source.is_previewed:
        source.understood = found
    for reason, run in groupby(found.lines, lambda line: line.reason):
        if reason:
            start, *others = (line.number for line in run)
            source.leave_out(reason, f"{source.path}:{start}{f'-{others[-1]}' if others else ''}")
    named = [
        line for line in found.lines if line.fit and line.fit.template.text in found.layout.template
    ]
    if options.has_template and found.lines and not named:
        raise UserError(
            f"{source.path}:1: no line fits the layout '{found.layout.template[0]}'. "
            f"`turnlab corpus preview {source.path}` shows the lines."
        )
    joined = [line.number for line in found.lines if line.kind == "continued" and line.words]
    with_words = sum(bool(line.words) for line in named)
    if joined and len(joined) < with_words * (1 if options.has_template else _FEW_UNNAMED):
        listed = ", ".join(map(str, joined[:5])) + " and others" * (len(joined) > 5)
        source.remarks.append(
            f"Lines without a name joined the turn above ({source.path}:{listed})."
        )
    labels = {line.fit.speaker: line.speaker for line in named if line.fit and line.fit.speaker}
    source.remarks += [f"'{a}' is taken for '{b}'." for a, b in labels.items() if a != b][:3]
    parts: list[list[Line]] = [[]]
    for line in found.lines:
        parts += [[]] if line.reason == TITLES else []
        parts[-1].append(line)
    is_chat = any(line.fit and line.fit.template.is_dated for line in named)
    doubt, heading = None if is_chat else doubt_in_lines(found.lines), found.heading
    # Where empty lines part the paragraphs, a line break may only wrap one.
    wraps = margins is not None or any(b.number > a.number + 1 for a, b in pairwise(found.lines))
    talks = [(part[0], rows) for part in parts if (rows := _rows(part, wraps))]
    del found, named, parts  # A long transcript's turns need their memory.
    for number, (top, rows) in enumerate(talks, start=1):
        name = f"{source.name}-{number}" if len(talks) > 1 else source.name
        heading = top.text.strip() if top.reason == TITLES else heading
        place = f"{source.path}:{top.number if len(talks) > 1 else 1}"
        rows[:] = without_insertions(rows)
        dialogue = _dialogue(name, place, rows, options)
        dialogue = dialogue.replace(heading=heading) if heading else dialogue
        sign = doubt_in_turns(dialogue.turns, is_chat) or doubt
        yield Located(place, dialogue, free_text=lines, doubt=sign)


def read_unnamed(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield a dialogue in which each line of the file is a turn, whatever it looks like."""
    lines, source.layout = split_lines(whole_text(source.path, options.encoding)), "lines"
    rows = [Row(NO_SPEAKER, line, turn=str(n)) for n, line in enumerate(lines) if line.strip()]
    if rows:
        yield Located(place := f"{source.path}:1", _dialogue(source.name, place, rows, options))


def _rows(lines: Sequence[Line], wraps: bool) -> list[Row]:
    """Return a row for each line that starts a turn. A time alone is that of the next words."""
    rows: list[tuple[Row, list[str]]] = []
    mark, above = None, ""
    for line in lines:
        if line.kind == "time":
            mark = line.fit
        if line.kind == "time" or not (line.words or (line.kind == "turn" and not line.reason)):
            continue
        speaker = line.speaker or NO_SPEAKER
        is_lower = not line.fit and line.words[:1].islower()
        goes_on = wraps and is_lower and runs_on(above)
        is_new = line.kind == "turn" and not goes_on
        if is_new or mark or not rows or rows[-1][0].speaker != speaker:
            if mark and not is_new and rows and not any(rows[-1][1]):
                rows.pop()  # The time stood between a name and its words.
            row, fit = Row(speaker, ""), line.fit
            if fit := fit if fit and (fit.time is not None or fit.sent) else mark or fit:
                row.start_time, row.end_time = fit.time, fit.end_time
                row.columns = {"sent": fit.sent} if fit.sent else {}
            # Without names each line is a turn. Cues with an end join as subtitles do.
            if speaker == NO_SPEAKER and line.kind == "turn" and row.end_time is None:
                row.turn = str(line.number)
            rows.append((row, []))
        rows[-1][1].append(line.words)
        mark, above = None, line.text
    for row, parts in rows:
        row.text = " ".join(filter(None, parts))
    return [row for row, _ in rows if row.text or not row.columns]


def _dialogue(name: str, place: str, rows: list[Row], options: ReadOptions) -> Dialogue:
    """Build a dialogue, and empty the list of its rows to free their memory."""
    with at(place):
        turns = build_turns(rows, options.given_segments)
    rows.clear()
    return Dialogue(id=name, turns=turns)


def _dialogue_a_line(lines: list[str], source: Source, options: ReadOptions) -> Iterator[Located]:
    source.layout = "DailyDialog's text"
    for number, line in enumerate(lines, start=1):
        texts = filter(str.strip, line.split(_UTTERANCE_END))
        if rows := [Row(speaker, text) for speaker, text in zip(cycle("AB"), texts)]:
            place = f"{source.path}:{number}"
            yield Located(place, _dialogue(f"{source.name}-{number}", place, rows, options))
