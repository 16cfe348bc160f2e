"""Recordings in which speech could go missing: dense, multilingual, or on several tracks."""

import sys

import numpy as np
import pytest
from av.stream import Disposition
from pympi.Elan import Eaf

from samples import load
from sounds import CALL, HERE, MONO, SCRIPT, errors, record, record_tracks, samples_of
from turnlab.speech.media import RATE
from turnlab.speech.settings import Word
from turnlab.speech.sound import decoded

AGENT, CALLER = CALL[:, : 8 * RATE]
SILENCE = np.zeros(8 * RATE)
HISS = np.random.default_rng(0).normal(0, 0.02, 8 * RATE)
BOTH = f"{SCRIPT[0]['text']} {SCRIPT[1]['text']}"


@pytest.fixture
def transcribe(turnlab):
    def run(path, *options, model="tiny"):
        ended = turnlab("transcribe", path, "--model", model, "-o", "out.jsonl", *options)
        assert ended.status == 0, ended.err
        return load("out.jsonl")[0], ended.err

    return run


def text_of(call):
    return " ".join(turn.text for turn in call.turns)


@pytest.mark.slow
def test_a_window_with_more_tokens_than_whisper_can_write(transcribe):
    call, _ = transcribe(HERE / "dense_greek.ogg", "--language", "el", model="base")
    assert len(text_of(call).split()) == pytest.approx(92, abs=8)
    assert text_of(call).rstrip(".").endswith("σας μέρα")
    assert call.turns[-1].start_time > 24


@pytest.mark.slow
def test_the_language_may_change_several_times(transcribe):
    spanish = samples_of(HERE / "english_then_spanish.ogg")[:, round(22.3 * RATE) : 37 * RATE]
    parts = [MONO[:, : 8 * RATE], spanish, MONO[:, 8 * RATE :], spanish[:, : 11 * RATE]]
    call, said = transcribe(record("a.wav", np.concatenate(parts, axis=1)), model="base")
    assert text_of(call).count("Buenos días") == text_of(call).count("por la noche") == 2
    english = [t.text for t in call.turns if t.start_time < 8 or 22.7 < t.start_time < 38]
    assert errors(" ".join(english), " ".join(row["text"] for row in SCRIPT)) <= 4
    assert "a.wav: Besides e" in said


@pytest.mark.parametrize(
    ("tracks", "speakers"),
    [
        ([[AGENT], [CALLER]], ["track 1", "track 2"]),
        ([[AGENT, AGENT], [CALLER / 40]], ["track 1", "track 2"]),
        ([[AGENT + CALLER], [AGENT], [CALLER]], ["track 2", "track 3"]),
        ([[AGENT, CALLER], [AGENT + CALLER]], ["left", "right"]),
        ([[AGENT], [AGENT + CALLER / 40]], ["unknown"]),
        ([[SILENCE, AGENT, HISS, CALLER]], ["channel 2", "channel 4"]),
        ([[AGENT + CALLER], [np.roll(AGENT + CALLER, 3100) / 2]], ["unknown"]),
        ([[AGENT + CALLER, -AGENT - CALLER]], ["unknown"]),
    ],
    ids=[
        "two",
        "quiet",
        "mix first",
        "mix last",
        "only in the mix",
        "unused",
        "duplicate",
        "opposite polarity",
    ],
)
@pytest.mark.slow
def test_each_speaker_is_heard_once_whatever_the_tracks(transcribe, tracks, speakers):
    call, _ = transcribe(record_tracks("a.mkv", *map(np.stack, tracks)))
    assert list(dict.fromkeys(turn.speaker for turn in call.turns)) == speakers
    assert errors(text_of(call), BOTH) <= 2


def test_three_speakers_and_a_commentary(transcribe):
    turns = [MONO[:, start * RATE : end * RATE] for start, end in ((0, 4), (4, 8), (8, 11))]
    tracks = [np.hstack([turn * (turn is own) for turn in turns]) for own in turns]
    commentary = MONO[:, 11 * RATE : 22 * RATE]
    path = record_tracks("a.mkv", commentary, *tracks, marks=[Disposition.comment])
    call, said = transcribe(path)
    assert [turn.speaker for turn in call.turns] == ["track 2", "track 3", "track 4"]
    assert errors(text_of(call), f"{BOTH} {SCRIPT[2]['text']}") <= 2
    assert "a.mkv: Track 1 is marked as a commentary" in said


def test_a_notice_on_both_channels_is_kept_once(transcribe):
    notice = np.repeat(MONO[:, round(20.2 * RATE) :], 2, axis=0)
    call, _ = transcribe(record("a.wav", np.hstack([notice, CALL[:, : 16 * RATE]])))
    assert text_of(call).count("tomorrow") == 1
    assert {turn.speaker for turn in call.turns} == {"left", "right"}


