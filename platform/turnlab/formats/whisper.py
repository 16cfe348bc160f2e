"""The JSON of Whisper and WhisperX."""

from pydantic import BaseModel, ConfigDict

from turnlab.dialogue import Dialogue
from turnlab.formats.reading import ReadOptions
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


def _speaker(cue: _Cue) -> str:
    return next(filter(None, (own.speaker for own in [cue, *(cue.words or [])])), NO_SPEAKER)
