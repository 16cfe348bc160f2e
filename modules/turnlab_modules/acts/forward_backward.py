"""The E-step of Baum-Welch for all sequences in one compiled call."""

import numpy as np
from numba import njit

from turnlab_modules.acts.arrays import Floats, Ints


@njit(cache=True)
def expected_counts(
    start: Floats, transitions: Floats, emissions: Floats, symbols: Ints, lengths: Ints
) -> tuple[float, Floats, Floats, Floats]:
    """Scaled forward-backward over sequences laid end to end.

    Takes start [states], transitions [from, to] and emissions [symbols, states]. Returns the log
    likelihood, and the expected counts of each of the three in the same shapes.
    """
    states = len(start)
    start_counts = np.zeros_like(start)
    transition_counts = np.zeros_like(transitions)
    emission_counts = np.zeros_like(emissions)
    forward, scales = np.empty((lengths.max(), states)), np.empty(lengths.max())
    backward, onward = np.empty(states), np.empty(states)
    log_likelihood, first = 0.0, 0
    for length in lengths:
        sequence = symbols[first : first + length]
        first += length
        log_likelihood += _forward(start, transitions, emissions, sequence, forward, scales)
        backward[:] = 1.0
        for t in range(length - 1, 0, -1):
            for j in range(states):
                emission_counts[sequence[t], j] += forward[t, j] * backward[j]
                onward[j] = emissions[sequence[t], j] * backward[j] * scales[t]
            for i in range(states):
                total = 0.0
                for j in range(states):
                    step = transitions[i, j] * onward[j]
                    transition_counts[i, j] += forward[t - 1, i] * step
                    total += step
                backward[i] = total
        for j in range(states):
            emission_counts[sequence[0], j] += forward[0, j] * backward[j]
            start_counts[j] += forward[0, j] * backward[j]
    return log_likelihood, start_counts, transition_counts, emission_counts


@njit(cache=True)
def _forward(
    start: Floats,
    transitions: Floats,
    emissions: Floats,
    sequence: Ints,
    forward: Floats,
    scales: Floats,
) -> float:
    """Fill `forward` with rows that sum to 1, and `scales` with the factors that made them so."""
    states = len(start)
    log_likelihood = 0.0
    for t in range(len(sequence)):
        total = 0.0
        for j in range(states):
            arriving = start[j]
            if t > 0:
                arriving = 0.0
                for i in range(states):
                    arriving += forward[t - 1, i] * transitions[i, j]
            forward[t, j] = arriving * emissions[sequence[t], j]
            total += forward[t, j]
        scales[t] = 1.0 / total
        log_likelihood += np.log(total)
        for j in range(states):
            forward[t, j] *= scales[t]
    return log_likelihood
