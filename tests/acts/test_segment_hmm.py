import numpy as np
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st

from turnlab_modules.acts.segment_hmm import SegmentHmm, Sequences
from turnlab_modules.acts.smoothing import corpus_unigram, floor_transitions, smooth_emissions

END = 5


def closed(segments):
    return Sequences.close(np.concatenate(segments), np.array([len(s) for s in segments]), END)


@settings(max_examples=40)
@given(
    st.integers(1, 4),
    st.lists(st.lists(st.integers(0, END - 1), min_size=1, max_size=9), min_size=1, max_size=12),
    st.sampled_from(["log", "scaling"]),
)
def test_baum_welch_equals_stock_hmmlearn(states, segments, implementation):
    sequences = closed(segments)
    compiled = SegmentHmm.flat_start(states, sequences)
    stock = CategoricalHMM(
        **compiled.get_params() | {"implementation": implementation, "n_iter": 1}
    )
    for name in ("startprob_", "transmat_", "emissionprob_"):
        setattr(stock, name, getattr(compiled, name).copy())
    for _ in range(4):
        stock.fit(sequences.symbols[:, None], sequences.lengths)
        assert compiled.baum_welch_step(sequences) == pytest.approx(
            stock.monitor_.history[-1], abs=1e-8
        )
    np.testing.assert_allclose(compiled.transmat_, stock.transmat_, atol=1e-8)
    np.testing.assert_allclose(compiled.emissionprob_, stock.emissionprob_, atol=1e-8)


def test_hmmlearns_own_fit_and_decode_work_and_keep_the_topology():
    sequences = closed([[0, 1, 1, 2], [0, 0, 1, 2], [0]])
    hmm = SegmentHmm.flat_start(3, sequences).fit(sequences.symbols[:, None], sequences.lengths)
    assert hmm.predict([[0], [0], [1], [2], [END]]).tolist() == [0, 0, 1, 2, 3]
    assert (hmm.transmat_ > 0).tolist() == [[1, 1, 0, 1], [0, 1, 1, 1], [0, 0, 1, 1], [0, 0, 0, 1]]


def test_every_state_is_final_with_a_floor():
    floored = floor_transitions(SegmentHmm.flat_start(2, closed([[0, 1]] * 9)).transmat_)
    assert floored[0] == pytest.approx([1e-5, 1, 1e-5], rel=1e-4)


def test_witten_bell_worked_example():
    unigram = corpus_unigram(np.array([1, 2, 1]), np.array([3.0, 1.0, 2.0]), word_count=4)
    assert unigram == pytest.approx([0.5 / 8, 5.5 / 8, 1.5 / 8, 0.5 / 8])
    # The second state was never reached.
    emissions = smooth_emissions(np.array([1, 2]), np.array([[3.0, 1], [0, 0]]), unigram, 1)
    assert emissions[:, 0] == pytest.approx(([0, 3, 1, 0] + 2 * unigram) / 6)
    assert emissions[:, 1] == pytest.approx(unigram)
