"""The HMMs of all acts: training them, and laying them out for the decoder."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from turnlab_modules.acts.act_ngram import ActAutomaton
from turnlab_modules.acts.arrays import Floats, Ints, Sequences
from turnlab_modules.acts.forward_backward import expected_counts
from turnlab_modules.acts.lexicon import LabelledSegment, Lexicon
from turnlab_modules.acts.smoothing import corpus_unigram, floor_transitions, smooth_emissions
from turnlab_modules.acts.viterbi import Network, greatest_gains

if TYPE_CHECKING:
    from turnlab_modules.acts.segment_hmm import SegmentHmm


class ActBatch(NamedTuple):
    """All segments of one act. Symbol `n` of the sequences is the word `words[n]`."""

    act: int
    words: Ints
    sequences: Sequences

    @property
    def token_count(self) -> int:
        return len(self.sequences.symbols) - len(self.sequences.lengths)


class ActHmms(NamedTuple):
    """Trained HMMs before smoothing. Emissions are sparse, as most acts use few of the words."""

    transitions: Floats
    """[act, from, to], the last state being the end."""
    words: Ints
    """[entry]: each act's words, act after act."""
    word_counts: Floats
    """[state, entry]"""
    act_starts: Ints
    """[act + 1]: where each act's entries start."""

    def emissions(self, word_count: int, smoothing: float) -> Iterator[Floats]:
        """For each act, smoothed probabilities [word, state]."""
        unigram = corpus_unigram(self.words, self.word_counts.sum(axis=0), word_count)
        for entries in map(slice, self.act_starts, self.act_starts[1:]):
            yield smooth_emissions(
                self.words[entries], self.word_counts[:, entries], unigram, smoothing
            )


def batch_by_act(segments: Iterable[LabelledSegment], lexicon: Lexicon) -> list[ActBatch]:
    """A batch for each act that the lexicon knows and the segments have."""
    by_act = defaultdict(list)
    for role, name, forms, _ in segments:
        if (act := lexicon.act_number(role, name)) is not None:
            by_act[act].append(lexicon.words(forms, role))
    batches = []
    for act, segment_words in sorted(by_act.items()):
        words, symbols = np.unique(
            np.fromiter(chain(*segment_words), np.int64), return_inverse=True
        )
        lengths = np.fromiter(map(len, segment_words), np.int64)
        batches.append(ActBatch(act, words, Sequences.close(symbols, lengths, len(words))))
    return batches


def gather(hmms: list["SegmentHmm"], batches: list[ActBatch]) -> ActHmms:
    """Stack the acts' HMMs into arrays, padding the smaller ones with unreachable states."""
    states = max(len(hmm.word_counts_) for hmm in hmms)
    counts = [np.pad(h.word_counts_, ((0, states - len(h.word_counts_)), (0, 0))) for h in hmms]
    return ActHmms(
        transitions=np.stack([_widened(hmm.transmat_, states) for hmm in hmms]),
        words=np.concatenate([batch.words for batch in batches]),
        word_counts=np.concatenate(counts, axis=1),
        act_starts=np.cumsum([0, *(len(batch.words) for batch in batches)]),
    )


def held_out_log_likelihood(
    hmms: ActHmms, lexicon: Lexicon, smoothing: float, batches: list[ActBatch]
) -> float:
    """The log likelihood of segments under the smoothed HMMs of their own acts."""
    by_act, total = {batch.act: batch for batch in batches}, 0.0
    for act, emissions in enumerate(hmms.emissions(lexicon.word_count, smoothing)):
        if batch := by_act.get(act):
            closed = np.pad(_with_unmarked(emissions, lexicon)[batch.words], (0, 1))
            closed[-1, -1] = 1
            transitions = floor_transitions(hmms.transitions[act])
            start = np.eye(len(transitions))[0]
            total += expected_counts(start, transitions, closed, *batch.sequences)[0]
    return total


def build_network(
    hmms: ActHmms, lexicon: Lexicon, smoothing: float, automaton: ActAutomaton, weight: float
) -> Network:
    """Lay out the smoothed HMMs and the weighted act n-gram as the decoder's log probabilities."""
    emit = np.stack(
        [
            np.log(_with_unmarked(emissions, lexicon)).astype(np.float32)
            for emissions in hmms.emissions(lexicon.word_count, smoothing)
        ],
        axis=-1,
    )
    with np.errstate(divide="ignore"):
        arcs = np.log(floor_transitions(hmms.transitions))
    states = np.arange(arcs.shape[1] - 1)
    stay, advance, end = (arcs[:, states, to].T.copy() for to in (states, states + 1, -1))
    advance[-1] = -np.inf
    follow = weight * automaton.log_probs
    return Network(
        emit=emit,
        stay=stay,
        advance=advance,
        end=end,
        permit=lexicon.permits(),
        follow=follow,
        successors=automaton.successors,
        last_acts=automaton.last_acts,
        greatest_gain=greatest_gains(follow),
    )


def _widened(transitions: Floats, states: int) -> Floats:
    wide = np.zeros((states + 1, states + 1))
    wide[:, -1] = 1
    used_states = [*range(len(transitions) - 1), states]
    wide[np.ix_(used_states, used_states)] = transitions
    return wide


def _with_unmarked(emissions: Floats, lexicon: Lexicon) -> Floats:
    """Add the words of an unknown role, each as likely as its marked forms together."""
    if len(lexicon.marks) == 1:
        return emissions
    unmarked = emissions.reshape(len(lexicon.marks), len(lexicon.forms), -1).sum(axis=0)
    return np.concatenate([emissions, unmarked])
