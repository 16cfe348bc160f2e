"""Finds spans for concepts that label whole turns, with phrases mined from the training turns.

A span is the value's own words, or else the phrase of up to four words that best predicts the
concept.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turnlab_modules.layers.user_turns import TOKENISER

_LONGEST_PHRASE = 4

Meaning = tuple[str, str | None]
"""A concept's name and value."""
Phrase = tuple[str, ...]


class Span(NamedTuple):
    """A concept on the words from `first` up to, but not including, `stop`."""

    first: int
    stop: int
    meaning: Meaning


class PhraseLexicon:
    """Learns which phrases express which concepts, from turns that are labelled as a whole."""

    def __init__(self, turns: Sequence[tuple[Sequence[str], Sequence[Meaning]]]) -> None:
        """Count, over turns given as words and meanings, which phrases go with which meanings."""
        self._phrases: Counter[Phrase] = Counter()
        self._meanings: Counter[Meaning] = Counter()
        self._together: Counter[tuple[Phrase, Meaning]] = Counter()
        for words, meanings in turns:
            phrases = set(_phrases(words))
            self._phrases.update(phrases)
            self._meanings.update(set(meanings))
            self._together.update((p, meaning) for p in phrases for meaning in set(meanings))

    def place(
        self, words: Sequence[str], meanings: Sequence[Meaning], taken: Sequence[Span] = ()
    ) -> list[Span]:
        """Find free spans for the meanings: verbatim values first, then the most telling phrases.

        A phrase that is said twice gets two spans. A meaning with no free phrase gets none.
        """
        verbatim = [(tuple(TOKENISER.forms(m[1])), m) for m in meanings if m[1]]
        mined = [
            (p, m) for p in dict.fromkeys(_phrases(words)) for m in meanings if self._together[p, m]
        ]
        candidates = sorted(verbatim, key=lambda pair: -len(pair[0]))
        candidates += sorted(mined, key=lambda pair: (-self._strength(*pair), len(pair[0])))
        free = [all(not s.first <= n < s.stop for s in taken) for n in range(len(words))]
        spans: list[Span] = []
        for phrase, meaning in candidates:
            if not phrase or any(span.meaning == meaning for span in spans):
                continue
            for first in range(len(words)):
                stop = first + len(phrase)
                if tuple(words[first:stop]) == phrase and all(free[first:stop]):
                    spans.append(Span(first, stop, meaning))
                    free[first:stop] = [False] * len(phrase)
        return spans

    def _strength(self, phrase: Phrase, meaning: Meaning) -> float:
        """Rate a phrase mostly by its precision, so that a rare sure one beats a common word."""
        together = self._together[phrase, meaning]
        precision = together / (self._phrases[phrase] + 1)
        return float(precision**3 * (together / self._meanings[meaning]) ** 0.25)


def _phrases(words: Sequence[str]) -> Iterator[Phrase]:
    for length in range(1, _LONGEST_PHRASE + 1):
        for first in range(len(words) - length + 1):
            yield tuple(words[first : first + length])
