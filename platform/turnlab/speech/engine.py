"""Whisper through faster-whisper: a window of speech in, and its timed words out.

It calls the layer below faster-whisper's `transcribe`, which gives no n-best lists.
"""

import math
import os
import zlib
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ctranslate2 import StorageView
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_suppressed_tokens
from rapidfuzz.distance import Levenshtein

from turnlab.errors import UserError
from turnlab.speech.activity import PAD
from turnlab.speech.channels import Track
from turnlab.speech.media import RATE
from turnlab.speech.settings import Word
from turnlab.speech.sound import Span

HYPOTHESES = 5
LONGEST_WINDOW = 30 * RATE
_PROBE_PADDING = 5 * RATE
_SAMPLES_A_STATE = 320
"""The encoder gives a state for every 20 ms."""
_MOST_TOKENS = 224
"""CTranslate2 ends a hypothesis here, and gives no sign of it."""
_TOKENS_A_SECOND = 15
"""This is enough for most languages. A lower limit than the engine's ends a loop sooner."""
_LOOPING = 2.4
"""Text that compresses better than this repeats itself. It and the next two are Whisper's own."""
_NO_SPEECH, _UNSURE = 0.6, -1
_LONGEST_WORD = 1.5
"""The longest that a word can last, in seconds."""


class Hypothesis(NamedTuple):
    """One reading of a window, with its log probability."""

    tokens: list[int]
    text: str
    score: float


class Decoding(NamedTuple):
    """The result of one beam search."""

    language: str
    hypotheses: list[Hypothesis]
    """The best comes first. There are none if Whisper takes the sound for no speech."""
    confidence: float
    """The mean log probability of the best hypothesis's tokens."""
    is_cut_off: bool
    is_looping: bool


@cache
def load(folder: Path, threads: int = 0) -> Any:
    """Load the model, and keep it for later files. By default OMP_NUM_THREADS sets the threads."""
    threads = threads or (0 if os.environ.get("OMP_NUM_THREADS") else min(os.cpu_count() or 1, 8))
    if not (folder / "tokenizer.json").is_file():  # The library would fetch some other model's.
        raise UserError(f"{folder} lacks its tokenizer.json")
    try:
        return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=threads)
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{folder} can't be loaded as a Whisper model: {error}") from None


def check_language(whisper: Any, language: str | None) -> None:
    """Raise UserError unless the language is None or one of the model's."""
    if language is not None and language not in (known := whisper.supported_languages):
        raise UserError(
            f"--language must be one of the model's language codes: {', '.join(sorted(known))}"
        )


