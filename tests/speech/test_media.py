"""Gaps, damage and changes of format, for the recogniser and for the labelling page's player."""

import struct
from pathlib import Path

import numpy as np
import pytest

from sounds import CALL, MONO, record, record_tracks, samples_of
from turnlab.errors import UserError
from turnlab.speech.media import RATE
from turnlab.speech.settings import clock_ranges
from turnlab.speech.sound import clip, decoded

SPEECH = MONO[:, : 8 * RATE]


def notes_of(path):
    with decoded(Path(path)) as sound:
        return " ".join(sound.notes)


def loudness(samples):
    return samples[: len(samples) // 800 * 800].reshape(-1, 800).std(1)


def assert_plays(path, second, expected, within=0.03):
    """The recogniser and the player both find these samples at this second."""
    end = second + len(expected) / RATE
    played = np.frombuffer(clip([(Path(path), 0)], second, end)[44:], "<i2") / 32768
    heard = samples_of(Path(path))[0][round(second * RATE) :][: len(expected)]
    for found in (heard, played):
        shifts = range(-round(within * RATE), round(within * RATE) + 1, 80)
        alike = (np.corrcoef(loudness(np.roll(found, n)), loudness(expected))[0, 1] for n in shifts)
        assert max(alike) > 0.9


def joined_files(name, *parts):
    Path(name).write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    return Path(name)


def test_a_gap_in_the_timestamps_is_silence():
    path = record_tracks("a.mkv", SPEECH, retime=lambda second: second + 20 * (second > 4))
    assert_plays(path, 0.5, SPEECH[0, RATE // 2 : 3 * RATE])
    assert_plays(path, 24.5, SPEECH[0, 9 * RATE // 2 :])
    assert not samples_of(path)[0, 5 * RATE : 24 * RATE].any()
    assert "no sound for 0:04-0:25" in notes_of(path)


def test_a_jump_of_days_is_another_clock():
    path = record_tracks("a.mkv", SPEECH, retime=lambda second: second + 1e6 * (second > 4))
    assert_plays(path, 4.5, SPEECH[0, 9 * RATE // 2 :])
    assert "timestamps restart at 0:04" in notes_of(path)


def test_one_wild_timestamp_moves_nothing():
    content = record_tracks("a.mkv", SPEECH).read_bytes()
    # A block starts with its track, its time within its cluster in milliseconds, and its flags.
    start = content.index(b"\x80\xff\xf8", len(content) // 3) - 2
    Path("b.mkv").write_bytes(content[:start] + struct.pack(">h", 30_000) + content[start + 2 :])
    assert np.array_equal(samples_of(Path("b.mkv")), samples_of(Path("a.mkv")))
    assert_plays("b.mkv", 4.5, SPEECH[0, 9 * RATE // 2 :])


@pytest.mark.parametrize(("ending", "codec"), [("mkv", "libopus"), ("ogg", "libopus")])
def test_timestamps_that_jump_backwards_overwrite_nothing(ending, codec):
    later = MONO[:, 8 * RATE : 16 * RATE]
    parts = [record(f"{n}.{ending}", part, codec) for n, part in enumerate((SPEECH, later))]
    path = joined_files(f"both.{ending}", *parts)
    assert_plays(path, 1, SPEECH[0, RATE : 7 * RATE])
    assert_plays(path, 11, later[0, 3 * RATE :])


@pytest.mark.parametrize(("ending", "codec"), [("aac", "aac"), ("mp3", "libmp3lame")])
@pytest.mark.parametrize("rates", [(16000, 16000), (16000, 44100), (44100, 16000)])
def test_channels_and_rate_may_change_within_a_file(ending, codec, rates):
    first = record(f"1.{ending}", SPEECH, codec, rates[0])
    second = record(f"2.{ending}", CALL[:, : 8 * RATE], codec, rates[1])
    found = samples_of(path := joined_files(f"both.{ending}", first, second))
    assert found.shape == (2, pytest.approx(16 * RATE, abs=0.4 * RATE))
    assert np.array_equal(*found[:, : 8 * RATE])
    assert_plays(path, found.shape[1] / RATE - 8, CALL[0, : 4 * RATE], within=0.2)


@pytest.mark.parametrize(
    ("name", "codec", "damage", "note"),
    [
        ("a.mp3", "libmp3lame", lambda b: b + bytes(4000), "after 0:08 is damaged"),
        ("a.aac", "aac", lambda b: b[:-700], "after 0:07 is damaged"),
        ("a.mkv", "libopus", lambda b: b[: -len(b) // 4], "sound ends at 0:0"),
        ("a.flac", "flac", lambda b: b[:40_000] + bytes(9000) + b[49_000:], "no sound for 0:0"),
        ("a.m4a", "aac", lambda b: b[:9000] + b"\xff" * 4000 + b[13_000:], "damaged at 0:0"),
    ],
)
def test_damage_costs_only_what_is_damaged(name, codec, damage, note):
    path = record(name, SPEECH, codec)
    assert not notes_of(path)
    path.write_bytes(damage(path.read_bytes()))
    assert note in notes_of(path)
    assert_plays(path, 4.2, SPEECH[0, round(4.2 * RATE) : round(5.4 * RATE)], within=0.15)


def test_damage_that_ffmpeg_passes_over_in_silence_is_noticed():
    part = record("a.aac", SPEECH, "aac").read_bytes()
    Path("a.aac").write_bytes(part + bytes(20_000) + part)
    assert notes_of("a.aac") == "20 kB of it are damaged, or hold no sound."


def test_a_file_of_which_nothing_decodes_is_refused():
    content = record("a.m4a", SPEECH, "aac").read_bytes()
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    Path("a.m4a").write_bytes(content[:start] + b"\x55" * (end - start) + content[end:])
    with pytest.raises(UserError, match="a damaged one"):
        notes_of("a.m4a")


@pytest.mark.parametrize(
    "tracks",
    [[np.stack([SPEECH[0], -SPEECH[0]])], [CALL[:1, : 8 * RATE], CALL[1:, : 8 * RATE]]],
    ids=["opposite polarity", "a track for each speaker"],
)
def test_the_player_plays_every_speaker_at_full_volume(tracks):
    content = clip([(record_tracks("a.mkv", *tracks), 1)], 3, 8)
    played = np.frombuffer(content[44:], "<i2") / 32768
    assert loudness(played) == pytest.approx(loudness(SPEECH[0, 2 * RATE : 7 * RATE]), abs=0.01)


def test_times_are_listed_as_a_player_shows_them():
    ranges = [(3725.5, 3725.5), (1.2, 2.5), (3, 3.4), (65, 70)]
    assert clock_ranges(ranges) == "0:01-0:04, 1:05-1:10, 1:02:05"
