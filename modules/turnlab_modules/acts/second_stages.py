"""Taggers that build on a trained one: they start from it, learn from it, or vote with it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.special import logsumexp
from torch import Tensor
from torch.nn.functional import cross_entropy, one_hot

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.model import Learned, ModelSpec, SecondStage
from turnlab.progress import tracked
from turnlab.settings import require
from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.tagger import ACT_LOSS_WEIGHT, Tagger
from turnlab_modules.acts.tagger_inputs import Labels
from turnlab_modules.acts.tagger_network import IGNORED, Encoded
from turnlab_modules.acts.token_stream import MARK, Stream, token_stream

_FIRST = "first_stage"


class _FirstStage(NamedTuple):
    """A plain tuple keeps the tagger out of a second stage's parameters, and so frozen."""

    spec: ModelSpec
    tagger: Tagger

    @classmethod
    def restore(cls, spec: ModelSpec, learned: Learned) -> "_FirstStage":
        if not issubclass(spec.model_class, Tagger) or spec.model_class.fixed_acts:
            raise UserError(f"the first stage must be a model of `tagger`, not {spec.class_path}")
        tagger = spec.restore(learned)
        assert isinstance(tagger, Tagger)
        return cls(spec, tagger)

    def require_acts(self, acts: list[str]) -> None:
        if differing := sorted({*acts} ^ {*self.tagger.labels.acts}):
            raise UserError(
                f"the first stage was trained on other acts: only one of the two has "
                f"'{differing[0]}'. Leave out first_stage.source, to train both stages."
            )


class DistilledTagger(Tagger, SecondStage):
    """A tagger that learns its first stage's probabilities, and then annotates without it."""

    def __init__(self, teacher_weight: float = 0.8, **settings: Any) -> None:
        """Set up an untrained student.

        Args:
            teacher_weight: The share of each target that is the first stage's probabilities. The
                rest is the label.
        """
        super().__init__(**settings)
        require(teacher_weight=(0 <= teacher_weight <= 1, "from 0 to 1"))
        self.teacher_weight = teacher_weight

    def build_on(self, spec: ModelSpec, learned: Learned) -> None:
        self.first = _FirstStage.restore(spec, learned)

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        super().prepare(dialogues)
        self.first.require_acts(self.labels.acts)

    def loss(self, batch: Encoded) -> tuple[Tensor, int]:
        if not batch.tags.is_floating_point():
            return super().loss(batch)
        tag_loss, act_loss = (
            cross_entropy(logits.flatten(0, 1), targets.flatten(0, 1).float(), reduction="sum")
            for logits, targets in zip(self.network(batch), (batch.tags, batch.acts), strict=True)
        )
        tokens = batch.tags.sum(dtype=torch.float).clamp(min=1)
        return (tag_loss + ACT_LOSS_WEIGHT * act_loss) / tokens, len(batch.tags)

    def _training_views(self, dialogues: Sequence[Dialogue]) -> list[list[Encoded]]:
        self.first.tagger.to(self.device)
        taught = tracked(dialogues, "The first stage reads", len(dialogues), "dialogues")
        with self.trainer.precision_plugin.forward_context():
            return list(map(self._taught_views, taught))

    def _taught_views(self, dialogue: Dialogue) -> list[Encoded]:
        """Both views, with probabilities as targets: [token, tag] and [token, act]."""
        written, plain = token_stream(dialogue), token_stream(dialogue, plain=True)
        tags, acts = map(np.exp, self.first.tagger.log_probabilities(written))
        views = []
        for stream, rows in ((written, slice(None)), (plain, _written_rows(written, plain))):
            encoded, is_word = self._encode(stream), np.c_[[form != MARK for form in stream.forms]]
            views.append(
                encoded._replace(
                    tags=self._mixed(encoded.tags, tags[rows] * is_word),
                    acts=self._mixed(encoded.acts, acts[rows] * is_word),
                )
            )
        return views

    def _mixed(self, labels: Tensor, taught: Floats) -> Tensor:
        """A word without a label learns from the first stage alone. Marks and padding get zeros."""
        targets = torch.zeros(len(labels), taught.shape[1])
        targets[: len(taught)] = torch.from_numpy(taught)
        known = labels != IGNORED
        given = one_hot(labels[known], taught.shape[1]).float()
        targets[known] = given.lerp(targets[known], self.teacher_weight)
        return targets.half()


