"""Files that appear whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from turnlab.errors import NO_ROOM, UserError
from turnlab.system.privacy import keep_as_private
from turnlab.system.temporary import clear_abandoned, temporary_folder

_PAUSES = (0, 0.1, 0.4)
_IN_USE = "can't be replaced, perhaps because it is open in another program"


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
def staged(target: Path, overwrite: bool = True, sources: Sequence[Path] = ()) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` if the block ends well.

    Without `overwrite`, a `target` that has appeared by then stays, and the result goes beside it.
    So does a file that can't replace its target. The result is as private as the `sources`.
    """
    place = target.resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    with _drafts(place.parent, target) as folder:
        yield folder / place.name
        _publish([folder / place.name], place.parent, overwrite, sources)


@contextmanager
def staged_files(
    target: Path, overwrite: bool = True, sources: Sequence[Path] = ()
) -> Iterator[Path]:
    """Yield a folder to write files in. They join the folder `target` if the block ends well."""
    place = target.resolve()
    nearest = next(folder for folder in [place, *place.parents] if folder.exists())
    with _drafts(nearest, target) as folder:
        yield folder
        place.mkdir(parents=True, exist_ok=True)
        _publish(sorted(folder.iterdir()), place, overwrite, sources)


def write_files(contents: Mapping[str, bytes], folder: Path) -> None:
    """Write files by their paths below a folder, such as one that `staged` gave."""
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@contextmanager
def _drafts(parent: Path, target: Path) -> Iterator[Path]:
    clear_abandoned(parent)
    try:
        with temporary_folder(parent) as folder:
            yield folder
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise UserError(
            f"{target} was not written: {error.strerror}. Free some space on its disk, or on that "
            "of the temporary folder (TMPDIR)."
        ) from None


def _publish(
    drafts: Sequence[Path], folder: Path, overwrite: bool, sources: Sequence[Path]
) -> None:
    for draft in drafts:
        if overwrite and (folder / draft.name).exists():
            shutil.copymode(folder / draft.name, draft)
    keep_as_private(drafts, folder, sources)
    problems = []
    for draft in drafts:
        target = folder / draft.name
        if not (_replace(draft, target) if overwrite else _move_if_free(draft, target)):
            spares = (target.with_stem(f"{target.stem}.{number}") for number in count(2))
            spare = next(path for path in spares if _move_if_free(draft, path))
            cause = (
                _IN_USE if overwrite else "appeared while turnlab was working, and was not replaced"
            )
            problems.append(f"{target} {cause}. The result is in {spare}.")
    if problems:
        raise UserError(" ".join(problems))


def _replace(draft: Path, target: Path) -> bool:
    """Return False for a file that can't be replaced, as on Windows while a program has it open."""
    if draft.is_dir():
        _move_folder(draft, target)
        return True
    for pause in _PAUSES:  # A virus scanner or a sync client holds a file only for a moment.
        time.sleep(pause)
        with suppress(PermissionError):
            draft.replace(target)
            return True
    return False


def _move_if_free(draft: Path, target: Path) -> bool:
    try:
        os.link(draft, target)  # Unlike a rename, it fails where the target exists.
    except OSError:  # Or the draft is a folder, or the disk has no hard links.
        if target.exists() and (draft.is_file() or target.is_file() or any(target.iterdir())):
            return False
        (_move_folder if draft.is_dir() else Path.replace)(draft, target)
    return True


def _move_folder(draft: Path, target: Path) -> None:
    """Move a folder to a place that is free or empty. Raises ENOTEMPTY on every system if not."""
    with suppress(FileNotFoundError):
        target.rmdir()  # Windows renames nothing onto a folder, not even onto an empty one.
    draft.rename(target)
