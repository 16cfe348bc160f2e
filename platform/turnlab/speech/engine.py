"""Whisper through faster-whisper: speech in, and timed words with their alternatives out."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from faster_whisper import WhisperModel
from faster_whisper.audio import pad_or_trim
from faster_whisper.tokenizer import Tokenizer
from faster_whisper.transcribe import get_compression_ratio, get_suppressed_tokens
from faster_whisper.vad import VadOptions, get_speech_timestamps
from rapidfuzz.distance import Levenshtein

from turnlab.errors import UserError
from turnlab.speech.channels import Track
from turnlab.speech.models import model_folder
from turnlab.speech.settings import Word
from turnlab.speech.sound import RATE, Samples

HYPOTHESES = 5
_WINDOW = 30 * RATE
_BLOCK = 300 * RATE
_PAD = 0.2
_SPEECH = VadOptions(
    max_speech_duration_s=29, min_silence_duration_ms=300, speech_pad_ms=int(1000 * _PAD)
)
_LOOPING = 2.4
"""Text that compresses better than this repeats itself. It and the next two are Whisper's own."""
_NO_SPEECH, _UNSURE = 0.6, -1
_TOKENS_A_SECOND = 15
_FEWEST_WORDS_A_SECOND = 1.3
_SHORT, _LONGEST_WORD = 5, 1.5
"""In seconds of speech."""
Span = tuple[int, int]
"""In samples."""


class _Hypothesis(NamedTuple):
    tokens: list[int]
    score: float


def speech_spans(track: Track) -> list[Span]:
    """Where the voice detector hears speech. Whisper would invent words for all the rest."""
    spans, start = list[Span](), 0
    while start < track.sound.length:
        samples = track.read(start, start + _BLOCK)
        # The detector misses quiet voices, but noise alone must not be made loud.
        gain = np.clip(0.1 / (np.percentile(np.abs(samples[::7]), 99.5) + 1e-9), 1, 10)
        found = get_speech_timestamps((samples * gain).astype(np.float32), _SPEECH)
        block = [(start + span["start"], start + span["end"]) for span in found]
        start += _BLOCK
        if block and block[-1][1] >= start and start < track.sound.length:
            start = block.pop()[0]  # The block's end cut it off.
        spans += block
    return spans


@cache
def load(model: str, threads: int = 0) -> "Recogniser":
    """The model, which stays for further files. No threads means OMP_NUM_THREADS, or else all."""
    threads = threads or (0 if os.environ.get("OMP_NUM_THREADS") else min(os.cpu_count() or 1, 8))
    folder = model_folder(model)
    if not (folder / "tokenizer.json").is_file():  # The library would fetch some other model's.
        raise UserError(f"{model} lacks its tokenizer.json")
    try:
        return Recogniser(
            WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=threads)
        )
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{model} can't be loaded as a Whisper model: {error}") from None


