"""Transcribes one file: its channels, its words, its voices, and any turns that are given."""

from collections.abc import Callable, Sequence
from pathlib import Path

from turnlab.dialogue import NO_SPEAKER
from turnlab.speech import engine
from turnlab.speech.channels import Track, tracks
from turnlab.speech.settings import Settings, Stretch, Transcript, Word
from turnlab.speech.sound import RATE, decoded
from turnlab.speech.turns import grouped

_MARGIN = 0.15
"""In seconds, around a turn that is decoded alone."""


def hear(
    path: Path,
    settings: Settings,
    given: Sequence[Stretch] | None = None,
    advance: Callable[[float], object] = lambda share: None,
    threads: int = 0,
) -> Transcript:
    """With `given` turns, only their n-best lists. `advance` is told the share that is done."""
    recogniser = engine.load(settings.model, threads)
    recogniser.check_language(language := settings.language)
    with decoded(path) as sound:
        found, seconds = tracks(sound), sound.length / RATE
        if given is None and settings.speakers not in (None, len(found)):
            found = [Track(sound)]
        names = ["left", "right"] if len(found) == 2 else [f"channel {n + 1}" for n in range(16)]
        by_name = dict(zip(names if len(found) > 1 else [NO_SPEAKER], found, strict=False))
        spans = {name: engine.speech_spans(track) for name, track in by_name.items()}
        words: dict[str, list[Word]] = {}
        passes = len(found) * (given is None) * (1 + 2 * settings.full_lists)
        # The channel with most speech tells the language best.
        by_speech = sorted(spans, key=lambda name: -sum(end - start for start, end in spans[name]))
        for done, name in enumerate(by_speech if given is None else []):
            words[name], language = recogniser.words(
                by_name[name],
                spans[name],
                language,
                lambda at, n=done: advance((n + at / seconds) / passes),  # type: ignore[misc]
            )
        source = "channels" if len(found) > 1 else None
        if (
            len(found) == 1
            and given is None
            and (voiced := _by_voice(found[0], words[NO_SPEAKER], settings.speakers))
        ):
            words, source = voiced, "voices"

        if given is None and settings.full_lists:
            given = [Stretch(name, turn[0].start, turn[-1].end) for name, turn in grouped(words)]
        language = language or (
            recogniser.language(by_name[by_speech[0]], spans[by_speech[0]]) if given else None
        )
        lists, first_share = {}, 1 / 3 * bool(words)
        channels = {s: _channel(s, given or [], spans) for s in {s.speaker for s in given or []}}
        for number, stretch in enumerate(given or [], start=1):
            name = channels[stretch.speaker]
            first, last = (
                round(time * RATE) for time in (stretch.start - _MARGIN, stretch.end + _MARGIN)
            )
            within = [
                (max(a, first), min(b, last)) for a, b in spans[name] if a < last and b > first
            ]
            lists[stretch.key] = recogniser.n_best(by_name[name], within, language)
            advance(first_share + (1 - first_share) * number / len(given or []))
    return Transcript(
        words=words, seconds=seconds, language=language, speakers_from=source, lists=lists
    )


def _by_voice(track: Track, words: list[Word], count: int | None) -> dict[str, list[Word]] | None:
    if count is None or not words:
        return None
    from turnlab.speech.voices import speakers_of  # Its libraries take time.

    if (numbers := [0] * len(words) if count == 1 else speakers_of(track, words, count)) is None:
        return None
    by_speaker: dict[str, list[Word]] = {}
    for number, word in zip(numbers, words, strict=True):
        by_speaker.setdefault(f"speaker {number + 1}", []).append(word)
    return by_speaker


def _channel(speaker: str, given: Sequence[Stretch], spans: dict[str, list[engine.Span]]) -> str:
    """The channel that has most speech while this speaker has the turn."""
    own = [(s.start * RATE, s.end * RATE) for s in given if s.speaker == speaker][:50]

    def shared(name: str) -> float:
        return sum(
            max(min(b, end) - max(a, start), 0) for a, b in spans[name] for start, end in own
        )

    return max(spans, key=shared) if len(spans) > 1 else next(iter(spans))