class Window:
    """Up to 30 seconds of a track's speech, with the silences between its spans taken out."""

    def __init__(
        self, whisper: Any, track: Track, spans: Sequence[Span], is_probe: bool = False
    ) -> None:
        self._whisper, self.track, self.spans = whisper, track, list(spans)
        self._is_probe = is_probe
        self._edges = np.cumsum([0, *(end - start for start, end in spans)])
        self.seconds = int(self._edges[-1]) / RATE

    def part(self, spans: Sequence[Span]) -> "Window":
        """Return a window with only these spans of the same track."""
        return self if spans == self.spans else Window(self._whisper, self.track, spans)

    def probe(self, span: Span) -> "Window":
        """Return a window for a first look at a short span, which is not padded to 30 seconds.

        That makes it several times as fast, but its words are too unreliable to keep.
        """
        return Window(self._whisper, self.track, [span], is_probe=True)

    @cached_property
    def languages(self) -> dict[str, float]:
        """The probability of each language, the likeliest first."""
        return self._detect(self._encoded)

    def languages_of(self, span: Span) -> dict[str, float]:
        """Return the languages' probabilities for part of a span, reusing the encoder's states."""
        number = next(n for n, (start, end) in enumerate(self.spans) if start <= span[0] < end)
        first, last = (self._edges[number] + sample - self.spans[number][0] for sample in span)
        states = np.asarray(self._encoded)[
            :, first // _SAMPLES_A_STATE : -(-last // _SAMPLES_A_STATE)
        ]
        return self._detect(StorageView.from_array(np.ascontiguousarray(states)))

    def decode(self, language: str, may_repeat: bool = True) -> Decoding:
        """Search for the likeliest texts in this language."""
        tokeniser = self._tokeniser(language)
        usual = min(20 + _TOKENS_A_SECOND * math.ceil(self.seconds), _MOST_TOKENS)
        for limit in sorted({usual, _MOST_TOKENS}):  # Some scripts take three tokens a letter.
            [result] = self._whisper.model.generate(
                self._encoded,
                [self._whisper.get_prompt(tokeniser, [], without_timestamps=True)],
                beam_size=HYPOTHESES,
                num_hypotheses=HYPOTHESES,
                max_length=2 * limit,  # It stops at half of this.
                suppress_tokens=get_suppressed_tokens(tokeniser, [-1]),
                no_repeat_ngram_size=0 if may_repeat else 3,
                return_scores=True,
                return_no_speech_prob=True,
            )
            length = len(result.sequences_ids[0])
            is_cut_off = length >= limit - 1
            is_looping = _repeats_itself(tokeniser.decode(result.sequences_ids[0]))
            if is_looping or not is_cut_off:
                break
        # The scores are means over the tokens. Each is put on the scale of the best one's sum.
        hypotheses = [
            Hypothesis(
                [token for token in tokens if token < tokeniser.eot],
                tokeniser.decode(tokens),
                round(score * length, 3),
            )
            for tokens, score in zip(result.sequences_ids, result.scores, strict=True)
        ]
        is_speech = result.no_speech_prob <= _NO_SPEECH or result.scores[0] >= _UNSURE
        return Decoding(
            language, hypotheses if is_speech else [], result.scores[0], is_cut_off, is_looping
        )

    def words(self, decoding: Decoding) -> list[Word]:
        """Return the best hypothesis's words, with their times in the recording."""
        if not (decoding.hypotheses and decoding.hypotheses[0].tokens):
            return []
        best, *others = decoding.hypotheses
        tokeniser, frames = self._tokeniser(decoding.language), max(int(100 * self.seconds), 4)
        [aligned] = self._whisper.find_alignment(tokeniser, [best.tokens], self._encoded, [frames])
        words: list[Word] = []
        for part in aligned:
            text, score = (
                part["word"],
                math.log(max(part["probability"], 1e-9)) * len(part["tokens"]),
            )
            if words and _goes_with(words[-1].text, text, decoding.language):
                end = part["end"] if any(map(str.isalnum, text)) else words[-1].end
                words[-1] = Word(
                    words[-1].text + text, words[-1].start, float(end), words[-1].score + score
                )
            else:
                words.append(Word(text, float(part["start"]), float(part["end"]), score))
        for rank, other in enumerate(others, start=1):
            for number, text in _differences(words, other.text):
                rival = {rank: (text, round(other.score - best.score, 3))}
                words[number] = words[number]._replace(others=words[number].others | rival)
        return [self._in_recording(word)._replace(language=decoding.language) for word in words]

    @cached_property
    def _encoded(self) -> Any:
        samples = np.concatenate([self.track.read(*span) for span in self.spans])
        samples = np.pad(samples, (0, max(RATE // 10 - len(samples), 0)))
        padded = len(samples) + _PROBE_PADDING if self._is_probe else LONGEST_WINDOW
        features = self._whisper.feature_extractor(samples)[..., :-1]
        return self._whisper.encode(pad_or_trim(features, 100 * padded // RATE))

    def _detect(self, encoded: Any) -> dict[str, float]:
        if not self._whisper.model.is_multilingual:
            return {"en": 1}
        [found] = self._whisper.model.detect_language(encoded)
        return {token.strip("<|>"): probability for token, probability in found}

    def _tokeniser(self, language: str) -> Any:
        whisper = self._whisper
        return Tokenizer(
            whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language
        )

    def _in_recording(self, word: Word) -> Word:
        """Give a word the recording's times. Whisper starts it where the last word ended."""
        edges = self._edges / RATE
        anchor = max((word.start + word.end) / 2, word.end - PAD)
        number = min(int(np.searchsorted(edges, anchor, "right")), len(self.spans)) - 1
        first, last = (sample / RATE for sample in self.spans[number])
        start, end = (float(time - edges[number] + first) for time in (word.start, word.end))
        start = max(start, first + PAD / 2 * (first > 0), min(end, last) - _LONGEST_WORD)
        end = min(end if end > start + 0.02 else start + PAD, last)
        start = min(start, end)
        return word._replace(start=round(start, 2), end=round(end, 2), score=round(word.score, 3))


def _repeats_itself(text: str) -> bool:
    """Whisper's test, but on a byte for each character: UTF-8 compresses well in most scripts."""
    content = bytes(ord(character) % 256 for character in text)
    return len(content) > _LOOPING * len(zlib.compress(content))


def _goes_with(last: str, text: str, language: str) -> bool:
    """Return whether the text continues the last word, as punctuation or the "'t" of "don't" do."""
    if not any(map(str.isalnum, last)):
        return True
    is_unspaced = language in ("zh", "ja", "th", "lo", "my", "yue") and any(map(str.isalnum, text))
    return not (text.startswith(" ") or is_unspaced)


def _differences(words: Sequence[Word], other: str) -> Iterator[tuple[int, str]]:
    """Find the words in which another hypothesis differs, with what it has in their place."""
    best, texts = "".join(word.text for word in words), [""] * len(words)
    owners = [number for number, word in enumerate(words) for _ in word.text]
    for block in Levenshtein.opcodes(best, other) if words else ():
        for offset, character in enumerate(other[block.dest_start : block.dest_end]):
            place = block.src_start + (-1 if block.tag == "insert" else offset)
            texts[owners[max(place, 0)]] += character
    return ((n, text) for n, text in enumerate(texts) if text != words[n].text)
