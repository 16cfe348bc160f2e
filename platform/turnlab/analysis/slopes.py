"""Relates each code's share of a unit's segments to a number that the unit has.

A slope is a covariance over a variance, and the audit corrects both, whatever the drafts' errors
are related to. The covariance needs single audited turns, and the variance also pairs of them that
lie in one unit (docs/counting.md).

With an audit, the limits are Fieller's, and without drafts they come from HC3 standard errors. The
drafts are not used as an instrumental variable, which would fail where their errors depend on the
outcome.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from turnlab.analysis.design import Design
from turnlab.analysis.dimensions import TalliedDimension
from turnlab.analysis.estimation import Floats, Indices, Layout, Turns
from turnlab.analysis.wording import said_by

LEAST_UNITS = 10
"""With fewer units, the spread between units is too uncertain for an interval."""
LEAST_MET = 5
"""A code needs this many audited turns that have it, and as many that don't."""
_FLOOR = 0.8
"""A floor at the very least that a variance can be would inflate it, and flatten the slopes."""
_SHORT = 5
"""In a unit with this many segments, the drafts' share is assumed to be half noise."""


@dataclass(frozen=True)
class Slope:
    """The change in the outcome for one more point of a code's share of a unit's segments."""

    role: str | None
    dimension: str
    act: str
    slope: float
    low: float
    high: float
    """`low` and `high` are the 95% limits, which generalise to new units."""
    units: int


class Fit(NamedTuple):
    """Each column's slope per percentage point and its limits, or NaN where there is none."""

    slopes: Floats
    low: Floats
    high: Floats
    units: int


def slopes(
    designs: Mapping[TalliedDimension, Design], outcomes: Floats, notes: list[str]
) -> Iterator[Slope]:
    """Yield each code's slope over all groups, and add to `notes` which codes have none."""
    lacking = dict[str, list[str]]()
    for dimension, design in designs.items():
        for role in sorted(dimension.codes, key=lambda role: role or ""):
            columns = dimension.columns(role)
            whose = (role or "all speakers") + f" in {dimension.name}" * (len(designs) > 1)
            turns = None if design.basis == "checked rows" else design.turns_of(role, columns)
            if not (found := turns and fit(turns, columns.layout, outcomes)):
                reason = {
                    "labels": f"they need {LEAST_UNITS} units with outcomes that differ",
                    "audit": f"they need {LEAST_UNITS} units with two audited turns each, and "
                    "outcomes that differ",
                    "checked rows": "the drafts have no audit",
                }[design.basis]
                lacking.setdefault(reason, []).append(whose)
                continue
            for code, n in columns.shown.items():
                if np.isnan(slope := float(found.slopes[n])):
                    reason = "too few checked rows have these codes, or too few lack them"
                    lacking.setdefault(reason, []).append(said_by(role, code))
                else:
                    limits = float(found.low[n]), float(found.high[n])
                    yield Slope(role, dimension.name, code, slope, *limits, found.units)
    for reason, names in lacking.items():
        more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
        notes.append(f"No slopes, as {reason}: {', '.join(names[:10])}{more}.")


