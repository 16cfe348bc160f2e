"""Equation 5: the best segments and acts of a whole dialogue, by a Viterbi beam search.

A hypothesis is an act history (a node of the act automaton) and a state of its last act's HMM.
The beam ranks hypotheses by their score so far plus the best score of the rest of the turn under
the act bigram. That estimate is wrong only by what longer histories add, so few hypotheses
survive and the best one is almost always among them.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from turnlab_modules.acts.arrays import Floats, Ints

Emit = NDArray[np.float32]
_IMPOSSIBLE = -np.inf


class Network(NamedTuple):
    """All the terms of equation 5, as log probabilities."""

    emit: Emit
    """[word, state, act]"""
    stay: Floats
    """[state, act]"""
    advance: Floats
    """[state, act]: on to the next state."""
    end: Floats
    """[state, act]"""
    permit: Floats
    """[role, act]: 0, or minus infinity where the role never has the act."""
    follow: Floats
    """[node, act]: the act n-gram, weighted."""
    successors: NDArray[np.int32]
    last_acts: NDArray[np.int32]
    greatest_gain: Floats
    """[act, rival]: the most by which the bigram ever prefers the rival. It lets the look-ahead
    skip the rivals that fit the words too badly to win."""


def greatest_gains(follow: Floats) -> Floats:
    """Compute `Network.greatest_gain` from the weighted act n-gram."""
    bigram = follow[: follow.shape[1]]
    return np.array([(bigram - column[:, None]).max(axis=0) for column in bigram.T])


class Transcript(NamedTuple):
    """A dialogue's words, in stretches that no segment crosses: turns, or given segments."""

    words: Ints
    may_start: NDArray[np.bool_]
    """[word]: whether a segment may start there. True at the start of each stretch."""
    stretch_ends: Ints
    roles: Ints
    """[stretch]"""


class _Hypotheses(NamedTuple):
    scores: Floats
    """[node, state]"""
    last_cuts: Ints
    """[node, state]: the cut that opened the current segment."""
    nodes: Ints
    """The nodes that have a hypothesis come first here. `live_count` says how many there are."""
    listed: NDArray[np.bool_]
    """[node]"""
    end_scores: Floats
    """For each of `nodes`, its best score if its segment ended before the current word."""
    end_cuts: Ints
    """For each of `nodes`, the last cut of the hypothesis that has that score."""


@njit(cache=True)
def decode(network: Network, transcript: Transcript, beam: float) -> tuple[float, Ints]:
    """Return the best path's score, and its rows (first word, act). An infinite beam is exact."""
    words, may_start, stretch_ends, roles = transcript
    (nodes, acts), states = network.follow.shape, len(network.stay)
    bigram = network.follow[:acts].T.copy()
    live = _Hypotheses(
        np.full((nodes, states), _IMPOSSIBLE),
        np.zeros((nodes, states), np.int64),
        np.full(nodes, acts),  # The dialogue's start.
        np.zeros(nodes, np.bool_),
        np.zeros(nodes),
        np.zeros(nodes, np.int64),
    )
    live_count = 1
    # A cut is a row: the word after it, the act before it, and the cut before that act.
    cuts, cut_count = np.empty((0, 3), np.int64), 0

    first = 0
    for stretch, stop in enumerate(stretch_ends):
        permit = network.permit[roles[stretch]]
        ahead, after = _look_ahead(
            network, bigram, permit, words[first:stop], may_start[first:stop]
        )
        for t, position in enumerate(range(first, stop)):
            emit = network.emit[words[position]]
            if position > 0:
                _end_segments(network, live, live_count)
            best = _continue_segments(network, live, live_count, emit, ahead[t], t > 0)
            if may_start[position]:
                if cut_count + live_count > len(cuts):
                    cuts = _grown(cuts, 2 * cut_count + nodes)
                for i in range(live_count):
                    act = network.last_acts[live.nodes[i]]
                    if live.end_scores[i] + after[t, act] < best - beam:
                        continue
                    best, live_count, opened = _open_segments(
                        network, live, live_count, i, cut_count, emit, permit, ahead[t], best, beam
                    )
                    cuts[cut_count, 0], cuts[cut_count, 1] = position, act
                    cuts[cut_count, 2] = live.end_cuts[i]
                    cut_count += opened
            live_count = _prune(network, live, live_count, ahead[t], best - beam)
        first = stop

    _end_segments(network, live, live_count)
    winner = live.end_scores[:live_count].argmax()
    last_act = network.last_acts[live.nodes[winner]]
    return live.end_scores[winner], _trace_back(cuts, live.end_cuts[winner], last_act)


@njit(inline="always")
def _end_segments(network: Network, live: _Hypotheses, live_count: int) -> None:
    for i in range(live_count):
        node = live.nodes[i]
        live.end_scores[i] = _IMPOSSIBLE
        for k in range(len(network.end)):
            score = live.scores[node, k] + network.end[k, network.last_acts[node]]
            if score > live.end_scores[i]:
                live.end_scores[i], live.end_cuts[i] = score, live.last_cuts[node, k]


