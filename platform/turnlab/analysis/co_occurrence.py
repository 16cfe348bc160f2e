"""Counts which codes occur together on a segment. An audit corrects pairs as it does codes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.sparse import csr_array, hstack, triu

from turnlab.analysis.design import Basis, Design
from turnlab.analysis.dimensions import Columns, TalliedDimension
from turnlab.analysis.estimation import Layout
from turnlab.analysis.tally import Tally

MOST_PAIRS = 5000
"""The limit for each role, since pairs grow with the square of the number of codes."""


@dataclass(frozen=True)
class CoOccurrence:
    """How many of a role's segments in a group have both of two codes."""

    group: str | None
    role: str | None
    dimension: str
    act: str
    other_dimension: str
    other_act: str
    count: float
    expected: float
    """The count if neither code depended on the other."""
    share: float
    """The percentage of the segments that are coded in both dimensions."""
    low: float
    high: float
    """`low` and `high` are the 95% limits for the dialogues that were counted."""
    basis: Basis


def co_occurrences(
    tally: Tally, designs: Mapping[TalliedDimension, Design], notes: list[str]
) -> Iterator[CoOccurrence]:
    """Yield the pairs of codes that some segment has or may have, of one dimension or of two."""
    couples = [
        (one, other)
        for one, other in combinations_with_replacement(designs, 2)
        if (one.applies & other.applies).any() and (one is not other or one.takes == "several")
    ]
    if not couples:
        return
    most, is_cut = max(MOST_PAIRS // len(couples), 10), False
    roles = np.array([role for _, role in tally.cells], object)
    uses = {
        role: np.bincount(
            tally.segments["label"][(roles == role)[tally.segments["cell"]]],
            minlength=len(tally.labels),
        )
        for role in set(roles)
    }
    for one, other in couples:
        is_counted = (one.is_counted & other.is_counted)[:, None]
        left, right = (side.matrix.multiply(is_counted).tocsc() for side in (one, other))
        columns, pairs = {}, {}
        for role in one.codes.keys() & other.codes.keys():
            met = (left.T @ right.multiply(uses[role][:, None])).tocoo()
            met = triu(met, 1) if one is other else met
            met.eliminate_zeros()
            is_cut |= met.nnz > most
            kept = np.lexsort((met.col, met.row, -met.data))[:most]
            pairs[role] = sorted(zip(met.row[kept].tolist(), met.col[kept].tolist(), strict=True))
            if size := len(kept):
                firsts, seconds = map(list, zip(*pairs[role], strict=True))
                both = left[:, firsts].multiply(right[:, seconds])
                matrix = hstack([both, csr_array(is_counted * 1.0), left, right], "csr")
                columns[role] = Columns(matrix, Layout(slice(size, size + 1), slice(size)), {})
        design = designs[one] if one is other else Design(tally, [one, other])
        for (group, role), found in design.estimates(columns, by_dialogue=False):
            total, (low, high) = float(found.sizes.sum()), found.these
            margins = np.split(found.shares[len(pairs[role]) + 1 :], [len(one.all_codes)])
            for n in np.flatnonzero(high[: len(pairs[role])]).tolist():
                first, second = pairs[role][n]
                yield CoOccurrence(
                    group,
                    role,
                    one.name,
                    one.all_codes[first],
                    other.name,
                    other.all_codes[second],
                    count=round(total * float(found.shares[n]), 9),
                    expected=total * float(margins[0][first] * margins[1][second]),
                    share=100 * float(found.shares[n]),
                    low=100 * float(low[n]),
                    high=100 * float(high[n]),
                    basis=design.basis,
                )
    if is_cut:
        each = " for each two dimensions" if len(couples) > 1 else ""
        notes.append(f"Only the {most:,} commonest pairs of codes are listed{each}.")
