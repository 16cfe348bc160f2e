"""The checkpoints and models of unfinished commands, on the machine that gave the command.

Because they return to that machine, a cluster needs no shared disk, and a remote store gets no
weights unasked. They are safetensors files, since Lightning's own checkpoints are pickles.
"""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from turnlab.inference.stored_model import MANIFEST
from turnlab.system.atomic import staged
from turnlab.text.fingerprints import file_fingerprint


@dataclass(frozen=True)
class WorkFiles:
    """Files and folders by name. On a cluster, a subclass sends them between the machines."""

    folder: Path

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """Yield a path at which it can be read."""
        yield self.folder / name

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path to write a file or folder at. It is kept whole or not at all."""
        try:
            with staged(self.folder / name) as draft:
                yield draft
        except OSError as error:  # Two trials at once may have fitted the same model.
            if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
                raise

    def share(self, model_folder: Path, place: str) -> str:
        """Return the name by which jobs read a model. One from elsewhere is copied to `place`."""
        if model_folder.is_relative_to(self.folder):
            return model_folder.relative_to(self.folder).as_posix()
        name = f"{place}/{file_fingerprint(model_folder / MANIFEST)[:16]}"
        if not self.has(name):
            with self.writing(name) as draft:
                shutil.copytree(model_folder, draft, copy_function=shutil.copyfile)
        return name

    def remove(self, name: str) -> None:
        (self.folder / name).unlink(missing_ok=True)
