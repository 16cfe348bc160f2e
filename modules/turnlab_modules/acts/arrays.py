"""The types of the annotators' arrays."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]


class Sequences(NamedTuple):
    """Segments laid end to end, each closed by END."""

    symbols: Ints
    lengths: Ints

    @classmethod
    def close(cls, symbols: Ints, lengths: Ints, end: int) -> Self:
        """Append the symbol `end` to each of the segments."""
        return cls(np.insert(symbols, np.cumsum(lengths), end), lengths + 1)
