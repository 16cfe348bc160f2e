"""Coded sheets and tables of groups that are added to a study by the command."""

import logging
from pathlib import Path

import pytest

import turnlab as api
from coding import read_rows, write_rows
from turnlab.errors import UserError
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Edit, Work

PATH = Path("calls.turnlab")
ACTS = ["ask", "tell", "praise"]


@pytest.fixture(autouse=True)
def without_a_server(caplog, monkeypatch):
    monkeypatch.setattr(Supervisor, "keep_learning", lambda self, coder: None)
    monkeypatch.setattr("turnlab.api.labelling.run_server", lambda *arguments: None)
    caplog.set_level(logging.INFO)


def rows_of(call, shift=None):
    return [
        {"dialogue": call, "speaker": "AB"[n % 2], "text": f"Line {n} of {call}."}
        | {"act": "" if shift is None else ACTS[(n + shift * (n % 4 == 0)) % 3]}
        for n in range(24)
    ]


def start():
    """Ana has coded the call `one`, and nobody `two`."""
    api.label(
        write_rows("calls.csv", rows_of("one", 0) + rows_of("two")), coder="Ana", model="none"
    )


def add(rows, coder="Bo"):
    api.label(PATH, write_rows("sheet.csv", rows), coder=coder)


def exported(**options):
    api.convert(PATH, "export.csv", overwrite=True, **options)
    return read_rows("export.csv")


def labels(coder):
    with Work.open(PATH, coder) as work:
        turns = [turn for turn in work.touched_turns() if turn.is_done]
        names = work.codebook().by_number
    return [(names[s.act].code, s.draft_shown) for turn in turns for s in turn.segments]


def test_a_blind_sheet_becomes_its_coders_labels_once(caplog):
    start()
    anas, rows = labels("Ana"), exported(blind=True)
    for row, coded in zip(rows, rows_of("one", 1) + rows_of("two", 1), strict=True):
        row.update(act=coded["act"], coder="")
    with Work.open(PATH, "Bo") as work:
        work.note_seen([2])
    add(rows[::-1])
    assert "New labels of Bo: 48, of which blind: 47." in caplog.text
    bos = [(row["act"], n == 1) for n, row in enumerate(rows)]
    assert (labels("Ana"), labels("Bo")) == (anas, bos)

    add(rows)
    assert "already has: 48" in caplog.text
    add(rows, "Cy")
    assert "seem to be a copy of others' labels or of drafts: 48" in caplog.text
    rows[0]["act"] = "praise"
    add(rows)
    assert "which stay: 1, such as 'Line 0 of one.' in 'one'" in caplog.text
    rows[30]["text"] = "Another line."
    add(rows)
    assert "differs from the study's: 24, first at 'Line 6 of two.'" in caplog.text
    assert (labels("Ana"), labels("Bo"), labels("Cy")) == (anas, bos, [])


@pytest.mark.parametrize("has_names", [True, False])
def test_the_labels_that_stood_in_an_export_stay_their_coders(has_names, caplog):
    start()
    rows = exported()
    rows[24].update(act="ask", checked="yes")
    add([{k: v for k, v in row.items() if has_names or k != "coder"} for row in rows])
    assert labels("Bo") == [("ask", False)]
    assert not any(row["coder"] for row in exported()[25:])


def test_a_few_labels_from_the_page_are_known_without_their_coders_name():
    start()
    with Work.open(PATH, "Ana") as work:
        made = [{"text": "Line 0 of two.", "act": 1, "checked": True}]
        work.save([Edit(turn=25, version=work.turn(25).version, segments=made)])
    add([{k: v for k, v in row.items() if k != "coder"} for row in exported()[24:]])
    assert labels("Bo") == []


def test_the_first_input_is_never_a_second_coders():
    start()
    api.label(PATH, "calls.csv", coder="Bo")
    api.label(write_rows("calls.csv", rows_of("one", 1) + rows_of("two")), coder="Bo")
    api.label("calls.csv", work=PATH, coder="Bo")
    assert labels("Bo") == []


def test_a_sheet_keeps_to_assignments_and_to_a_coders_own_notes(caplog):
    start()
    with Work.open(PATH, "Bo") as work:
        work.join()
        work.assign(1, ["Ana"])
        work.assign(2, ["Bo"])
        noted = [{"text": "Line 0 of two.", "note": "Odd.", "flagged": True}]
        work.save([Edit(turn=25, version=work.turn(25).version, segments=noted)])
    add(rows_of("two", 0), "Ana")
    assert "assigned to other coders: 24" in caplog.text
    add(rows_of("two", 0))
    assert (len(labels("Ana")), len(labels("Bo"))) == (24, 24)
    assert (exported()[24]["segment_note"], exported()[24]["flagged"]) == ("Bo: Odd.", "yes")


def test_a_table_gives_calls_their_groups_and_outlasts_older_sheets(caplog):
    start()
    Path("about.csv").write_text("score;visit;group\n7,5;ONE.docx;a\n6;two;b\n5;three;b\n")
    api.label(PATH, "about.csv", coder="Ana")
    assert "2 of 2 calls: score, group. Rows that match no call: three." in caplog.text
    older = exported()
    Path("about.csv").write_text("visit,group,score\none,c,\n")
    api.label("calls.csv", "about.csv", coder="Ana")
    assert "Calls without a row: two. Earlier values replaced: 1." in caplog.text
    add(older)
    assert {(row["dialogue"], row["group"], row["score"]) for row in exported()} == {
        ("one", "c", "7,5"),
        ("two", "b", "6"),
    }
    Path("about.csv").write_text("visit,group\none,a\ntwo,a\none,b\n")
    with pytest.raises(UserError, match=r"about\.csv:4: 'one' has a second row"):
        api.label(PATH, "about.csv", coder="Ana")


def test_a_table_replaces_a_column_of_the_transcripts():
    rows = [row | {"group": "a"} for row in rows_of("one", 0) + rows_of("two")]
    Path("about.csv").write_text("id,Group\none,b\n")
    api.label(write_rows("calls.csv", rows), "about.csv", coder="Ana", model="none")
    assert [row["group"] for row in exported()] == ["b"] * 24 + ["a"] * 24
