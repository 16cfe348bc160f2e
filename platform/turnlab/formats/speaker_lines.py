"""Tells a speaker's name before a colon from prose that happens to have one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from turnlab.formats.rows import ends_sentence, fold
from turnlab.formats.tables.cells import seconds

_TIME = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_PREFIX = re.compile(
    rf"""\s*+(?:[\[(]?(?P<before>{_TIME})(?:\ ?-+>?\ ?{_TIME})?[\])]?[\s:-]++)?
    (?:>>\s*|-\s+)?\**\[?
    (?P<name>\w[^:：\[\]?!;"*]{{0,59}}?)\]?\**
    (?:\s*[\[(](?P<after>{_TIME})[\])])?
    \s*(?:：|:(?!//|(?<=\d:)\d\d\b))(?:\*\*)?\s*""",
    re.VERBOSE,
)
_MOST_WORDS = 6


class Prefix(NamedTuple):
    speaker: str
    end: int
    """In its line."""
    time: float | None


def prefixes(lines: Sequence[str], are_cues: bool = False) -> list[Prefix | None]:
    """A name counts if it comes back, or if it is written like one and starts afresh.

    Cues may have no speakers at all, so there a name on its own counts only if most cues have one.
    """
    matches = [_PREFIX.match(line) for line in lines]
    uses = Counter(fold(match["name"]) for match in matches if match)
    first = next((match["name"] for match in matches if match), "")
    is_usual = not are_cues or 2 * uses.total() > len(lines)
    is_punctuated = 2 * sum(map(ends_sentence, lines)) > uses.total()
    found: list[Prefix | None] = []
    for match, line, above in zip(matches, lines, ["", *lines], strict=False):
        name, is_name = match["name"].strip() if match else "", False
        words = name.split()
        if 0 < len(words) <= _MOST_WORDS:
            is_titled = not (words[0][0].islower() or words[-1][0].islower())
            is_alike = is_titled or (first.islower() and len(words) <= 2)
            is_wrapped = _indent(line) > _indent(above) or (is_punctuated and _runs_on(above))
            if uses[fold(name)] > 1:
                is_name = is_titled or len(words) <= 2
            else:
                is_name = name.isupper() or (is_usual and is_alike and (are_cues or not is_wrapped))
        if match and is_name:
            found.append(
                Prefix(name, match.end(), seconds(match["before"] or match["after"] or ""))
            )
        else:
            found.append(None)
    return found


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 1000


def _runs_on(line: str) -> bool:
    """A line is wrapped only when it is full."""
    return len(line) > 40 and not ends_sentence(line)
