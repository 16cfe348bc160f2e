"""With the smallest Whisper, on a synthetic call."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pympi.Elan import Eaf

import turnlab as api
from coding import read_rows
from samples import load, save
from sounds import CALL, HERE, MONO, SCRIPT, assert_is_the_call, errors, record, samples_of
from turnlab.dialogue import Hypothesis
from turnlab.errors import UserError
from turnlab.labelling.playing import sound_of
from turnlab.labelling.work import Work
from turnlab.speech.media import RATE
from turnlab.speech.process import Transcriber
from work_files import prepare


@pytest.fixture(autouse=True)
def smallest_model(monkeypatch):
    monkeypatch.setenv("TURNLAB_SPEECH_MODEL", "tiny")


def test_a_stereo_call_gives_turns_times_lists_and_a_link(turnlab, monkeypatch):
    record("project/sound/call.wav", CALL)
    roles = ("--roles", "left=system,right=user")
    assert turnlab("transcribe", "project/sound", "-o", "project/out/c.jsonl", *roles).status == 0
    assert '"recording":"../sound/call.wav"' in Path("project/out/c.jsonl").read_text()
    Path("project").rename("moved")
    [call] = load("moved/out/c.jsonl")
    assert_is_the_call(call, ["left", "right"])
    assert (call.language, call.turns[1].role, Path(call.recording).is_file()) == (
        "en",
        "user",
        True,
    )
    assert any(len(turn.asr) > 1 for turn in call.turns)
    for turn in call.turns:
        scores = [hypothesis.score for hypothesis in turn.asr]
        assert (turn.asr[0].text, scores) == (turn.text, sorted(scores, reverse=True))
        assert len(turn.word_times) == len(turn.text.split())

    monkeypatch.setattr(Transcriber, "hear", None)  # Moved or not, it is transcribed only once.
    assert turnlab("predict", "acts-en", "moved/sound/call.wav", "-o", "drafts.csv").status == 0
    rows = read_rows("drafts.csv")
    assert (rows[0]["act"], rows[0]["recording"]) == ("greeting", "moved/sound/call.wav")
    assert len({row["start_time"] for row in rows}) == len(rows) > 6
    turnlab("corpus", "convert", "drafts.csv", "tiers/call.eaf")
    turnlab("corpus", "convert", "tiers/call.eaf", "tiers/deeper/call.TextGrid")
    [media] = Eaf("tiers/call.eaf").media_descriptors
    assert media["RELATIVE_MEDIA_URL"] == "../moved/sound/call.wav"
    assert load("tiers/deeper/call.TextGrid")[0].recording == call.recording


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.flac", "flac", 44100),
        ("a.mp3", "libmp3lame", 22050),
        ("a.m4a", "aac", 48000),
        ("a.ogg", "libopus", 48000),
        ("A.WAV", "pcm_mulaw", 8000),
        ("a.wav", "pcm_alaw", 8000),
        ("a.mp4", "aac", 32000),
    ],
)
def test_each_format_gives_the_same_sound(name, codec, rate):
    found = samples_of(record(name, CALL[:, : 8 * RATE], codec, rate, with_video=name == "a.mp4"))

    def loudness(samples):
        return samples[:, : 7 * RATE].reshape(2, 7, -1).std(2)

    assert loudness(found) == pytest.approx(loudness(CALL), abs=0.012)


def test_a_leak_doubles_no_words_and_equal_channels_are_one():
    leaky = CALL + 0.25 * np.roll(CALL[::-1], 40, axis=1)
    assert_is_the_call(api.read(record("leaky.wav", leaky))[0], ["left", "right"])
    one_sided = np.stack([MONO[0], CALL[1]])
    assert_is_the_call(api.read(record("sided.wav", one_sided))[0], ["left", "right"])
    [same] = api.read(record("same.wav", np.repeat(MONO, 2, axis=0)))
    assert {turn.speaker for turn in same.turns} == {"unknown"}


def test_voices_are_told_apart_only_when_asked_and_possible(turnlab):
    said = turnlab("transcribe", record("call.wav", MONO), "-o", "out.jsonl").err
    assert "--speakers 2" in said
    assert_is_the_call(api.transcribe("call.wav", speakers=2)[0], ["speaker 1", "speaker 2"])
    assert api.read("call.wav")[0].turns[1].speaker == "speaker 2"
    [short] = api.transcribe(record("short.wav", MONO[:, : 4 * RATE]), speakers=2)
    assert {turn.speaker for turn in short.turns} == {"unknown"}


@pytest.mark.parametrize("names", [("agent/7", "caller/7"), ("7_agent", "7_caller")])
def test_a_file_a_speaker_is_one_call_though_one_starts_late(names):
    record(f"calls/{names[0]}.wav", CALL[:1])
    record(f"calls/{names[1]}.wav", CALL[1:, 3 * RATE :])
    [call] = api.read("calls")
    assert (call.id, call.recording.endswith(" +3s")) == ("7", True)
    assert_is_the_call(call, ["agent", "caller"])


def test_separate_recordings_with_like_names_stay_apart():
    record("calls/talk_one.wav", MONO[:, : 11 * RATE])
    record("calls/talk_two.wav", MONO[:, 11 * RATE : 22 * RATE])
    assert [call.id for call in api.read("calls")] == ["talk_one", "talk_two"]


def test_bad_files_are_named_and_silence_and_music_give_no_words(turnlab):
    time = np.arange(12 * RATE) / RATE
    pitch = 220 * 2 ** (np.array([0, 4, 7, 12, 7, 5])[(3 * time).astype(int) % 6] / 12)
    tune = (
        sum(np.sin(2 * np.pi * n * pitch * time) / n for n in range(1, 6))
        * np.exp(-(9 * time % 3))
        / 5
    )
    record("calls/music.wav", tune[None])
    record("calls/silence.wav", np.random.default_rng(0).normal(0, 0.002, (1, 9 * RATE)))
    record("calls/good.wav", MONO[:, : 4 * RATE])
    Path("calls/empty.mp3").touch()
    Path("calls/text.wav").write_text("No sound at all. " * 99)
    Path("calls/list.m4a").write_text("ffconcat version 1.0\nfile good.wav\n")
    ended = turnlab("transcribe", "calls", "-o", "out.jsonl")
    assert (ended.status, [call.id for call in load("out.jsonl")]) == (1, ["good"])
    for said in (
        "empty.mp3: the recording is empty",
        "text.wav: not a",
        "list.m4a: not a",
        "without speech",
    ):
        assert said in ended.err
    again = turnlab("transcribe", "calls", "-o", "out.jsonl", "--overwrite")
    assert "transcribed before: 3 of 6" in again.err


def test_mistakes_in_the_options(turnlab, monkeypatch):
    command = ("transcribe", record("call.wav", MONO[:, :RATE]), "-o", "out.jsonl")
    assert "model's language codes" in turnlab(*command, "--language", "english").refusal
    assert "from 1 to 20" in turnlab(*command, "--speakers", 0).refusal
    Path("pickled").mkdir()
    assert "no weights in the safetensors" in turnlab(*command, "--model", "pickled").refusal
    monkeypatch.setitem(sys.modules, "faster_whisper", None)
    for words in (command, ("corpus", "stats", "call.wav")):
        assert 'pip install ".[audio]"' in turnlab(*words).refusal


def test_a_transcript_has_its_recording_for_sound_and_gets_what_is_heard(turnlab):
    Path("calls").mkdir()
    for name in ("call.csv", "call.ogg"):
        shutil.copy(HERE / name, "calls")
    [call] = api.read("calls")
    assert ([turn.text for turn in call.turns], call.turns[0].asr) == (
        [r["text"] for r in SCRIPT],
        None,
    )

    with Work.open(Path("w.turnlab"), "Ana", create=True) as work:
        prepare(work, [call], "none")
        Path("third.wav").write_bytes(sound_of(work, 3, 0, 99))
        assert (
            errors(" ".join(t.text for t in api.read("third.wav")[0].turns), SCRIPT[2]["text"]) <= 1
        )

    for inputs in (
        ["calls"],
        [save("all.jsonl", [call.replace(recording=None)]), "calls/call.ogg"],
    ):
        assert turnlab("transcribe", *inputs, "-o", "heard.jsonl", "--overwrite").status == 0
        [heard] = load("heard.jsonl")
        assert [turn.text for turn in heard.turns] == [row["text"] for row in SCRIPT]
        assert sum(errors(turn.asr[0].text, turn.text) for turn in heard.turns) <= 5
        assert all(len(turn.asr) > 2 for turn in heard.turns)
    with pytest.raises(UserError, match="no recording"):
        api.transcribe(save("lone.jsonl", [call.replace(recording=None)]))


@pytest.mark.slow
def test_workers_give_the_same_and_full_lists_are_longer():
    for number in range(2):
        record(f"calls/{number}.wav", CALL[:, number * 8 * RATE : (number + 1) * 8 * RATE])
    spread = api.transcribe("calls", workers=2, full_lists=True)
    shutil.rmtree("cache")
    assert spread == api.transcribe("calls", full_lists=True)
    assert all(
        len(turn.asr) > 2 and isinstance(turn.asr[0], Hypothesis)
        for call in spread
        for turn in call.turns
    )


def test_recordings_are_no_dialogues_beside_their_transcripts(turnlab):
    for side, samples in zip(("agent", "caller"), CALL, strict=True):
        record(f"calls/7_{side}.wav", samples[None])
    record("calls/7_agent.flac", CALL[:1], "flac")
    said = turnlab("transcribe", "calls", "--speakers", 2, "-o", "calls/all.jsonl").err
    assert "recordings with another of their name (calls/7_agent.wav)" in said
    [call] = api.read("calls")
    assert_is_the_call(call, ["agent", "caller"])

    Path("calls/all.jsonl").unlink()
    Path("calls/7.csv").write_text("dialogue,speaker,text\nC-1,agent,Good morning.\n")
    [typed] = api.read("calls")
    assert (typed.id, typed.recording) == ("C-1", call.recording)
    assert "has no times" in turnlab("transcribe", "calls", "-o", "out.jsonl").refusal


def test_the_voice_detectors_library_keeps_no_telemetry(tmp_path):
    """With telemetry on, ONNX Runtime stores an id of the device in the user's folders."""
    home = tmp_path / "home"
    home.mkdir()
    environment = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_", "CI"))}
    code = "import turnlab; from faster_whisper.vad import get_vad_model; get_vad_model()"
    subprocess.run([sys.executable, "-c", code], env=environment | {"HOME": str(home)}, check=True)
    assert not list(home.rglob("*"))
