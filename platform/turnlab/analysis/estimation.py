"""Shares of acts from drafts and an audit of them, with their intervals (docs/counting.md).

The estimator is PPI++ (Angelopoulos, Duchi and Zrnic 2023) for a ratio, over whole turns.

An estimate is the sum of the rows that were checked before the draw, the weighted drafts, and the
audited errors divided by their inclusion probabilities. The weight is 0 unless the audit clearly
shows that the drafts help. The drafts' probabilities replace their codes where that leaves less
variance. They are not recalibrated, since that gained nothing at a few hundred rows.

Intervals are Wilson's at the effective sample size (Korn and Graubard 1998), widened for errors
that the audit may have missed. Those for new dialogues use the variance between units. Differences
use Newcombe's method.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import gammaincinv, ndtri, stdtrit

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
_UNSEEN_ERRORS = 3
"""If this many errors are expected, an audit has a 5% chance of finding none."""
_FEW = 3
"""Up to this count, Wilson's interval is too narrow (Brown, Cai and DasGupta 2001)."""


@dataclass(frozen=True)
class Turns:
    """The turns of one role in one group. The matrices have a row a turn and a column a code."""

    dialogues: Indices
    """The number of each turn's independent unit, which is its dialogue by default."""
    checked: csr_array
    """The person's segments. They are read only where a turn is known or audited."""
    drafted: csr_array
    """The model's segments, as they were at the draw."""
    is_known: NDArray[np.bool_]
    """True for a turn that was checked before the draw, and so counts as it is."""
    chances: Floats
    """Each audited turn's inclusion probability. It is 0 for all other turns."""
    expected: csr_array | None = None
    """The model's segments by its probabilities, if it gave any. They may add up to fewer."""

    def only(self, rows: Indices) -> "Turns":
        """Return the subset of the turns at these positions."""
        parts = {name: part[rows] for name, part in vars(self).items() if part is not None}
        return Turns(**parts)


class Layout(NamedTuple):
    """What the columns are. Those beyond both slices, such as parent codes, are only estimated."""

    whole: slice = slice(None)
    """The columns that divide the segments between them, so that each segment is in just one."""
    fitted: slice = slice(None)
    """The columns for which the weight of the drafts is chosen."""


ONE_ACT = Layout()
"""Each column is an act, and each segment has one."""


class Interval(NamedTuple):
    """95% limits of each act's share."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class Estimate:
    """The acts' shares, from 0 to 1, for one role in one group."""

    shares: Floats
    these: Interval
    """The interval for these dialogues, in which only the unchecked turns are uncertain."""
    others: Interval | None
    """The interval that generalises to new dialogues. It is None with only one dialogue."""
    dialogues: Indices
    by_dialogue: Floats
    """Each dialogue's segments of each act. A corrected count is right only on average."""
    sizes: Floats
    """Each dialogue's segments in all."""
    influence: Floats
    """How far each dialogue moves each share."""
    audit_variance: Floats
    sampled: float
    """The fraction of the drafted turns that are in the audit."""
    variance: Floats
    freedom: Floats
    """`variance` and its degrees of `freedom` are those of the interval for new dialogues."""

    def adjusted(self, comparisons: int) -> "Estimate":
        """Return it with the interval for new dialogues at Bonferroni's level."""
        if self.others is None:
            return self
        alpha = 0.05 / comparisons
        low, high = _wilson(self.shares, self.variance, self.sizes.sum(), self.freedom, alpha)
        wider = Interval(np.minimum(low, self.others.low), np.maximum(high, self.others.high))
        return replace(self, others=wider)


class _Predictor(NamedTuple):
    """The drafts' codes or their probabilities, as a prediction of the true counts."""

    trust: float
    gain: float
    """How much it reduces the variance."""
    audited: Floats
    by_dialogue: Floats
    sharpness: Floats
    """The size of each code's larger probabilities, and so of a wrong one. For codes it is 1."""


