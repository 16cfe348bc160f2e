"""Finds the values that a text may name: exactly, mistyped, in part, or as a number."""

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from rapidfuzz import fuzz, process
from rapidfuzz.distance import OSA

from turnlab.assistant.domain import Domain, synonyms_of
from turnlab.assistant.negation import is_negated
from turnlab.dialogue import DONT_CARE
from turnlab.text.tokens import Token, is_punctuation, value_key
from turnlab_modules.layers.user_turns import TOKENISER

UNKNOWN = "<unknown>"
MOST_WORDS = 300
"""Only the last words of a longer turn are read."""
_ACCENTS = re.compile("[\u0300-\u036f]")
_DIGITS = re.compile(r"\d+")
_LONGEST_VALUE, _LONGEST_MISTYPED = 16, 4
_LEAST_SIMILAR, _CLEARLY_SIMILAR = 72, 84
_MOST_SHARING = 6
"""A word that more values have names none of them."""
_REMEMBERED = 1 << 15
Candidate = tuple[str, str]
"""A slot and a value."""


class Mention(NamedTuple):
    """Words `start` to before `stop` may name a candidate."""

    candidate: Candidate
    start: int
    stop: int
    way: Literal["exact", "inside", "similar", "part", "number", "cue", "new", "topic"]
    """`inside` is exact but within a longer value, and `new` is a value that no list has. A word
    for the slot itself, as in "any area", is a `topic`, and may mean `dontcare`."""
    strength: float = 1.0


class Parse(NamedTuple):
    """A text's words and mentions."""

    tokens: Sequence[Token]
    words: Sequence[str]
    mentions: Sequence[Mention]
    marked: Sequence[str]
    """For each word: its slot's mark where a value starts, "" within it, or an everyday word."""
    is_free: Sequence[bool]
    """Whether each word lies outside all values that are named exactly."""


def tokens_of(text: str) -> list[Token]:
    """Cut a text into lower-case words without accents. A hyphen parts words."""
    tokens = TOKENISER.tokens(text.replace("-", " ").replace("_", " "))[-MOST_WORDS:]
    return [t if t.form.isascii() else t._replace(form=_unaccented(t.form)) for t in tokens]


def words_of(text: str) -> list[str]:
    """Return the forms of `tokens_of`."""
    return [token.form for token in tokens_of(text)]


def joined(words: Sequence[str]) -> str:
    """Return a key under which `sea food` equals `seafood`, and `St. John` equals `St John`."""
    return "".join(word for word in words if not is_punctuation(word))


