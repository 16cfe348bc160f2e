"""Reads a recording, or the files of a call's speakers, by transcribing what no cache has yet."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from turnlab.dialogue import NO_SPEAKER, Dialogue
from turnlab.formats.reading import Located, ReadOptions, Source
from turnlab.formats.sound_links import Link, linked
from turnlab.progress import reporting_progress
from turnlab.speech.cache import Entry
from turnlab.speech.settings import Settings, Transcript, Word, require_engine
from turnlab.speech.sides import joined
from turnlab.speech.turns import as_turns

_UNKNOWN = (
    f"Where one channel has all voices, the speaker is '{NO_SPEAKER}'. "
    "`turnlab transcribe --speakers 2` tells two apart, given a few sentences of each."
)


def read(source: Source, options: ReadOptions) -> Iterator[Located]:
    """A dialogue for each file, or one for all of a call's speakers."""
    source.layout = "sound"
    files = source.sides or {"": source}
    heard = {side: _transcript(file.path, options.speech) for side, file in files.items()}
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
        if heard[side].speakers_from is None and _UNKNOWN not in source.remarks:
            source.remarks.append(_UNKNOWN)
        yield _located(file, heard[side].words, heard[side], [Link(file.path.absolute())])


def _located(
    source: Source, words: Mapping[str, Sequence[Word]], heard: Transcript, links: list[Link]
) -> Located:
    dialogue = Dialogue(id=source.name, turns=as_turns(words, heard.lists))
    return Located(str(source.path), linked(dialogue.replace(language=heard.language), links))


def _transcript(path: Path, settings: Settings | None) -> Transcript:
    if transcript := (entry := Entry(path)).read(settings):
        return transcript
    require_engine(f"{path}: a recording")
    from turnlab.speech.hearing import hear

    with reporting_progress(f"Transcribing {path.name}", 100, "%") as advance:
        reached = 0

        def report(share: float) -> None:
            nonlocal reached
            if steps := int(100 * share) - reached:
                advance(units=steps)
                reached += steps

        transcript = hear(path, settings := settings or Settings(), advance=report)
    entry.write(transcript, settings)
    return transcript
