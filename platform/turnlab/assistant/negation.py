"""Tells whether an English caller negates a word, as in "no parking" or "can't go over 500"."""

import re
from collections.abc import Sequence

_BETWEEN = (
    "want|need|like|have|has|allow|take|come|with|be|to|go|spend|pay|cost|really|any|anything|an?|"
    "the|one|that|much"
)
_BY_VERB = re.compile(
    rf"\b(?:not|nothing|never|cannot|(?:is|are|does|do|ca|wo|should|must)nt)(?: (?:{_BETWEEN}))*$"
)
_BEFORE = re.compile(r"\b(?:no|non|without)(?: (?:any|an?|the))?$")
_AFTER = re.compile(r"(?:free|isnt|arent|(?:is|are) not?)\b|no$")
_EXCEPT = re.compile(
    r"\b(?:(?<!why )not|except|other than|apart from|(?:any\w*|everything)(?: \w+){0,2}(?: ,)? but)"
    r"(?: (?:an?|the|in|on|for))?$"
)
_REACH = 7


def negating_words(words: Sequence[str], start: int) -> int:
    """Count the words before `start` that negate what follows, such as the two of "cant go"."""
    match = _BY_VERB.search(" ".join(words[max(start - _REACH, 0) : start]))
    return len(match[0].split()) if match else 0


def is_negated(words: Sequence[str], start: int, stop: int) -> bool:
    """Tell whether the words from `start` to before `stop` name something that is not wanted."""
    return bool(
        negating_words(words, start)
        or _BEFORE.search(" ".join(words[max(start - 2, 0) : start]))
        or _AFTER.match(" ".join(words[stop : stop + 2]))
    )


def is_ruled_out(words: Sequence[str], start: int) -> bool:
    """Tell whether a value that begins at `start` is ruled out, as in "any colour but black"."""
    return bool(_EXCEPT.search(" ".join(words[max(start - _REACH, 0) : start])))
