"""A neural tagger that segments and labels at once, by tagging each segment's last token.

A bidirectional LSTM reads overlapping windows of 128 tokens across turns, with each speaker's role.
A quarter of the training windows are in lower case without punctuation, so that it also works on
recogniser output. In ONNX Runtime it gives the same answers as in torch, with confidences within
0.001.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader

from turnlab.dialogue import Dialogue
from turnlab.errors import require
from turnlab.model import Calibrated, Learned, Runtime
from turnlab.tasks import Task
from turnlab_modules.acts import tag_decoding
from turnlab_modules.acts.spellings import Spellings
from turnlab_modules.acts.tagger_inputs import IGNORED, WINDOW, EmbeddingRows, Labels
from turnlab_modules.acts.tagger_network import SmallEncoder, TaggerNetwork
from turnlab_modules.acts.tagger_runtime import TaggerRuntime, Tagging
from turnlab_modules.acts.token_stream import token_stream
from turnlab_modules.acts.training_windows import Batch, TrainingWindows, as_tensors
from turnlab_modules.layers.adamw_training import AdamWModel
from turnlab_modules.layers.onnx_export import export_network
from turnlab_modules.layers.pretrained_encoder import PretrainedEncoder

DEV_BATCH = 64
ACT_LOSS_WEIGHT = 0.1
_EVEN = 0.5
_ENOUGH_EVIDENCE = 5000
"""So many dev segments settle the four weights of the calibration."""


class Tagger(AdamWModel, Tagging, Calibrated):
    """A bidirectional LSTM over word vectors or a pretrained encoder, across turns."""

    decoding_settings = frozenset({"cut_threshold"})
    learns_from_partial_turns = True
    runtime_class: ClassVar[type[TaggerRuntime]] = TaggerRuntime
    """A subclass may annotate in its own way, so it has a runtime only if it sets this again."""

    def __init__(
        self,
        encoder: str | None = None,
        size: int = 128,
        layers: int = 2,
        dropout: float = 0.25,
        learning_rate: float = 0.005,
        encoder_rate: float = 0.0001,
        batch_size: int = 16,
        recognised_share: float = 0.25,
        weight_decay: float = 0.15,
        cut_threshold: float = _EVEN,
        window: int = WINDOW,
        frozen_layers: int = 0,
    ) -> None:
        """Set up an untrained tagger.

        Args:
            encoder: A Hugging Face encoder's name or folder. Without one, word vectors are learned.
            size: The size of the word vectors and of each direction of the LSTM.
            layers: The number of LSTM layers.
            dropout: The dropout rate before and after each LSTM layer.
            learning_rate: AdamW's peak learning rate. After a warm-up it falls linearly to 0.
            encoder_rate: The peak learning rate of a pretrained encoder.
            batch_size: Windows per batch. A small corpus gets smaller batches.
            recognised_share: The share of training windows that are put in lower case without
                punctuation, like a speech recogniser's output.
            weight_decay: AdamW's weight decay. Raise it if dev loss climbs as training loss falls.
            cut_threshold: End a segment where the probability of an end is above this. A lower
                value gives more segments.
            window: How many tokens it reads at once, across turns.
            frozen_layers: Leave a pretrained encoder's embeddings and so many of its lowest layers
                as they are, which saves time and memory.
        """
        super().__init__(learning_rate, batch_size, weight_decay)
        require(
            size=(size >= 1, "1 or more"),
            layers=(layers >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "at least 0 and below 1"),
            encoder_rate=(encoder_rate >= 0, "0 or more"),
            recognised_share=(0 <= recognised_share <= 1, "from 0 to 1"),
            cut_threshold=(0 < cut_threshold < 1, "between 0 and 1"),
            window=(window >= 64, "64 or more"),
            frozen_layers=(
                frozen_layers >= 0 if encoder else not frozen_layers,
                "0, or more with a model.encoder",
            ),
        )
        self.source, self.shape = encoder, (size, layers, dropout)
        self.encoder_rate, self.recognised_share = encoder_rate, recognised_share
        self.cut_threshold, self.window, self.frozen_layers = cut_threshold, window, frozen_layers

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        if self.source:
            encoder = PretrainedEncoder.learn(self.source)
        else:
            encoder = EmbeddingRows.learn(
                Counter(f for d in dialogues for f in token_stream(d).forms)
            )
        self.tables = {
            "encoder": encoder,
            "labels": vars(Labels.learn(dialogues)),
            "calibration": [],
            "spellings": Spellings.learn(dialogues).table,
        }
        self.build_layers(self.source)

    def build_layers(self, pretrained: str | None = None) -> None:
        """Build the network. Only `prepare` names `pretrained` weights: `restore` loads its own."""
        self.labels, tables = Labels(**self.tables["labels"]), self.tables["encoder"]
        encoder = (
            PretrainedEncoder(tables, pretrained, self.frozen_layers)
            if self.source
            else SmallEncoder(tables, self.shape[0])
        )
        self.network = TaggerNetwork(
            encoder, self.labels.speakers, len(self.labels.acts), *self.shape
        )

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Batch]:
        if not training:
            views = [[as_tensors(self._encode(token_stream(d)))] for d in dialogues]
            return DataLoader(TrainingWindows(views, None, self.window), DEV_BATCH)
        views = self._training_views(dialogues)
        windows = TrainingWindows(views, [self.recognised_share], self.window)
        return windows.shuffled(self.batch_size)

    def loss(self, batch: Batch) -> tuple[Tensor, int]:
        """The tagging loss, plus an auxiliary loss for predicting each token's segment's act.

        A token's target is the number of its class or, in distillation, each class's probability.
        """
        _, *outputs = self.network(batch.numbers, batch.speakers)
        is_soft = batch.tags.is_floating_point()
        targets = [t.float() if is_soft else t for t in (batch.tags, batch.acts)]
        tag_loss, act_loss = (
            cross_entropy(logits.flatten(0, 1), target.flatten(0, 1), reduction="sum")
            for logits, target in zip(outputs, targets, strict=True)
        )
        tokens = (targets[0] if is_soft else targets[0] != IGNORED).sum().clamp(min=1)
        return (tag_loss + ACT_LOSS_WEIGHT * act_loss) / tokens, len(batch.tags)

    def parameter_groups(self) -> list[dict[str, Any]]:
        pretrained = {*self.network.encoder.parameters()} if self.source else set()
        return [
            {"params": [p for p in self.parameters() if p not in pretrained]},
            {"params": [p for p in self.parameters() if p in pretrained], "lr": self.encoder_rate},
        ]

    def conclude(self, dev: Sequence[Dialogue]) -> None:
        self._dev_evidence: list[list[float]] = []
        for dialogue in dev:
            if len(self._dev_evidence) < _ENOUGH_EVIDENCE:
                self._dev_evidence += self.evidence([dialogue])
        self.calibrate([])

    def evidence(self, held_out: Sequence[Dialogue]) -> list[list[float]]:
        """For each segment: the log probabilities of its span and act, and 1 if both are right."""
        rows = []
        for dialogue in held_out:
            bare = dialogue.replace(turns=[turn.replace(segments=None) for turn in dialogue.turns])
            stream, targets = self._stream(bare), set(Task.ACTS.targets(dialogue))
            reference = {
                (position, s.start, s.end, s.act)
                for position in targets
                for s in dialogue.turns[position].segments or []
            }
            tags, acts = self.log_probabilities(stream)
            # The cut threshold is a decoding setting, so it has no part in the fit.
            found = tag_decoding.find_segments(
                stream, tags, acts, self.labels.permit(stream), _EVEN
            )
            for first, last, probabilities, evidence in zip(*found, strict=True):
                (position, start, _), (_, _, end) = stream.places[first], stream.places[last]
                if position in targets:
                    answer = position, start, end, self.labels.acts[probabilities.argmax()]
                    rows.append([*evidence.round(4).tolist(), float(answer in reference)])
        return rows

    def calibrate(self, evidence: Sequence[Sequence[float]]) -> None:
        # A dev dialogue is also in some fold's test part, but another model annotated it there.
        rows = np.array([*self._dev_evidence, *evidence]).reshape(-1, 3)
        calibration = tag_decoding.calibrate(rows[:, :2], (rows[:, 2] > 0).tolist())
        self.tables = self.tables | {"calibration": calibration}

    @property
    def stored_layers(self) -> torch.nn.Module:
        return self.network

    def export(self) -> Learned:
        learned = super().export()
        if self.source:
            return learned
        # The runtime reads the same weights, and NumPy has no bfloat16.
        return Learned(learned.tables, {name: w.float() for name, w in learned.weights.items()})

    def runtime(self) -> Runtime | None:
        if self.source or not (runs := vars(type(self)).get("runtime_class")):
            return None
        numbers = torch.tensor([[self.number("word")] * 3] * 2, device=self.device)
        example = {"numbers": numbers, "speakers": torch.zeros_like(numbers[..., 0])}
        outputs = ["states", "tag_logits", "act_logits"]
        return Runtime(
            f"{runs.__module__}.{runs.__name__}",
            {"window": self.window, "cut_threshold": self.cut_threshold},
            export_network(self.network, example, outputs, self.export().weights),
        )

    def number(self, form: str) -> tuple[int, ...]:
        return self.network.encoder.number(form)

    @torch.no_grad()
    def run_network(self, numbers: np.ndarray, speakers: np.ndarray) -> Sequence[np.ndarray]:
        device = self.network.tags.weight.device
        outputs = self.network(*(torch.from_numpy(part).to(device) for part in (numbers, speakers)))
        return [output.float().cpu().numpy() for output in outputs]

    def _training_views(self, dialogues: Sequence[Dialogue]) -> list[list[Batch]]:
        """Return each dialogue as written, and as a recogniser would write it."""
        return [
            [as_tensors(self._encode(token_stream(dialogue, plain))) for plain in (False, True)]
            for dialogue in dialogues
        ]
