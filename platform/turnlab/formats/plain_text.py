"""Plain text with `Speaker: words` lines."""

import re
from collections.abc import Iterator

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import Located, ReadOptions, Source, at, whole_text
from turnlab.formats.rows import NO_SPEAKER, Row, build_turns, fold
from turnlab.formats.speaker_lines import Prefix, prefixes

_HEADING = re.compile(
    r"(call |meeting |interview )?(title|date|time|id|subject|topic|duration|length|location|file)"
    r"|call|meeting|interview|transcript|recorded|recording|participants|attendees|speakers|language"
)
_RULE = re.compile(r"[-=_*]{3,}")


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    lines = re.split(r"\r\n?|\n", whole_text(source.path, options.encoding))
    lines = ["" if _RULE.fullmatch(line.strip()) else line for line in lines]
    found = prefixes(lines)
    spoken = (n for n, own in enumerate(found) if own and not _HEADING.fullmatch(fold(own.speaker)))
    place, first = f"{source.path}:1", next(spoken, None)
    with at(place):
        if first is None:  # Without speakers, each line is a turn.
            rows = [
                Row(NO_SPEAKER, line, turn=str(n)) for n, line in enumerate(lines) if line.strip()
            ]
        else:
            rows = list(_rows(lines[first:], found[first:]))
        dialogue = Dialogue(id=source.name, turns=build_turns(rows, options.given_segments))
    if heading := "\n".join(lines[: first or 0]).strip():
        dialogue = dialogue.replace(heading=heading)
    if rows:
        yield Located(place, dialogue)


def _rows(lines: list[str], found: list[Prefix | None]) -> Iterator[Row]:
    """A line without a name goes on from the one above."""
    starts = [(number, prefix) for number, prefix in enumerate(found) if prefix]
    for (number, prefix), stop in zip(starts, [*(n for n, _ in starts[1:]), None], strict=True):
        parts = [lines[number][prefix.end :], *lines[number + 1 : stop]]
        text = " ".join(filter(None, map(str.strip, parts)))
        yield Row(prefix.speaker, text, start_time=prefix.time)
