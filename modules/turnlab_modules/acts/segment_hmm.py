"""The HMM of one act's segments (the paper's figure 1), as an hmmlearn model.

hmmlearn has no final states. So the last state is absorbing and alone emits the last symbol, END,
which follows every segment: `transmat_[i, -1]` is then the probability of ending in state i.
"""

from typing import Any, Self

import numpy as np
from hmmlearn.hmm import CategoricalHMM

from turnlab_modules.acts.arrays import Floats, Ints, Sequences
from turnlab_modules.acts.forward_backward import expected_counts

# Added to each count that the topology allows, or a state that no segment reaches has empty rows.
_PSEUDO_COUNT = 1e-9


class SegmentHmm(CategoricalHMM):  # type: ignore[misc]
    """hmmlearn's `CategoricalHMM` with a compiled E-step, which also keeps its emission counts."""

    @classmethod
    def flat_start(cls, states: int, sequences: Sequences) -> Self:
        """Make a left-to-right HMM, estimated by cutting each segment evenly among its states."""
        end = int(sequences.symbols[-1])
        arcs = np.eye(states + 1) + np.eye(states + 1, k=1)
        arcs[:, -1] = 1
        emits = np.zeros((states + 1, end + 1))
        emits[:-1, :-1] = emits[-1, -1] = 1
        hmm = cls(
            n_components=states + 1,
            n_features=end + 1,
            transmat_prior=1 + _PSEUDO_COUNT * arcs,
            emissionprob_prior=1 + _PSEUDO_COUNT * emits,
            params="te",
            init_params="",
            implementation="scaling",
        )
        hmm.startprob_, hmm.transmat_ = np.eye(states + 1)[0], arcs
        path = _even_path(states, sequences.lengths)
        stats = hmm._initialize_sufficient_statistics()
        np.add.at(stats["obs"], (path, sequences.symbols), 1)
        np.add.at(stats["trans"], (path[:-1], path[1:]), path[:-1] != states)
        hmm._do_mstep(stats)
        return hmm

    def baum_welch_step(self, sequences: Sequences) -> float:
        """One iteration of `fit`. Returns the log likelihood before it."""
        stats, log_likelihood = self._do_estep(sequences.symbols, sequences.lengths)
        self._do_mstep(stats)
        return log_likelihood

    def _do_estep(self, symbols: Ints, lengths: Ints) -> tuple[dict[str, Any], float]:
        log_likelihood, start, transitions, emissions = expected_counts(
            self.startprob_,
            self.transmat_,
            np.ascontiguousarray(self.emissionprob_.T),
            np.ravel(symbols),
            np.asarray(lengths),
        )
        stats = {"nobs": len(lengths), "start": start, "trans": transitions, "obs": emissions.T}
        return stats, log_likelihood

    def _do_mstep(self, stats: dict[str, Any]) -> None:
        super()._do_mstep(stats)
        self.word_counts_: Floats = stats["obs"][:-1, :-1]


def _even_path(states: int, lengths: Ints) -> Ints:
    """The state of each symbol. A segment with fewer words than states takes the first ones."""
    words = np.repeat(lengths - 1, lengths)
    positions = np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    return np.where(positions == words, states, positions * np.minimum(states, words) // words)