def estimate(turns: Turns, layout: Layout = ONE_ACT) -> Estimate:
    """Correct the drafts by the audited turns, of which there must be two, or all."""
    whole = layout.whole
    dialogues, dialogue_of = np.unique(turns.dialogues, return_inverse=True)

    def per_dialogue(counts: csr_array | Floats, rows: Indices) -> Floats:
        places = (dialogue_of[rows], np.arange(len(rows)))
        sums = csr_array((np.ones(len(rows)), places), (len(dialogues), len(rows))) @ counts
        return np.asarray(sums.toarray() if isinstance(sums, csr_array) else sums)

    known, frame = np.flatnonzero(turns.is_known), np.flatnonzero(~turns.is_known)
    by_dialogue = per_dialogue(turns.checked[known], known)
    known_totals, zeros = by_dialogue.sum(0), np.zeros(by_dialogue.shape[1])
    if not len(frame):
        shares = known_totals / known_totals[whole].sum()
        exact = Interval(shares, shares)
        return _for_others(shares, exact, dialogues, by_dialogue, whole, zeros, 1)

    audited = np.flatnonzero(turns.chances)
    true = turns.checked[audited].toarray()
    weights = (inverse := 1 / turns.chances[audited]) * len(frame) / inverse.sum()
    spreads = weights**2 * (1 - turns.chances[audited])
    sizes = turns.drafted[:, whole].sum(1)

    def as_predictor(counts: csr_array) -> _Predictor:
        # What the probabilities leave open is shared out as the rest is, so that sizes stay whole.
        totals, open_part = counts[frame].sum(0), sizes - counts[:, whole].sum(1)
        usual = totals / max(totals[whole].sum(), 1e-9)
        said = counts[audited].toarray() + np.outer(open_part[audited], usual)
        sums = per_dialogue(counts[frame], frame)
        sums += per_dialogue(open_part[frame, None], frame) * usual
        squares, cubes = ((counts[frame] ** power).sum(0) for power in (2, 3))
        sharpness = np.divide(cubes, squares, out=np.ones_like(cubes), where=squares > 0)
        trust, gain = _trust(true, said, layout, weights, spreads)
        return _Predictor(trust, gain, said, sums, np.minimum(sharpness, 1))

    offered = [turns.drafted] if turns.expected is None else [turns.drafted, turns.expected]
    trust, _, said, predicted, sharpness = max(map(as_predictor, offered), key=lambda x: x.gain)
    errors = true - trust * said
    errors -= (mean_error := weights @ errors / len(frame))
    by_dialogue += trust * predicted
    by_dialogue += np.outer(np.bincount(dialogue_of[frame], minlength=len(dialogues)), mean_error)
    by_dialogue += per_dialogue(weights[:, None] * errors, audited)

    frame_totals = np.maximum(by_dialogue.sum(0) - known_totals, 0).round(9)
    frame_totals = np.minimum(frame_totals, frame_total := frame_totals[whole].sum())
    total = frame_total + known_totals[whole].sum()
    shares, frame_shares = (frame_totals + known_totals) / total, frame_totals / frame_total
    freedom = max(len(audited) - 1 - (trust > 0), 1)
    residuals = errors - np.outer(errors[:, whole].sum(1), shares)
    variance = len(audited) / freedom * spreads @ residuals**2 / total**2
    # An audit may meet no error by luck, so it counts one missed and one wrongly drafted segment.
    reliance = trust * sharpness
    expected_drafts = predicted.sum(0) * len(audited) / len(frame)
    variance += spreads.mean() * (1 + reliance**2 * np.minimum(expected_drafts, 1)) / total**2
    limits = Interval(frame_shares, frame_shares)
    if spreads.any():
        part = frame_total / total
        low, high = _wilson(
            frame_shares, variance / part**2, true[:, whole].sum(), freedom := max(freedom, 30)
        )
        # Wilson's variance shrinks towards 0 and 1, but that of the drafts' errors doesn't: if a
        # rare code is rarer than it seems, more of its drafts are wrong. So the limits also allow
        # for as many errors in each direction as a Poisson count does, which is three for none.
        step = _UNSEEN_ERRORS / 2 * reliance * spreads.sum() / weights.sum()
        down, up = (
            (step + np.sqrt(step**2 + stdtrit(freedom, 0.975) ** 2 * spreads @ side**2))
            / frame_total
            for side in (np.minimum(residuals, 0), np.maximum(residuals, 0))
        )
        limits = Interval(np.clip(frame_shares - down, 0, low), np.clip(frame_shares + up, high, 1))
    these = Interval(*((limit * frame_total + known_totals) / total for limit in limits))
    sampled = len(audited) / len(frame)
    return _for_others(shares, these, dialogues, by_dialogue, whole, variance, sampled)


def difference(first: Estimate, second: Estimate, for_others: bool) -> Interval | None:
    """Return Newcombe's limits for `first` minus `second`. The groups may share dialogues."""
    one, other = (side.others if for_others else side.these for side in (first, second))
    if one is None or other is None:
        return None
    _, left, right = np.intersect1d(first.dialogues, second.dialogues, return_indices=True)
    scale = np.sqrt((first.influence**2).sum(0) * (second.influence**2).sum(0))
    shared = (first.influence[left] * second.influence[right]).sum(0) * for_others
    correlation = np.divide(shared, scale, out=np.zeros_like(scale), where=scale > 0)

    def margin(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.sqrt(np.maximum(a**2 + b**2 - 2 * correlation * a * b, 0)))

    gap = first.shares - second.shares
    return Interval(
        gap - margin(first.shares - one.low, other.high - second.shares),
        gap + margin(one.high - first.shares, second.shares - other.low),
    )


