import json
from pathlib import Path

import pytest

from samples import dialogue, load, save
from turnlab.errors import UserError
from turnlab.formats import write_dialogues


def line(id="d", split=None, **turn):
    turns = [{"speaker": "A", "text": "secret words", **turn}]
    return json.dumps({"id": id, "split": split, "turns": turns})


def spans(*pairs):
    return [{"start": start, "end": end, "act": "a"} for start, end in pairs]


def test_all_fields_come_back_and_unknown_ones_pass_through():
    record = {
        "id": "d1",
        "split": "train",
        "site": {"city": None},
        "turns": [
            {
                "speaker": "M",
                "role": "system",
                "text": " 4411\u2028",
                "template": "<id>",
                "x": None,
            },
            {
                "speaker": "U",
                "text": "No, from Bilbao",
                "segments": [
                    {"start": 0, "end": 3, "act": "reject", "confidence": 0.5, "by": "model"},
                    {"start": 4, "end": 15, "act": "answer"},
                ],
                "concepts": [{"name": "origin", "value": "bilbao", "start": 9, "end": 15}],
                "asr": [{"text": "no from bill bow", "score": -0.4}],
            },
            {"speaker": "U", "text": "", "segments": [], "concepts": [], "start_time": 0.0},
        ],
    }
    Path("in.jsonl").write_text(json.dumps(record, ensure_ascii=False), encoding="utf-8")
    assert json.loads(Path(save("out.jsonl", load("in.jsonl"))).read_bytes()) == record


def test_byte_order_mark_empty_lines_and_spellings_of_splits():
    lines = [line(7, "Validation"), "", line("7", "TEST", role=" User")]
    Path("a.JSONL").write_text("\r\n".join(lines), encoding="utf-8-sig")
    first, second = load("a.JSONL")
    assert (first.id, first.split, second.split, second.turns[0].role) == (
        "7",
        "dev",
        "test",
        "user",
    )


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (line()[:-5], "Invalid JSON"),
        ("[]", "one whole dialogue"),
        ('{"id": "x"}', "turns: Field required"),
        (line(split="holdout"), "split: Input should be 'train', 'dev' or 'test'"),
        (line(text=None), r"turns\[0\].text"),
        (line(segments=spans((0, 8), (7, 12))), "segment 7-12 overlaps"),
        (line(segments=spans((0, 13))), "lies outside the text of 12"),
        (line(segments=spans((-1, 12))), "lies outside the text"),
        (line(segments=spans((0, 6), (6, 7), (7, 12))), "6-7 is empty"),
        (line(segments=spans((0, 6))), "no segment covers characters 6-12"),
        (line(segments=[*spans((0, 6)), {"start": 7, "end": 12}]), "an act, or none"),
        (line(concepts=[{"name": "c", "start": 7, "end": 99}]), "concept 7-99 lies outside"),
        (line(concepts=[{"name": "c", "start": 7}]), "both start and end"),
        (line("first"), "the id 'first' is used twice, first at a.jsonl:1"),
    ],
)
def test_a_broken_line_is_named_and_not_quoted(broken, cause):
    Path("a.jsonl").write_text(f"{line('first')}\n\n{broken}\n")
    with pytest.raises(UserError, match=f"^a.jsonl:3: .*{cause}") as refusal:
        load("a.jsonl")
    assert "secret" not in str(refusal.value)


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    def dialogues():
        yield dialogue("hi")
        raise UserError("broken")

    Path("out.jsonl").write_text("old")
    with pytest.raises(UserError):
        write_dialogues(dialogues(), Path("out.jsonl"))
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out.jsonl", "old")]


def test_a_folder_is_its_files_but_for_hidden_ones_and_a_store():
    for name in ("calls/b.jsonl", "calls/sub/c.csv", "calls/.a.jsonl", "calls/s/artifacts/r.csv"):
        save(name, [dialogue("hi", id=Path(name).stem)])
    Path("calls/s/mlflow.db").touch()
    assert [found.id for found in load("calls")] == ["b", "c"]


def test_files_named_after_splits_are_those_splits():
    save("calls/Test.csv", [dialogue("hi")])
    assert [found.split for found in load("calls")] == [None]
    save("calls/train.csv", [dialogue("so")])
    assert [found.split for found in load("calls")] == ["test", "train"]
