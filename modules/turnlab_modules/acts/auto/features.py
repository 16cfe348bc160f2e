"""What the candidates see of a gap between two words, and of a segment."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction import FeatureHasher

from turnlab.dialogue import Dialogue
from turnlab.tokens import Tokeniser
from turnlab_modules.acts.arrays import Ints
from turnlab_modules.acts.auto.blend import Block, Candidates
from turnlab_modules.acts.auto.sentence_encoder import SentenceEncoder
from turnlab_modules.acts.iso_tagger import IsoTagger
from turnlab_modules.acts.tag_decoding import segment_firsts
from turnlab_modules.acts.token_stream import MARK, Stream, token_stream

NGRAMS, READY_MADE = "n-grams", "acts-en"
"""The candidates that need no download. An encoder's goes by that encoder's name."""
W = dict(
    prev=0.4,
    next=0.25,
    place=0.6,
    chars=1.0,
    ends=0.7,
    eprev=0.4,
    enext=0.0,
    eplace=0.5,
    first=0.5,
    mean=0.7,
)
_HASHER = FeatureHasher(1 << 22, input_type="string", alternate_sign=False, dtype=np.float32)
_TOKENISER = Tokeniser()


class Gaps(NamedTuple):
    """Some of the places in a dialogue where a segment may end, by the token before each."""

    stream: Stream
    tokens: Ints


@dataclass(frozen=True)
class Segments:
    """A dialogue in which each segment, or else each uncut turn, is one unit to label."""

    dialogue: Dialogue
    only_labelled: bool = False

    @cached_property
    def stream(self) -> Stream:
        return token_stream(self.dialogue, marks_cuts=True)

    @cached_property
    def spans(self) -> tuple[Ints, Ints]:
        """Each unit's first and last token."""
        lasts = np.flatnonzero(self.stream.must_end)
        return segment_firsts(self.stream, lasts), lasts

    @cached_property
    def wanted(self) -> list[int]:
        """The units to describe. The others are only their context."""
        acts = [self.stream.acts[last] for last in self.spans[1]]
        return [n for n, act in enumerate(acts) if act or not self.only_labelled]

    @property
    def acts(self) -> list[str | None]:
        return [self.stream.acts[self.spans[1][n]] for n in self.wanted]

    @property
    def roles(self) -> list[str | None]:
        return [self.stream.roles[self.spans[1][n]] for n in self.wanted]

    def text(self, unit: int) -> str:
        """A unit's text. Before the first and after the last, it is empty."""
        if (position := self._position(unit)) is None:
            return ""
        (_, start, _), (_, _, end) = (self.stream.places[side[unit]] for side in self.spans)
        return self.dialogue.turns[position].text[start:end]

    def place(self, unit: int) -> tuple[bool, ...]:
        """Whether a unit starts its turn, ends it, is near the dialogue's start, and its end."""
        before, position, after = map(self._position, (unit - 1, unit, unit + 1))
        assert position is not None
        is_late = position >= len(self.dialogue.turns) - 3
        return before != position, after != position, position < 3, is_late

    def _position(self, unit: int) -> int | None:
        lasts = self.spans[1]
        return self.stream.places[lasts[unit]][0] if 0 <= unit < len(lasts) else None


def gap_features(dialogues: Sequence[Gaps], tagger: IsoTagger | None) -> Candidates:
    """For each candidate, a row for each gap."""
    candidates = {NGRAMS: [Block(_hashed(row for gaps in dialogues for row in _around(gaps)), 2)]}
    if tagger:
        before, after, ends = [], [], []
        for stream, tokens in dialogues:
            states = tagger.states(stream)
            inside = tagger.network.tags(states[tokens]).log_softmax(dim=1)[:, :1].clamp(max=-1e-6)
            ends.append(((-inside.expm1()).log() - inside).cpu().numpy())
            before.append(states[tokens].cpu().numpy())
            after.append(states[tokens + 1].cpu().numpy())
        candidates[READY_MADE] = [Block(np.concatenate(part)) for part in (before, after, ends)]
    return candidates