class Lexicon:
    """The known values of each slot, from training and from a table."""

    def __init__(
        self, values: Mapping[str, Collection[str]], everyday: Sequence[str], domain: Domain | None
    ) -> None:
        """`everyday` lists the words that are mostly no values, the commonest first."""
        self.slots, self.everyday, self._domain = list(values), dict.fromkeys(everyday), domain
        self.spellings: dict[Candidate, Candidate] = {}
        """The known candidates, by their slot and `value_key`. A table's spelling wins."""
        self._by_phrase = defaultdict[str, dict[Candidate, None]](dict)
        self._by_word = defaultdict[str, dict[Candidate, float]](dict)
        self._opposites: dict[Candidate, Candidate] = {}
        for slot in domain.searchable if domain else ():
            assert domain is not None
            if not (is_literal := slot.column.type != "yes or no"):
                yes, no = ((slot.name, answer) for answer in slot.answers)
                self._opposites |= {yes: no, no: yes}
            for value, others in domain.other_words(slot).items() if slot.name in values else ():
                is_said = is_literal and value not in slot.column.amounts
                self._add(slot.name, value, [*[value] * is_said, *others])
        self._quantities = (
            {s.name for s in domain.searchable if s.column.type != "text"} if domain else set()
        )
        for name, known in values.items():
            for value in () if name in self._quantities else known:
                self._add(name, value, [value, *synonyms_of(value, known)])
        self._phrases = sorted(p for p in self._by_phrase if len(_DIGITS.sub("", p)) > 3)
        self._rare_words = [word for word in self._by_word if len(word) > 4]
        self._longest = max(map(len, self._by_phrase), default=0)
        self.parse = lru_cache(_REMEMBERED)(self._parse)
        self._similar = lru_cache(4 * _REMEMBERED)(self._find_similar)
        self._corrected = lru_cache(_REMEMBERED)(self._correct)

    def spelled(self, slot: str, value: str) -> Candidate:
        """Return the candidate for any spelling of a value. An unknown one is in lower case."""
        key = slot, value_key(value)
        return self.spellings.get(key, key)

    def knows(self, candidate: Candidate) -> bool:
        """Tell whether a candidate is `dontcare`, a known value or a quantity."""
        slot, value = candidate
        return (
            value == DONT_CARE
            or (slot, value_key(value)) in self.spellings
            or slot in self._quantities
        )

    def explains(self, proposed: Mention, parse: Parse) -> bool:
        """Tell whether a known value accounts for the words of an unknown one.

        A new title may hold a known one. But a table lists all there is, so there a part will do.
        """
        known = [(m.start, m.stop) for m in parse.mentions if m.strength >= 0.3]
        if self.knows(proposed.candidate):
            return False
        if self._domain is None:
            return (proposed.start, proposed.stop) in known
        return any(start < proposed.stop and proposed.start < stop for start, stop in known)

    def _add(self, slot: str, value: str, phrases: Sequence[str]) -> None:
        candidate = self.spellings.setdefault((slot, value_key(value)), (slot, value))
        for phrase in phrases:
            if key := joined(words := words_of(phrase)):
                self._by_phrase[key][candidate] = None
            for word in words if phrase == value and len(words) > 1 else ():
                if len(word) > 2 and word not in self.everyday:
                    self._by_word[word][candidate] = len(word) / len(key)

    def _parse(self, text: str) -> Parse:
        tokens = tokens_of(text)
        words = [token.form for token in tokens]
        exact = list(self._exact(words))
        is_free = [True] * len(words)
        for mention in exact:
            is_free[mention.start : mention.stop] = [False] * (mention.stop - mention.start)
        numbers = self._domain.quantities_in(words) if self._domain else ()
        mentions = [
            *exact,
            *(Mention(self.spelled(slot, value), a, b, "number") for slot, value, a, b in numbers),
            *self._mistyped(words, is_free),
            *self._parts(words, is_free),
        ]
        for n, (candidate, start, stop, way, _) in enumerate(mentions):
            # A near match may take in the negation itself, as in "non electric".
            starts = range(start, stop if way == "similar" else start + 1)
            if candidate in self._opposites and any(is_negated(words, s, stop) for s in starts):
                mentions[n] = mentions[n]._replace(candidate=self._opposites[candidate])
        return Parse(tokens, words, mentions, self._marked(words, mentions), is_free)

    def _exact(self, words: Sequence[str]) -> Iterator[Mention]:
        reached = 0
        for start, first in enumerate(words):
            key, found = "", []
            for stop in range(start + 1, min(start + _LONGEST_VALUE, len(words)) + 1):
                if is_punctuation(first) or len(key) >= self._longest:
                    break
                if (
                    not is_punctuation(words[stop - 1])
                    and (key := key + words[stop - 1]) in self._by_phrase
                ):
                    found.append((stop, key))
            for stop, key in reversed(found):
                for candidate in self._by_phrase[key]:
                    yield Mention(candidate, start, stop, "inside" if stop <= reached else "exact")
                reached = max(reached, stop)

    def _mistyped(self, words: Sequence[str], is_free: Sequence[bool]) -> Iterator[Mention]:
        best: dict[Candidate, Mention] = {}
        for start in range(len(words)):
            for stop in range(start + 1, min(start + _LONGEST_MISTYPED, len(words)) + 1):
                span = words[start:stop]
                if is_punctuation(span[-1]):
                    break
                unusual = (is_free[n] and words[n] not in self.everyday for n in range(start, stop))
                if not (is_unusual := any(unusual)) and (stop > start + 1 or not is_free[start]):
                    continue
                for phrase, similarity in self._similar(
                    "".join(span), is_unusual and len(span) == 1
                ):
                    for candidate in self._by_phrase[phrase]:
                        if candidate not in best or best[candidate].strength < similarity:
                            best[candidate] = Mention(candidate, start, stop, "similar", similarity)
        return iter(best.values())

    def _find_similar(self, key: str, is_lenient: bool) -> list[tuple[str, float]]:
        """Return the nearest phrases, each with a similarity from 0 at the threshold to 1."""
        if len(key) < 3 + (not is_lenient):
            return []
        least = _LEAST_SIMILAR if is_lenient else _CLEARLY_SIMILAR
        found = process.extract(key, self._phrases, scorer=fuzz.ratio, score_cutoff=least, limit=3)
        following = self._phrases[(at := bisect_right(self._phrases, key)) : at + 3]
        longer = [p for p in following if p.startswith(key) and len(p) <= 2 * len(key) > 8]
        return [(phrase, 0.35) for phrase in longer] + [  # As "river" is for "riverside".
            (phrase, (max(score, 100 * OSA.normalized_similarity(key, phrase)) - 65) / 35)
            for phrase, score, _ in found
            if phrase != key and _DIGITS.findall(phrase) == _DIGITS.findall(key)
        ]

    def _parts(self, words: Sequence[str], is_free: Sequence[bool]) -> Iterator[Mention]:
        """Find a value by some of its words, as a person by their first name."""
        found: dict[Candidate, Mention] = {}
        for place, word in enumerate(words):
            if (
                is_free[place]
                and len(word) > 4
                and not (word in self._by_word or word in self.everyday)
            ):
                near = process.extractOne(
                    word, self._rare_words, scorer=OSA.distance, score_cutoff=1
                )
                word = near[0] if near else word
            sharing = self._by_word.get(word, {})
            # A word of another value counts only where the value goes on from the word before.
            is_telling = is_free[place] and len(sharing) <= _MOST_SHARING
            for candidate in sharing.keys() if is_telling else sharing.keys() & found.keys():
                earlier = found.get(candidate, Mention(candidate, place, place, "part", 0))
                strength = earlier.strength + (sharing[candidate] + 1 / len(sharing)) / 2
                found[candidate] = earlier._replace(stop=place + 1, strength=min(strength, 1))
        return iter(found.values())

    def _marked(self, words: Sequence[str], mentions: Sequence[Mention]) -> list[str]:
        marked = [word if word in self.everyday else self._corrected(word) for word in words]
        slots = defaultdict[tuple[int, int], set[str]](set)
        for (slot, _), start, stop, way, strength in mentions:
            is_usual = all(word in self.everyday for word in words[start:stop])
            if (
                way != "inside"
                and strength >= 0.4
                and not (is_usual and (stop == start + 1 or way != "exact"))
            ):
                slots[start, stop].add(slot)
        for (start, stop), names in sorted(slots.items(), key=lambda span: span[0][1] - span[0][0]):
            marked[start:stop] = [
                f"<{min(names) if len(names) == 1 else 'any'}>",
                *[""] * (stop - start - 1),
            ]
        return marked

    def _correct(self, word: str) -> str:
        """Return the everyday word of which this may be a mistyped form."""
        most = 0 if len(word) < 4 else 1 if len(word) < 8 else 2
        near = process.extractOne(
            word, self.everyday.keys(), scorer=OSA.distance, score_cutoff=most
        )
        return str(near[0]) if near else UNKNOWN


def _unaccented(word: str) -> str:
    return (
        unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))) or word
    )
