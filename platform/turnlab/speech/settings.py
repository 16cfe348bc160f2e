"""What is known of recordings without the extra `audio`: their endings, settings and results."""

import os
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from turnlab.errors import UserError, missing_extra

ENDINGS = (
    *(".wav", ".flac", ".mp3", ".m4a", ".ogg", ".oga", ".opus", ".aac", ".wma", ".amr", ".aiff"),
    *(".aif", ".au", ".sph", ".gsm", ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv"),
)
DEFAULT_MODEL = "openai/whisper-small"
MOST_SPEAKERS = 20


def default_model() -> str:
    """The one in TURNLAB_SPEECH_MODEL, or else the usual one."""
    return os.environ.get("TURNLAB_SPEECH_MODEL") or DEFAULT_MODEL


@dataclass(frozen=True)
class Settings:
    """How to transcribe. Each field is the option of `turnlab transcribe` with its name."""

    model: str = field(default_factory=default_model)
    language: str | None = None
    speakers: int | None = None
    full_lists: bool = False

    def __post_init__(self) -> None:
        if self.speakers is not None and not 1 <= self.speakers <= MOST_SPEAKERS:
            raise UserError(f"--speakers takes a number from 1 to {MOST_SPEAKERS}")


class Word(NamedTuple):
    """A word with any space before it, and its times in seconds."""

    text: str
    start: float
    end: float
    score: float
    """The logarithm of its probability."""
    others: dict[int, tuple[str, float]] = {}  # noqa: RUF012
    """By their rank, the hypotheses that have other words here, and how far each is behind."""


class Transcript(BaseModel):
    """What was heard in one file."""

    words: dict[str, list[Word]]
    """By speaker."""
    seconds: float
    language: str | None
    speakers_from: str | None
    """`channels` or `voices`, or None if they weren't told apart."""
    lists: dict[str, list[tuple[str, float]]] = {}
    """The n-best lists of the stretches that were decoded alone, by `Stretch.key`."""


class Stretch(NamedTuple):
    """The time of a turn in a file, and who speaks in it."""

    speaker: str
    start: float
    end: float

    @property
    def key(self) -> str:
        return f"{self.start:.2f} {self.end:.2f} {self.speaker}"


def is_recording(path: Path) -> bool:
    """Whether the name is that of a sound or video file."""
    return path.suffix.lower() in ENDINGS


def require_engine(what: str) -> None:
    """Raise UserError unless the extra is installed."""
    if find_spec("faster_whisper") is None:
        raise missing_extra(what, "audio")
