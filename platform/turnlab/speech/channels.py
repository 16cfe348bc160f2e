"""Finds out whether a recording's channels hold different speakers, and takes out their leaks."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from turnlab.speech.sound import RATE, Samples, Sound

_FRAME = RATE // 50
_BLOCK = 3000 * _FRAME
_LEAST_GAP = 6
"""In decibels, between the balances of two speakers."""
_MARGIN = 12
"""In decibels. A channel has a voice of its own where it is so much louder than a leak would be."""
_LEAST_FRAMES = 25


@dataclass(frozen=True)
class Track:
    """One speaker's channel without what leaks into it, or the mix of all channels."""

    sound: Sound
    channel: int | None = None
    is_own: NDArray[np.bool_] | None = None
    """For each frame of a channel."""

    def read(self, start: int, end: int) -> Samples:
        samples = self.sound.read(start, end)
        if self.channel is None or self.is_own is None:
            return np.asarray(samples.mean(0), np.float32)
        frames = np.arange(start, start + samples.shape[1]) // _FRAME
        return np.asarray(samples[self.channel] * self.is_own[frames], np.float32)


def tracks(sound: Sound) -> list[Track]:
    """A track for each channel, if each is loudest for another speaker. Or else only the mix."""
    if sound.channels == 1:
        return [Track(sound)]
    levels = _levels(sound)
    loudest = levels.max(0)
    is_loud = loudest > max(np.percentile(loudest, 99) - 25, np.percentile(loudest, 5) + 6)
    is_own = np.ones(levels.shape, bool)
    for one, other in combinations(range(sound.channels), 2):
        balance = levels[one] - levels[other]
        in_pair = is_loud & np.isin(levels.argmax(0), (one, other))
        if (modes := _two_modes(balance[in_pair])) is None:
            return [Track(sound)]
        margin = min(_MARGIN, (modes[1] - modes[0]) / 2)
        # Far below its own speaker's level, a channel has only a leak, however weak that is.
        is_own[one] &= balance > max(modes[0] + margin, min(modes[1], 0) - 25)
        is_own[other] &= balance < min(modes[1] - margin, max(modes[0], 0) + 25)
    # By majority over a quarter of a second, and then a little wider, so that no word is clipped.
    kept = maximum_filter1d(uniform_filter1d(is_own.astype(np.float32), 13) > 0.5, 7)
    return [Track(sound, channel, kept[channel]) for channel in range(sound.channels)]


def _levels(sound: Sound) -> Samples:
    """[channel, frame], in decibels over a tenth of a second."""
    blocks = []
    for start in range(0, sound.length, _BLOCK):
        samples = sound.read(start, start + _BLOCK)
        samples = np.pad(samples, ((0, 0), (0, -samples.shape[1] % _FRAME)))
        blocks.append(samples.reshape(sound.channels, -1, _FRAME).var(2))
    power = uniform_filter1d(np.concatenate(blocks, axis=1), 5)
    return np.asarray(10 * np.log10(np.maximum(power, 0) + 1e-10), np.float32)


def _two_modes(values: Samples) -> tuple[float, float] | None:
    """The medians of the two groups that Otsu's threshold makes, if they lie clearly apart."""
    if len(values) < 2 * _LEAST_FRAMES:
        return None
    ordered = np.sort(values).astype(float)
    sizes, sums = np.arange(1, len(values)), np.cumsum(ordered - ordered.mean())[:-1]
    between = (sums**2 / (sizes * (len(values) - sizes)))[_LEAST_FRAMES - 1 : 1 - _LEAST_FRAMES]
    low, high = np.split(ordered, [_LEAST_FRAMES + int(between.argmax())])
    modes = float(np.median(low)), float(np.median(high))
    # One voice on one side varies in balance too, but then no speaker is nearer the other side.
    is_two_sided = modes[0] < _LEAST_GAP and modes[1] > -_LEAST_GAP
    return modes if modes[1] - modes[0] >= _LEAST_GAP and is_two_sided else None
