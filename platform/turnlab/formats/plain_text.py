"""Plain text with `Speaker: words` lines."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import Located, ReadOptions, Source, at, whole_text
from turnlab.formats.rows import NO_SPEAKER, Row, build_turns, fold
from turnlab.formats.speaker_lines import Prefix, prefixes

_HEADING = re.compile(
    r"(call |meeting |interview )?(title|date|time|id|subject|topic|duration|length|location|file)"
    r"|call|meeting|interview|transcript|recorded|recording|participants|attendees|speakers|language"
)
_LONGEST_HEADING = 20
"""In lines. More are speech whose speaker isn't named."""
_RULE = re.compile(r"[-=_*]{3,}")


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    lines = re.split(r"\r\n?|\n", whole_text(source.path, options.encoding))
    lines = ["" if _RULE.fullmatch(line.strip()) else line for line in lines]
    found = prefixes(lines)
    place, first = f"{source.path}:1", _first_turn(found)
    with at(place):
        if first is None:  # Without speakers, each line is a turn.
            rows = [
                Row(NO_SPEAKER, line, turn=str(n)) for n, line in enumerate(lines) if line.strip()
            ]
        else:
            if sum(map(bool, map(str.strip, lines[:first]))) > _LONGEST_HEADING:
                first, found[0] = 0, Prefix(NO_SPEAKER, 0, None)
            rows = list(_rows(lines[first:], found[first:]))
        dialogue = Dialogue(id=source.name, turns=build_turns(rows, options.given_segments))
    if heading := "\n".join(lines[: first or 0]).strip():
        dialogue = dialogue.replace(heading=heading)
    if rows:
        yield Located(place, dialogue)


def _first_turn(found: list[Prefix | None]) -> int | None:
    """Its line. A heading has lines such as `Date: 2 May`, and no name in it comes back."""
    names = {number: fold(own.speaker) for number, own in enumerate(found) if own}
    uses, numbers = Counter(names.values()), list(names)
    once = list(takewhile(lambda number: uses[names[number]] == 1, numbers))
    keys = [index for index, number in enumerate(once) if _HEADING.fullmatch(names[number])]
    return next(iter(numbers[keys[-1] + 1 :] if keys[:1] == [0] else numbers), None)


def _rows(lines: list[str], found: list[Prefix | None]) -> Iterator[Row]:
    """A line without a name goes on from the one above."""
    starts = [(number, prefix) for number, prefix in enumerate(found) if prefix]
    for (number, prefix), stop in zip(starts, [*(n for n, _ in starts[1:]), None], strict=True):
        parts = [lines[number][prefix.end :], *lines[number + 1 : stop]]
        text = " ".join(filter(None, map(str.strip, parts)))
        yield Row(prefix.speaker, text, start_time=prefix.time)
