"""The media files that an EAF file links, and their offsets from its timeline.

ELAN's time zero lies `TIME_ORIGIN` milliseconds into a media file. A dialogue's times are those of
its recording, so the origin is added on reading and taken off again on writing. ELAN's addresses
look like URLs, but it neither writes nor decodes percent signs.
"""

from collections.abc import Sequence
from contextlib import suppress
from mimetypes import guess_type
from operator import attrgetter
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import unquote

from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.reading import Source
from turnlab.formats.sound_links import Link, linked, links_of
from turnlab.speech.settings import is_recording

Descriptor = dict[str, Any]
_FIELD = "elan_media"
"""The dialogue's field that keeps the descriptors, unless its `recording` says all they do."""
_IS_ADDED = "origin_is_in_times"
"""The key that marks the descriptor whose origin was added to the dialogue's times."""


def with_media(
    dialogue: Dialogue, descriptors: Sequence[Descriptor], source: Source
) -> tuple[Dialogue, int]:
    """Return the dialogue with its recordings, and the milliseconds to add to the file's times."""
    dialogue = Dialogue.model_validate(dialogue.model_dump(exclude={_FIELD}, exclude_defaults=True))
    if not descriptors:
        return dialogue, 0
    folder, own = source.path.absolute().parent, links_of(dialogue)
    paths = [link.path for link in own] or [path.absolute() for path in source.sound]
    audio_first = sorted(descriptors, key=lambda d: "audio" not in str(d.get("MIME_TYPE")))
    found = {path: d for path in paths if (d := _describing(path, audio_first, folder))}
    is_own = len(found) == len(own) == len(descriptors)
    if not found:  # The media have other names than the transcript, or the two were renamed.
        present = ({path: d} for d in audio_first for path in _files(d, folder))
        found = next(present, dict.fromkeys(paths, audio_first[0]))
    latest = max(found.values(), key=lambda d: _origin(d, source), default=audio_first[0])
    shift = max(_origin(latest, source), 0)
    if found:
        links = [
            Link(path, (shift - _origin(found[path], source)) / 1000 if path in found else 0)
            for path in (paths if found.keys() <= set(paths) else found)
        ]
        dialogue = linked(dialogue, links)
    if is_own and not shift:
        return dialogue, 0
    kept = [d | {_IS_ADDED: True} if shift and d is latest else d for d in descriptors]
    return dialogue.replace(**{_FIELD: kept}), shift


def descriptors_of(dialogue: Dialogue, first_start: int) -> tuple[list[Descriptor], int]:
    """Return the media to link, and the milliseconds to take off the dialogue's times."""
    kept, links = (dialogue.model_extra or {}).get(_FIELD), links_of(dialogue)
    if not (isinstance(kept, list) and kept and all(isinstance(d, dict) for d in kept)):
        return list(map(_descriptor, links)), 0
    added = sum(int(d["TIME_ORIGIN"]) for d in kept if d.get(_IS_ADDED))
    shift = min(added, first_start)  # ELAN has no times below zero.
    descriptors = [{key: d[key] for key in d if key != _IS_ADDED} for d in kept]
    for descriptor in descriptors if shift < added else ():
        descriptor["TIME_ORIGIN"] = int(descriptor.get("TIME_ORIGIN") or 0) - added + shift
    for link in links:  # The new file may lie in another folder than the one that was read.
        named = [d for d in descriptors if link.path.name in (p.name for p in _addresses(d))]
        if len(named) == 1:
            named[0]["RELATIVE_MEDIA_URL"] = _descriptor(link)["RELATIVE_MEDIA_URL"]
    return descriptors, shift


def _descriptor(link: Link) -> Descriptor:
    path, address = link.path, link.path.as_posix()
    kind = "audio/x-wav" if path.suffix.lower() == ".wav" else guess_type(path)[0] or "audio/*"
    return {
        # ELAN looks for the relative address where this one leads nowhere.
        "MEDIA_URL": f"file:///{address.lstrip('/') if path.is_absolute() else path.name}",
        "RELATIVE_MEDIA_URL": address
        if path.is_absolute() or path.parts[0] == ".."
        else f"./{address}",
        "MIME_TYPE": kind,
        "TIME_ORIGIN": -round(1000 * link.offset) or None,
    }


def _origin(descriptor: Descriptor, source: Source) -> int:
    try:
        return int(descriptor.get("TIME_ORIGIN") or 0)
    except ValueError:
        raise UserError(
            f"{source.path}: a media file's TIME_ORIGIN must be a whole number of milliseconds, "
            f"not '{descriptor['TIME_ORIGIN']}'"
        ) from None


def _addresses(descriptor: Descriptor) -> list[PurePosixPath]:
    """Return where a media file may be, from the EAF file's folder. Some programs escape with %."""
    relative, whole = (
        str(descriptor.get(key) or "").replace("\\", "/").removeprefix("file:")
        for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL")
    )
    # A whole address is seldom right on another machine, and might name a server.
    texts = [text for address in (relative, whole) for text in (address, unquote(address))]
    return [
        PurePosixPath(PureWindowsPath(text).name if PureWindowsPath(text).anchor else text)
        for text in texts
        if text
    ]


def _files(descriptor: Descriptor, folder: Path) -> list[Path]:
    with suppress(OSError, ValueError):  # An address may be any text.
        paths = (folder / address for address in _addresses(descriptor))
        return [path for path in paths if is_recording(path) and path.is_file()]
    return []


def _describing(path: Path, descriptors: Sequence[Descriptor], folder: Path) -> Descriptor | None:
    """Find the descriptor with this file's path, or else its name, or else its stem."""
    for key in (folder.joinpath, attrgetter("name"), attrgetter("stem")):
        for descriptor in descriptors:
            if key(path) in map(key, _addresses(descriptor)):
                return descriptor
    return None
