"""Opens zip archives, which may come from anyone, within limits on their names and sizes."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from turnlab.errors import UserError
from turnlab.formats.reading import LARGEST_DOCUMENT
from turnlab.speech.settings import is_recording
from turnlab.system.temporary import lasting_folder

MOST_FILES = 100_000
_MOST_PACKED = 200
"""Text packs to about a quarter of its size, and a zip bomb to a thousandth."""
_HARMLESS_SIZE = 5_000_000
_OUTSIDE = re.compile(r"\A[/\\]|\A[A-Za-z]:|(\A|[/\\])\.\.([/\\]|\Z)")
_UNFIT = re.compile(
    r'[\x00-\x1f<>:"|?*]|[ .]\Z|\A(?=(con|prn|aux|nul|com\d|lpt\d)(\.|\Z))', re.IGNORECASE
)
"""What Windows forbids in the name of a file, or takes for a device."""
DAMAGE = (BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError)
_UTF8_FLAG = 0x800
_origins: dict[str, Path] = {}
"""The archive that each temporary folder was unpacked from."""


class Zip:
    """An open archive. It counts what is read from it against the limits."""

    def __init__(self, file: ZipFile, path: Path) -> None:
        self._file, self.path = file, path
        self._met, self._packed, self._unpacked = set[str](), 0, 0
        for member in file.infolist():
            self.require_inside(member.filename)
        self.members = [m for m in file.infolist() if m.filename and not m.is_dir()]

    def require_inside(self, name: str) -> None:
        """Refuse a name that is absolute or climbs out of its folder."""
        if _OUTSIDE.search(name):
            raise UserError(
                f"{self.path}: the path '{name[:200]}' leads outside the archive, so it isn't "
                "read. Export it again."
            )

    @contextmanager
    def open(self, member: ZipInfo) -> Iterator[IO[bytes]]:
        """Yield a member's bytes. Recordings hardly pack, so only their ratio is limited."""
        self._packed += 0 if member.filename in self._met else member.compress_size
        self._met.add(member.filename)
        self._unpacked += member.file_size
        if is_recording(Path(member.filename)):
            self._unpacked -= min(member.file_size, 2 * member.compress_size)
        packed = min(self._packed, self.path.stat().st_size)
        if self._unpacked > min(LARGEST_DOCUMENT, _HARMLESS_SIZE + _MOST_PACKED * packed):
            raise UserError(
                f"{self.path}: an archive's texts unpack to at most {LARGEST_DOCUMENT // 10**6} "
                f"MB, and to {_MOST_PACKED} times their packed size. This may be a zip bomb. If "
                "it holds real data, divide it into parts."
            )
        # Only with these two methods does the library stop at the size that it is asked for.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            raise UserError(f"{self.path}: it is packed in an unusual way. Unpack it yourself.")
        try:
            with self._file.open(member) as stream:
                yield stream
        except DAMAGE:
            raise _damaged(self.path) from None


@contextmanager
def opened(path: Path) -> Iterator[Zip]:
    """Open an archive, and refuse it if any of its names leads outside."""
    try:
        file = ZipFile(path)
    except DAMAGE:
        raise _damaged(path) from None
    with file:
        yield Zip(file, path)


def unpack(path: Path, folder: Path, with_recordings: bool = True) -> list[str]:
    """Unpack an archive into an empty folder, and return the recordings that were left out.

    A folder that holds all the files is dropped from their names, and so are hidden files. Links
    become plain files, and nothing is written outside `folder`.
    """
    with opened(path) as archive:
        if len(archive.members) > MOST_FILES:
            raise UserError(f"{path}: an archive has at most {MOST_FILES:,} files. Divide it.")
        named = [(PurePosixPath(_name(member)).parts, member) for member in archive.members]
        named = [
            (parts, member)
            for parts, member in named
            if parts and not any(part.startswith((".", "__MACOSX")) for part in parts)
        ]
        tops = {parts[0] if len(parts) > 1 else "" for parts, _ in named}
        first, left_out = int(len(tops) == 1 and "" not in tops), []
        for parts, member in named:
            target = folder.joinpath(*(_UNFIT.sub("_", part) for part in parts[first:]))
            if is_recording(target) and not with_recordings:
                left_out.append("/".join(parts[first:]))
                continue
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                with archive.open(member) as stream, target.open("xb") as file:
                    shutil.copyfileobj(stream, file)
            except OSError as error:
                raise UserError(
                    f"{path}: '{member.filename[:200]}' can't be unpacked ({error.strerror})"
                ) from None
        return left_out


def unpack_for_reading(path: Path) -> tuple[Path, list[str]]:
    """Return a folder with an archive's files that lasts for this process, and its recordings.

    Those stay packed, since a link to a temporary copy would soon lead nowhere.
    """
    _origins[str(folder := lasting_folder())] = path
    return folder, unpack(path, folder, with_recordings=False)


def as_packed(message: str) -> str:
    """Return a message in which temporary copies are named by their place in their archive."""
    for folder, path in _origins.items():
        message = message.replace(folder, str(path))
    return message


def _name(member: ZipInfo) -> str:
    """macOS and Linux write names in UTF-8 without saying so, and some tools use backslashes."""
    name = member.filename.replace("\\", "/")
    try:
        return name if member.flag_bits & _UTF8_FLAG else name.encode("cp437").decode()
    except UnicodeError:
        return name


def _damaged(path: Path) -> UserError:
    return UserError(
        f"{path}: not a zip archive, or damaged or protected by a password. Export it again."
    )
