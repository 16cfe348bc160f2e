"""The act language model of equation 5: an interpolated Witten-Bell n-gram, as an automaton."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turnlab_modules.acts.arrays import Floats, Ints

MAX_ORDER = 4
START = -1
"""Precedes a dialogue's first act."""
GAP = -2
"""Stands for the acts of an unlabelled turn. No history reaches back past it."""

_History = tuple[int, ...]


class ActAutomaton(NamedTuple):
    """A node per history seen in training, so its size follows the data and not acts ** order.

    Node `a` is the history of act `a` alone. The node after those is the dialogue's start.
    """

    log_probs: Floats
    """[node, act]"""
    successors: NDArray[np.int32]
    """[node, act]: the longest known history once the act is added."""
    last_acts: NDArray[np.int32]
    """[node]"""


def count_ngrams(dialogues: Iterable[Sequence[int]]) -> Ints:
    """Count the act n-grams of the highest order, as rows of an n-gram and then its count."""
    counts: Counter[_History] = Counter()
    for acts in dialogues:
        padded = [GAP] * (MAX_ORDER - 2) + [START, *acts]
        counts.update(zip(*(padded[shift:] for shift in range(MAX_ORDER)), strict=False))
    return np.array([(*ngram, n) for ngram, n in sorted(counts.items()) if ngram[-1] != GAP])


def build_automaton(ngrams: Ints, act_count: int, order: int) -> ActAutomaton:
    """Smooth the counts of `count_ngrams` into an act n-gram of the given order."""
    followers = _followers(ngrams, act_count, order)
    histories: list[_History] = [*((act,) for act in range(act_count)), (START,)]
    histories += sorted((history for history in followers if len(history) > 1), key=len)
    nodes = {history: node for node, history in enumerate(histories)}
    extensions: dict[_History, list[_History]] = defaultdict(list)
    for history in histories:
        extensions[history[:-1]].append(history)

    uniform = np.full(act_count, 1 / act_count)
    probs: dict[_History, Floats] = {(): _witten_bell(followers[()], uniform)}
    successors: dict[_History, NDArray[np.int32]] = {(): np.arange(act_count, dtype=np.int32)}
    for history in histories:
        shorter = history[1:]
        probs[history] = _witten_bell(followers.get(history), probs[shorter])
        successors[history] = successors[shorter].copy()
        for longer in extensions[history]:
            successors[history][longer[-1]] = nodes[longer]
    return ActAutomaton(
        log_probs=np.log([probs[history] for history in histories]),
        successors=np.array([successors[history] for history in histories]),
        last_acts=np.array([max(history[-1], 0) for history in histories], dtype=np.int32),
    )


def _followers(ngrams: Ints, act_count: int, order: int) -> dict[_History, Floats]:
    """How often each act follows each history of fewer than `order` acts."""
    followers: dict[_History, Floats] = defaultdict(lambda: np.zeros(act_count))
    for *past, act, count in ngrams.tolist():
        for length in range(order):
            history = tuple(past[len(past) - length :])
            if GAP in history:
                break
            followers[history][act] += count
    return followers


def _witten_bell(counts: Floats | None, lower_order: Floats) -> Floats:
    if counts is None:
        return lower_order
    kinds = np.count_nonzero(counts)
    smoothed: Floats = (counts + kinds * lower_order) / (counts.sum() + kinds)
    return smoothed
