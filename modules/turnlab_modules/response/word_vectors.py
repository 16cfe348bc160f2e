"""The word-embedding retrieval baseline."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from gensim.models import KeyedVectors, Word2Vec
from numpy.typing import NDArray

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.model import Learned
from turnlab.text.tokens import reply_tokens, without_apostrophes
from turnlab_modules.layers.user_turns import TOKENISER
from turnlab_modules.response.nearest_turn import NearestTurn, Query

_COMMONEST_KEPT = 50_000


class WordVectors(NearestTurn):
    """The nearest training turn, by the cosine of summed word vectors."""

    def __init__(self, context: bool = True, vectors: str | None = None) -> None:
        """Set up an empty index.

        Args:
            context: Add the words of the previous system turn to each user turn.
            vectors: A word2vec file, binary if its name has `.bin`. Without one, skip-gram
                vectors are trained on the training split.
        """
        super().__init__(context)
        self.file = vectors

    def prepare(self, dialogues: Sequence[Dialogue]) -> None:
        super().prepare(dialogues)
        word2vec = _read(Path(self.file)) if self.file else _skip_gram(dialogues)
        needed = {word for query, _ in self.pairs for word in query}
        # Files list the commonest words first, so the commonest spelling of a word wins.
        rows: dict[str, int] = {}
        for row, spelling in enumerate(map(str.lower, word2vec.index_to_key)):
            # The system's words keep their apostrophes, and the user's lose them.
            for word in (spelling, without_apostrophes(spelling)):
                if row < _COMMONEST_KEPT or word in needed:
                    rows.setdefault(word, row)
        if needed.isdisjoint(rows):
            raise UserError(f"{self.file} has no vector for any word of the training turns")
        self.words, self.vectors = list(rows), word2vec.vectors[list(rows.values())]

    def export(self) -> Learned:
        return Learned(
            {**super().export().tables, "words": self.words},
            {"vectors": torch.tensor(self.vectors)},
        )

    def restore(self, learned: Learned) -> None:
        self._rows = {word: row for row, word in enumerate(learned.tables["words"])}
        self.vectors = learned.weights["vectors"].numpy()
        super().restore(learned)

    def vectorise(self, queries: Sequence[Query]) -> NDArray[np.float64]:
        rows = ([self._rows[word] for word in query if word in self._rows] for query in queries)
        return np.array(
            [self.vectors[query_rows].sum(axis=0, dtype=np.float64) for query_rows in rows]
        )


def _read(file: Path) -> KeyedVectors:
    try:
        return KeyedVectors.load_word2vec_format(file.resolve(), binary=".bin" in file.suffixes)
    except (ValueError, EOFError):
        raise UserError(
            f"{file} is not a word2vec file. It must be text, or binary with .bin in its name."
        ) from None


def _skip_gram(dialogues: Sequence[Dialogue]) -> KeyedVectors:
    sentences = [
        TOKENISER.forms(turn.text) if turn.is_users else reply_tokens(turn.wording)
        for dialogue in dialogues
        for turn in dialogue.turns
    ]
    # With more workers, the order of updates and so the result would vary from run to run.
    seed = torch.initial_seed()
    return Word2Vec(
        sentences, vector_size=300, window=5, sg=1, min_count=1, workers=1, seed=seed
    ).wv
