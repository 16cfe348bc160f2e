"""Reads the audio tracks of a media file through FFmpeg, past gaps, damage and format changes.

Gaps in the timestamps count as silence, so times match those of a player.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.stream import Disposition
from numpy.typing import NDArray

from turnlab.errors import UserError
from turnlab.speech.settings import clock, clock_ranges

RATE = 16_000
# A file that is a playlist in disguise could otherwise name addresses or other files.
_ONLY_ITSELF = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,mov,ogg,aac,asf,amr,aiff,au,nistsphere,gsm,matroska,avi",
}
_ADDED_LATER = {
    "a commentary": Disposition.comment,
    "a dub": Disposition.dub,
    "an audio description": Disposition.visual_impaired | Disposition.descriptions,
}
"""The marks of tracks that are no part of the conversation that was recorded."""
_JITTER = 0.15
"""Timestamps that are off by fewer seconds than this are only imprecise."""
_RESET_BACK, _RESET_AHEAD = 1, 6 * 3600
"""After a jump of this many seconds, the timestamps come from another clock."""
_MOST_TAG_BYTES = 4000
_INTERLEAVING = 10
"""How many seconds one track may be stored ahead of another."""


class Piece(NamedTuple):
    """Some samples of a track, as [channel, sample], and the number of the first of them."""

    track: int
    start: int
    samples: NDArray[np.int16]


@contextmanager
def opened(path: Path) -> Iterator["Media"]:
    """Open a sound or video file, or raise UserError."""
    if not path.stat().st_size:
        raise UserError(f"{path}: the recording is empty")
    try:
        with av.open(
            str(path.absolute()), options=_ONLY_ITSELF, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio:
                raise UserError(f"{path}: the file has no sound")
            yield Media(path, container)
    except av.FFmpegError as error:
        raise UserError(f"{path}: not a recording, or a damaged one: {error.strerror}") from None


class Media:
    """An open file, which can be read once."""

    def __init__(self, path: Path, container: Any) -> None:
        self._path, self._container = path, container
        self._formats = set(container.format.name.split(","))
        self.stated_seconds = float((container.duration or 0) / av.time_base)
        # Raw AAC has no timestamps, and those that FFmpeg infers are wrong once the rate changes.
        self._origin = (
            None if "aac" in self._formats else (container.start_time or 0) / av.time_base
        )
        self._left_out: list[str] = []
        self._damaged: list[tuple[float, float]] = []
        self._unread_bytes = path.stat().st_size
        self._tracks: dict[int, _Track] = {}
        streams = container.streams.audio
        has_original = not all(map(_added_as, streams))
        for number, stream in enumerate(streams, start=1):
            if stream.codec_context is None:
                self._left_out.append(f"Track {number} is in a format that can't be decoded.")
            elif has_original and (kind := _added_as(stream)):
                self._left_out.append(f"Track {number} is marked as {kind}, and is left out.")
            else:
                self._tracks[stream.index] = _Track(number, self._origin)

    def pieces(self, start: float = 0, end: float = math.inf) -> Iterator[Piece]:
        """Decode at least the seconds from `start` to `end` of every track."""
        tracks = self._tracks.values()
        if start > 1 and self._origin is not None and self._can_seek():
            with suppress(av.FFmpegError):
                self._container.seek(int((self._origin + start - 1) * av.time_base))
                for track in tracks:
                    track.seconds = start - 1
        for packet in self._packets():
            track = self._tracks[packet.stream.index]
            self._unread_bytes -= packet.size
            try:
                frames = packet.decode()
            except av.FFmpegError:
                seconds = float((packet.duration or 0) * (packet.time_base or 0))
                self._damaged.append((track.seconds, track.seconds + seconds))
                continue
            for frame in frames:
                yield from track.add(frame)
            if track.seconds > end and (
                track.seconds > end + _INTERLEAVING or all(t.seconds > end for t in tracks)
            ):
                break
        for track in tracks:
            yield from track.finish()

    def notes(self) -> list[str]:
        """Say what `pieces` could not give, once it has read the whole file."""
        tracks, notes = self._tracks.values(), list(self._left_out)
        end = max(track.seconds for track in tracks)
        if damaged := [(start, stop) for start, stop in self._damaged if start < end - _JITTER]:
            notes.append(f"It is damaged at {clock_ranges(damaged)}. The rest was decoded.")
        # The other formats only estimate their length from the size of the file.
        states_length = bool(self._formats & {"mov", "matroska", "flac", "avi"})
        if states_length and self.stated_seconds - (self._origin or 0) > end + 1:
            notes.append(f"Its sound ends at {clock(end)} of {clock(self.stated_seconds)}.")
        elif len(damaged) < len(self._damaged):
            notes.append(f"What comes after {clock(end)} is damaged, and can't be decoded.")
        # Without timestamps, only the size shows that FFmpeg has passed over a damaged part.
        if self._origin is None and not self._damaged and self._unread_bytes > _MOST_TAG_BYTES:
            notes.append(f"{self._unread_bytes // 1000:,} kB of it are damaged, or hold no sound.")
        if gaps := [gap for track in tracks for gap in track.gaps]:
            notes.append(f"It has no sound for {clock_ranges(gaps)}, which counts as silence.")
        if resets := [(second, second) for track in tracks for second in track.resets]:
            notes.append(
                f"Its timestamps restart at {clock_ranges(resets)}, but the transcript's times "
                "keep counting."
            )
        return notes

    def nothing_decoded(self) -> UserError:
        """Return the error for a file that gave no samples at all."""
        if self._damaged or not self._tracks:
            return UserError(
                f"{self._path}: not a recording, or a damaged one: none of it can be decoded"
            )
        return UserError(f"{self._path}: the recording is empty")

    def _packets(self) -> Iterator[Any]:
        """Yield the tracks' packets. After an error, reading goes on as long as more come."""
        streams = [self._container.streams[index] for index in self._tracks]
        has_advanced = bool(streams)
        while has_advanced:
            has_advanced = False
            try:
                for packet in self._container.demux(streams):
                    has_advanced |= bool(packet.size)
                    yield packet
                return
            except av.FFmpegError:
                reached = max(track.seconds for track in self._tracks.values())
                self._damaged.append((reached, reached))

    def _can_seek(self) -> bool:
        """Return whether timestamps give positions, which they don't after a clock restarts."""
        if not self._formats & {"matroska", "ogg", "asf", "mov"}:
            return True
        return _has_one_clock(self._path, self._path.stat().st_mtime_ns)


