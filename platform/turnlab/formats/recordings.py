"""Reads a recording, or the files of a call's speakers, by transcribing what no cache has yet."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.sound_links import Link, linked
from turnlab.speech.cache import Entry
from turnlab.speech.models import full_name, is_smaller
from turnlab.speech.settings import Settings, Transcript, Word, require_engine
from turnlab.speech.sides import joined
from turnlab.speech.turns import as_turns
from turnlab.system.progress import reporting_progress

log = logging.getLogger(__name__)

_UNKNOWN = (
    f"Where one channel has all voices, the speaker is '{NO_SPEAKER}'. "
    "`turnlab transcribe --speakers 2` tells two apart, given a few sentences of each."
)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """Yield a dialogue for each file, or one for all of a call's speakers."""
    source.layout = "sound"
    files = source.sides or {"": source}
    heard = {side: _transcript(file.path, options.speech, source) for side, file in files.items()}
    for side, file in () if options.quiet else files.items():
        log_notes(file.path, heard[side])
    if source.sides and (call := joined(heard)):
        words, offsets = call
        links = [Link(file.path.absolute(), offsets[side]) for side, file in files.items()]
        source.remarks.append("The files of each call's speakers were joined.")
        yield _located(source, words, next(iter(heard.values())), links)
        return
    for side, file in files.items():
        if not any(heard[side].words.values()):
            source.leave_out("recordings without speech", file.path)
            continue
        if heard[side].speakers_from is None:
            source.remark(_UNKNOWN)
        yield _located(file, heard[side].words, heard[side], [Link(file.path.absolute())])


def _located(
    source: Source, words: Mapping[str, Sequence[Word]], heard: Transcript, links: list[Link]
) -> Located:
    dialogue = Dialogue(id=source.name, turns=as_turns(words, heard.lists))
    return Located(str(source.path), linked(dialogue.replace(language=heard.language), links))


def log_notes(path: Path, transcript: Transcript) -> None:
    """Tell the user of damage in a recording, and of speech in it that gave no words."""
    if transcript.notes:
        log.warning("%s: %s", path, " ".join(transcript.notes))


def _transcript(path: Path, settings: Settings | None, source: Source) -> Transcript:
    """Transcribe a recording. Without settings, any cached transcript that is as good will do."""
    entry = Entry(path)
    if settings is None:
        settings, cached = Settings(), entry.whole_transcripts()
        good = (old for old in cached if not is_smaller(old.settings.model, settings.model))
        if transcript := next(good, None):
            source.remarks.append(
                f"A cached transcript was used, made with {transcript.settings.options}."
            )
            return transcript
        if cached:
            log.info(
                "%s: the cached transcript is by %s, so the larger %s makes a new one.",
                path,
                cached[0].settings.model,
                full_name(settings.model),
            )
            settings = replace(cached[0].settings, model=settings.model)
    elif transcript := entry.read(settings):
        return transcript
    entry.write(transcript := _transcribed(path, settings))
    return transcript


def _transcribed(path: Path, settings: Settings) -> Transcript:
    require_engine(f"{path}: a recording")
    from turnlab.speech.process import transcriber
    from turnlab.speech.sound import seconds_of

    seconds_of(path)  # It refuses a bad file before a model is downloaded or loaded.
    with reporting_progress(f"Transcribing {path.name}", 100, "%") as advance:
        reached = 0

        def report(share: float) -> None:
            nonlocal reached
            if steps := int(100 * share) - reached:
                advance(units=steps)
                reached += steps

        with transcriber() as whisper:
            return whisper.hear(path, settings, advance=report)
