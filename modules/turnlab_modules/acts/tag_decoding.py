"""From the tagger's probabilities to segments, and to how sure it is of each."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_softmax
from sklearn.linear_model import LogisticRegression

from turnlab_modules.acts.arrays import Floats, Ints
from turnlab_modules.acts.token_stream import MARK, Stream


class Found(NamedTuple):
    """Each array has an entry a segment."""

    firsts: Ints
    lasts: Ints
    acts: Ints
    evidence: Floats
    """[segment, 2]: the log probabilities of its span and of its act."""


def find_segments(
    stream: Stream, tags: Floats, acts: Floats, permit: Floats, threshold: float
) -> Found:
    """From log probabilities [token, tag] and [token, act]. `permit` is [token, act]."""
    may, must = np.array(stream.may_end), np.array(stream.must_end)
    ends = np.where(must, 1, np.where(may, -np.expm1(tags[:, 0]), 0))
    lasts = np.flatnonzero(ends > threshold)
    is_mark = np.array(stream.forms) == MARK
    words = np.flatnonzero(~is_mark)
    firsts = words[np.searchsorted(words, np.r_[-1, lasts][:-1], side="right")]

    def summed(values: Floats) -> Floats:
        totals = np.cumsum(np.concatenate([np.zeros_like(values[:1]), values]), axis=0, dtype=float)
        found: Floats = totals[lasts + 1] - totals[firsts]
        return found

    # The act that the end proposes, with the mean opinion of the segment's other tokens.
    mean = summed(acts) / (lasts - firsts + 1)[:, None]
    joint = log_softmax((tags[lasts, 1:] + mean) / 2 + permit[lasts], axis=1)
    decided = np.log(np.where(ends > threshold, ends, 1 - ends))
    span = summed(decided) + decided[firsts - 1]
    return Found(firsts, lasts, joint.argmax(axis=1), np.stack([span, joint.max(axis=1)], axis=1))


def calibrate(evidence: Floats, is_right: Sequence[bool]) -> list[float]:
    """Logistic regression from the evidence to whether span and act are both right."""
    if min(sum(is_right), len(is_right) - sum(is_right)) < 10:
        return []
    fitted = LogisticRegression().fit(_features(evidence), is_right)
    return [float(fitted.intercept_[0]), *fitted.coef_[0].tolist()]


def confidences(evidence: Floats, calibration: Sequence[float]) -> Floats:
    """Without a calibration, the network's own probability."""
    found: Floats = np.exp(evidence.sum(axis=1))
    return expit(calibration[0] + _features(evidence) @ calibration[1:]) if calibration else found


def _features(evidence: Floats) -> Floats:
    total = np.minimum(evidence.sum(axis=1), -1e-6)
    return np.column_stack([total - np.log(-np.expm1(total)), evidence])
