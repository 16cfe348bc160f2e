"""What Whisper and WhisperX write: JSON, and a TSV that quotes nothing."""

from collections.abc import Iterator

from pydantic import BaseModel, ConfigDict

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import Located, ReadOptions, Source, at, text_lines
from turnlab.formats.rows import NO_SPEAKER, Row, build_turns


class _Spoken(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    speaker: str | None = None


class _Cue(_Spoken):
    text: str
    start: float | None = None
    end: float | None = None
    words: list[_Spoken] | None = None


class _Transcript(BaseModel):
    segments: list[_Cue]


def parse(record: object, name: str, options: ReadOptions) -> Dialogue:
    rows = [
        Row(_speaker(cue), cue.text, start_time=cue.start, end_time=cue.end)
        for cue in _Transcript.model_validate(record).segments
        if cue.text.strip()
    ]
    return Dialogue(id=name, turns=build_turns(rows, options.given_segments))


def read_table(source: Source, options: ReadOptions) -> Iterator[Located]:
    cues = []
    for number, line in enumerate(text_lines(source.path, options.encoding), start=1):
        if number > 1 and line.strip():
            with at(f"{source.path}:{number}"):
                cells = zip(("start", "end", "text"), line.split("\t", 2), strict=False)
                cue = _Cue.model_validate(dict(cells))
            start, end = (None if own is None else own / 1000 for own in (cue.start, cue.end))
            cues.append(_Cue(text=cue.text, start=start, end=end))
    with at(place := f"{source.path}:1"):
        dialogue = parse({"segments": cues}, source.name, options)
    yield Located(place, dialogue)


def _speaker(cue: _Cue) -> str:
    return next(filter(None, (own.speaker for own in [cue, *(cue.words or [])])), NO_SPEAKER)
