"""Counts which code directly follows which, beside what chance would give."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from turnlab.analysis.design import Design
from turnlab.analysis.dimensions import TalliedDimension
from turnlab.analysis.tally import Tally

_LARGEST_TABLE = 100 * 100
"""If the table of codes is larger than this, only the pairs that occur are listed."""
_LEAST_EXPECTED = 5
"""Below this expected count, a residual is far from normal (Cochran's rule)."""
_Table = Counter[tuple[int, int]]
"""How often a segment with one answer is followed by one with another, by the answers' numbers."""


@dataclass(frozen=True)
class Succession:
    """How often a segment with `next_act` directly follows one with `act`."""

    group: str | None
    role: str | None
    act: str
    next_role: str | None
    next_act: str
    count: int
    expected: float
    residual: float | None
    """Haberman's adjusted residual, among the pairs of segments of these roles in this group.

    It is None where too few are expected for it to mean anything.
    """
    dimension: str
    next_dimension: str


def sequences(
    tally: Tally, designs: Mapping[TalliedDimension, Design], with_drafts: bool
) -> tuple[list[Succession], str]:
    """Return the sequences, and a sentence on the dialogues that they come from.

    Codes are followed within their dimension, and into another where one of the two dimensions
    doesn't apply to the other segment's role, as with a scheme for each role.
    """
    cells, labels = tally.segments["cell"], tally.segments["label"]
    dialogues = tally.entries["dialogue"][tally.segments["entry"]]
    names, found, counted = list(tally.cells), list[Succession](), set[int]()
    for one, other in product(designs, repeat=2):
        if one is not other and (one.applies.all() and other.applies.all()):
            continue
        # Where turns were deleted, those that are left didn't follow each other.
        is_kept = ~np.isin(dialogues, tally.excerpts)
        if not with_drafts:
            is_draft = designs[one].is_draft | designs[other].is_draft
            is_kept &= ~np.isin(dialogues, dialogues[is_draft])
        kept = np.flatnonzero(is_kept & ~one.is_dropped[labels] & ~other.is_dropped[labels])
        first, second = kept[:-1], kept[1:]
        is_pair = dialogues[first] == dialogues[second]
        is_pair &= one.is_coded[labels[first]] & one.applies[cells[first]]
        is_pair &= other.is_coded[labels[second]] & other.applies[cells[second]]
        if one is not other:
            is_pair &= ~(one.applies[cells[second]] & other.applies[cells[first]])
        first, second = first[is_pair], second[is_pair]
        counted.update(np.unique(dialogues[first]).tolist())

        answers = one.answer_of[labels[first]], other.answer_of[labels[second]]
        columns = (column.tolist() for column in (cells[first], cells[second], *answers))
        tables = defaultdict[tuple[str | None, str | None, str | None], _Table](Counter)
        for (cell, next_cell, a, b), times in Counter(zip(*columns, strict=True)).items():
            # The groups may be the speakers, so a pair goes by its first segment's.
            tables[(*names[cell], names[next_cell][1])][a, b] += times
        for key in sorted(tables, key=str):
            found += _successions(*key, one, other, tables[key])

    note = f"Dialogues counted: {len(counted):,}"
    if not any(design.draft_rows for design in designs.values()):
        return found, f"{note}."
    if with_drafts:
        return found, f"{note}. The sequences include their drafts, whose errors are not corrected."
    return found, (
        f"Sequences are counted only in the dialogues without drafts ({len(counted):,}), as an "
        "audit of single turns can't correct them. --drafts adds the other dialogues, uncorrected."
    )


def _successions(
    group: str | None,
    role: str | None,
    next_role: str | None,
    one: TalliedDimension,
    other: TalliedDimension,
    table: _Table,
) -> Iterator[Succession]:
    """The unit is a pair of segments, however many codes they have.

    So each two codes have a table of two by two: whether the first segment has the one, and
    whether the second has the other.
    """
    pairs, before, after = Counter[tuple[str, str]](), Counter[str](), Counter[str]()
    for (answer, next_answer), times in table.items():
        codes, next_codes = one.answers[answer], other.answers[next_answer]
        for code in codes:
            before[code] += times
        for code in next_codes:
            after[code] += times
        for pair in product(codes, next_codes):
            pairs[pair] += times
    total = table.total()
    is_whole = one.is_simple or len(before) * len(after) <= _LARGEST_TABLE
    for act, next_act in product(sorted(before), sorted(after)) if is_whole else sorted(pairs):
        expected, times = before[act] * after[next_act] / total, pairs[act, next_act]
        variance = expected * (1 - before[act] / total) * (1 - after[next_act] / total)
        rarer = [min(count, total - count) for count in (before[act], after[next_act])]
        is_testable = math.prod(rarer) >= _LEAST_EXPECTED * total
        residual = (times - expected) / math.sqrt(variance) if is_testable else None
        yield Succession(
            group, role, act, next_role, next_act, times, expected, residual, one.name, other.name
        )
