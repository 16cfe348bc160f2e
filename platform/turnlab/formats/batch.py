"""Reads many files before any work on them, so that a bad one costs none of the others."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from typing import IO

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.inputs import Reader
from turnlab.formats.reading import ReadOptions, Source
from turnlab.formats.tables.sheet import least_rows


@dataclass
class Batch:
    """The dialogues of the sound files. They wait on disk, so that memory stays level."""

    _waiting: IO[bytes]
    files: int = 0
    dialogues: int = 0
    rows: int = 0
    """At least so many in a table."""
    skipped: list[str] = field(default_factory=list)
    """What is wrong with each of the other files."""

    def __iter__(self) -> Iterator[Dialogue]:
        self._waiting.seek(0)
        return map(Dialogue.model_validate_json, self._waiting)

    def add(self, source: Source, reader: Reader) -> None:
        """All of a file, or nothing of it."""
        start, dialogues, rows = self._waiting.tell(), 0, 0
        try:
            for dialogue in reader.read(source):
                self._waiting.write(f"{dialogue.to_line()}\n".encode())
                dialogues, rows = dialogues + 1, rows + least_rows(dialogue)
        except UserError as error:
            self._waiting.truncate(self._waiting.seek(start))
            self.skipped.append(str(error))
        else:
            self.files += 1
            self.dialogues, self.rows = self.dialogues + dialogues, self.rows + rows


@contextmanager
def read_batch(sources: Iterable[Source], options: ReadOptions) -> Iterator[Batch]:
    with TemporaryFile() as waiting:
        batch, reader = Batch(waiting), Reader(options)
        for source in sources:
            batch.add(source, reader)
        reader.conclude()
        yield batch
