"""Agreement beyond chance: kappa, alpha and AC1, with intervals (docs/counting.md).

Each is 1 minus the ratio of the observed disagreement to the disagreement by chance, and both of
those come from sums over rows. So a jackknife needs only each cluster's sums.

The intervals are score intervals (Bloch and Kraemer 1989), widened by that jackknife.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array, csr_array, hstack, vstack
from scipy.special import stdtrit

from turnlab.analysis.estimation import Floats
from turnlab.analysis.tally import Numbering

DOMINANT = 0.8
"""An answer dominates if it has this share of all answers. Kappa is then low for few errors."""
Answers = tuple[tuple[str, tuple[str, ...]], ...]
"""The codes that each of two or more coders gave a row in one dimension, sorted by coder."""


class Figure(NamedTuple):
    """A coefficient with its 95% limits. Each is None where it is undefined."""

    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Decisions:
    """What coders decided. All but `counts` have an entry or a row for each distinct rating."""

    counts: csc_array
    """How many rows of each cluster have each rating."""
    coders: NDArray[np.int64]
    """The number of coders, and numbers for the first and the last of them."""
    decisions: Floats
    """How many each coder made: one among all codes, or a yes or no for each code."""
    disagreeing: Floats
    """The share of the pairs of coders that disagree, summed over the decisions."""
    votes: csr_array
    """How often each answer was given."""
    first_votes: csr_array
    """How often the first coder gave each answer."""

    @classmethod
    def among(cls, ratings: Sequence[Answers], counts: csc_array, coders: Sequence[str]) -> Self:
        """Take each rating for one decision, in which no code is one more answer."""
        answers = Numbering[Hashable]()
        given = [[answers[codes] for _, codes in rating] for rating in ratings]
        votes, first = (
            count_matrix(rows, len(answers)) for rows in (given, [g[:1] for g in given])
        )
        sizes = (numbers := _coder_numbers(ratings, coders))[:, 0]
        disagreeing = (sizes**2 - votes.power(2).sum(1)) / (sizes * (sizes - 1))
        return cls(counts, numbers, np.ones(len(ratings)), disagreeing, votes, first)

    @classmethod
    def yes_or_no(
        cls, ratings: Sequence[Answers], counts: csc_array, coders: Sequence[str], codes: Floats
    ) -> Self:
        """Take each rating for a decision on each code. `codes` has the number of those."""
        sizes = (numbers := _coder_numbers(ratings, coders))[:, 0]
        uses = (Counter(code for _, given in rating for code in given) for rating in ratings)
        yes, squares = np.array([(n.total(), sum(x * x for x in n.values())) for n in uses]).T
        first = np.array([len(rating[0][1]) for rating in ratings])
        return cls(
            counts,
            numbers,
            codes,
            2 * (sizes * yes - squares) / (sizes * (sizes - 1)),
            csr_array(np.column_stack([yes, sizes * codes - yes])),
            csr_array(np.column_stack([first, codes - first])),
        )

    @classmethod
    def joined(cls, parts: Sequence["Decisions"]) -> Self:
        """Return the decisions of some dimensions as one set. They must have the same answers."""
        return cls(
            hstack([part.counts for part in parts], "csc"),
            np.concatenate([part.coders for part in parts]),
            np.concatenate([part.decisions for part in parts]),
            np.concatenate([part.disagreeing for part in parts]),
            vstack([part.votes for part in parts], "csr"),
            vstack([part.first_votes for part in parts], "csr"),
        )

    def only(self, is_kept: NDArray[np.bool_]) -> Self:
        """Return the decisions of some of the ratings."""
        kept, (counts, *others) = np.flatnonzero(is_kept), vars(self).values()
        return type(self)(counts[:, kept], *(field[kept] for field in others))


def commonest_coders(found: Decisions) -> int:
    """Return the number of coders that the most rows have."""
    rows = Counter[int]()
    for size, times in zip(found.coders[:, 0].tolist(), found.counts.sum(0), strict=True):
        rows[size] += times
    return rows.most_common(1)[0][0]


@np.errstate(divide="ignore", invalid="ignore")
def kappa(found: Decisions) -> Figure:
    """Return Cohen's kappa for two coders, and Fleiss' for more.

    Fleiss' kappa needs the same number of coders on each row, so it takes the commonest number.
    """
    size = commonest_coders(found)
    are_two = size == 2 and (found.coders == found.coders[0]).all()
    found = found.only(found.coders[:, 0] == size)
    total, votes = _sums(found.counts, found.decisions), _sums(found.counts, found.votes)
    if are_two:
        first = _sums(found.counts, found.first_votes)
        alike = (first * (votes - first)).sum(1) / total**2
    else:
        alike = (votes**2).sum(1) / (size * total) ** 2
    observed = _sums(found.counts, found.disagreeing) / total
    return _figures(observed, 1 - alike, total[0] * size / 2)[0]


@np.errstate(divide="ignore", invalid="ignore")
def alpha(found: Decisions) -> Figure:
    """Return Krippendorff's nominal alpha."""
    # It weighs each row by its number of coders, and chance draws two answers without replacement.
    total = (votes := _sums(found.counts, found.votes)).sum(1)
    observed = _sums(found.counts, found.coders[:, 0] * found.disagreeing) / total
    alike = (votes * (votes - 1)).sum(1) / (total * (total - 1))
    return _figures(observed, 1 - alike, total[0] / 2)[0]


