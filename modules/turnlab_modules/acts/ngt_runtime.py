"""How the n-gram transducer decodes, which needs no torch. ngt.py trains it."""

from collections.abc import Sequence

import numpy as np

from turnlab.annotator import Annotator, Learned
from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.tasks import Task
from turnlab.text.tokens import Tokeniser
from turnlab_modules.acts import transcripts, transducer
from turnlab_modules.acts.act_ngram import MAX_ORDER, build_automaton
from turnlab_modules.acts.backoff import Backoff
from turnlab_modules.acts.lexicon import Lexicon
from turnlab_modules.acts.transducer import NO_ACT, Search, Tables


class TransducerRuntime(Annotator):
    """The settings of an `NgramTransducer`, and its decoder."""

    tasks = (Task.ACTS,)
    decoding_settings = frozenset({"order", "weight", "cue_weight", "smoothing", "beam"})

    def __init__(
        self,
        order: int = 3,
        weight: float = 0.6,
        cue_weight: float = 0.7,
        smoothing: float = 5.0,
        beam: int = 8,
        lower_case: bool = True,
        categories: dict[str, str] | None = None,
    ) -> None:
        """Set up an untrained transducer.

        Args:
            order: The order of the act n-gram, from 1 to 4.
            weight: The weight of the act n-gram.
            cue_weight: The weight of a segment's first words as evidence for its act. 0 gives the
                plain trigram.
            smoothing: How far each context leans toward the shorter one; 1 is Witten-Bell.
            beam: The number of hypotheses that the search keeps.
            lower_case: Ignore letter case.
            categories: Named regular expressions. Text that one matches becomes a single token.
        """
        super().__init__()
        require(
            order=(1 <= order <= MAX_ORDER, f"from 1 to {MAX_ORDER}"),
            weight=(0 <= weight <= 10, "from 0 to 10"),
            cue_weight=(0 <= cue_weight <= 10, "from 0 to 10"),
            smoothing=(0.01 <= smoothing <= 100, "from 0.01 to 100"),
            beam=(1 <= beam <= 1000, "from 1 to 1000"),
        )
        self.order, self.weight, self.cue_weight = order, weight, cue_weight
        self.smoothing, self.beam = smoothing, beam
        self.tokeniser = Tokeniser(lower_case, categories=categories)

    def restore(self, learned: Learned) -> None:
        lexicon = self.lexicon = Lexicon(**learned.tables)
        arrays = {name: np.asarray(array) for name, array in learned.weights.items()}
        acts = len(lexicon.act_names)
        tables = Tables(
            *(Backoff(*(arrays[f"{kind}.{k}"] for k in Backoff._fields)) for kind in Tables._fields)
        )
        automaton = build_automaton(arrays["ngrams"], acts, self.order)
        # The trigram has counted how common each act is. The n-gram adds only what history changes.
        follow = self.weight * (automaton.log_probs - np.log(transducer.act_prior(tables, acts)))
        self.search = Search(
            *(tables, lexicon.word_count, lexicon.permits(), follow, automaton.successors),
            *(float(self.cue_weight), float(self.smoothing), self.beam),
        )

    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [self._annotate(dialogue) for dialogue in dialogues]

    def training_text(self) -> str:
        return "every run of three words of the training text, from which turns can be rebuilt"

    def _annotate(self, dialogue: Dialogue) -> Dialogue:
        transcript, places = transcripts.encode(dialogue, self.tokeniser, self.lexicon, False)
        path = np.empty((0, 2), np.int64)
        if places:
            _, tags = transducer.decode(self.search, transcript)
            lasts = np.flatnonzero(tags != NO_ACT)
            path = np.stack([np.r_[0, lasts[:-1] + 1], tags[lasts]], axis=1)
        return transcripts.with_segments(dialogue, places, path, self.lexicon.act_names)
