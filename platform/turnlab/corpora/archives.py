"""Finds files by name in a folder and in the zip and tar files within it, unpacking nothing."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from turnlab.corpora.named import SourceFile
from turnlab.errors import UserError

_TAR_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError, UnicodeError)


def files_below(folder: Path) -> list[Path]:
    """All files below a folder, in a fixed order."""
    return [p for p in sorted(folder.rglob("*")) if p.is_file() and not p.name.startswith(".")]


def find_files(folder: Path, patterns: Sequence[str]) -> Iterator[SourceFile]:
    """Each file that matches a pattern, once, even if it lies there both packed and unpacked."""
    found: set[tuple[str, tuple[str, ...]]] = set()

    def claim(name: str) -> bool:
        path = PurePosixPath(name)
        pattern = next((pattern for pattern in patterns if path.match(pattern)), None)
        if pattern is None:
            return False
        known = len(found)
        found.add((pattern, path.parts[-1 - pattern.count("/") :]))
        return len(found) > known

    for path in files_below(folder):
        try:
            for name, content in _members(path, claim):
                yield SourceFile(name, content.decode("utf-8-sig"))
        except _DAMAGE as error:
            raise UserError(f"{path} is damaged ({error}). Delete it to fetch it again.") from None
    if missing := set(patterns) - {pattern for pattern, _ in found}:
        raise UserError(f"{folder} lacks {min(missing)}. Add it, or delete the folder to fetch it.")


def _members(path: Path, claim: Callable[[str], bool]) -> Iterator[tuple[str, bytes]]:
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            yield from ((name, zipped.read(name)) for name in zipped.namelist() if claim(name))
    elif path.name.endswith(_TAR_ENDINGS):
        with tarfile.open(path) as tar:
            for member in tar:
                if member.isfile() and claim(member.name) and (stream := tar.extractfile(member)):
                    yield member.name, stream.read()
    elif claim(path.as_posix()):
        yield path.as_posix(), path.read_bytes()