def growth_to_settle(
    first: Estimate, second: Estimate, limits: Interval, comparisons: int = 1
) -> Floats:
    """Return the factor by which the audit must grow for this gap's interval to exclude 0.

    It is infinite where the limits would hold 0 even with every row checked.
    """
    gap, z = first.shares - second.shares, ndtri(1 - 0.025 / comparisons)
    margin = np.where(gap > 0, gap - limits.low, limits.high - gap)
    sides = [side for side in (first, second) if side.sampled < 1]
    # The margin's square has a part from each audit, which falls as 1/growth - sampled does.
    parts = [z**2 * side.audit_variance / (1 - side.sampled) for side in sides]
    of_audit = sum((z**2 * side.audit_variance for side in sides), np.zeros_like(gap))
    # However little the dialogues differ, their segments vary as in a random sample.
    least = sum(z**2 * s.shares * (1 - s.shares) / s.sizes.sum() for s in (first, second))
    room = gap**2 - np.maximum(margin**2 - of_audit, least)
    spared = sum(part * side.sampled for part, side in zip(parts, sides, strict=True))
    growth = np.full_like(gap, np.inf)
    np.divide(sum(parts), room + spared, out=growth, where=room > 0)
    return growth


def _trust(
    true: Floats, said: Floats, layout: Layout, weights: Floats, spreads: Floats
) -> tuple[float, float]:
    """Return the drafts' weight that gives the least variance over all acts, and what it saves.

    It is 0 unless the audit clearly shows that they help, since estimating it costs a little.
    """
    if not said[:, layout.whole].any():
        return 0, 0

    def centred(counts: Floats) -> Floats:
        sizes, fitted = counts[:, layout.whole].sum(1), counts[:, layout.fitted]
        return np.asarray(fitted - np.outer(sizes, weights @ fitted / (weights @ sizes)))

    checked, drafted = centred(true), centred(said)
    if (spread := spreads @ (drafted**2).sum(1)) < 1e-9:
        return 0, 0
    best = spreads @ (checked * drafted).sum(1) / spread
    error = np.linalg.norm(spreads * ((checked - best * drafted) * drafted).sum(1)) / spread
    trust = float(min(best, 1)) if best > 2 * error else 0
    return trust, float(trust * (2 * best - trust) * spread)


def _for_others(
    shares: Floats,
    these: Interval,
    dialogues: Indices,
    by_dialogue: Floats,
    whole: slice,
    audit_variance: Floats,
    sampled: float,
) -> Estimate:
    """Add the interval whose units are dialogues. Their corrected counts hold the audit's error."""
    sizes = by_dialogue[:, whole].sum(1)
    leverage = np.abs(sizes) / np.abs(sizes).sum()
    influence, others = (by_dialogue - np.outer(sizes, shares)) / sizes.sum(), None
    variance = freedom = np.zeros_like(shares)
    if leverage.max() < 1:
        # A long dialogue pulls the share towards itself, which hides some of its own deviation.
        influence /= np.sqrt(1 - leverage)[:, None]
        variance = np.maximum((influence**2).sum(0) + 1 / sizes.sum() ** 2, audit_variance)
        # Satterthwaite's. Only the part between dialogues rests on so few of them.
        between = np.maximum(1 - audit_variance / variance, 0.3)
        freedom = max(1 / (leverage**2).sum() - 1, 1) / between**2
        low, high = _wilson(shares, variance, sizes.sum(), freedom)
        others = Interval(np.minimum(low, these.low), np.maximum(high, these.high))
    return Estimate(
        shares,
        these,
        others,
        dialogues,
        by_dialogue,
        sizes,
        influence,
        audit_variance,
        sampled,
        variance,
        freedom,
    )


def _wilson(
    shares: Floats, variance: Floats, segments: float, freedom: float | Floats, alpha: float = 0.05
) -> Interval:
    """Wilson's limits at the sample size that has this variance (Korn and Graubard 1998)."""
    size, t = (shares * (1 - shares) + 1 / segments) / variance, stdtrit(freedom, 1 - alpha / 2)

    def lower(share: Floats) -> Floats:
        root = t * np.sqrt(share * (1 - share) / size + (t / size / 2) ** 2)
        limit = (share + t**2 / size / 2 - root) / (1 + t**2 / size)
        poisson = gammaincinv(np.maximum(share * size, 1e-9), alpha) / size
        limit = np.where(share * size <= _FEW, np.minimum(limit, poisson), limit)
        return np.asarray(np.clip(limit, 0, share))

    return Interval(lower(shares), 1 - lower(1 - shares))