def segment_features(
    dialogues: Sequence[Segments],
    roles: Sequence[str | None],
    tagger: IsoTagger | None,
    encoders: Iterable[SentenceEncoder],
) -> Candidates:
    """For each candidate, a row for each wanted unit. `roles` are those to tell apart."""
    units = [(dialogue, unit) for dialogue in dialogues for unit in dialogue.wanted]
    before, texts, after = ([d.text(unit + step) for d, unit in units] for step in (-1, 0, 1))
    places = [dialogue.place(unit) for dialogue, unit in units]
    unit_roles = [role for dialogue in dialogues for role in dialogue.roles]
    words = list(map(_TOKENISER.forms, texts))
    shape = np.array(
        [
            [*place, np.log(len(forms)) / 2, *(role == known for known in roles)]
            for place, forms, role in zip(places, words, unit_roles, strict=True)
        ],
        np.float32,
    )
    starts, ends, *_ = zip(*places, strict=True)
    candidates = {
        NGRAMS: [
            Block(_hashed(map(_word_ngrams, words))),
            Block(_hashed(map(_character_ngrams, words)), W["chars"]),
            Block(_hashed(map(_ends, words)), W["ends"]),
            Block(_hashed(map(_shape, places, words, unit_roles)), W["place"]),
            Block(_hashed(map(_neighbour, before, starts)), W["prev"]),
            Block(_hashed(map(_neighbour, after, ends)), W["next"]),
        ]
    }
    if tagger:
        pooled = zip(*(_pooled_states(d, tagger) for d in dialogues if d.wanted), strict=True)
        blocks = zip(pooled, (W["first"], W["mean"], 1), strict=True)
        candidates[READY_MADE] = [Block(np.concatenate(part), weight) for part, weight in blocks]
        candidates[READY_MADE].append(Block(shape, W["eplace"]))
    for encoder in encoders:
        vectors, context = np.split(encoder.vectors(texts + before), 2)
        candidates[encoder.tables["name"]] = [
            Block(vectors),
            Block(context, W["eprev"]),
            Block(shape, W["eplace"]),
        ]
    return candidates


def _hashed(rows: Iterable[Iterable[str]]) -> Any:
    """Counts by hash, so that a stored model holds none of the n-grams themselves."""
    return _HASHER.transform(rows)


def _around(gaps: Gaps) -> Iterator[list[str]]:
    """The words on both sides of each gap within its turn, and the turn's first."""
    forms = [form.lower() for form in gaps.stream.forms] + [MARK] * 3
    marks = np.flatnonzero([form == MARK for form in forms])
    for token, turn in zip(gaps.tokens, np.searchsorted(marks, gaps.tokens), strict=True):
        start, stop = marks[turn - 1], marks[turn]
        a, b, c, d, e, f = (forms[min(max(token + n, start), stop)] for n in range(-2, 4))
        shown = gaps.stream.forms[token + 1]
        grams = [
            a,
            b,
            c,
            d,
            e,
            f,
            (b, c),
            (c, d),
            (d, e),
            (a, b, c),
            (b, c, d),
            (c, d, e),
            (d, e, f),
        ]
        grams += [c[-3:], d[:3], (c, shown[:1].isupper()), (forms[start + 1], c)]
        grams += [min(token - start, 6), min(stop - token, 6), (gaps.stream.roles[token], c)]
        yield [f"{kind} {gram}" for kind, gram in enumerate(grams)]


def _word_ngrams(words: list[str]) -> list[str]:
    return words + [" ".join(pair) for pair in pairwise(["<s>", *words, "</s>"])]


def _character_ngrams(words: list[str]) -> Iterator[str]:
    for word in (f" {word} " for word in words):
        yield from (word[n : n + size] for size in (3, 4, 5) for n in range(len(word) - size + 1))


def _ends(words: list[str]) -> list[str]:
    sizes = (1, 2, 3)
    return [f"<{n} {words[:n]}" for n in sizes] + [f">{n} {words[-n:]}" for n in sizes]


def _shape(place: tuple[bool, ...], words: list[str], role: str | None) -> list[str]:
    length = f"length {len(words).bit_length()}"
    return [length, f"{role} {place[:2]}", f"{role} {place[2:]}", f"{role} {length}"]


def _neighbour(text: str, is_other_turn: bool) -> list[str]:
    words = _TOKENISER.forms(text)
    return [f"{is_other_turn} {gram}" for gram in words + _ends(words)] if words else []


def _pooled_states(segments: Segments, tagger: IsoTagger) -> tuple[np.ndarray, ...]:
    """Of each wanted unit: the state of its first token, their mean, and that of its last."""
    states = tagger.states(segments.stream).cpu().numpy()
    firsts, lasts = (side[segments.wanted] for side in segments.spans)
    means = [
        states[first : last + 1].mean(axis=0) for first, last in zip(firsts, lasts, strict=True)
    ]
    return states[firsts], np.array(means), states[lasts]
