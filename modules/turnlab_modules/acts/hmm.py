"""The HMM annotator of Martínez-Hinarejos, Tamarit and Benedí (2010).

It finds the segments and acts that maximise the paper's equation 5:

    sum over segments of   weight * log P(act | previous acts) + log P(words | act)

- Each act has a left-to-right HMM in which every state is final, and each transition has a
  probability of at least 1e-5.
- Training starts by dividing each segment evenly between the states, and an epoch is one iteration
  of Baum-Welch. Nothing is random, so all seeds give one result.
- Emissions and the act n-gram have Witten-Bell smoothing, so unknown words and rare acts work.
- The search is Viterbi with a beam (viterbi.py). numba compiles it on first use, in about ten
  seconds.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import torch

from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.model import DialogueModel, Learned
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser
from turnlab_modules.acts import act_hmms, segment_counts, transcripts, viterbi
from turnlab_modules.acts.act_hmms import ActBatch, ActHmms
from turnlab_modules.acts.act_ngram import MAX_ORDER, build_automaton, count_ngrams
from turnlab_modules.acts.lexicon import Lexicon, build_lexicon, labelled_segments

MAX_STATES = 32


class HmmAnnotator(DialogueModel):
    """An HMM per act and an n-gram over acts. An epoch is one iteration of Baum-Welch."""

    tasks = (Task.ACTS,)
    decoding_settings = frozenset(
        {"order", "weight", "smoothing", "beam", "cut_inside_words", "count_weight"}
    )

    def __init__(
        self,
        states: int = 4,
        order: int = 3,
        weight: float = 2.0,
        smoothing: float = 1.0,
        beam: float | None = 3.0,
        acts_by_role: bool = True,
        words_by_role: bool = False,
        lower_case: bool = True,
        split_punctuation: bool = True,
        cut_inside_words: bool = False,
        categories: dict[str, str] | None = None,
        states_by_act: dict[str, int] | None = None,
        count_weight: float = 0.0,
    ) -> None:
        """Set up an untrained annotator.

        Args:
            states: The number of states of each act's HMM.
            order: The order of the act n-gram, from 1 to 4.
            weight: The weight of the act n-gram against the HMMs.
            smoothing: How far emissions lean toward the corpus unigram; 1 is Witten-Bell.
            beam: How far behind the best a hypothesis may fall, in nats of the act n-gram.
                With null the search is exact.
            acts_by_role: Model each role's acts apart, and give a turn only its role's acts.
            words_by_role: Count a word said by two roles as two words.
            lower_case: Ignore letter case.
            split_punctuation: Make punctuation marks tokens of their own.
            cut_inside_words: Let a segment end between a word and the punctuation that touches
                it, as the paper does.
            categories: Named regular expressions. Text that one matches becomes a single token.
            states_by_act: The number of states for particular acts, in place of `states`.
            count_weight: The weight of the prior on how many segments a turn of its length has.
        """
        super().__init__()
        self.states_by_act = states_by_act or {}
        require(
            states_by_act=(
                all(1 <= count <= MAX_STATES for count in self.states_by_act.values()),
                f"from 1 to {MAX_STATES} for each act",
            ),
            states=(1 <= states <= MAX_STATES, f"from 1 to {MAX_STATES}"),
            order=(1 <= order <= MAX_ORDER, f"from 1 to {MAX_ORDER}"),
            weight=(0 <= weight <= 1000, "from 0 to 1000"),
            count_weight=(0 <= count_weight <= 1000, "from 0 to 1000"),
            smoothing=(1e-6 <= smoothing <= 1e6, "from 1e-6 to 1e6"),
            beam=(beam is None or beam > 0, "above 0, or null"),
        )
        self.states, self.order, self.weight, self.smoothing = states, order, weight, smoothing
        self.beam, self.count_weight = math.inf if beam is None else beam, count_weight
        self.acts_by_role, self.words_by_role = acts_by_role, words_by_role
        self.cut_inside_words = cut_inside_words
        self.tokeniser = Tokeniser(lower_case, split_punctuation, categories)
        self.automatic_optimization = False

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        # hmmlearn takes a second to import, and only training needs it.
        from turnlab_modules.acts.segment_hmm import SegmentHmm

        histories = [list(labelled_segments(dialogue, self.tokeniser)) for dialogue in dialogues]
        segments = [segment for history in histories for segment in history if segment]
        self.lexicon = build_lexicon(segments, self.words_by_role, self.acts_by_role)
        self.ngrams = count_ngrams(map(self.lexicon.act_history, histories))
        self.log_another = segment_counts.log_another(segments)
        self.training_batches = act_hmms.batch_by_act(segments, self.lexicon)
        states = [self.states_by_act.get(act, self.states) for act in self.lexicon.act_names]
        self.hmms = [
            SegmentHmm.flat_start(states[b.act], b.sequences) for b in self.training_batches
        ]

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> list[list[ActBatch]]:
        """Baum-Welch needs all the data for a step, so an epoch has one batch."""
        if training:
            return [self.training_batches]
        segments = (s for d in dialogues for s in labelled_segments(d, self.tokeniser) if s)
        return [act_hmms.batch_by_act(segments, self.lexicon)]

    def training_step(self, acts: list[ActBatch]) -> None:
        total = sum(self.hmms[batch.act].baum_welch_step(batch.sequences) for batch in acts)
        self._log_per_token("train/log_likelihood", total, acts)

    def validation_step(self, acts: list[ActBatch]) -> None:
        trained = act_hmms.gather(self.hmms, self.training_batches)
        total = act_hmms.held_out_log_likelihood(trained, self.lexicon, self.smoothing, acts)
        self._log_per_token("dev/log_likelihood", total, acts)

    def export(self) -> Learned:
        arrays = act_hmms.gather(self.hmms, self.training_batches)._asdict()
        arrays |= {"ngrams": self.ngrams, "log_another": self.log_another}
        weights = {name: torch.tensor(array).contiguous() for name, array in arrays.items()}
        return Learned(asdict(self.lexicon), weights)

    def restore(self, learned: Learned) -> None:
        self.lexicon = Lexicon(**learned.tables)
        arrays = {name: tensor.numpy() for name, tensor in learned.weights.items()}
        self.ngrams, self.log_another = arrays.pop("ngrams"), arrays.pop("log_another")
        self.automaton = build_automaton(self.ngrams, len(self.lexicon.act_names), self.order)
        self.trained = ActHmms(**arrays)
        self.network = act_hmms.build_network(
            self.trained, self.lexicon, self.smoothing, self.automaton, self.weight
        )

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [self.decode(dialogue, self.network, self.weight) for dialogue in dialogues]

    def training_text(self) -> str:
        return "every word of the training text with its counts per act, and no sentence"

    def decode(self, dialogue: Dialogue, network: viterbi.Network, weight: float) -> Dialogue:
        """Segment and label a dialogue with a network whose act n-gram has the given weight."""
        transcript, places = transcripts.encode(
            dialogue, self.tokeniser, self.lexicon, self.cut_inside_words
        )
        path = np.empty((0, 2), np.int64)
        if places:
            if self.count_weight:
                costs = self.count_weight * self.log_another
                network, transcript = segment_counts.charged(network, transcript, costs)
            # The look-ahead errs only in the act n-gram's term, so the beam scales with its weight.
            _, path = viterbi.decode(network, transcript, self.beam * max(weight, 1.0))
        return transcripts.with_segments(dialogue, places, path, self.lexicon.act_names)

    def _log_per_token(self, name: str, total: float, acts: list[ActBatch]) -> None:
        if tokens := sum(batch.token_count for batch in acts):
            self.log(name, total / tokens, on_step=False, on_epoch=True, batch_size=1)