def test_the_turns_of_an_elan_file_are_heard_past_the_time_origin(transcribe):
    record("call.wav", np.pad(MONO[:, : 4 * RATE], ((0, 0), (6 * RATE, 0))))
    document = Eaf()
    document.add_linked_file("file:///call.wav", "./call.wav", time_origin=6000)
    document.add_annotation("default", 500, 3950, SCRIPT[0]["text"])
    document.to_file("call.eaf")
    [turn] = transcribe("call.eaf")[0].turns
    assert (turn.start_time, errors(turn.asr[0].text, turn.text)) == (6.5, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="loads CTranslate2 beside PyTorch")
class TestWithWhisperInThisProcess:
    @pytest.fixture
    def hear(self):
        from turnlab.speech import engine, hearing
        from turnlab.speech.models import model_folder
        from turnlab.speech.settings import Settings

        whisper = engine.load(model_folder("tiny"), 1)
        path = record("a.wav", MONO[:, : 11 * RATE])
        return lambda: hearing.hear(whisper, path, Settings("tiny"))

    @pytest.mark.parametrize(("start", "end"), [(4.2, 8), (5.3, 6.9)], ids=["turn", "part"])
    def test_skipped_speech_is_decoded_again(self, hear, monkeypatch, start, end):
        from turnlab.speech.engine import Window

        words = Window.words

        def skipping(window, decoding):
            is_first = window.seconds > 8
            return [w for w in words(window, decoding) if not (is_first and start < w.end < end)]

        monkeypatch.setattr(Window, "words", skipping)
        heard = hear()
        text = "".join(word.text for word in heard.words["unknown"])
        said = f"{BOTH} {SCRIPT[2]['text']}"
        assert (len(text.split()), heard.notes) == (len(said.split()), [])
        assert errors(text, said) <= 2  # On some processors, tiny mishears "birds" in any case.

    @pytest.mark.parametrize(("is_skipped", "times"), [(True, 2), (False, 1)])
    def test_recovered_words_stay_twice_only_if_said_twice(self, is_skipped, times):
        from turnlab.speech.recogniser import _with_recovered

        found = [Word(" On", 2.1, 2.4, -0.1), Word(" Friday.", 2.4, 3, -0.1)]
        # The first decoding either skipped an echo, or squeezed these words in before their time.
        start = 0.9 if is_skipped else 1.7
        words = [Word(" On", start, start + 0.05, -0.1), Word(" Friday?", start + 0.05, 1.8, -0.1)]
        joined = _with_recovered(words, found, [(2 * RATE, 3 * RATE)])
        assert (len(joined), joined[-2:]) == (2 * times, found)

    def test_speech_that_stays_empty_is_reported(self, hear, monkeypatch):
        from turnlab.speech.engine import Window

        words = Window.words
        monkeypatch.setattr(
            Window, "words", lambda *call: [w for w in words(*call) if not 4.2 < w.end < 8]
        )
        assert hear().notes == ["A voice was heard at 0:04-0:08, but no words were recognised."]

    def test_a_short_turn_keeps_the_language_whatever_the_detector_says(self, monkeypatch):
        from turnlab.speech import engine
        from turnlab.speech.channels import Track
        from turnlab.speech.models import model_folder
        from turnlab.speech.recogniser import Recogniser

        recogniser = Recogniser(engine.load(model_folder("tiny"), 1), None)
        with decoded(record("a.wav", MONO)) as sound:
            recogniser.listen(track := Track(sound, [0]), [(0, 8 * RATE)])
            monkeypatch.setattr(engine.Window, "languages", {"zh": 0.99, "ja": 0.01})
            words, _ = recogniser.words(track, [(20 * RATE, round(21.9 * RATE))], lambda _: None)
        assert {word.language for word in words} == {"en"}
        assert errors("".join(word.text for word in words), "Thank you very much") == 0

    def test_a_script_with_long_characters_is_not_taken_for_a_loop(self):
        from turnlab.speech.engine import _repeats_itself

        hindi = (
            "नमस्ते, मुझे कल सुबह दिल्ली जाने के लिए एक टिकट चाहिए। क्या आप मुझे बता सकते हैं कि "
            "पहली गाड़ी कितने बजे जाती है और उसका किराया कितना है? मेरे साथ मेरी माँ और मेरे दो "
            "बच्चे भी यात्रा करेंगे। हमें खिड़की के पास वाली जगह चाहिए। आपका बहुत धन्यवाद।"
        )
        assert not _repeats_itself(hindi)
        assert _repeats_itself(hindi[:20] * 9)
