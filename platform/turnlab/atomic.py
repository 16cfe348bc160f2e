"""Files that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from turnlab.errors import UserError


def check_target(path: Path, overwrite: bool, inputs: Sequence[Path]) -> None:
    if path.is_dir():
        raise UserError(f"{path} is a folder. Name a file to write.")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise UserError(f"{path}: cannot write in {folder}")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise UserError(f"{path} is also the input. Write to another file.")
    if path.exists() and not overwrite:
        raise UserError(f"{path} exists and may hold corrections. Add --overwrite to replace it.")


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` if the block ends well."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=target.parent, prefix=".turnlab-") as folder:
        draft = Path(folder, target.name)
        yield draft
        _replace(draft, target)


@contextmanager
def staged_files(target: Path) -> Iterator[Path]:
    """Yield a folder to write files in. They join the folder `target` if the block ends well."""
    target = target.resolve()
    nearest = next(folder for folder in [target, *target.parents] if folder.exists())
    with TemporaryDirectory(dir=nearest, prefix=".turnlab-") as folder:
        yield Path(folder)
        target.mkdir(parents=True, exist_ok=True)
        for draft in sorted(Path(folder).iterdir()):
            _replace(draft, target / draft.name)


def _replace(draft: Path, target: Path) -> None:
    if target.exists():
        shutil.copymode(target, draft)
    draft.replace(target)
