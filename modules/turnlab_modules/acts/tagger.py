"""A neural tagger that segments and labels at once, by tagging each segment's last token."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, default_collate

from turnlab.dialogue import Dialogue, Segment
from turnlab.settings import require
from turnlab.tasks import Task
from turnlab_modules.acts import tag_decoding
from turnlab_modules.acts.tag_decoding import Found
from turnlab_modules.acts.tagger_inputs import Labels, TrainingWindows
from turnlab_modules.acts.tagger_network import IGNORED, Encoded, TaggerNetwork, overlapping
from turnlab_modules.acts.token_encoders import PretrainedEncoder, SmallEncoder
from turnlab_modules.acts.token_stream import Stream, token_stream
from turnlab_modules.adamw_training import AdamWModel

_WINDOWS_AT_ONCE = 64
_EVEN = 0.5


class Tagger(AdamWModel):
    """A bidirectional LSTM over word vectors or a pretrained encoder, across turns."""

    tasks = (Task.ACTS,)
    decoding_settings = frozenset({"cut_threshold"})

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
    ) -> None:
        """Set up an untrained tagger.

        Args:
            encoder: A Hugging Face encoder's name or folder. Without one, word vectors are learned.
            size: The size of the word vectors and of each direction of the LSTM.
            layers: The number of LSTM layers.
            dropout: The dropout rate before and after each LSTM layer.
            learning_rate: AdamW's peak learning rate. After a warm-up it falls linearly to 0.
            encoder_rate: The peak learning rate of a pretrained encoder.
            batch_size: Windows of 128 tokens per batch. A small corpus gets smaller batches.
            recognised_share: The share of training windows that are put in lower case without
                punctuation, like a speech recogniser's output.
            weight_decay: AdamW's weight decay. Raise it if dev loss climbs as training loss falls.
            cut_threshold: End a segment where the probability of an end is above this. A lower
                value gives more segments.
        """
        super().__init__(learning_rate, batch_size, weight_decay)
        require(
            size=(size >= 1, "1 or more"),
            layers=(layers >= 1, "1 or more"),
            dropout=(0 <= dropout < 1, "from 0 to below 1"),
            encoder_rate=(encoder_rate >= 0, "0 or more"),
            recognised_share=(0 <= recognised_share <= 1, "from 0 to 1"),
            cut_threshold=(0 < cut_threshold < 1, "between 0 and 1"),
        )
        self.source, self.shape = encoder, (size, layers, dropout)
        self.encoder_rate, self.recognised_share = encoder_rate, recognised_share
        self.cut_threshold = cut_threshold

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        if self.source:
            encoder = PretrainedEncoder.learn(self.source)
        else:
            encoder = SmallEncoder.learn(
                Counter(f for d in dialogues for f in token_stream(d).forms)
            )
        self.tables = {
            "encoder": encoder,
            "labels": vars(Labels.learn(dialogues)),
            "calibration": [],
        }
        self.build_layers(self.source)

    def build_layers(self, pretrained: str | None = None) -> None:
        """Build the network. Only `prepare` names `pretrained` weights: `restore` loads its own."""
        self.labels, tables = Labels(**self.tables["labels"]), self.tables["encoder"]
        encoder = (
            PretrainedEncoder(tables, pretrained)
            if self.source
            else SmallEncoder(tables, self.shape[0])
        )
        self.network = TaggerNetwork(
            encoder, self.labels.speakers, len(self.labels.acts), *self.shape
        )

    def batches(self, dialogues: Sequence[Dialogue], training: bool) -> DataLoader[Encoded]:
        views = [
            [self._encode(token_stream(d, plain)) for d in dialogues]
            for plain in (False, True)[: 1 + training]
        ]
        windows = TrainingWindows(views, self.recognised_share if training else None)
        if training:
            return windows.shuffled(self.batch_size)
        return DataLoader(windows, _WINDOWS_AT_ONCE)

    def loss(self, batch: Encoded) -> tuple[Tensor, int]:
        """The tagging loss, plus an auxiliary loss for predicting each token's segment's act."""
        tags, acts = self.network(batch)
        tag_loss = cross_entropy(tags.flatten(0, 1), batch.tags.flatten(), reduction="sum")
        act_loss = cross_entropy(acts.flatten(0, 1), batch.acts.flatten(), reduction="sum")
        return (tag_loss + 0.1 * act_loss) / (batch.tags != IGNORED).sum().clamp(min=1), len(tags)

    def parameter_groups(self) -> list[dict[str, Any]]:
        pretrained = {*self.network.encoder.parameters()} if self.source else set()
        return [
            {"params": [p for p in self.parameters() if p not in pretrained]},
            {"params": [p for p in self.parameters() if p in pretrained], "lr": self.encoder_rate},
        ]

    def conclude(self, dev: Sequence[Dialogue]) -> None:
        evidence, is_right = [], []
        for dialogue in dev:
            bare = dialogue.replace(turns=[turn.replace(segments=None) for turn in dialogue.turns])
            stream, targets = token_stream(bare), set(Task.ACTS.targets(dialogue))
            found = self._find(stream, _EVEN)  # A decoding setting has no part in the fit.
            for (position, segment), segment_evidence in zip(
                self._segments(stream, found), found.evidence, strict=True
            ):
                if position in targets:
                    reference = {
                        (s.start, s.end, s.act) for s in dialogue.turns[position].segments or []
                    }
                    evidence.append(segment_evidence)
                    is_right.append((segment.start, segment.end, segment.act) in reference)
        calibration = tag_decoding.calibrate(np.array(evidence), is_right)
        self.tables = self.tables | {"calibration": calibration}

    @property
    def stored_layers(self) -> torch.nn.Module:
        return self.network

    @torch.no_grad()
    def annotate(self, dialogues: Sequence[Dialogue]) -> list[Dialogue]:
        return [self._annotate(dialogue) for dialogue in dialogues]

    def training_text(self) -> str:
        return "weights learned from the training text" + (
            "" if self.source else ", and each word that it has more than once"
        )

    def _encode(self, stream: Stream) -> Encoded:
        return self.labels.encode(stream, self.network.encoder.number)

    def _find(self, stream: Stream, threshold: float) -> Found:
        encoded, windows = self._encode(stream), list(overlapping(len(stream.forms)))
        tags: list[Tensor] = []
        acts: list[Tensor] = []
        for offset in range(0, len(windows), _WINDOWS_AT_ONCE):
            batch_windows = windows[offset : offset + _WINDOWS_AT_ONCE]
            batch = default_collate([encoded.window(first) for first, _, _ in batch_windows])
            scores = self.network(Encoded(*(part.to(self.device) for part in batch)))
            for kept, rows in zip((tags, acts), scores, strict=True):
                kept += [
                    row[start - first : stop - first]
                    for row, (first, start, stop) in zip(rows, batch_windows, strict=True)
                ]
        tag_log_probs, act_log_probs = (
            torch.cat(kept).float().log_softmax(dim=1).cpu().numpy() for kept in (tags, acts)
        )
        return tag_decoding.find_segments(
            stream, tag_log_probs, act_log_probs, self.labels.permit(stream), threshold
        )

    def _segments(self, stream: Stream, found: Found) -> list[tuple[int, Segment]]:
        """The found segments in character offsets, each with its turn's position."""
        confidences = (
            tag_decoding.confidences(found.evidence, self.tables["calibration"]).round(3).tolist()
        )
        segments = []
        for first, last, act, confidence in zip(
            found.firsts, found.lasts, found.acts, confidences, strict=True
        ):
            (position, start, _), (_, _, end) = stream.places[first], stream.places[last]
            segment = Segment(
                start=start, end=end, act=self.labels.acts[act], confidence=confidence
            )
            segments.append((position, segment))
        return segments

    def _annotate(self, dialogue: Dialogue) -> Dialogue:
        by_turn: list[list[Segment]] = [[] for _ in dialogue.turns]
        if any((stream := token_stream(dialogue)).must_end):
            for position, segment in self._segments(stream, self._find(stream, self.cut_threshold)):
                by_turn[position].append(segment)
        turns = [
            t.replace(segments=segments)
            for t, segments in zip(dialogue.turns, by_turn, strict=True)
        ]
        return dialogue.replace(turns=turns)
