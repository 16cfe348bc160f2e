"""Gives every word and every allowed transition some probability in each act's HMM."""

import numpy as np

from turnlab_modules.acts.arrays import Floats, Ints

TRANSITION_FLOOR = 1e-5


def corpus_unigram(words: Ints, counts: Floats, word_count: int) -> Floats:
    """Estimate each word's probability, with Witten-Bell smoothing toward the uniform one."""
    totals = np.bincount(words, counts, minlength=word_count)
    kinds = np.count_nonzero(totals)
    unigram: Floats = (totals + kinds / word_count) / (totals.sum() + kinds)
    return unigram


def smooth_emissions(words: Ints, counts: Floats, unigram: Floats, strength: float) -> Floats:
    """[word, state]: Witten-Bell toward the unigram, from the counts [state, word] of `words`.

    The counts are expectations, so a word seen less than once counts as that fraction of a type.
    """
    kinds = strength * np.maximum(np.minimum(counts, 1).sum(axis=1), 1)
    emissions = np.outer(unigram, kinds)
    emissions[words] += counts.T
    emissions /= counts.sum(axis=1) + kinds
    return emissions


def floor_transitions(transitions: Floats) -> Floats:
    """Make every state final (section 4), and keep every loop and step possible."""
    floored = np.where(transitions > 0, np.maximum(transitions, TRANSITION_FLOOR), 0)
    normalised: Floats = floored / floored.sum(axis=-1, keepdims=True)
    return normalised
