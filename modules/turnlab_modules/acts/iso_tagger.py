"""The tagger behind `acts-en`, which learns ISO 24617-2's acts from corpora with other schemes.

Where a meeting's label could mean several acts, the model only learns that it is one of them.
"""

from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import torch
import yaml
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from turnlab.dialogue import Dialogue, Segment
from turnlab.errors import UserError, require
from turnlab.model import Learned
from turnlab_modules.acts.iso_acts import ISO_ACTS
from turnlab_modules.acts.iso_runtime import IsoRuntime, IsoTagging, respelled, without_roles
from turnlab_modules.acts.tagger import DEV_BATCH, Tagger
from turnlab_modules.acts.tagger_inputs import IGNORED, EmbeddingRows, Labels
from turnlab_modules.acts.token_stream import Stream, token_stream
from turnlab_modules.acts.training_windows import Batch, TrainingWindows, as_tensors

_MARKED_SHARE = 0.35
"""Of the training windows, so many show where the segments are, as `--given-segments` does."""
_REACTIONS = ("agreement", "disagreement", "autoPositive", "stalling", "other")
_LONGEST_REACTION = 4
"""In words. A longer segment that may be either a reaction or a statement is a statement."""
_LONG = " (long)"


class IsoTagger(IsoTagging, Tagger):
    """A tagger whose training labels may each stand for several of its acts.

    A role in training tells it which corpus's habits to expect. It annotates without roles.
    """

    learns_from_partial_turns = False
    runtime_class = IsoRuntime

    def __init__(
        self,
        size: int = 160,
        layers: int = 2,
        dropout: float = 0.25,
        learning_rate: float = 0.005,
        batch_size: int = 16,
        recognised_share: float = 0.5,
        weight_decay: float = 0.15,
        cut_threshold: float = 0.5,
        call_repeats: int = 2,
        roleless_share: float = 0.5,
    ) -> None:
        """Set up an untrained tagger. The other settings are those of `tagger`.

        Args:
            call_repeats: How often an epoch reads each dialogue that has no roles.
            roleless_share: The share of the other dialogues that are read without their roles.
        """
        super().__init__(
            None, size, layers, dropout, learning_rate, 0, batch_size, recognised_share,
            weight_decay, cut_threshold,
        )  # fmt: skip
        require(
            call_repeats=(call_repeats >= 1, "1 or more"),
            roleless_share=(0 <= roleless_share <= 1, "from 0 to 1"),
        )
        self.call_repeats, self.roleless_share = call_repeats, roleless_share

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        acts, found = list(ISO_ACTS), Labels.learn(list(map(_with_lengths, dialogues)))
        roles = [None, *filter(None, found.roles)]
        forms = Counter(respelled(form) for d in dialogues for form in token_stream(d).forms)
        self.tables = {
            "encoder": EmbeddingRows.learn(forms),
            "labels": vars(Labels(acts, roles, [acts] * len(roles))),
            "calibration": [],
        }
        self.build_layers()
        self._sources = Labels(sorted({*found.acts, *acts}), roles, [])
        allowed = [[act in _meanings(source) for act in acts] for source in self._sources.acts]
        self.allowed = nn.Buffer(torch.tensor(allowed).log())
        # Telling the corpora's own acts apart keeps more in the states, for `auto` to build on.
        self.source_layer = nn.Linear(self.network.acts.in_features, len(allowed))

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Batch]:
        dialogues = list(map(_with_lengths, dialogues))
        if not training:
            views = [[self._with_source_labels(token_stream(d))] for d in dialogues]
            return DataLoader(TrainingWindows(views, None, self.window), DEV_BATCH)
        calls = [d for d in dialogues if not any(turn.role for turn in d.turns)]
        meetings = [
            without_roles(d) if torch.rand(1) < self.roleless_share else d
            for d in dialogues
            if any(turn.role for turn in d.turns)
        ]
        forms = [(plain, marked) for marked in (False, True) for plain in (False, True)]
        of_meetings, of_calls = (
            [[self._with_source_labels(token_stream(d, *form)) for form in forms] for d in some]
            for some in (meetings, calls)
        )
        views = of_meetings + of_calls * self.call_repeats
        shares = [
            (self.recognised_share if plain else 1 - self.recognised_share)
            * (_MARKED_SHARE if marked else 1 - _MARKED_SHARE)
            for plain, marked in forms[1:]
        ]
        return TrainingWindows(views, shares, self.window).shuffled(self.batch_size)

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        """As the tagger's, but with the summed probability of all acts that a label allows."""
        known = batch.acts != IGNORED
        states = self.network.states(batch.numbers, batch.speakers)[known]
        sources = batch.acts[known]
        allowed, is_last = self.allowed[sources], batch.tags[known] > 0
        tags = self.network.tags(states).log_softmax(dim=1)
        tag_loss = -torch.where(is_last, (tags[:, 1:] + allowed).logsumexp(dim=1), tags[:, 0])
        act_loss = -(self.network.acts(states).log_softmax(dim=1) + allowed).logsumexp(dim=1)
        source_loss = cross_entropy(self.source_layer(states), sources, reduction="none")
        total = tag_loss + 0.1 * act_loss + (0.02 + 0.3 * is_last) * source_loss
        return total.sum() / max(len(total), 1), len(known)

    def export(self) -> Learned:
        """Return the weights in half precision, which keeps the package small."""
        learned = super().export()
        return Learned(learned.tables, {name: w.half() for name, w in learned.weights.items()})

    def _with_source_labels(self, stream: Stream) -> Batch:
        """Number a stream with the corpora's own acts as its targets."""
        return as_tensors(self._sources.encode(stream, self._respelled_number, self.window))


def _with_lengths(dialogue: Dialogue) -> Dialogue:
    """Mark the labels of long segments that have another scheme's acts."""

    def marked(text: str, segment: Segment) -> Segment:
        is_long = len(text[segment.start : segment.end].split()) > _LONGEST_REACTION
        is_foreign = segment.act and segment.act not in ISO_ACTS
        return segment.replace(act=f"{segment.act}{_LONG}") if is_long and is_foreign else segment

    turns = [
        turn.replace(segments=turn.segments and [marked(turn.text, s) for s in turn.segments])
        for turn in dialogue.turns
    ]
    return dialogue.replace(turns=turns)


@cache
def _meanings(label: str) -> list[str]:
    """Return the acts that a training label may stand for."""
    if (source := label.removesuffix(_LONG)) in ISO_ACTS:
        return [source]
    for pattern, acts in _sources().items():
        if fnmatchcase(source, pattern):
            is_too_long = source != label and "inform" in acts
            return [act for act in acts if not (is_too_long and act in _REACTIONS)]
    raise UserError(f"acts-en has no act '{source}'. For acts of your own, run auto.")


@cache
def _sources() -> dict[str, list[str]]:
    """Return the acts that each pattern of other schemes' labels may stand for."""
    return dict(yaml.safe_load(Path(__file__).with_name("iso_sources.yaml").read_bytes()))
