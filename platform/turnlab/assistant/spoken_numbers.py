"""Finds the numbers, times and ranges among an English caller's words."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnlab.assistant.negation import negating_words

NUMBER_WORDS = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen twenty"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()  # noqa: SIM905
_VALUES = {word: n for n, word in enumerate(NUMBER_WORDS)}
_VALUES |= {word: 10 * n for n, word in enumerate(_TENS, start=2)}
_FIRST_WORDS = {*_VALUES, "a", "hundred", "thousand"}
_BELOW_100 = (
    rf"(?:(?:{'|'.join(_TENS)})(?: (?:{'|'.join(NUMBER_WORDS[1:10])}))?|{'|'.join(NUMBER_WORDS)})\b"
)
# In "two hundred and four hundred", the second number is no part of the first.
_ANY = rf"(?: (?:{'|'.join(_VALUES)}|hundred))*"
_BELOW_1000 = (
    rf"(?:(?:(?:{_BELOW_100}|a|\d{{1,2}}) )?hundred\b"
    rf"(?:(?: and)? {_BELOW_100}(?!{_ANY} hundred))?|{_BELOW_100})"
)
_IN_WORDS = re.compile(
    rf"(?:(?:{_BELOW_1000}|a|\d{{1,3}}) )?(?:thousand|grand)\b"
    rf"(?:(?: and)? {_BELOW_1000}(?!{_ANY} thousand))?|{_BELOW_1000}"
)
_LONGEST_IN_WORDS = 12
_IN_FIGURES = re.compile(r"(\d{1,9}(?:[.,:]\d{1,6})*)([a-z]{0,8})")
_BEFORE_NUMBER = {
    "under": "under|below|less than|cheaper than|shorter than|fewer than|lower than|smaller than|"
    "before|earlier than|younger than",
    "at most": "at most|up to|max|maximum|maximum of|no more than|not more than|within|"
    "no later than|budget is|budget of",
    "over": "over|above|more than|longer than|higher than|bigger than|larger than|after|"
    "later than|newer than|older than",
    "at least": "at least|min|minimum|minimum of|no less than|no fewer than|no earlier than|since",
}
_AFTER_NUMBER = {
    "at most": "or less|or under|or fewer|or below|or earlier|or younger|max|at most|tops",
    "at least": "or more|or over|or above|or higher|or better|or later|or newer|or older|onwards|"
    "and up|\\+|plus|at least",
}
_ENDS_WITH = {
    c: re.compile(rf"(?:^| )({words})(?: [£$€])?$") for c, words in _BEFORE_NUMBER.items()
}
_STARTS_WITH = {
    c: re.compile(rf"(?:\S+ )??(?:{words})(?: |$)") for c, words in _AFTER_NUMBER.items()
}
_NEGATED = {"under": "at least", "over": "at most"}
_FIRST_END = r"(?:[£$€] )?_ (?:\S+ )?"  # The underscore stands for the number.
_RANGE = re.compile(
    rf"(?:between {_FIRST_END}and|(?<!change )(?<!change it )(?<!switch )from {_FIRST_END}"
    r"(?:to|until)|(?<!from )_ to) (?:[£$€] )?$"
)


class Spoken(NamedTuple):
    """A number among a caller's words, which reach from `start` to before `stop`."""

    start: int
    stop: int
    figures: tuple[str, ...]
    """One such as `20` or `6:30 pm`, or the two ends of a range."""
    comparison: str = ""
    """One of `under`, `at most`, `over`, `at least` and `between`, or empty."""


def spoken_numbers(words: Sequence[str]) -> Iterator[Spoken]:
    """Find the numbers and times in lower-case words, each with any comparison."""
    found = list(_plain_numbers(words))
    while found:
        first = found.pop(0)
        if found and (both := _range(words, first, found[0])):
            found.pop(0)
            yield both
        else:
            yield _with_comparison(words, first)


def _plain_numbers(words: Sequence[str]) -> Iterator[Spoken]:
    stop = 0
    for start, word in enumerate(words):
        if start < stop:
            continue
        figure, unit = "", ""
        if in_words := _number_in_words(words, start):
            amount, stop = in_words
            figure = str(amount)
            match amount, _number_in_words(words, stop):
                case hour, (15 | 30 | 45 as minute, end) if 1 <= hour <= 12:
                    figure, stop = f"{hour}:{minute}", end
                case 19 | 20, (year, end) if 10 <= year < 100:
                    figure, stop = f"{amount}{year}", end
        elif digits := _IN_FIGURES.fullmatch("12pm" if word in ("noon", "midday") else word):
            figure, unit, stop = digits[1], digits[2], start + 1
        else:
            continue
        if not unit and words[stop : stop + 1] and words[stop] in ("am", "pm", "oclock"):
            unit, stop = words[stop], stop + 1
        if unit in ("am", "pm"):
            figure += f" {unit}"
        elif unit == "k" and figure.isdecimal():
            figure += "000"
        yield Spoken(start, stop, (figure,))


def _number_in_words(words: Sequence[str], start: int) -> tuple[int, int] | None:
    """Read a number such as "two hundred and fifty", and return it with the place after it."""
    if start == len(words) or not (words[start] in _FIRST_WORDS or words[start].isdecimal()):
        return None
    if not (match := _IN_WORDS.match(" ".join(words[start : start + _LONGEST_IN_WORDS]))):
        return None
    thousands = rest = 0
    for word in (used := match[0].split()):
        if word in ("thousand", "grand"):
            thousands, rest = 1000 * (rest or 1), 0
        elif word == "hundred":
            rest = 100 * (rest or 1)
        else:
            rest += int(word) if word.isdecimal() else _VALUES.get(word, 0)
    return thousands + rest, start + len(used)


def _range(words: Sequence[str], first: Spoken, second: Spoken) -> Spoken | None:
    before, gap = words[max(first.start - 4, 0) : first.start], words[first.stop : second.start]
    if not (match := _RANGE.search(" ".join([*before, "_", *gap, ""]))):
        return None
    start = first.start - match[0].split().index("_")
    return Spoken(start, second.stop, first.figures + second.figures, "between")


def _with_comparison(words: Sequence[str], number: Spoken) -> Spoken:
    start, stop, figures, _ = number
    before, after = " ".join(words[max(start - 4, 0) : start]), " ".join(words[stop : stop + 3])
    # The longest phrase wins, as "no more than" ends like "more than".
    phrases = [(len(m[0].split()), c) for c, p in _ENDS_WITH.items() if (m := p.search(before))]
    if not phrases:
        comparison = next((c for c, p in _STARTS_WITH.items() if p.match(after)), "")
        return number._replace(comparison=comparison)
    length, comparison = max(phrases)
    if comparison in _NEGATED and (negating := negating_words(words, start - length)):
        length, comparison = length + negating, _NEGATED[comparison]
    return Spoken(start - length, stop, figures, comparison)
