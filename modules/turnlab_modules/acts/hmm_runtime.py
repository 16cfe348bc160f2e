"""How the HMM annotator decodes, which needs no torch. hmm.py trains it."""

import math
from collections.abc import Sequence

import numpy as np

from turnlab.annotator import Annotator, Learned
from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser
from turnlab_modules.acts import act_hmms, segment_counts, transcripts, viterbi
from turnlab_modules.acts.act_hmms import ActHmms
from turnlab_modules.acts.act_ngram import MAX_ORDER, build_automaton
from turnlab_modules.acts.lexicon import Lexicon

MAX_STATES = 32


class HmmRuntime(Annotator):
    """The settings of an `HmmAnnotator`, and its decoder."""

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

    def restore(self, learned: Learned) -> None:
        self.lexicon = Lexicon(**learned.tables)
        arrays = {name: np.asarray(array) for name, array in learned.weights.items()}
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
