"""A frozen pretrained encoder that gives a vector for each segment's text."""

from abc import ABC, abstractmethod
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import regex
from tokenizers import Tokenizer

from turnlab.annotator import Learned
from turnlab.system.progress import reporting_progress
from turnlab_modules.layers.onnx_network import GRAPH, OnnxNetwork

_T = TypeVar("_T")
_WORD = regex.compile(r"[\w--[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]]+", regex.V1)
"""In scripts without spaces, each piece counts as a word."""
_PIECES_AT_ONCE = 512
_MOST_REMEMBERED = 200_000
"""Each takes 1 to 2 KB. The page drafts a whole study after each fit."""
_remembered: OrderedDict[tuple[str, str], np.ndarray] = OrderedDict()
"""The latest vectors, by encoder and text. All folds of a run need the same ones."""
_MOST_REMEMBERED_BYTES = 400_000_000
_remembered_states: OrderedDict[tuple[str, str], np.ndarray] = OrderedDict()


class SentenceEncoder(ABC):
    """Gives a text the mean of an encoder's last layer, at length 1."""

    tables: dict[str, Any]
    _tokeniser: Tokenizer

    @abstractmethod
    def states(self, pieces: np.ndarray) -> Sequence[np.ndarray]:
        """Map word pieces [text, piece] to the last and the middle layer's [text, piece, width].

        The encoders in models of the first release give only the last layer.
        """

    @abstractmethod
    def export(self) -> Learned:
        """Return the tables and weights, to be stored."""

    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Return a row for each text. An empty text has zeros."""
        key, width = self.tables["fingerprint"], self.tables["width"]
        found = {text: _remembered.get((key, text)) for text in texts}
        found[""] = np.zeros(width, np.float16)
        new = [text for text, vector in found.items() if vector is None]
        found |= {text: vector for text, vector, _ in self._encoded(new)}
        return np.array([found[text] for text in texts], np.float32).reshape(-1, width)

    def middle_states(
        self, texts: Sequence[str], remember: bool = False
    ) -> Iterator[tuple[str, np.ndarray]]:
        """Yield each distinct text with the middle layer's states [piece, width], in any order.

        A fit reads them several times, and so has them remembered.
        """
        key = self.tables["fingerprint"]
        found = {text: _remembered_states.get((key, text)) for text in texts}
        yield from ((text, states) for text, states in found.items() if states is not None)
        size = sum(states.nbytes for states in _remembered_states.values())
        for text, _, [exact] in self._encoded([t for t, own in found.items() if own is None]):
            yield text, (states := exact.astype(np.float16))
            if remember:
                _remembered_states[key, text], size = states, size + states.nbytes
            while size > _MOST_REMEMBERED_BYTES:
                size -= _remembered_states.popitem(last=False)[1].nbytes

    def _encoded(self, texts: Sequence[str]) -> Iterator[tuple[str, np.ndarray, list[np.ndarray]]]:
        """Yield each text with its vector, which is remembered, and its other layers' states."""
        # Texts of equal length need no padding.
        by_length = defaultdict(list)
        for text in texts:
            pieces = self.pieces(text)
            by_length[len(pieces)].append((text, pieces))
        with reporting_progress("Encoding", len(texts), "texts") as advance:
            for length, alike in by_length.items():
                for first in range(0, len(alike), size := _PIECES_AT_ONCE // length):
                    batch, inputs = zip(*alike[first : first + size], strict=True)
                    last, *others = self.states(np.array(inputs, np.int64))
                    sums = last.sum(axis=1)
                    sums /= np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)
                    for text, vector, *states in zip(
                        batch, sums.astype(np.float16), *others, strict=True
                    ):
                        _remembered[self.tables["fingerprint"], text] = vector
                        if len(_remembered) > _MOST_REMEMBERED:
                            _remembered.popitem(last=False)
                        yield text, vector, states
                    advance(units=len(batch))

    def pieces(self, text: str) -> list[int]:
        """Return the ids that the encoder reads for a text, with its special tokens."""
        text = self.tables.get("prefix", "") + text
        pieces: list[int] = self._tokeniser.encode(text, add_special_tokens=False).ids
        return [self.tables["opening"], *self._ends(pieces), self.tables["separator"]]

    def words_of_pieces(self, text: str) -> list[str]:
        """Return the word that each of a text's `pieces` is part of. Special tokens have ""."""
        text = self.tables.get("prefix", "") + text
        spans = self._ends(self._tokeniser.encode(text, add_special_tokens=False).offsets)
        by_place = {n: match[0] for match in _WORD.finditer(text) for n in range(*match.span())}
        return ["", *(by_place.get(end - 1, text[start:end]).lower() for start, end in spans), ""]

    def _ends(self, pieces: list[_T]) -> list[_T]:
        """A long segment's act shows mostly at its two ends."""
        if len(pieces) > (most := self.tables["most_pieces"]):
            return pieces[: most // 2] + pieces[-(most // 2) :]
        return pieces


class OnnxEncoder(SentenceEncoder):
    """An encoder with 8-bit weights, which runs without torch."""

    _running: ClassVar[WeakValueDictionary[int, "OnnxEncoder"]] = WeakValueDictionary()
    """By the identity of their graph's array, which each of them keeps alive."""

    def __init__(self, learned: Learned) -> None:
        self.tables, self._network = learned.tables, OnnxNetwork(learned.weights)
        self._tokeniser = Tokenizer.from_str(self.tables["tokeniser"])
        self._tokeniser.no_padding()
        self._tokeniser.no_truncation()
        self._running[id(learned.weights[GRAPH])] = self

    @classmethod
    def restore(cls, learned: Learned) -> "OnnxEncoder":
        """Return the encoder that has just exported this, as in each fold, or else a new one."""
        return cls._running.get(id(learned.weights[GRAPH])) or cls(learned)

    def states(self, pieces: np.ndarray) -> Sequence[np.ndarray]:
        return self._network(pieces=pieces)

    def export(self) -> Learned:
        return Learned(self.tables, self._network.arrays)
