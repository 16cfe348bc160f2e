"""Keeps each recording's transcript in the user's cache, so that none is transcribed twice."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from platformdirs import user_cache_path
from pydantic import ValidationError

from turnlab.atomic import staged
from turnlab.fingerprints import file_fingerprint, fingerprint
from turnlab.speech.models import full_name
from turnlab.speech.settings import Settings, Stretch, Transcript

_VERSION = 1
"""Raise it when the same settings would give another transcript."""


class Entry:
    """The place of one recording's transcripts, which its content decides and not its name."""

    def __init__(self, recording: Path) -> None:
        self._root = user_cache_path("turnlab") / "transcripts"
        self._folder = self._root / f"{file_fingerprint(recording)[:32]}-{_VERSION}"

    def read(
        self, settings: Settings | None, given: Sequence[Stretch] | None = None
    ) -> Transcript | None:
        """The one with these settings or, with None, the whole one that was asked for last."""
        if settings is None:
            files = sorted(
                self._folder.glob("whole-*.json"), key=lambda file: file.stat().st_mtime_ns
            )
        else:
            files = [self._file(settings, given)]
        with suppress(OSError, IndexError, ValidationError):
            transcript = Transcript.model_validate_json(files[-1].read_bytes())
            files[-1].touch()
            return transcript
        return None

    def write(
        self, transcript: Transcript, settings: Settings, given: Sequence[Stretch] | None = None
    ) -> None:
        """Store it where only this user can read it."""
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with staged(self._file(settings, given)) as draft:
            draft.write_text(transcript.model_dump_json(), "utf-8")

    def _file(self, settings: Settings, given: Sequence[Stretch] | None) -> Path:
        key = fingerprint([asdict(settings) | {"model": full_name(settings.model)}, given])
        return self._folder / f"{'whole' if given is None else 'turns'}-{key}.json"