def _added_as(stream: Any) -> str | None:
    return next((kind for kind, marks in _ADDED_LATER.items() if stream.disposition & marks), None)


@lru_cache(maxsize=1024)
def _has_one_clock(path: Path, changed: int) -> bool:
    """Read the timestamps without decoding. `changed` only keeps the cached answer fresh."""
    latest: dict[int, float] = {}
    with opened(path) as media:
        for packet in media._packets():
            if packet.pts is not None:
                second = float(packet.pts * packet.time_base)
                if not -_JITTER < second - latest.get(packet.stream.index, second) < _RESET_AHEAD:
                    return False
                latest[packet.stream.index] = second
        # A chained Ogg file has several clocks, although FFmpeg may join them up while it reads.
        return "ogg" not in media._formats or max(latest.values(), default=0) < (
            (media._origin or 0) + media.stated_seconds + 1
        )


class _Track:
    """Resamples one track's frames, and places each at its timestamp but never over another."""

    def __init__(self, number: int, origin: float | None) -> None:
        self._number, self._origin = number, origin
        self.seconds = 0.0
        """Where the next frame goes, unless its timestamp says otherwise."""
        self.gaps: list[tuple[float, float]] = []
        self.resets: list[float] = []
        self._held: Any = None
        self._resampler: Any = None
        self._format: tuple[str, str, int] | None = None
        self._next_sample = 0

    def add(self, frame: Any) -> Iterator[Piece]:
        """Place the frame before this one. One wild timestamp is no jump, so it takes two."""
        held, self._held = self._held, frame
        if held is None:
            return
        seconds = held.samples / held.sample_rate
        lead = min(self._lead(held), self._lead(frame) - seconds, key=abs) if frame else 0
        is_first = self._format is None
        if abs(lead) > _RESET_AHEAD or (lead < -_RESET_BACK and not is_first):
            self._origin = (self._origin or 0) + lead
            self.resets.append(self.seconds)
            lead = 0
        has_moved = is_first or lead > _JITTER
        if has_moved:
            self.gaps += [(self.seconds, self.seconds + lead)] if lead > 1.5 * _JITTER else []
            self.seconds = max(self.seconds + lead, 0)
        kind = held.format.name, held.layout.name, held.sample_rate
        if has_moved or kind != self._format:
            yield from self._resampled(None)
            self._format, self._resampler = kind, av.AudioResampler("s16", held.layout, RATE)
            self._next_sample = round(self.seconds * RATE)
        held.pts = None
        yield from self._resampled(held)
        self.seconds += seconds

    def finish(self) -> Iterator[Piece]:
        """Give what is still held back."""
        yield from self.add(None)
        yield from self._resampled(None)

    def _lead(self, frame: Any) -> float:
        """Return how many seconds later than expected the frame's timestamp is."""
        if self._origin is None or frame.pts is None or frame.time_base is None:
            return 0
        return float(frame.time - self._origin - self.seconds)

    def _resampled(self, frame: Any) -> Iterator[Piece]:
        for done in self._resampler.resample(frame) if self._resampler else ():
            samples = done.to_ndarray().reshape(done.samples, -1).T
            yield Piece(self._number, self._next_sample, samples)
            self._next_sample += done.samples
