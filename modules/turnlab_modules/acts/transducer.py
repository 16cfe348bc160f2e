"""The n-gram over extended words, and its beam search.

An extended word is a word and a tag: its segment's act if it ends one, or else NO_ACT. Its
probability is that of the word, of an end there, and of the act, each smoothed by itself.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from turnlab_modules.acts import backoff
from turnlab_modules.acts.arrays import Floats, Ints
from turnlab_modules.acts.backoff import Backoff, Numbers, extend, refine_all, refined
from turnlab_modules.acts.viterbi import Transcript

NO_ACT, _OUTSIDE = -1, -2
_WORD, _END, _ACT, _CUE = 1, 2, 3, 4
_SPAN = 12.0
"""A hypothesis this many nats behind the best is dropped, even if the beam has room."""


class Tables(NamedTuple):
    """The counts of words, of segment ends and of acts, each in its contexts."""

    words: Backoff
    ends: Backoff
    acts: Backoff
    """Acts given a segment's last words, and given its first words."""


class Search(NamedTuple):
    """The tables and settings that the beam search reads."""

    tables: Tables
    word_count: int
    permit: Floats
    """[role, act]"""
    follow: Floats
    """[node, act]: the weighted log ratio of the act n-gram to the act's prior."""
    successors: NDArray[np.int32]
    cue_weight: float
    smoothing: float
    beam: int


@njit(cache=True)
def _word_chain(word2: Numbers, tag2: Numbers, word1: Numbers, tag1: Numbers) -> Numbers:
    """The contexts of a word, from none to the two extended words before it."""
    none = extend(tag1 * 0 + _WORD, tag1 * 0)
    is_ended = extend(none, np.minimum(tag1, 0))
    tag = extend(is_ended, tag1)
    one = extend(tag, word1)
    return none, is_ended, tag, one, extend(extend(one, word2), np.minimum(tag2, 0))


@njit(cache=True)
def _chain(kind: int, a: Numbers, b: Numbers, c: Numbers) -> Numbers:
    """No context, and then one, two and three words."""
    none = extend(a * 0 + kind, a * 0)
    one = extend(none, a)
    two = extend(one, b)
    return none, one, two, extend(two, c)


def count_tables(words: Ints, tags: Ints, opens_turn: NDArray[np.bool_], roles: Ints) -> Tables:
    """Count the n-grams of turns laid end to end. A mark for its role precedes each turn."""

    def before(values: Ints, mark: Ints | int) -> Ints:
        return np.where(opens_turn, mark, np.roll(values, 1))

    word1, tag1 = before(words, _OUTSIDE - 1 - roles), before(tags, _OUTSIDE)
    history = _word_chain(before(word1, _OUTSIDE), before(tag1, _OUTSIDE), word1, tag1)
    places, lasts = np.arange(len(words)), np.flatnonzero(tags != NO_ACT)
    firsts = np.r_[0, lasts[:-1] + 1]
    starts = np.repeat(firsts, lasts - firsts + 1)
    latest = [np.where(places - n >= starts, np.roll(words, n), _OUTSIDE) for n in range(3)]
    opening = [
        np.where(firsts + n <= lasts, np.roll(words, -n)[firsts], _OUTSIDE) for n in range(3)
    ]
    of_acts = (*_chain(_ACT, *(column[lasts] for column in latest)), *_chain(_CUE, *opening))
    return Tables(
        backoff.count(history, words),
        backoff.count(_chain(_END, *latest), (tags != NO_ACT).astype(np.int64)),
        backoff.count(of_acts, tags[lasts]),
    )


def act_prior(tables: Tables, acts: int) -> Floats:
    """Each act's probability without any context."""
    prior = np.full(acts, 1 / acts)
    refine_all(tables.acts, _chain(_ACT, 0, 0, 0)[0], prior, 1.0)
    return prior


@njit(cache=True)
def word_score(search: Search, word2: int, tag2: int, word1: int, tag1: int, word: int) -> float:
    """The log probability of a word after two extended words, of which `word1` is the nearer."""
    probability = 1 / search.word_count
    for context in _word_chain(word2, tag2, word1, tag1):
        probability = refined(search.tables.words, context, word, probability, search.smoothing)
    return float(np.log(probability))


