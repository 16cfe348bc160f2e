"""Published corpora as a user's own files. Runs where TURNLAB_DATA has them."""

import csv
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest

from samples import load, save
from turnlab.formats import ReadOptions, rows_as_segments


@pytest.fixture
def folder(real_corpus):
    def find(name):
        real_corpus(name)
        path = Path(os.environ["TURNLAB_DATA"], name)
        for archive in path.glob("*.tar.*"):
            shutil.unpack_archive(archive, path := Path(name), filter="data")
        return path

    return find


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def code(row):
    return row[
        "main_therapist_behaviour" if row["interlocutor"] == "therapist" else "client_talk_type"
    ]


def test_annomi_simple_keeps_every_row_and_code(folder):
    path = folder("annomi") / "AnnoMI-simple.csv"
    published, found = rows_of(path), load(path)
    assert len(found) == 133
    assert [act for d in found for act in d.acts()] == list(map(code, published))
    unlabelled = load(path, ReadOptions(columns={"act": ""}))
    written = rows_of(save("out.csv", map(rows_as_segments, unlabelled)))
    assert len(written) == 9_699
    assert [(r["dialogue"], r["utterance_id"]) for r in written] == [
        (r["transcript_id"], r["utterance_id"]) for r in published
    ]


def test_annomi_full_has_each_text_once_with_its_coders(folder):
    path, expected = folder("annomi") / "AnnoMI-full.csv", {}
    for row in rows_of(path):
        expected.setdefault((row["transcript_id"], row["utterance_id"]), {})[
            row["annotator_id"]
        ] = code(row)
    written = rows_of(save("out.csv", load(path)))
    assert len(written) == len(expected) == 9_699
    for row in written:
        votes = expected[row["dialogue"], row["utterance_id"]]
        (act, most), *others = Counter(votes.values()).most_common()
        assert row["act"] == ("" if others and others[0][1] == most else act)
        if len(votes) > 1:
            assert {coder: row[f"coder:{coder}"] for coder in votes} == votes


def test_maptask_has_no_header(folder):
    path = folder("maptask")
    lines = [
        line for file in sorted(path.rglob("q*.txt")) for line in file.read_text().splitlines()
    ]
    assert [
        f"{t.speaker}|{t.text[s.start : s.end]}|{s.act}"
        for found in load(path)
        for t in found.turns
        for s in t.segments
    ] == lines


def test_primock57_has_a_file_a_speaker(folder):
    found = load(folder("primock57"), ReadOptions(roles={"doctor": "system", "patient": "user"}))
    assert len(found) == 57
    assert all({t.role for t in call.turns} == {"system", "user"} for call in found)


@pytest.mark.parametrize(("name", "intents"), [("hwu64", 64), ("clinc150", 150)])
def test_intents(folder, name, intents):
    found = load(folder(name) / "train.csv")
    assert len(found) == 10 * intents
    assert set(Counter(act for utterance in found for act in utterance.acts()).values()) == {10}
