"""Turns a project's positions into offsets of Python's text, though programs count differently.

A Windows line break is one character to ATLAS.ti and two to NVivo, an emoji may be one or two, and
a byte-order mark may count or not. No file says how it counts, but its selections show it.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import product
from typing import NamedTuple

_BEYOND_16_BITS = re.compile("[\U00010000-\U0010ffff]")
_DISPUTED = re.compile(f"\\A\ufeff|\r?\n|{_BEYOND_16_BITS.pattern}")


class Counting(NamedTuple):
    """How many positions each of the disputed characters takes."""

    line_break: int | None = None
    """If it is None, as many as the text has there."""
    emoji: int = 1
    byte_order_mark: int = 0

    def offsets(self, text: str) -> Callable[[int], int]:
        """Return the function from a position to its offset in this text."""
        positions, shifts = [0], [0]
        for match in _DISPUTED.finditer(text):
            size = len(found := match[0])
            counted = self.byte_order_mark if found == "\ufeff" else self.emoji
            if found[-1] == "\n":
                counted = self.line_break or size
            if counted != size:
                shifts.append(shifts[-1] + size - counted)
                positions.append(match.end() - shifts[-1])
        return lambda position: position + shifts[bisect_right(positions, position) - 1]


def best_counting(
    texts: Sequence[tuple[str, Sequence[tuple[int, int]]]], origin: str, has_inline_text: bool
) -> Counting:
    """Return the counting under which most selections of these texts fit their words and lines."""
    breaks: list[int | None] = [None]
    if any("\r\n" in text for text, _ in texts):
        breaks = [1, None] if "atlas" in origin.lower() else [None, 1]
    if has_inline_text:  # Reading XML makes one character of each line break.
        breaks.append(2)
    emoji = [1, 2] if any(_BEYOND_16_BITS.search(text) for text, _ in texts) else [1]
    marks = [0, 1] if any(text.startswith("\ufeff") for text, _ in texts) else [0]
    countings = [Counting(*choice) for choice in product(breaks, emoji, marks)]

    def fit(counting: Counting) -> int:
        total = 0
        for text, spans in texts:
            offset = counting.offsets(text)
            total += sum(_fit(text, offset(start), offset(end)) for start, end in spans)
        return total

    # In a tie the first wins, which is what the program is known to do.
    return max(countings, key=fit) if len(countings) > 1 else countings[0]


def _fit(text: str, start: int, end: int) -> int:
    """Count the signs that a person would have selected just this."""
    if not start < end <= len(text):
        return -4
    before, first = text[start - 1 : start], text[start]
    last, after = text[end - 1], text[end : end + 1]
    starts_word = not (before.isalnum() or first.isspace() or first == "\ufeff")
    starts_line = starts_word and before in "\r\n\ufeff"
    ends_word = not (after.isalnum() or last.isspace())
    ends_line = after in "\r\n" and last != "\r" if last != "\n" else True
    return starts_word + starts_line + ends_word + ends_line
