from pathlib import Path

import pytest

from samples import marked
from turnlab.corpora import load_corpus
from turnlab.errors import UserError

NITE = 'xmlns:nite="http://nite.sourceforge.net/"'


def write(files):
    for name, text in files.items():
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        Path("data", name).write_text(text)


def speaker(name, words, segments):
    mark = dict.fromkeys(",.?", 'punc="true"')
    tags = [
        f'<vocalsound nite:id="w{n}"/>'
        if word == "*"
        else f'<w nite:id="w{n}" starttime="{time}" {mark.get(word, "")}>{word}</w>'
        for n, (time, word) in enumerate(words)
    ]
    acts = [
        f'<dact><nite:pointer href="t#id({act})"/><nite:child href="w#id(w{a})..id(w{b})"/></dact>'
        for act, a, b in segments
    ]
    return {
        f"ami/words/M1.{name}.words.xml": f"<nite:root {NITE}>{''.join(tags)}</nite:root>",
        f"ami/dialogueActs/M1.{name}.dialog-act.xml": f"<root {NITE}>{''.join(acts)}</root>",
    }


def test_amis_speakers_are_interleaved_by_time_and_sounds_left_out():
    kinds = '<da-type nite:id="q" name="el.inf"/><da-type nite:id="i" name="inf"/>'
    unseen = '<meeting observation="M1" visibility="unseen"/>'
    words = [(1, "Which"), (2, "T_V_"), (2, "?"), (3, "*"), (9, "Mine"), (9, ".")]
    write(
        {
            "ami/ontologies/da-types.xml": f"<da-type {NITE}>{kinds}</da-type>",
            "ami/corpusResources/meetings.xml": f"<root>{unseen}</root>",
            **speaker("A", words, [("q", 0, 2), ("i", 3, 3), ("i", 4, 5)]),
            **speaker("B", [(5, "That"), (6, "one")], [("i", 0, 1)]),
        }
    )
    [meeting] = load_corpus("ami").dialogues
    assert meeting.split == "test"
    assert [(t.speaker, marked(t)) for t in meeting.turns] == [
        ("A", "Which TV?=el.inf"),
        ("B", "That one=inf"),
        ("A", "Mine.=inf"),
    ]
    write({"ami/words/M1.B.words.xml": "<a>\n<b>"})
    with pytest.raises(UserError, match=r"M1.B.words.xml:2: not valid XML"):
        load_corpus("ami")


def test_maptask_has_roles_and_the_splits_of_its_folders():
    lines = "g|okay|ready\ng|go left|instruct\nf|mmhmm|acknowledge\n"
    write({f"maptask/{part}/q{n}.txt": lines for n, part in enumerate(("train", "val", "test"))})
    write({"maptask/train/q2.txt": lines})
    calls = load_corpus("maptask").dialogues
    assert [call.split for call in calls] == ["train", "dev", "test"]
    assert [(t.role, marked(t)) for t in calls[0].turns] == [
        ("giver", "okay=ready | go left=instruct"),
        ("follower", "mmhmm=acknowledge"),
    ]
    write({"maptask/val/q1.txt": f"{lines}g|no act\n"})
    with pytest.raises(UserError, match=r"q1.txt:4: expected speaker\|text\|act"):
        load_corpus("maptask")