class Recogniser:
    """Decodes 30 seconds of speech at a time, with the silences taken out."""

    def __init__(self, whisper: Any) -> None:
        self._whisper = whisper

    def check_language(self, language: str | None) -> None:
        """Raise UserError unless it is None or one of the model's."""
        if language is not None and language not in (known := self._whisper.supported_languages):
            raise UserError(f"--language takes a code of the model's: {', '.join(sorted(known))}")

    def words(
        self,
        track: Track,
        spans: Sequence[Span],
        language: str | None,
        advance: Callable[[float], object],
    ) -> tuple[list[Word], str | None]:
        """The track's words and their language. `advance` is told the second that is reached."""
        words = []
        for window in _windows(spans):
            found, language = self._window_words(track, window, language)
            words += found
            advance(window[-1][1] / RATE)
        return words, language

    def n_best(
        self, track: Track, spans: Sequence[Span], language: str | None
    ) -> list[tuple[str, float]]:
        """The distinct hypotheses for these spans alone, with their log probabilities."""
        lists = []
        for window in _windows(spans):
            encoded = self._encode(
                samples := np.concatenate([track.read(*span) for span in window])
            )
            tokeniser = self._tokeniser(language or self._language(encoded))
            found = self._decode(encoded, tokeniser, len(samples))
            lists += [[(tokeniser.decode(h.tokens), h.score) for h in found]] if found else []
        joined: dict[str, float] = {}
        for rank in range(max(map(len, lists), default=0)):
            parts = [hypotheses[rank if rank < len(hypotheses) else 0] for hypotheses in lists]
            joined.setdefault("".join(text for text, _ in parts).strip(), sum(s for _, s in parts))
        return list(joined.items())

    def language(self, track: Track, spans: Sequence[Span]) -> str | None:
        """That of the first 30 seconds of speech, if there is any."""
        windows = (np.concatenate([track.read(*s) for s in window]) for window in _windows(spans))
        return next((self._language(self._encode(samples)) for samples in windows), None)

    def _window_words(
        self, track: Track, window: list[Span], language: str | None
    ) -> tuple[list[Word], str]:
        encoded = self._encode(samples := np.concatenate([track.read(*span) for span in window]))
        tokeniser = self._tokeniser(language := language or self._language(encoded))
        hypotheses = self._decode(encoded, tokeniser, len(samples))
        timed = self._timed(encoded, tokeniser, len(samples), hypotheses) if hypotheses else []
        words = [_in_recording(word, window) for word in timed]
        # Whisper sometimes gives up on a window after a few words, and seldom on both its halves.
        speech = len(samples) / RATE - 2 * _PAD * len(window)
        if len(window) > 1 and speech > _SHORT and len(words) < _FEWEST_WORDS_A_SECOND * speech:
            halves = window[: len(window) // 2], window[len(window) // 2 :]
            again = [w for half in halves for w in self._window_words(track, half, language)[0]]
            words = again if len(again) > 1.3 * len(words) else words
        return words, language

    def _encode(self, samples: Samples) -> Any:
        return self._whisper.encode(pad_or_trim(self._whisper.feature_extractor(samples)[..., :-1]))

    def _language(self, encoded: Any) -> str:
        if not self._whisper.model.is_multilingual:
            return "en"
        return str(self._whisper.model.detect_language(encoded)[0][0][0].strip("<|>"))

    def _tokeniser(self, language: str) -> Any:
        whisper = self._whisper
        return Tokenizer(
            whisper.hf_tokenizer, whisper.model.is_multilingual, "transcribe", language
        )

    def _decode(self, encoded: Any, tokeniser: Any, samples: int) -> list[_Hypothesis]:
        """The best first, and none if Whisper takes the sound for no speech."""
        prompt = self._whisper.get_prompt(tokeniser, [], without_timestamps=True)
        for settings in ({}, {"no_repeat_ngram_size": 3}):
            [result] = self._whisper.model.generate(
                encoded,
                [prompt],
                beam_size=HYPOTHESES,
                num_hypotheses=HYPOTHESES,
                # It stops at half of this.
                max_length=min(448, 2 * (20 + _TOKENS_A_SECOND * math.ceil(samples / RATE))),
                suppress_tokens=get_suppressed_tokens(tokeniser, [-1]),
                return_scores=True,
                return_no_speech_prob=True,
                **settings,
            )
            if get_compression_ratio(tokeniser.decode(result.sequences_ids[0])) <= _LOOPING:
                break
        if result.no_speech_prob > _NO_SPEECH and result.scores[0] < _UNSURE:
            return []
        # The scores are means over the tokens. Each is put on the scale of the best one's sum.
        length = len(result.sequences_ids[0])
        return [
            _Hypothesis(
                [token for token in tokens if token < tokeniser.eot], round(score * length, 3)
            )
            for tokens, score in zip(result.sequences_ids, result.scores, strict=True)
        ]

    def _timed(
        self, encoded: Any, tokeniser: Any, samples: int, hypotheses: list[_Hypothesis]
    ) -> list[Word]:
        """The best hypothesis's words, with their seconds in the window."""
        best, *others = hypotheses
        if not best.tokens:
            return []
        frames = max(samples * 100 // RATE, 4)
        [aligned] = self._whisper.find_alignment(tokeniser, [best.tokens], encoded, [frames])
        words: list[Word] = []
        for part in aligned:
            text, score = (
                part["word"],
                math.log(max(part["probability"], 1e-9)) * len(part["tokens"]),
            )
            if words and _goes_with(words[-1].text, text, tokeniser.language_code):
                end = part["end"] if any(map(str.isalnum, text)) else words[-1].end
                words[-1] = Word(
                    words[-1].text + text, words[-1].start, float(end), words[-1].score + score
                )
            else:
                words.append(Word(text, float(part["start"]), float(part["end"]), score))
        for rank, other in enumerate(others, start=1):
            for number, text in _differences(words, tokeniser.decode(other.tokens)):
                rival = {rank: (text, round(other.score - best.score, 3))}
                words[number] = words[number]._replace(others=words[number].others | rival)
        return words


def _goes_with(last: str, text: str, language: str) -> bool:
    """Whether the text is no word of its own, as punctuation and the rest of "don't" aren't."""
    if not any(map(str.isalnum, last)):
        return True
    is_unspaced = language in ("zh", "ja", "th", "lo", "my", "yue") and any(map(str.isalnum, text))
    return not (text.startswith(" ") or is_unspaced)


def _differences(words: Sequence[Word], other: str) -> Iterator[tuple[int, str]]:
    """Each word that another hypothesis has otherwise, with what stands there in its place."""
    best, texts = "".join(word.text for word in words), [""] * len(words)
    owners = [number for number, word in enumerate(words) for _ in word.text]
    for block in Levenshtein.opcodes(best, other) if words else ():
        for offset, character in enumerate(other[block.dest_start : block.dest_end]):
            place = block.src_start + (-1 if block.tag == "insert" else offset)
            texts[owners[max(place, 0)]] += character
    return ((n, text) for n, text in enumerate(texts) if text != words[n].text)


def _windows(spans: Sequence[Span]) -> Iterator[list[Span]]:
    window: list[Span] = []
    for first, last in spans:
        for start in range(first, last, _WINDOW):
            span = start, min(start + _WINDOW, last)
            if sum(end - start for start, end in [*window, span]) > _WINDOW:
                yield window
                window = []
            window.append(span)
    if window:
        yield window


def _in_recording(word: Word, window: Sequence[Span]) -> Word:
    """With its times in the recording. Whisper starts a word where the one before it ended."""
    edges = np.cumsum([0, *(end - start for start, end in window)]) / RATE
    anchor = max((word.start + word.end) / 2, word.end - _PAD)
    number = min(int(np.searchsorted(edges, anchor, "right")), len(window)) - 1
    first, last = (sample / RATE for sample in window[number])
    start, end = (float(time - edges[number] + first) for time in (word.start, word.end))
    start = max(start, first + _PAD / 2 * (first > 0), min(end, last) - _LONGEST_WORD)
    end = min(end if end > start + 0.02 else start + _PAD, last)
    start = min(start, end)
    return word._replace(start=round(start, 2), end=round(end, 2), score=round(word.score, 3))
