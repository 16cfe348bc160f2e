"""How several columns of codes relate: as ticks, as first and further codes, or as coders'."""

import re
from collections.abc import Callable, Sequence
from itertools import combinations, product

from turnlab.formats.acts import act_key
from turnlab.formats.rows import fold
from turnlab.formats.tables.column_profile import Column
from turnlab.formats.tables.header import is_filler, is_ticked

_RANKS = "first|second|third|fourth|primary|secondary|tertiary|main|additional|other|extra"
_RANK = re.compile(rf"\b({_RANKS}|st|nd|rd|th|[a-e])\b|s\b")
"""What tells `Code B` and `2nd code` from `Code`. A column's `words` have no digits."""
_UNNAMED = re.compile(r"(Unnamed: \d+|\.\.\.\d+)?")
"""pandas and R give such names to the columns below one merged title."""
CODERS_KAPPA, CODES_KAPPA = 0.4, 0.2
"""Two codes hardly occur together as often as two coders tick one code."""


def families(columns: Sequence[Column]) -> list[list[Column]]:
    """Group columns whose names differ only in a number, each with the nameless ones after it."""
    found: dict[str, list[Column]] = {}
    last: list[Column] = []
    for column in columns:
        if not _UNNAMED.fullmatch(column.name):
            (last := found.setdefault(stem(column.words), [])).append(column)
        elif last and last[-1].number == column.number - 1 and share_values([last[0], column]):
            last.append(column)
    for family in found.values():  # `Code 2` may stand before `Code 1`.
        if all(c.name[-1:].isdecimal() and c.words == family[0].words for c in family):
            family.sort(key=lambda column: (len(column.name), column.name))
    return list(found.values())


def stem(words: str) -> str:
    """Return what a column's name has in common with those of its further columns."""
    return "".join(_RANK.sub("", words).split()) or words


def coded_rows(column: Column) -> set[int]:
    """Return the rows in which a column has a code. Beside words, a 0 fills an unused place."""
    is_padded = column.has_letters or column.values == {"0"}
    cells = enumerate(column.cells)
    return {row for row, cell in cells if not (is_filler(cell) or (is_padded and cell == "0"))}


def overlap(columns: Sequence[Column], share: float = 0.5) -> bool:
    """Tell whether more than this share of some column's rows are filled in another too."""
    pairs = combinations(map(coded_rows, columns), 2)
    return any(len(one & other) > share * min(len(one), len(other)) for one, other in pairs)


def share_values(columns: Sequence[Column]) -> bool:
    """Tell whether most values of some column occur in another too."""
    values = [{fold(column.cells[row]) for row in coded_rows(column)} for column in columns]
    return any(2 * len(a & b) > min(len(a), len(b)) for a, b in combinations(values, 2))


def name_coders(columns: Sequence[Column]) -> bool:
    """Tell whether all have a name such as `Rater 2`."""
    return all(column.says("coders") for column in columns)


def are_ranked(columns: Sequence[Column], must_differ: bool = False) -> bool:
    """Tell whether the columns hold a row's first, second and further codes, and not coders' acts.

    A further code stands only beside a first one, which it doesn't repeat as a coder would.
    `must_differ` is for columns whose names don't suggest it.
    """
    first, *others = columns
    if not others or name_coders([first]) or (first.values and is_flag(first)):
        return False
    rows = coded_rows(first)
    for other, own in ((other, own) for other in others if (own := coded_rows(other))):
        same = sum(fold(first.cells[row]) == fold(other.cells[row]) for row in own) / len(own)
        is_emptier = len(own) <= 0.9 * len(rows) and not must_differ
        if len(own - rows) > 0.1 * len(own) or same >= (0.3 if is_emptier else 0.05):
            return False
        if not (is_emptier or share_values([first, other])):
            return False
    return any(map(coded_rows, others)) or not must_differ


def is_flag(column: Column) -> bool:
    """Tell whether a column holds ticks, such as 1 and 0."""
    return _is_mostly(column, lambda cell: is_ticked(cell) is not None)


def _is_mostly(column: Column, fits: Callable[[str], bool]) -> bool:
    """A stray cell doesn't change what a column is, and is then refused with its row."""
    strays = sum(not fits(cell) for cell in column.filled)
    return strays <= (max(1, len(column.filled) / 50) if len(column.filled) >= 10 else 0)


def are_flags(columns: Sequence[Column]) -> bool:
    """Tell whether all are ticked alike. Each role's column of `yes` and `no` has other rows."""
    values = {act_key(v) for column in columns for v in column.values if is_ticked(v) is not None}
    filled = [{row for row, cell in enumerate(column.cells) if cell} for column in columns]
    return (
        all(map(is_flag, columns))
        and sum(bool(is_ticked(value)) for value in values) == 1
        and (len(values) == 1 or sum(map(len, filled)) > len(set[int]().union(*filled)))
    )


def kappas(columns: Sequence[Column]) -> list[float]:
    """Return Cohen's kappa for each pair of the first columns of ticks."""
    size, found = len(columns[0].cells), []
    ticks = [{row for row, cell in enumerate(c.cells) if is_ticked(cell)} for c in columns[:30]]
    for one, other in combinations(ticks, 2):
        by_chance = (len(one) * (size - len(other)) + len(other) * (size - len(one))) / size
        found.append(1 - len(one ^ other) / by_chance if by_chance else 0)
    return found


def codes_and_coders(columns: Sequence[Column]) -> list[tuple[str, str]] | None:
    """Return each column's code and coder, if all are named like `praise_Ana` or `Ana praise`."""
    for pattern in (r"(.+?)[ _.:(]+([^ _.:()]+)\)?", r"([^ _.:]+)[ _.:]+(.+)"):
        matches = [re.fullmatch(pattern, column.name) for column in columns]
        pairs = [(match[1], match[2]) for match in matches if match]
        sides = [set(side) for side in zip(*pairs, strict=True)]
        if len(pairs) < len(columns) or min(map(len, sides)) < 2 or {*pairs} != {*product(*sides)}:
            continue
        for code, coder in ((0, 1), (1, 0)):
            named = list(zip(columns, pairs, strict=True))
            groups = ([c for c, pair in named if pair[code] == name] for name in sides[code])
            found = [kappa for group in groups for kappa in kappas(group)]
            if sum(found) > CODES_KAPPA * len(found):
                return [(pair[code], pair[coder]) for pair in pairs]
    return None