@njit(cache=True)
def tag_scores(search: Search, words: Ints, start: int, last: int) -> Floats:
    """Score the tags of the word `last` in a segment that began at `start`.

    Returns [act + 1] log probabilities: of ending there with each act, and then of going on.
    """
    acts, tables, strength = search.permit.shape[1], search.tables, search.smoothing
    latest = [words[last - n] if last - n >= start else _OUTSIDE for n in range(3)]
    opening = [words[start + n] if start + n <= last else _OUTSIDE for n in range(3)]
    end, by_last, by_first = 0.5, np.full(acts, 1 / acts), np.full(acts, 1 / acts)
    for context in _chain(_END, latest[0], latest[1], latest[2]):
        end = refined(tables.ends, context, 1, end, strength)
    for context in _chain(_ACT, latest[0], latest[1], latest[2]):
        refine_all(tables.acts, context, by_last, strength)
    prior = by_first
    for level, context in enumerate(_chain(_CUE, opening[0], opening[1], opening[2])):
        refine_all(tables.acts, context, by_first, strength)
        prior = prior if level else by_first.copy()
    # The first words are further evidence only as far as they aren't the last ones too.
    both = by_last * (by_first / prior) ** (search.cue_weight * min(1, (last - start) / 3))
    scores: Floats = np.log(np.append(end * both / both.sum(), max(1 - end, 1e-12)))
    return scores


@njit(cache=True)
def decode(search: Search, transcript: Transcript) -> tuple[float, Ints]:
    """Run the beam search, and return the best path's score and each word's tag."""
    words, may_start, stretch_ends, roles = transcript
    acts = search.permit.shape[1]
    # A hypothesis is a row: its node of the act n-gram, its segment's start, and its last two tags.
    live, scores = np.array([[acts, 0, _OUTSIDE, _OUTSIDE]]), np.zeros(1)
    steps, first = [], 0
    for stretch, stop in enumerate(stretch_ends):
        word2, word1 = _OUTSIDE, _OUTSIDE - 1 - roles[stretch]
        live[:, 2:] = _OUTSIDE
        for place in range(first, stop):
            options = np.empty((len(live), acts + 1))
            for row in range(len(live)):
                node, start, tag2, tag1 = live[row]
                twin = np.argmax(live[:, 1] == start)
                options[row] = (
                    tag_scores(search, words, start, place) if twin == row else options[twin]
                )
            for row in range(len(live)):
                node, start, tag2, tag1 = live[row]
                options[row] += scores[row] + word_score(
                    search, word2, tag2, word1, tag1, words[place]
                )
                options[row, :acts] += search.follow[node] + search.permit[roles[stretch]]
            if place == stop - 1:
                options[:, acts] = -np.inf
            elif not may_start[place + 1]:
                options[:, :acts] = -np.inf
            live, scores, parents = _best_of(search, live, options.ravel(), place)
            steps.append(np.stack((parents, live[:, 3])).astype(np.int32))
            word2, word1 = word1, words[place]
        first = stop
    tags, row = np.empty(len(words), np.int64), 0
    for place in range(len(words) - 1, -1, -1):
        row, tags[place] = steps[place][0, row], steps[place][1, row]
    return scores[0], tags


@njit(cache=True)
def _best_of(search: Search, live: Ints, options: Floats, place: int) -> tuple[Ints, Floats, Ints]:
    """The best distinct successors, best first, with their scores and the rows they came from."""
    acts, near = search.permit.shape[1], np.flatnonzero(options >= options.max() - _SPAN)
    room, kept = min(search.beam, len(near)), 0
    found, scores, parents = np.empty((room, 4), np.int64), np.empty(room), np.empty(room, np.int64)
    for option in near[np.argsort(-options[near])]:
        row, act = divmod(option, acts + 1)
        node, start, tag2, tag = live[row, 0], live[row, 1], min(live[row, 3], 0), NO_ACT
        if act < acts:
            node, start, tag = search.successors[node, act], place + 1, act
        is_new = True
        for other in found[:kept]:
            is_new &= other[0] != node or other[1] != start or other[2] != tag2 or other[3] != tag
        if is_new:
            found[kept, 0], found[kept, 1], found[kept, 2], found[kept, 3] = node, start, tag2, tag
            scores[kept], parents[kept] = options[option], row
            if (kept := kept + 1) == room:
                break
    return found[:kept], scores[:kept], parents[:kept]
