"""Transcribes one file: its channels, its words, its voices, and any turns that are given.

This module loads CTranslate2, so only the process that `turnlab.speech.process` starts imports it.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from statistics import mode
from typing import Any

from turnlab.dialogue import NO_SPEAKER
from turnlab.speech.activity import speech_spans
from turnlab.speech.channels import Track, tracks
from turnlab.speech.media import RATE
from turnlab.speech.recogniser import Recogniser
from turnlab.speech.settings import Settings, Stretch, Transcript, Word, clock, clock_ranges
from turnlab.speech.sound import Span, decoded
from turnlab.speech.turns import grouped

_MARGIN = 0.15
"""The seconds of audio that are added around a turn that is decoded alone."""
_Channels = dict[str, tuple[Track, list[Span]]]
"""Each channel's track and its spans of speech, by the channel's name."""


def hear(
    whisper: Any,
    path: Path,
    settings: Settings,
    given: Sequence[Stretch] | None = None,
    advance: Callable[[float], object] = lambda share: None,
) -> Transcript:
    """Transcribe a file, or only the `given` turns' n-best lists. `advance` gets the share done."""
    recogniser = Recogniser(whisper, settings.language)
    with decoded(path) as sound:
        channels = _with_speech(tracks(sound, settings.speakers if given is None else None))
        seconds, words, source = sound.length / RATE, dict[str, list[Word]](), None
        if given is not None:
            recogniser.listen(*next(iter(channels.values())))
            lists = _lists(recogniser, channels, dict.fromkeys(given), advance)
            empty = [(turn.start, turn.end) for turn in given if not lists[turn.key]]
            notes = (
                [f"No words were recognised in the turns at {clock_ranges(empty)}."]
                if empty
                else []
            )
        else:
            share = 1 / 3 if settings.full_lists else 1
            words, notes = _words(recogniser, channels, lambda done: advance(share * done))
            if len(channels) > 1:
                source = "channels"
            elif voiced := _by_voice(channels[NO_SPEAKER][0], words[NO_SPEAKER], settings.speakers):
                words, source = voiced, "voices"
            turns = {
                Stretch(name, turn[0].start, turn[-1].end): mode(word.language for word in turn)
                for name, turn in (grouped(words) if settings.full_lists else ())
            }
            lists = _lists(
                recogniser, channels, turns, lambda done: advance(share + (1 - share) * done)
            )
    spoken = sorted(chain(*words.values()), key=lambda word: word.start)
    language = mode(word.language for word in spoken) if spoken else recogniser.languages.main
    starts = {word.language: word.start for word in reversed(spoken) if word.language != language}
    if others := ", ".join(f"{name} (first at {clock(start)})" for name, start in starts.items()):
        notes.append(f"Besides {language}, it has {others}.")
    return Transcript(
        words=words,
        seconds=seconds,
        language=language,
        speakers_from=source,
        lists=lists,
        settings=settings,
        notes=sound.notes + notes,
    )


def _with_speech(found: Mapping[str, Track]) -> _Channels:
    """Order the channels by their amount of speech, as the first tells the language best."""
    channels = {
        name: (track, list(speech_spans(track.read, track.sound.length)))
        for name, track in found.items()
    }
    return dict(sorted(channels.items(), key=lambda item: sum(a - b for a, b in item[1][1])))


def _words(
    recogniser: Recogniser, channels: _Channels, advance: Callable[[float], object]
) -> tuple[dict[str, list[Word]], list[str]]:
    """Return each channel's words, and a note on any speech that gave none."""
    words, empty = dict[str, list[Word]](), list[tuple[float, float]]()
    for name, (track, spans) in channels.items():
        words[name], gaps = recogniser.words(
            track, spans, lambda share: advance((len(words) + share) / len(channels))
        )
        empty += [(start / RATE, end / RATE) for start, end in gaps]
    return words, [
        f"A voice was heard at {clock_ranges(empty)}, but no words were recognised."
    ] * bool(empty)


def _lists(
    recogniser: Recogniser,
    channels: _Channels,
    languages: Mapping[Stretch, str | None],
    advance: Callable[[float], object],
) -> dict[str, list[tuple[str, float]]]:
    """Decode each stretch alone, on its speaker's channel, and in its language if that is known."""
    speakers = {stretch.speaker for stretch in languages}
    channel_of, lists = {name: _channel(name, list(languages), channels) for name in speakers}, {}
    for number, (stretch, language) in enumerate(languages.items(), start=1):
        track, spans = channels[channel_of[stretch.speaker]]
        first, last = round((stretch.start - _MARGIN) * RATE), round((stretch.end + _MARGIN) * RATE)
        within = [(max(a, first), min(b, last)) for a, b in spans if a < last and b > first]
        lists[stretch.key] = recogniser.n_best(track, within, language)
        advance(number / len(languages))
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
    """Return the channel that has most speech while this speaker has the turn."""
    own = [(s.start * RATE, s.end * RATE) for s in given if s.speaker == speaker][:50]

    def shared(name: str) -> float:
        spans = channels[name][1]
        return sum(max(min(b, end) - max(a, start), 0) for a, b in spans for start, end in own)

    return max(channels, key=shared)
