"""The n-gram transducer (Martínez-Hinarejos, Tamarit and Benedí 2009).

Each segment's last word carries its act, and a trigram with Witten-Bell smoothing is counted over
these words. A beam search adds an n-gram of acts. A trigram can't see that a long segment began as
a question, so a segment's first three words also count towards its act.
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain

import numpy as np
import torch

from turnlab.dialogue import Dialogue
from turnlab.model import DialogueModel, Learned, Runtime
from turnlab_modules.acts import transducer
from turnlab_modules.acts.act_ngram import count_ngrams
from turnlab_modules.acts.lexicon import build_lexicon, labelled_segments
from turnlab_modules.acts.ngt_runtime import TransducerRuntime
from turnlab_modules.acts.transducer import NO_ACT


class NgramTransducer(TransducerRuntime, DialogueModel):
    """A trigram of words, in which each segment's last word carries its act."""

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        histories = [list(labelled_segments(dialogue, self.tokeniser)) for dialogue in dialogues]
        segments = [segment for history in histories for segment in history if segment]
        lexicon = build_lexicon(dialogues, segments, words_by_role=False, acts_by_role=True)
        self.lexicon = lexicon
        self.ngrams = count_ngrams(map(lexicon.act_history, histories))
        lengths = np.array([len(segment.forms) for segment in segments])
        ends = np.cumsum(lengths)
        words = np.fromiter(chain(*(lexicon.words(s.forms, None) for s in segments)), np.int64)
        tags, opens_turn = np.full(len(words), NO_ACT), np.zeros(len(words), bool)
        tags[ends - 1] = lexicon.act_history(segments)
        opens_turn[ends - lengths] = [segment.opens_turn for segment in segments]
        roles = np.repeat([lexicon.role_number(segment.role) for segment in segments], lengths)
        self.counts = transducer.count_tables(words, tags, opens_turn, roles)

    def export(self) -> Learned:
        arrays = {"ngrams": self.ngrams}
        for kind, table in self.counts._asdict().items():
            arrays |= {f"{kind}.{name}": array for name, array in table._asdict().items()}
        return Learned(asdict(self.lexicon), {k: torch.tensor(v) for k, v in arrays.items()})

    def runtime(self) -> Runtime | None:
        if type(self) is not NgramTransducer:  # A subclass may annotate in its own way.
            return None
        return Runtime(f"{TransducerRuntime.__module__}.{TransducerRuntime.__name__}")
