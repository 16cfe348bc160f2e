"""Any talk reads back from each layout, and any damage ends in dialogues or one clear message."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from samples import load
from turnlab.errors import UserError

CASES = sorted(p for p in (Path(__file__).parent / "cases").iterdir() if p.is_file())
quick = settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
WORDS = ["yes", "día", "10", "R&D", "it's", "well,", "No.", "why?", "好"]
sentences = st.lists(st.sampled_from(WORDS), max_size=4).map(lambda w: " ".join(["so", "then", *w]))
talks = st.lists(sentences, min_size=4, max_size=8).map(
    lambda texts: [(("Ana", "Bo")[n % 2], text, 2 * n) for n, text in enumerate(texts)]
)


def lines(layout, top=""):
    return lambda talk: top + "".join(layout.format(s=s, t=t, n=n, m=n + 1) for s, t, n in talk)


def words(talk, make):
    return [make(s, w, n + k / 10) for s, t, n in talk for k, w in enumerate(t.split())]


def amazon(talk):
    def item(speaker, word, time):
        return {"speaker_label": speaker, "start_time": time, "alternatives": [{"content": word}]}

    return json.dumps({"results": {"transcripts": [], "items": words(talk, item)}})


def deepgram(talk):
    found = words(talk, lambda s, w, n: {"speaker": s, "word": w, "start": n})
    return json.dumps({"results": {"channels": [{"alternatives": [{"words": found}]}]}})


def google(talk):
    found = words(talk, lambda s, w, n: {"speakerLabel": s, "word": w, "startOffset": f"{n}s"})
    return json.dumps({"results": [{"alternatives": [{"words": found}]}]})


def whisper_x(talk):
    found = words(talk, lambda s, w, n: {"speaker": s, "word": w, "start": n})
    return json.dumps({"segments": [{"text": " ".join(t for _, t, _ in talk), "words": found}]})


LAYOUTS = {
    "teams.txt": lines("0:0:{n}.0 --> 0:0:{m}.5\n{s}\n{t}\n"),
    "otter.txt": lines("{s}  0:{n:02}\n{t}\n\n"),
    "meet.txt": lines("00:00:{n:02}\n{s}: {t}\n", "Sync - Transcript\n"),
    "brackets.txt": lines("[{s}] (0:{n:02}.0 - 0:{m:02}.0) {t}\n"),
    "zoom.vtt": lines("00:00:{n:02}.000 --> 00:00:{m:02}.000\n{s}: {t}\n\n", "WEBVTT\n\n"),
    "bars.txt": lines("{n}.0|{m}.5|{s}|{t}\n"),
    "rows.jsonl": lines('{{"startTime": {n}, "name": "{s}", "body": "{t}"}}\n'),
    "a.stm": lines("call 1 {s} {n} {m} <o,f0,male> {t}\n"),
    "a.cha": lines("*{s}:\t{t} \x15{n}000_{m}000\x15\n", "@Begin\n"),
    "amazon.json": amazon,
    "deepgram.json": deepgram,
    "google.json": google,
    "whisperx.json": whisper_x,
}


@pytest.mark.parametrize("name", LAYOUTS)
@quick
@given(talk=talks)
def test_talk_reads_back(name, talk):
    Path(name).write_text(LAYOUTS[name](talk), "utf-8")
    [found] = load(name)

    def letters(text):  # CHAT sets punctuation apart, and Chinese words join without spaces.
        return "".join(text.split())

    read = [(t.speaker, letters(t.text), t.start_time) for t in found.turns]
    assert read == [(speaker, letters(text), time) for speaker, text, time in talk]


@quick
@given(st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4))
def test_rasas_slots_keep_their_place(examples):
    marked = "".join(f"    - {before} [{slot}](x) [{slot}](y)\n" for before, slot in examples)
    Path("a.yml").write_text(f"nlu:\n- intent: i\n  examples: |\n{marked}", "utf-8")
    for found, (before, slot) in zip(load("a.yml"), examples, strict=True):
        [said] = found.turns
        assert said.text == f"{before} {slot} {slot}"
        assert [(c.name, said.text[c.start : c.end]) for c in said.concepts] == [
            ("x", slot),
            ("y", slot),
        ]


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.name)
@settings(quick, max_examples=8)
@given(data=st.data())
def test_damage_ends_in_dialogues_or_a_message_that_names_the_file(case, data):
    content = case.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    end = start + data.draw(st.integers(0, 30))
    filler = data.draw(st.sampled_from([b"", b"\n", b'"', b"null", b"[]", b"-->", b":", b"\t"]))
    Path(case.name).write_bytes(content[:start] + filler + content[end:])
    message = case.name
    try:
        load(case.name)
    except UserError as error:
        message = str(error)
    assert message.startswith(case.name)
