"""Numbers and times of day: in a table's cells, and as ranges to search by."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache

_WITH_UNIT = re.compile(r"(?:[^\w\s]|[A-Z]{3} )?\s?(-?\d(?:[\d., ']*\d)?)(?:\s?[^\d\s]{1,8})?")
_FIGURE = re.compile(r"(-?[1-9]\d{0,2}(?:([,. '])\d{3})(?:\2\d{3})*|-?\d{1,9})(?:[.,](\d{1,6}))?")
_CONTINENTAL_MONEY = re.compile(r"€|\b(?:EUR|[Ee]uros?|kr)\b")
_TIME = re.compile(r"(\d{1,2})(?:[:.](\d\d))?(?::\d\d)?\s?(?:([ap])\.?m\.?)?", re.IGNORECASE)
_OF_TIMES = {"under": "before", "over": "after", "at most": "by", "at least": "from"}
_COMPARISON = re.compile(rf"({'|'.join([*_OF_TIMES, *_OF_TIMES.values()])}) (.+)")
_BETWEEN = re.compile(r"between (.+) and (.+)")
PARTS_OF_DAY = {"morning": (0, 719), "afternoon": (720, 1019), "evening": (1020, 1439)}
"""The first and the last minute of each."""


@lru_cache(maxsize=1 << 16)
def number(text: str) -> float | None:
    """Read a number that may have a currency or a unit, as in `£1,200` or `1.250,00 €`."""
    whole = None if is_time(text) else _WITH_UNIT.fullmatch(text)
    if not (whole and (match := _FIGURE.fullmatch(whole[1]))):
        return None
    digits, separator, decimals = match.groups()
    # 1.250 is a thousand and more only in a currency whose users write a decimal comma.
    if (
        separator == "."
        and digits.count(".") == 1
        and not (decimals or _CONTINENTAL_MONEY.search(text))
    ):
        return float(digits)
    return float(f"{digits.replace(separator or ',', '')}.{decimals or 0}")


def is_time(text: str) -> bool:
    """Tell whether a text can only be a time of day."""
    return minutes(text) is not None and bool(re.search(r"[:m]", text, re.IGNORECASE))


@lru_cache(maxsize=1 << 12)
def minutes(text: str) -> int | None:
    """Read a time of day, such as `18:30` or `6 pm`, as the minutes since midnight."""
    if not (match := _TIME.fullmatch(text)) or int(match[1]) > 23 or int(match[2] or 0) > 59:
        return None
    hour = int(match[1]) % 12 + 12 * (match[3].lower() == "p") if match[3] else int(match[1])
    return 60 * hour + int(match[2] or 0)


def compared(comparison: str, figures: Sequence[str], is_clock: bool) -> str:
    """Write a value of the state, such as `under 20`, `after 18:00` or `between 4 and 6`."""
    word = _OF_TIMES.get(comparison, comparison) if is_clock else comparison
    return f"{word} {' and '.join(figures)}".lstrip()


def bounds(value: str, is_clock: bool) -> tuple[float, float] | None:
    """Return the least and the greatest quantity that a value of the state allows."""
    if is_clock and value in PARTS_OF_DAY:
        return PARTS_OF_DAY[value]
    if ends := _BETWEEN.fullmatch(value):
        least, greatest = map(minutes if is_clock else number, ends.groups())
        if least is None or greatest is None:
            return None
        return (greatest, least) if greatest < least and not is_clock else (least, greatest)
    word, figure = match.groups() if (match := _COMPARISON.fullmatch(value)) else ("", value)
    if (limit := minutes(figure) if is_clock else number(figure)) is None:
        return None
    below, above = math.nextafter(limit, -math.inf), math.nextafter(limit, math.inf)
    if word in ("under", "before", "at most", "by"):
        return -math.inf, below if word in ("under", "before") else limit
    return (above if word in ("over", "after") else limit, math.inf) if word else (limit, limit)
