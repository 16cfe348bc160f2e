"""Witten-Bell distributions over any chain of contexts, in arrays that compiled code can search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from turnlab_modules.acts.arrays import Floats, Ints

Numbers = Any
"""One integer during the search, or an array of integers during training."""


class Backoff(NamedTuple):
    """How often each event occurred in each context, as a sparse table."""

    contexts: Ints
    """Sorted hashes, made by `extend`."""
    starts: Ints
    """[context + 1]: where each context's entries start."""
    totals: Ints
    events: Ints
    """[entry], sorted within a context."""
    counts: Ints


@njit(cache=True)
def extend(context: Numbers, more: Numbers) -> Numbers:
    """A 64-bit hash of a context and one more number."""
    mixed = (context ^ (context >> 31)) * 6364136223846793005 + more + 1
    return (mixed ^ (mixed >> 29)) * 2862933555777941757


def count(chain: Sequence[Ints], events: Ints) -> Backoff:
    """Count each event in its context at every level of the back-off chain."""
    contexts, events = np.concatenate(chain), np.tile(events, len(chain))
    order = np.lexsort((events, contexts))
    contexts, events = contexts[order], events[order]
    firsts = np.flatnonzero(np.r_[True, (np.diff(contexts) != 0) | (np.diff(events) != 0)])
    counts = np.diff(firsts, append=len(events))
    distinct, starts = np.unique(contexts[firsts], return_index=True)
    totals = np.add.reduceat(counts, starts)
    return Backoff(distinct, np.r_[starts, len(firsts)], totals, events[firsts], counts)


@njit(inline="always")
def _entries(table: Backoff, context: int) -> tuple[int, int, int]:
    row = np.searchsorted(table.contexts, context)
    if row == len(table.contexts) or table.contexts[row] != context:
        return 0, 0, 0
    return table.starts[row], table.starts[row + 1], table.totals[row]


@njit(cache=True)
def refined(table: Backoff, context: int, event: int, coarser: float, strength: float) -> float:
    """Smooth an event's probability in a context toward `coarser`, its back-off probability."""
    first, stop, total = _entries(table, context)
    if not total:
        return coarser
    place = first + np.searchsorted(table.events[first:stop], event)
    seen = table.counts[place] if place < stop and table.events[place] == event else 0
    kinds = strength * (stop - first)
    return float((seen + kinds * coarser) / (total + kinds))


@njit(cache=True)
def refine_all(table: Backoff, context: int, probabilities: Floats, strength: float) -> None:
    """Apply `refined` to the probabilities of all events, in place."""
    first, stop, total = _entries(table, context)
    if total:
        kinds = strength * (stop - first)
        probabilities *= kinds / (total + kinds)
        for place in range(first, stop):
            probabilities[table.events[place]] += table.counts[place] / (total + kinds)