def fit(turns: Turns, layout: Layout, outcomes: Floats) -> Fit | None:
    """Regress the outcome on each share by itself. `outcomes` has NaN for a unit without one."""
    true_sizes, said_sizes = (m[:, layout.whole].sum(1) for m in (turns.checked, turns.drafted))
    sizes = np.where(turns.is_known, true_sizes, np.maximum(said_sizes, 1))
    is_kept = ~np.isnan(outcomes[turns.dialogues]) & (sizes > 0)
    units = np.unique(turns.dialogues[is_kept])
    if len(units) < LEAST_UNITS or not np.ptp(outcomes[units]):
        return None
    y = (outcomes[units] - outcomes[units].mean())[:, None]
    unit_of = np.searchsorted(units, turns.dialogues)

    def per_unit(values: csr_array | Floats, rows: Indices) -> Floats:
        places = unit_of[rows], np.arange(len(rows))
        sums = csr_array((np.ones(len(rows)), places), (len(units), len(rows))) @ values
        return np.asarray(sums.toarray() if isinstance(sums, csr_array) else sums)

    known, frame = (np.flatnonzero(is_kept & side) for side in (turns.is_known, ~turns.is_known))
    totals, known_sizes = per_unit(turns.checked[known], known), per_unit(sizes[known, None], known)
    if not len(frame):
        return _least_squares(100 * totals / known_sizes, y)
    audited = frame[turns.chances[frame] > 0]
    could_pair, paired = ((np.bincount(unit_of[rows]) > 1).sum() for rows in (frame, audited))
    is_too_small = len(audited) < LEAST_UNITS or paired < min(LEAST_UNITS, could_pair / 2)
    if is_too_small or not true_sizes[audited].any():
        return None

    # A person may cut a turn otherwise than the model, so each count is taken from its mean.
    weights = (inverse := 1 / turns.chances[audited]) * len(frame) / inverse.sum()
    true, said = turns.checked[audited].toarray(), turns.drafted[audited].toarray()
    is_met = np.minimum((true > 0).sum(0), (true < true_sizes[audited, None]).sum(0)) >= LEAST_MET
    true_total, said_total = weights @ true_sizes[audited], weights @ sizes[audited]
    mean, said_mean = weights @ true / true_total, weights @ said / said_total
    true, said = true - true_sizes[audited, None] * mean, said - sizes[audited, None] * said_mean
    frame_sizes = per_unit(sizes[frame, None], frame)
    unit_sizes = known_sizes + frame_sizes * true_total / said_total
    drafted = per_unit(turns.drafted[frame], frame) - frame_sizes * said_mean

    # A turn is predicted from its own draft, and from the share of its unit's drafts.
    trust = np.clip(_ratio(weights @ (true * said), weights @ said**2), 0, 1)
    errors, level = true - trust * said, drafted / (frame_sizes + _SHORT)
    level -= (weights * sizes[audited]) @ level[unit_of[audited]] / said_total
    around = level[unit_of[audited]] * sizes[audited, None]
    news = around - said * _ratio(weights @ (around * said), weights @ said**2)
    pull = np.clip(_ratio(weights @ (errors * news), weights @ news**2), 0, 1)
    errors -= pull * around
    predicted = totals - known_sizes * mean + trust * drafted + pull * level * frame_sizes
    predicted = 100 * predicted / unit_sizes
    predicted -= predicted.mean(0)

    # A unit's true share is the predicted one plus the errors of its turns. In its square, each
    # error meets itself and each of the others. Both sums are ratio estimates.
    w, scale = weights[:, None], 100 / unit_sizes
    drafts, summed = per_unit(np.ones((len(frame), 1)), frame), per_unit(w * errors, audited)
    seen = per_unit(w, audited)
    alone = _expanded(per_unit(w * errors**2, audited), seen, drafts, scale**2)
    pairs = _expanded(
        summed**2 - per_unit((w * errors) ** 2, audited),
        seen**2 - per_unit(w**2, audited),
        drafts * (drafts - 1),
        scale**2,
    )
    squares = predicted**2 + 2 * predicted * summed * scale + alone + pairs
    # Few audited turns share a unit, so the variance is noisy. As far as the audit doesn't show
    # the pairs, units are taken to differ about as much as independent errors make them, or more.
    least = (predicted**2 + alone).sum(0) * (1 - (len(audited) / len(frame)) ** 2)
    found = _fieller(y * (predicted + summed * scale), squares, least, y, len(audited))
    slopes, low, high = (np.where(is_met, figure, np.nan) for figure in found)
    return Fit(slopes, low, high, len(units))


def _expanded(sums: Floats, seen: Floats, present: Floats, scale: Floats) -> Floats:
    """Estimate each unit's term of a total by the ratio of `sums` to `seen`, if there is one.

    The terms' spread is that of the estimate. `present` is what `seen` would be in a census.
    """
    if (total := float((seen * scale).sum())) < 1e-9:
        return np.zeros_like(sums)
    rate = (sums * scale).sum(0) / total
    deviations = (sums - rate * seen) * (present * scale).sum() / total
    return np.asarray(scale * (rate * present + deviations))


def _fieller(
    products: Floats, squares: Floats, least: Floats, y: Floats, audited: int
) -> tuple[Floats, Floats, Floats]:
    """Return the ratio of two sums over units, and its limits.

    They are Fieller's, but for a denominator that can't fall below half of `least`.
    """
    count, covariance = len(y), products.sum(0)
    summed = squares.sum(0)
    products, squares = products - products.mean(0), squares - squares.mean(0)
    norms = np.linalg.norm(products, axis=0), np.linalg.norm(squares, axis=0)
    # A variance far below its own standard error is chance, and no correlation is above 1.
    floor = np.maximum(_FLOOR * np.maximum(least, norms[1]), covariance**2 / (y**2).sum())
    variance = np.maximum(summed, floor)
    correlation = _ratio((products * squares).sum(0), norms[0] * norms[1])
    t = stdtrit(min(count, audited) - 2, 0.975) * np.sqrt(count / (count - 2))
    margin, above = t * norms[0], t * norms[1]
    below = np.minimum(above, variance - least / 2)

    def upper(top: Floats, correlation: Floats) -> Floats:
        step = np.where(top + margin > 0, below, above)
        a, b = variance**2 - step**2, top * variance - correlation * margin * step
        c = top**2 - margin**2
        root = np.sqrt(np.maximum(b**2 - a * c, 0))
        return np.where(b > 0, _ratio(b + root, a), _ratio(c, b - root))

    low, high = -upper(-covariance, -correlation), upper(covariance, correlation)
    return _ratio(covariance, variance), low, high


def _least_squares(shares: Floats, y: Floats) -> Fit:
    """With every row checked: ordinary least squares, with the robust standard errors HC3."""
    count, shares = len(y), shares - shares.mean(0)
    variance = (shares**2).sum(0)
    slopes = _ratio((y * shares).sum(0), variance)
    leverage = 1 / count + _ratio(shares**2, variance)
    # A slope that rests on a single unit has no error to show.
    has_spread = (variance > 1e-9) & (leverage.max(0) < 1 - 1e-9)
    residuals = _ratio(y - slopes * shares, 1 - leverage)
    margin = stdtrit(count - 2, 0.975) * _ratio(
        np.linalg.norm(shares * residuals, axis=0), variance
    )
    slopes = np.where(has_spread, slopes, np.nan)
    return Fit(slopes, slopes - margin, slopes + margin, count)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
