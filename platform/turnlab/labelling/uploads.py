"""Gives uploaded files safe names, and holds them to the limits on their size."""

import filecmp
import re
import shutil
import unicodedata
from pathlib import Path, PurePosixPath

from turnlab.errors import UserError
from turnlab.formats.reading import LARGEST_DOCUMENT
from turnlab.speech.settings import is_recording

LARGEST_UPLOAD = 4_000_000_000
"""The largest recording or zip file, in bytes."""
MOST_FILES = 5_000
"""How many files may wait to be added."""
_MOST_FOLDERS, _LONGEST_NAME_BYTES = 8, 150
_SPARE_ROOM = 100_000_000
"""This many bytes stay free on the disk, so that labels can still be saved."""
_UNSAFE = re.compile(r'[/\\<>:"|?*\x00-\x1f\x7f\ud800-\udfff\u202a-\u202e\u2066-\u2069]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


def safe_part(name: str) -> str:
    """Return a name for one file or folder that is valid and visible on every system."""
    name = _UNSAFE.sub("_", unicodedata.normalize("NFC", name)).strip(". ")
    path = PurePosixPath(f"_{name}" if _WINDOWS_DEVICE.match(name) else name)
    return path.stem.encode()[:_LONGEST_NAME_BYTES].decode(errors="ignore") + path.suffix[:12]


def safe_name(name: str) -> PurePosixPath:
    """Return a relative path that can't lead out of a folder."""
    parts = [safe for part in re.split(r"[/\\]", name) if (safe := safe_part(part))]
    if not parts:
        raise UserError("a file needs a name")
    return PurePosixPath(*parts[-_MOST_FOLDERS - 1 :])


def is_zip(name: PurePosixPath) -> bool:
    """Whether the name is a zip archive's."""
    return name.suffix.lower() == ".zip"


def require_room(name: PurePosixPath, size: int, folder: Path) -> None:
    """Refuse a file that is larger than its limit, or than the room on the folder's disk."""
    most = LARGEST_UPLOAD if is_zip(name) or is_recording(Path(name)) else LARGEST_DOCUMENT
    if size > most:
        raise UserError(f"{name}: a file of this kind may have at most {most // 10**6:,} MB")
    if size * (1 + is_zip(name)) + _SPARE_ROOM > shutil.disk_usage(folder).free:
        raise UserError(f"{name}: the study's disk has no room for it")


def free_place(wanted: Path, file: Path) -> Path:
    """Return where to put a file: at `wanted`, or else with a number, as in `call (2).txt`.

    A place is also free if it has a file with the same content.
    """
    place, number = wanted, 1
    while place.exists() and not (place.is_file() and filecmp.cmp(place, file, shallow=False)):
        number += 1
        place = wanted.with_stem(f"{wanted.stem} ({number})")
    return place