@np.errstate(divide="ignore", invalid="ignore")
def ac1(found: Decisions) -> tuple[Figure, bool]:
    """Return Gwet's (2008) AC1 over the answers that were given, and whether one dominates."""
    total, sizes = _sums(found.counts, found.decisions), found.coders[:, :1]
    shares = _sums(found.counts, found.votes.multiply(1 / sizes)) / total[:, None]
    alike = (shares * (1 - shares)).sum(1) / max(np.count_nonzero(shares[0]) - 1, 1)
    observed = _sums(found.counts, found.disagreeing) / total
    pairs = found.counts.sum(0) @ (found.decisions * sizes[:, 0]) / 2
    return _figures(observed, 1 - alike, pairs)[0], bool(shares[0].max() >= DOMINANT)


class OnEachCode(NamedTuple):
    """Agreement on each code against its absence. Each field has an entry for each code."""

    uses: Floats
    agreement: Floats
    """The share of the other coders who chose an answer when one coder did."""
    kappas: list[Figure]
    ac1s: list[Figure]
    is_lopsided: NDArray[np.bool_]


@np.errstate(divide="ignore", invalid="ignore")
def on_each_code(
    counts: csc_array, sizes: Floats, votes: csr_array, roles: csr_array, allowed: Floats
) -> OnEachCode:
    """Return Fleiss' (1971) kappa and Gwet's AC1 for each code, on the rows that can have it.

    For each rating, `sizes` has the number of coders, `votes` how many chose each code, and `roles`
    a 1 for its role. `allowed` has 1 where a role can have a code.
    """
    sizes = sizes[:, None]
    rows, total = (_sums(counts, part) @ allowed for part in (roles, roles.multiply(sizes)))
    against = (votes.multiply(sizes) - votes.power(2)).multiply(1 / (sizes - 1))
    uses, missed = _sums(counts, votes), _sums(counts, against)
    share, mean_share = uses / total, _sums(counts, votes.multiply(1 / sizes)) / rows
    observed = 2 * _sums(counts, against.multiply(1 / sizes)) / rows
    return OnEachCode(
        uses[0],
        1 - missed[0] / uses[0],
        _figures(2 * missed / total, 2 * share * (1 - share), total[0] / 2),
        _figures(observed, 1 - 2 * mean_share * (1 - mean_share), total[0] / 2),
        np.maximum(share[0], 1 - share[0]) >= DOMINANT,
    )


def count_matrix(rows: Sequence[Sequence[int]], columns: int) -> csr_array:
    """Return a matrix that says how often each row lists each column's number."""
    listed = np.array([column for row in rows for column in row], np.int64)
    places = np.repeat(np.arange(len(rows)), list(map(len, rows))), listed
    return csr_array((np.ones(len(listed)), places), (len(rows), columns))


def _coder_numbers(ratings: Sequence[Answers], coders: Sequence[str]) -> NDArray[np.int64]:
    numbers = {coder: number for number, coder in enumerate(coders)}
    return np.array([(len(r), numbers[r[0][0]], numbers[r[-1][0]]) for r in ratings])


def _sums(counts: csc_array, values: Floats | csr_array) -> Floats:
    """Sum the ratings' values over all rows, and then without each cluster that has rows."""
    parts = counts @ values
    parts = (parts if isinstance(parts, np.ndarray) else parts.toarray())[counts.sum(1) > 0]
    return np.concatenate([total := parts.sum(0, keepdims=True), total - parts])


def _figures(observed: Floats, by_chance: Floats, pairs: Floats | float) -> list[Figure]:
    """Turn disagreement into coefficients. Each row but the first leaves out one cluster.

    The limits are those of a score test, as Wilson's are for a proportion, so they have a width
    even where all agree. Its variance is that of so many independent `pairs` of decisions (Bloch
    and Kraemer 1989), raised by as much as the jackknife's variance exceeds it.
    """
    clusters = len(observed) - 1
    observed, by_chance = (part.reshape(clusters + 1, -1) for part in (observed, by_chance))
    ratios = np.where(by_chance > 1e-12, observed / by_chance, np.nan)
    ratio, chance = ratios[0], by_chance[0]
    without = np.where(np.isnan(ratios[1:]), ratio, ratios[1:])

    def variance(x: Floats) -> Floats:
        factor = 1 - chance * x - np.maximum(1 - 2 * chance, 0) * x**2
        return np.asarray(np.maximum(x * factor, 0) / (pairs * chance))

    # Both variances may be 0, so each is given that of a single disagreement.
    least = 1 / (pairs * chance) ** 2
    effect = np.maximum(((clusters - 1) * without.var(0) + least) / (variance(ratio) + least), 1)
    reach = stdtrit(clusters - 1, 0.975) ** 2 * effect
    limits = []
    for bound in (np.maximum(ratio, 2), np.zeros_like(ratio)):
        inside, outside = ratio, bound
        for _ in range(40):
            middle = (inside + outside) / 2
            holds = (middle - ratio) ** 2 <= reach * variance(middle)
            inside, outside = np.where(holds, middle, inside), np.where(holds, outside, middle)
        limits.append(1 - inside if clusters > 1 else ratio * np.nan)
    rows = np.column_stack([1 - ratio, *limits]).tolist()
    return [Figure(*(None if np.isnan(x) else x for x in row)) for row in rows]
