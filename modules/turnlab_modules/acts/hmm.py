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

from collections.abc import Sequence
from dataclasses import asdict

import torch

from turnlab.dialogue import Dialogue
from turnlab.model import DialogueModel, Learned, Runtime
from turnlab_modules.acts import act_hmms, segment_counts
from turnlab_modules.acts.act_hmms import ActBatch
from turnlab_modules.acts.act_ngram import count_ngrams
from turnlab_modules.acts.hmm_runtime import HmmRuntime
from turnlab_modules.acts.lexicon import build_lexicon, labelled_segments


class HmmAnnotator(HmmRuntime, DialogueModel):
    """An HMM per act and an n-gram over acts. An epoch is one iteration of Baum-Welch."""

    automatic_optimization = False

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        # hmmlearn takes a second to import, and only training needs it.
        from turnlab_modules.acts.segment_hmm import SegmentHmm

        histories = [list(labelled_segments(dialogue, self.tokeniser)) for dialogue in dialogues]
        segments = [segment for history in histories for segment in history if segment]
        self.lexicon = build_lexicon(dialogues, segments, self.words_by_role, self.acts_by_role)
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

    def runtime(self) -> Runtime | None:
        if type(self) is not HmmAnnotator:  # A subclass may annotate in its own way.
            return None
        return Runtime(f"{HmmRuntime.__module__}.{HmmRuntime.__name__}")

    def _log_per_token(self, name: str, total: float, acts: list[ActBatch]) -> None:
        if tokens := sum(batch.token_count for batch in acts):
            self.log(name, total / tokens, on_step=False, on_epoch=True, batch_size=1)
