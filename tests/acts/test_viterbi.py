"""The act n-gram and equation 5, against their definitions written out the slow way."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turnlab_modules.acts.act_ngram import GAP, START, build_automaton, count_ngrams
from turnlab_modules.acts.viterbi import Network, Transcript, decode, greatest_gains

ACTS, WORDS = 3, 4
histories = st.lists(
    st.lists(st.integers(0, ACTS - 1), min_size=1, max_size=12), min_size=1, max_size=4
)


def witten_bell(training, history, act):
    lower = witten_bell(training, history[1:], act) if history else 1 / ACTS
    followers = [
        acts[n]
        for acts in ([START, *history] for history in training)
        for n in range(max(1, len(history)), len(acts))
        if acts[n - len(history) : n] == history and acts[n] != GAP
    ]
    kinds = len(set(followers))
    return (followers.count(act) + kinds * lower) / (len(followers) + kinds) if kinds else lower


def acts_score(training, order, acts):
    padded = [START, *acts]
    return sum(
        np.log(witten_bell(training, padded[max(0, n + 1 - order) : n], padded[n]))
        for n in range(1, len(padded))
    )


def segment_score(network, act, words):
    """The best of all state paths."""
    scores = []
    for steps in product([0, 1], repeat=len(words) - 1):
        states = np.cumsum([0, *steps])
        if states[-1] < len(network.stay):
            arcs = [
                (network.advance if b > a else network.stay)[a, act] for a, b in pairwise(states)
            ]
            emitted = network.emit[words, states, act].astype(float)
            scores.append(sum(arcs) + emitted.sum() + network.end[states[-1], act])
    return max(scores)


def all_paths(network, transcript, training, order, weight):
    count = len(transcript.words)
    forced = {0, *transcript.stretch_ends[:-1].tolist()}
    free = sorted(set(np.flatnonzero(transcript.may_start).tolist()) - forced)
    for chosen in product([False, True], repeat=len(free)):
        starts = sorted(forced | {start for start, cut in zip(free, chosen, strict=True) if cut})
        table = [
            network.permit[
                transcript.roles[np.searchsorted(transcript.stretch_ends, start, "right")]
            ]
            + [segment_score(network, act, transcript.words[start:stop]) for act in range(ACTS)]
            for start, stop in pairwise([*starts, count])
        ]
        for acts in product(range(ACTS), repeat=len(starts)):
            words_score = sum(row[act] for row, act in zip(table, acts, strict=True))
            path = tuple(zip(starts, acts, strict=True))
            yield path, words_score + weight * acts_score(training, order, acts)


def random_problem(seed, lengths, states, training, order, weight):
    random = np.random.default_rng(seed)
    stay, advance, end = (
        np.log(random.dirichlet([1, 1, 1], (states, ACTS))).transpose(2, 0, 1).copy()
    )
    advance[-1] = -np.inf
    emit = np.log(random.dirichlet([0.5] * WORDS, (states, ACTS))).transpose(2, 0, 1)
    automaton = build_automaton(count_ngrams(training), ACTS, order)
    follow = weight * automaton.log_probs
    permit = np.array([[0, 0, 0], [-np.inf, 0, 0]])
    network = Network(
        np.ascontiguousarray(emit, np.float32), stay, advance, end, permit, follow,
        automaton.successors, automaton.last_acts, greatest_gains(follow),
    )  # fmt: skip
    ends = np.cumsum(lengths)
    may_start = random.random(ends[-1]) < 0.8
    may_start[ends - lengths] = True
    roles = random.integers(2, size=len(lengths))
    return network, Transcript(random.integers(WORDS, size=ends[-1]), may_start, ends, roles)


@given(histories, st.integers(1, 4), st.lists(st.integers(0, ACTS - 1), max_size=8), st.booleans())
def test_the_automaton_is_the_witten_bell_ngram(training, order, acts, with_gap):
    training = [[*history, GAP, *history] for history in training] if with_gap else training
    automaton = build_automaton(count_ngrams(training), ACTS, order)
    node, total = ACTS, 0.0
    for act in acts:
        total += automaton.log_probs[node, act]
        node = automaton.successors[node, act]
        assert automaton.last_acts[node] == act
    assert total == pytest.approx(acts_score(training, order, acts))
    np.testing.assert_allclose(np.exp(automaton.log_probs).sum(axis=1), 1)


@settings(max_examples=120)
@given(
    st.integers(0, 10**6),
    st.lists(st.integers(1, 4), min_size=1, max_size=4).filter(lambda lengths: sum(lengths) <= 6),
    st.integers(1, 3),
    histories,
    st.integers(1, 4),
    st.sampled_from([0.0, 1.0, 2.5]),
)
def test_without_a_beam_the_search_equals_brute_force(
    seed, lengths, states, training, order, weight
):
    network, transcript = random_problem(seed, lengths, states, training, order, weight)
    scores = dict(all_paths(network, transcript, training, order, weight))
    score, path = decode(network, transcript, np.inf)
    assert score == pytest.approx(max(scores.values()))
    assert score == pytest.approx(scores[tuple(map(tuple, path.tolist()))])

    narrow_score, narrow_path = decode(network, transcript, 0.01)
    # A beam may drop the best state sequence of the very segments that it ends with.
    assert -np.inf < narrow_score <= scores[tuple(map(tuple, narrow_path.tolist()))] + 1e-4


@given(st.integers(0, 10**6), st.integers(1, 200), histories)
def test_on_one_turn_under_a_bigram_the_look_ahead_makes_any_beam_exact(seed, length, training):
    network, transcript = random_problem(seed, [length], 3, training, 2, 2.0)
    assert decode(network, transcript, 1e-6)[0] == pytest.approx(
        decode(network, transcript, np.inf)[0]
    )
