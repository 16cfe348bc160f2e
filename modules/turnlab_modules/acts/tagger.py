"""Neural segmentation and labelling in one: each token ends no segment, or one of some act."""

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
            size: Of the word vectors, and of each direction of the LSTM.
            layers: Of the LSTM.
            dropout: Before and after each LSTM.
            learning_rate: AdamW's peak. It rises at first, and falls to 0 at the last epoch.
            encoder_rate: The same for a pretrained encoder.
            batch_size: In windows of 128 tokens. A small corpus comes in smaller batches.
            recognised_share: Of the training windows, in lower case and without punctuation.
            weight_decay: AdamW's weight decay. Raise it if dev loss climbs as training loss falls.
            cut_threshold: A segment ends where that is likelier than this. Lower cuts more.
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
        """Only `prepare` names `pretrained` weights. A stored model has its own."""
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
        """Each token also learns its segment's act, which spreads that knowledge along it."""
        tags, acts = self.network(batch)
        tagging = cross_entropy(tags.flatten(0, 1), batch.tags.flatten(), reduction="sum")
        naming = cross_entropy(acts.flatten(0, 1), batch.acts.flatten(), reduction="sum")
        return (tagging + 0.1 * naming) / (batch.tags != IGNORED).sum().clamp(min=1), len(tags)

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
            for (position, segment), own in zip(
                self._segments(stream, found), found.evidence, strict=True
            ):
                if position in targets:
                    wanted = {
                        (s.start, s.end, s.act) for s in dialogue.turns[position].segments or []
                    }
                    evidence.append(own)
                    is_right.append((segment.start, segment.end, segment.act) in wanted)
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
            own = windows[offset : offset + _WINDOWS_AT_ONCE]
            batch = default_collate([encoded.window(first) for first, _, _ in own])
            scores = self.network(Encoded(*(part.to(self.device) for part in batch)))
            for kept, rows in zip((tags, acts), scores, strict=True):
                kept += [
                    row[start - first : stop - first]
                    for row, (first, start, stop) in zip(rows, own, strict=True)
                ]
        of_tags, of_acts = (
            torch.cat(kept).float().log_softmax(dim=1).cpu().numpy() for kept in (tags, acts)
        )
        return tag_decoding.find_segments(
            stream, of_tags, of_acts, self.labels.permit(stream), threshold
        )

    def _segments(self, stream: Stream, found: Found) -> list[tuple[int, Segment]]:
        """Each with its turn's position."""
        sureness = (
            tag_decoding.confidences(found.evidence, self.tables["calibration"]).round(3).tolist()
        )
        segments = []
        for first, last, act, confidence in zip(
            found.firsts, found.lasts, found.acts, sureness, strict=True
        ):
            (position, start, _), (_, _, end) = stream.places[first], stream.places[last]
            own = Segment(start=start, end=end, act=self.labels.acts[act], confidence=confidence)
            segments.append((position, own))
        return segments

    def _annotate(self, dialogue: Dialogue) -> Dialogue:
        by_turn: list[list[Segment]] = [[] for _ in dialogue.turns]
        if any((stream := token_stream(dialogue)).must_end):
            for position, segment in self._segments(stream, self._find(stream, self.cut_threshold)):
                by_turn[position].append(segment)
        turns = [t.replace(segments=own) for t, own in zip(dialogue.turns, by_turn, strict=True)]
        return dialogue.replace(turns=turns)
