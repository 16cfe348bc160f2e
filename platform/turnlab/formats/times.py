"""Times as people write them."""

import re

_CLOCK = re.compile(r"(?:(?:(\d{1,4}):)?(\d{1,4}):)?(\d{1,12}(?:[.,]\d+)?)s?")


def seconds(text: str) -> float | None:
    """Return the seconds in 75.5, 75.5s, 1:15.5 or 0:01:15,500, or None for any other text."""
    if not (match := _CLOCK.fullmatch(text)):
        return None
    hours, minutes, rest = (float(part.replace(",", ".")) for part in match.groups("0"))
    return round(3600 * hours + 60 * minutes + rest, 6)
