"""Tells a speaker's name before a colon from prose that happens to have one."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from turnlab.formats.rows import ends_sentence, fold
from turnlab.formats.times import seconds

_CLOCK = r"\d{1,3}:\d\d(?::\d\d)?(?:[.,]\d{1,3})?"
_DATE = r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}[,T ]+)?"
_HALF_DAY = r"(?:\s?[AaPp]\.?[Mm]\b\.?)?"
_PREFIX = re.compile(
    rf"""\s*+(?:\d{{1,5}}[.)]\s+)?
    (?:[\[(]?{_DATE}(?P<before>{_CLOCK}){_HALF_DAY}(?:\ ?-+>?\ ?{_CLOCK})?[\])]?[\s:-]++)?
    (?:>>\s*|-\s+)?\**(?P<bracket>\[)?
    (?P<name>[\w+][^:：?!;"]{{0,59}}?)(?(bracket)\])\**
    (?:\s*[\[(]{_DATE}(?P<after>{_CLOCK}){_HALF_DAY}[\])])?
    \s*(?:：|:(?!//|(?<=\d:)\d))(?:\*\*)?\s*""",
    re.VERBOSE,
)
# As Otter, Teams and Zoom write it, with the words on the next line.
_OWN_LINE = re.compile(
    rf"(?:\[(?=.{{1,60}}\]\s)|(?=.{{1,60}}\S(?:\s\s|\t)))(?P<name>\w[^:\[\]?!]{{0,59}}?)\]?\s+"
    rf"(?P<before>{_CLOCK}){_HALF_DAY}(?P<after>)\s*\Z"
)
_MOST_WORDS = 6


class Prefix(NamedTuple):
    speaker: str
    end: int
    """In its line."""
    time: float | None


def prefixes(lines: Sequence[str], are_cues: bool = False) -> list[Prefix | None]:
    """A name counts if it comes back, or if it is written like one where names are usual."""
    matches = [_OWN_LINE.match(line) or _PREFIX.match(line) for line in lines]
    uses = Counter(fold(match["name"]) for match in matches if match)
    filled = [match for match, line in zip(matches, lines, strict=True) if line.strip()]
    is_usual = uses.total() > len(filled) / (2 if are_cues else 4)
    is_usual |= not are_cues and (any(filled[:1]) or len(uses) < uses.total())
    is_lower = next((match["name"].islower() for match in matches if match), False)
    is_punctuated = 2 * sum(map(ends_sentence, lines)) > uses.total()

    def is_name(name: str, line: str, above: str) -> bool:
        words = name.split()
        is_titled = not (words[0][0].islower() or words[-1][0].islower())
        if len(words) > _MOST_WORDS or not (is_titled or len(words) <= 2):
            return False
        if uses[fold(name)] > 1 or name.isupper():
            return True
        is_wrapped = _indent(line) > _indent(above) or (is_punctuated and _runs_on(above))
        starts_afresh = not is_wrapped and (is_titled or is_lower or ends_sentence(above))
        return is_usual and (are_cues or starts_afresh)

    return [
        Prefix(match["name"].strip(), match.end(), seconds(match["before"] or match["after"] or ""))
        if match and (match.re is _OWN_LINE or is_name(match["name"].strip(), line, above))
        else None
        for match, line, above in zip(matches, lines, ["", *lines], strict=False)
    ]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip()) if line.strip() else 1000


def _runs_on(line: str) -> bool:
    """A line is wrapped only when it is full, and not where its speaker was cut off."""
    return len(line) > 40 and not (ends_sentence(line) or line.rstrip().endswith((*"-–—…])",)))
