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
_Channels = dict[str, tuple[Track, list[engine.Span]]]
"""By name, each with where it has speech."""


def hear(
    path: Path,
    settings: Settings,
    given: Sequence[Stretch] | None = None,
    advance: Callable[[float], object] = lambda share: None,
    threads: int = 0,
) -> Transcript:
    """With `given` turns, only their n-best lists. `advance` is told the share that is done."""
    recogniser = engine.load(settings.model, threads)
    recogniser.check_language(settings.language)
    with decoded(path) as sound:
        found, seconds = tracks(sound), sound.length / RATE
        if given is None and settings.speakers not in (None, len(found)):
            found = [Track(sound)]
        channels = _named(found)
        if given is not None:
            language = settings.language or recogniser.language(*next(iter(channels.values())))
            lists = _lists(recogniser, channels, given, language, advance)
            return Transcript(
                words={}, seconds=seconds, language=language, speakers_from=None, lists=lists
            )

        words, language = dict[str, list[Word]](), settings.language
        share = 1 / 3 if settings.full_lists else 1

        def reached(second: float) -> None:
            advance(share * (len(words) + second / seconds) / len(channels))

        for name, (track, spans) in channels.items():
            words[name], language = recogniser.words(track, spans, language, reached)
        source = "channels" if len(found) > 1 else None
        if not source and (voiced := _by_voice(found[0], words[NO_SPEAKER], settings.speakers)):
            words, source = voiced, "voices"
        turns = grouped(words) if settings.full_lists else ()
        stretches = [Stretch(name, turn[0].start, turn[-1].end) for name, turn in turns]
        lists = _lists(
            recogniser,
            channels,
            stretches,
            language,
            lambda done: advance(share + (1 - share) * done),
        )
    return Transcript(
        words=words, seconds=seconds, language=language, speakers_from=source, lists=lists
    )


def _named(found: list[Track]) -> _Channels:
    """The one with most speech comes first, as it tells the language best."""
    names = {1: [NO_SPEAKER], 2: ["left", "right"]}.get(len(found))
    channels = {
        names[number] if names else f"channel {number + 1}": (track, engine.speech_spans(track))
        for number, track in enumerate(found)
    }
    return dict(sorted(channels.items(), key=lambda item: sum(a - b for a, b in item[1][1])))


def _lists(
    recogniser: engine.Recogniser,
    channels: _Channels,
    stretches: Sequence[Stretch],
    language: str | None,
    advance: Callable[[float], object],
) -> dict[str, list[tuple[str, float]]]:
    """Decode each stretch alone, on its speaker's channel."""
    speakers = {stretch.speaker for stretch in stretches}
    channel_of, lists = {name: _channel(name, stretches, channels) for name in speakers}, {}
    for number, stretch in enumerate(stretches, start=1):
        track, spans = channels[channel_of[stretch.speaker]]
        first, last = round((stretch.start - _MARGIN) * RATE), round((stretch.end + _MARGIN) * RATE)
        within = [(max(a, first), min(b, last)) for a, b in spans if a < last and b > first]
        lists[stretch.key] = recogniser.n_best(track, within, language)
        advance(number / len(stretches))
    return lists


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


def _channel(speaker: str, given: Sequence[Stretch], channels: _Channels) -> str:
    """The channel that has most speech while this speaker has the turn."""
    own = [(s.start * RATE, s.end * RATE) for s in given if s.speaker == speaker][:50]

    def shared(name: str) -> float:
        spans = channels[name][1]
        return sum(max(min(b, end) - max(a, start), 0) for a, b in spans for start, end in own)

    return max(channels, key=shared)
