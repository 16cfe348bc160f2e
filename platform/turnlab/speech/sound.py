"""Decodes any recording to 16 kHz samples, which wait on disk so that memory stays level."""

import io
import wave
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import av
import numpy as np
from numpy.typing import NDArray

from turnlab.errors import UserError

RATE = 16_000
Samples = NDArray[np.float32]
_MOST_CHANNELS = 16
_FULL_SCALE = 32768
# A file that is a playlist in disguise could otherwise name addresses or other files.
_ONLY_ITSELF = {
    "protocol_whitelist": "file",
    "format_whitelist": "wav,w64,flac,mp3,mov,ogg,aac,asf,amr,aiff,au,nistsphere,gsm,matroska,avi",
}


@dataclass(frozen=True)
class Sound:
    """A decoded recording."""

    file: IO[bytes]
    channels: int
    length: int
    """In samples."""

    def read(self, start: int, end: int) -> Samples:
        """[channel, sample], from -1 to 1."""
        self.file.seek(2 * self.channels * start)
        samples = np.frombuffer(self.file.read(2 * self.channels * max(end - start, 0)), np.int16)
        return (samples.reshape(-1, self.channels).T / np.float32(_FULL_SCALE)).astype(np.float32)


@contextmanager
def decoded(path: Path) -> Iterator[Sound]:
    """The file's first sound track, with all its channels."""
    with TemporaryFile() as file:
        with _opened(path) as (container, stream):
            if (channels := stream.layout.nb_channels) > _MOST_CHANNELS:
                raise UserError(f"{path}: a recording has at most {_MOST_CHANNELS} channels")
            for frame in _resampled(container, stream, stream.layout):
                file.write(frame.to_ndarray().tobytes())
        if not (length := file.tell() // (2 * max(channels, 1))):
            raise UserError(f"{path}: the recording is empty")
        yield Sound(file, channels, length)


def seconds_of(path: Path) -> float:
    """The length that the file states, or 0."""
    with _opened(path) as (container, _):
        return float((container.duration or 0) / av.time_base)


def clip(files: Sequence[tuple[Path, float]], start: float, end: float) -> bytes:
    """A WAV file with these seconds of recordings, each of which starts at its offset."""
    mix = np.zeros(round((end - start) * RATE))
    for path, offset in files:
        with _opened(path) as (container, stream):
            container.seek(max(int((start - offset - 1) * av.time_base), 0))
            first = float((stream.start_time or 0) * stream.time_base)
            for frame in _resampled(container, stream, "mono"):
                if (at := round((frame.time - first + offset - start) * RATE)) >= len(mix):
                    break
                samples = frame.to_ndarray()[0][max(-at, 0) : len(mix) - at]
                mix[max(at, 0) : max(at, 0) + len(samples)] += samples
    with wave.open(content := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 2, RATE, 0, "NONE", ""))
        writer.writeframes(mix.clip(-_FULL_SCALE, _FULL_SCALE - 1).astype("<i2").tobytes())
    return content.getvalue()


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any]]:
    if not path.stat().st_size:
        raise UserError(f"{path}: the recording is empty")
    try:
        with av.open(
            str(path.absolute()), options=_ONLY_ITSELF, metadata_errors="ignore"
        ) as container:
            if not container.streams.audio:
                raise UserError(f"{path}: the file has no sound")
            yield container, container.streams.audio[0]
    except av.FFmpegError as error:
        raise UserError(f"{path}: not a recording, or a damaged one: {error.strerror}") from None


def _resampled(container: Any, stream: Any, layout: Any) -> Iterator[Any]:
    resampler = av.AudioResampler("s16", layout, RATE)
    for frame in container.decode(stream):
        yield from resampler.resample(frame)
    yield from resampler.resample(None)