def _written_rows(written: Stream, plain: Stream) -> np.ndarray:
    """For each plain token, the written one that would end its segment: itself or its punctuation.

    So the first stage need not read a dialogue twice.
    """
    rows = {place: row for row, place in enumerate(written.places)}
    same = np.array([rows[place] for place in plain.places])
    possible_ends = np.where(written.may_end, np.arange(len(written.places)), -1)
    last: np.ndarray = np.maximum(same, np.maximum.reduceat(possible_ends, same))
    return last


class TaggerEnsemble(Tagger, SecondStage):
    """A tagger that is trained on its own, and then annotates together with its first stage."""

    decoding_settings = Tagger.decoding_settings | {"first_stage_weight"}

    def __init__(self, first_stage_weight: float = 0.5, **settings: Any) -> None:
        """Set up an untrained member.

        Args:
            first_stage_weight: The first stage's share in the mean of the probabilities.
        """
        super().__init__(**settings)
        require(first_stage_weight=(0 <= first_stage_weight <= 1, "from 0 to 1"))
        self.first_stage_weight = first_stage_weight

    def build_on(self, spec: ModelSpec, learned: Learned) -> None:
        self.first = _FirstStage.restore(spec, learned)

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        # With the job's own seed, this member could be an exact copy of its first stage.
        torch.manual_seed(torch.initial_seed() + 1_000_003 * self._members())
        super().prepare(dialogues)
        self.first.require_acts(self.labels.acts)

    def log_probabilities(self, stream: Stream) -> tuple[Floats, Floats]:
        theirs = self.first.tagger.to(self.device).log_probabilities(stream)
        shares = np.array([self.first_stage_weight, 1 - self.first_stage_weight])[:, None, None]
        tags, acts = (
            logsumexp(pair, axis=0, b=shares)
            for pair in zip(theirs, super().log_probabilities(stream), strict=True)
        )
        return tags, acts

    def export(self) -> Learned:
        own = super().export()
        spec, source = self.first.spec, self.first.tagger.source
        # The encoder is stored whole, so an export needn't reveal its folder's path.
        spec = replace(spec, init_args=spec.init_args | {"encoder": source and Path(source).name})
        tables = own.tables | {"first_stage_model": vars(spec)}
        return Learned(tables, own.weights).with_parts({_FIRST: self.first.tagger.export()})

    def restore(self, learned: Learned) -> None:
        self.build_on(ModelSpec(**learned.tables["first_stage_model"]), learned.part(_FIRST))
        own = {name: t for name, t in learned.weights.items() if not name.startswith(_FIRST)}
        super().restore(Learned(learned.tables, own))

    def training_text(self) -> str:
        # The longer description is that of a member with a vocabulary, and includes the other.
        return max(super().training_text(), self.first.tagger.training_text(), key=len)

    def _members(self) -> int:
        """How many taggers it averages."""
        first = self.first.tagger
        return 1 + (first._members() if isinstance(first, TaggerEnsemble) else 1)


class FineTunedTagger(Tagger, SecondStage):
    """A tagger that starts from the weights of one that was trained on another corpus."""

    def build_on(self, spec: ModelSpec, learned: Learned) -> None:
        theirs = spec.init_args
        is_one_tagger = (
            issubclass(spec.model_class, Tagger) and spec.model_class is not TaggerEnsemble
        )
        if not (is_one_tagger and theirs.get("encoder")):
            raise UserError(
                "the first stage must be a single tagger with a pretrained encoder, such as a "
                "model of large-tagger"
            )
        ours = {"encoder": self.source, "size": self.shape[0], "layers": self.shape[1]}
        for name, value in ours.items():
            if value != theirs[name]:
                raise UserError(f"model.{name} must be that of the first stage: {theirs[name]}")
        self._start = learned

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        start, labels = self._start, vars(Labels.learn(dialogues))
        self.tables = {"encoder": start.tables["encoder"], "labels": labels, "calibration": []}
        self.build_layers()
        theirs, fresh = Labels(**start.tables["labels"]), self.network.state_dict()
        weights = dict(start.weights)
        if theirs.roles != self.labels.roles:
            weights["speakers.weight"] = fresh["speakers.weight"]
        # The output layers have a row for each act, and only those of new acts start afresh.
        for layer, other_rows in (("acts", []), ("tags", [None])):
            old_rows = {act: row for row, act in enumerate([*other_rows, *theirs.acts])}
            for name in (f"{layer}.weight", f"{layer}.bias"):
                rows = zip([*other_rows, *self.labels.acts], fresh[name], strict=True)
                weights[name] = torch.stack(
                    [weights[name][old_rows[act]] if act in old_rows else new for act, new in rows]
                )
        self.network.load_state_dict(weights)
        del self._start

    def training_text(self) -> str:
        return "weights learned from the training text, and from that of its first stage"
