"""Numbers a token stream for the tagger, and draws training windows from it."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from turnlab.dialogue import Dialogue
from turnlab_modules.acts.arrays import Floats
from turnlab_modules.acts.tagger_network import IGNORED, INSIDE, Encoded
from turnlab_modules.acts.token_stream import MARK, Stream

_VOICES = 3
_LEAST_STEPS = 60
"""The fewest steps in an epoch. A small corpus gets smaller batches and is repeated."""
_LEAST_BATCH = 4


@dataclass(frozen=True)
class Labels:
    """The acts and roles of the training data, and which acts each role has."""

    acts: list[str]
    roles: list[str | None]
    acts_of_roles: list[list[str]]

    @classmethod
    def learn(cls, dialogues: Sequence[Dialogue]) -> Self:
        """Collect the labels of the training dialogues."""
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        pairs = {(turn.role, s.act) for turn in turns for s in turn.segments or [] if s.act}
        roles = sorted({role for role, _ in pairs}, key=str)
        acts_of_roles = [sorted(act for other, act in pairs if other == role) for role in roles]
        return cls(sorted({act for _, act in pairs}), roles, acts_of_roles)

    @property
    def speakers(self) -> int:
        """The number of speaker embeddings. One extra role stands for any that training lacked."""
        return (len(self.roles) + 1) * _VOICES

    def encode(
        self, stream: Stream, number: Callable[[str], tuple[int, ...]], window: int
    ) -> Encoded:
        """Turn a stream into tensors. Padding to a window keeps its tags independent of a batch."""
        known = {act: n for n, act in enumerate(self.acts)}
        acts = np.array([known.get(act or "", IGNORED) for act in stream.acts], np.int64)
        tags = np.where(acts == IGNORED, IGNORED, np.where(stream.must_end, acts + 1, INSIDE))
        speakers = self._role_numbers(stream) * _VOICES + np.array(stream.voices, np.int64)
        lacking = max(0, window - len(acts))
        by_form = {form: number(form) for form in {MARK, *stream.forms}}
        numbers = np.array([by_form[form] for form in stream.forms + [MARK] * lacking])
        padded = [
            np.pad(part, (0, lacking), constant_values=filler)
            for part, filler in ((speakers, 0), (tags, IGNORED), (acts, IGNORED))
        ]
        return Encoded(*map(torch.from_numpy, (numbers, *padded)))

    def permit(self, stream: Stream) -> Floats:
        """[token, act]: minus infinity where the token's role never has the act."""
        has = [
            [act in role_acts for act in self.acts]
            for role_acts in [*self.acts_of_roles, self.acts]
        ]
        mask: Floats = np.where(has, 0.0, -np.inf)[self._role_numbers(stream)]
        return mask

    def _role_numbers(self, stream: Stream) -> np.ndarray:
        numbers = {role: n for n, role in enumerate(self.roles)}
        other = len(self.roles) if len(self.roles) > 1 else 0
        return np.array([numbers.get(role, other) for role in stream.roles], np.int64)


class TrainingWindows(Dataset[Encoded]):
    """Windows that cover each dialogue. With `shares`, each is shifted at random."""

    def __init__(
        self, views: list[list[Encoded]], shares: Sequence[float] | None, window: int
    ) -> None:
        """`views` has each dialogue as written, and then in other forms, such as a recogniser's.

        `shares` says how many of the windows are drawn from each of those other forms.
        """
        self._views, self._limits = views, None if shares is None else list(accumulate(shares))
        self._window = window
        self._places = [
            (number, first / len(dialogue.tags))
            for number, (dialogue, *_) in enumerate(views)
            for first in range(0, len(dialogue.tags), window)
            if (dialogue.tags[first : first + window] != IGNORED).any()
        ]

    def shuffled(self, batch_size: int) -> DataLoader[Encoded]:
        """Make the training loader, repeating the windows of a small corpus."""
        size = min(batch_size, max(_LEAST_BATCH, len(self) // _LEAST_STEPS))
        self._places *= max(1, round(_LEAST_STEPS * size / len(self)))
        return DataLoader(self, size, shuffle=True)

    def __len__(self) -> int:
        return len(self._places)

    def __getitem__(self, index: int) -> Encoded:
        (number, place), view, shift = self._places[index], 0, 0.0
        if self._limits is not None:
            chance, draw = torch.rand(2).tolist()
            view = (1 + bisect_right(self._limits, chance)) % len(self._views[number])
            shift = (draw - 0.5) * self._window
        dialogue = self._views[number][view]
        first = round(place * len(dialogue.tags) + shift)
        return dialogue.window(max(0, min(first, len(dialogue.tags) - self._window)), self._window)
