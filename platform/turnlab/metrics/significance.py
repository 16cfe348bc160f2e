"""Intervals and paired tests, by a bootstrap over dialogues and seeds (docs/metrics.md).

The dialogues are resampled 1,000 times, alike for all systems. That gives the variance of a
system's mean score, or of the difference between two systems. The variance of the mean over seeds
is added, and both parts are scaled by n / (n - 1). The interval and p come from Student's t with
Satterthwaite's degrees of freedom, since percentiles of three seeds would be far too narrow.
"""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import t as student

from turnlab.metrics.scorer import Scorer

RESAMPLES = 1000

CountsByDialogue = Mapping[Hashable, Mapping[str, float]]
_Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    """A score or a difference, with its 95% interval. One dialogue gives the widest one."""

    value: float
    low: float
    high: float
    p: float
    """The two-sided p-value against a true value of 0."""

    @property
    def includes_zero(self) -> bool:
        return self.low <= 0 <= self.high


@dataclass(frozen=True)
class Sample:
    """One system's score for each seed, and in each bootstrap resample."""

    by_seed: _Floats
    resampled: _Floats
    """The mean over the seeds, in each resample of the dialogues."""


class Bootstrap:
    """A paired bootstrap: all systems are scored on the same resamples of the dialogues."""

    def __init__(self, scorer: Scorer, score: str, dialogues: Iterable[Hashable]) -> None:
        self._score, self._scorer = score, replace(scorer, tasks=(scorer.task_of(score),))
        self._dialogues = sorted(set(dialogues), key=str)
        count = len(self._dialogues)
        drawn = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES)
        self._weights = np.vstack([np.ones(count), drawn])

    def sample(self, seeds: Iterable[CountsByDialogue]) -> Sample:
        """Score one system on all dialogues and on each resample, from each seed's counts."""
        scores = []
        for counts in seeds:
            stored = (name for row in counts.values() for name in row)
            names = self._scorer.counts_behind(self._score, stored)
            rows = [[counts.get(d, {}).get(name, 0) for name in names] for d in self._dialogues]
            totals = (self._weights @ np.array(rows, float)).tolist()
            by_resample = (
                self._scorer.scores(dict(zip(names, row, strict=True))) for row in totals
            )
            scores.append([scored.get(self._score, np.nan) for scored in by_resample])
        table = np.array(scores)
        return Sample(table[:, 0], table[:, 1:].mean(axis=0))

    def interval(self, sample: Sample) -> Estimate:
        """Return a system's mean score, with its 95% interval, which has only possible scores."""
        found = self._estimate(sample.by_seed.mean(), sample.resampled, [sample])
        score = self._scorer.score(self._score)
        low = found.low if score.lowest is None else max(found.low, score.lowest)
        high = found.high if score.highest is None else min(found.high, score.highest)
        return replace(found, low=low, high=high)

    def difference(self, sample: Sample, baseline: Sample) -> Estimate:
        """Return a system's mean score minus the baseline's, with its 95% interval and p-value."""
        value = sample.by_seed.mean() - baseline.by_seed.mean()
        return self._estimate(value, sample.resampled - baseline.resampled, [sample, baseline])

    def _estimate(self, value: float, resampled: _Floats, samples: list[Sample]) -> Estimate:
        if (count := len(self._dialogues)) < 2:
            return Estimate(float(value), -np.inf, np.inf, 1.0)
        # Resampling n things understates their variance by (n - 1) / n. For the mean of the
        # seeds, the corrected variance has a closed form.
        parts = [(np.nanvar(resampled) * count / (count - 1), count - 1)]
        seeds = [sample.by_seed for sample in samples if len(sample.by_seed) > 1]
        parts += [(scores.var(ddof=1) / len(scores), len(scores) - 1) for scores in seeds]
        if (variance := sum(part for part, _ in parts)) < 1e-18:
            return Estimate(*3 * (float(value),), p=float(abs(value) < 1e-9))
        # Percentiles of a few seeds would be far too narrow. Hence t, after Satterthwaite.
        freedom, error = variance**2 / sum(part**2 / n for part, n in parts), np.sqrt(variance)
        margin, p = student.ppf(0.975, freedom) * error, 2 * student.sf(abs(value) / error, freedom)
        return Estimate(float(value), float(value - margin), float(value + margin), float(p))


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjust p-values by Holm's method, which bounds the chance of any false finding."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return list(np.minimum(adjusted, 1).tolist())