@njit(inline="always")
def _continue_segments(
    network: Network, live: _Hypotheses, live_count: int, emit: Emit, ahead: Floats, allowed: bool
) -> float:
    """Add the word to each open segment, or drop them all.

    Returns the best score with the look-ahead added.
    """
    best = _IMPOSSIBLE
    for i in range(live_count):
        node = live.nodes[i]
        act = network.last_acts[node]
        for k in range(len(network.stay) - 1, -1, -1):
            score = live.scores[node, k] + network.stay[k, act]
            if k > 0 and live.scores[node, k - 1] + network.advance[k - 1, act] > score:
                score = live.scores[node, k - 1] + network.advance[k - 1, act]
                live.last_cuts[node, k] = live.last_cuts[node, k - 1]
            live.scores[node, k] = score + emit[k, act] if allowed else _IMPOSSIBLE
            best = max(best, live.scores[node, k] + ahead[k, act])
    return best


@njit(inline="always")
def _open_segments(
    network: Network,
    live: _Hypotheses,
    live_count: int,
    ended: int,
    cut: int,
    emit: Emit,
    permit: Floats,
    ahead: Floats,
    best: float,
    beam: float,
) -> tuple[float, int, bool]:
    """Follow an ended segment with each act. Returns the new best and count, and if any opened."""
    node, opened = live.nodes[ended], False
    for act in range(len(permit)):
        score = live.end_scores[ended] + network.follow[node, act] + permit[act] + emit[0, act]
        if score + ahead[0, act] < best - beam:
            continue
        successor = network.successors[node, act]
        if score > live.scores[successor, 0]:
            live.scores[successor, 0], live.last_cuts[successor, 0] = score, cut
            best, opened = max(best, score + ahead[0, act]), True
            if not live.listed[successor]:
                live.listed[successor], live.nodes[live_count] = True, successor
                live_count += 1
    return best, live_count, opened


@njit(inline="always")
def _prune(
    network: Network, live: _Hypotheses, live_count: int, ahead: Floats, threshold: float
) -> int:
    kept = 0
    for i in range(live_count):
        node, alive = live.nodes[i], False
        for k in range(len(ahead)):
            if live.scores[node, k] + ahead[k, network.last_acts[node]] < threshold:
                live.scores[node, k] = _IMPOSSIBLE
            alive |= live.scores[node, k] > _IMPOSSIBLE
        live.listed[node], live.nodes[kept] = alive, node
        kept += alive
    return kept


@njit(cache=True)
def _look_ahead(
    network: Network, bigram: Floats, permit: Floats, words: Ints, may_start: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """A backward Viterbi pass over one stretch, under the act bigram [act, act before].

    Returns the best score of the rest from each [word, state, act], and the best score from each
    word on where a segment ended before it, as [word, that segment's act].
    """
    stay, advance, end = network.stay, network.advance, network.end
    states, acts = stay.shape
    ahead, after = np.empty((len(words), states, acts)), np.full((len(words), acts), _IMPOSSIBLE)
    emitted, opening = np.full((states + 1, acts), _IMPOSSIBLE), np.empty(acts)
    for t in range(len(words) - 1, -1, -1):
        is_last = t == len(words) - 1
        for k in range(states):
            for act in range(acts):
                onward = max(stay[k, act] + emitted[k, act], advance[k, act] + emitted[k + 1, act])
                ahead[t, k, act] = max(
                    onward, end[k, act] + (0.0 if is_last else after[t + 1, act])
                )
            for act in range(acts):
                emitted[k, act] = network.emit[words[t], k, act] + ahead[t, k, act]
        if may_start[t]:
            top = 0
            for act in range(acts):
                opening[act] = permit[act] + emitted[0, act]
                top = act if opening[act] > opening[top] else top
            for act in range(acts):
                score = opening[act]
                if score + network.greatest_gain[top, act] >= opening[top]:
                    for before in range(acts):
                        after[t, before] = max(after[t, before], bigram[act, before] + score)
    return ahead, after


@njit(cache=True)
def _trace_back(cuts: Ints, cut: int, act: int) -> Ints:
    count, earlier = 1, cut
    while cuts[earlier, 0] > 0:
        count, earlier = count + 1, cuts[earlier, 2]
    path = np.empty((count, 2), np.int64)
    for row in range(count - 1, -1, -1):
        path[row, 0], path[row, 1] = cuts[cut, 0], act
        act, cut = cuts[cut, 1], cuts[cut, 2]
    return path


@njit(cache=True)
def _grown(cuts: Ints, rows: int) -> Ints:
    grown = np.empty((rows, 3), np.int64)
    for row in range(len(cuts)):  # A loop compiles much faster than a slice assignment.
        for column in range(3):
            grown[row, column] = cuts[row, column]
    return grown
