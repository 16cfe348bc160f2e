"""Where a table's dialogues start without a column named for them, and rows that aren't speech."""

import json
from pathlib import Path

import pytest

from samples import load
from turnlab.errors import Unclear, UserError
from turnlab.formats import ReadOptions

WORDS = [f"This is the {word} thing I say." for word in ("first", "next", "third", "last")]
TALK = [f"{'AB'[n % 2]},{words}" for n, words in enumerate(WORDS)]


def read(*lines, name="t.csv", **columns):
    Path(name).write_text("\n".join(lines), "utf-8")
    return load(name, ReadOptions(columns=columns))


def sizes(*lines, **columns):
    return {call.id: len(call.turns) for call in read(*lines, **columns)}


def advised(*lines):
    with pytest.raises(Unclear) as refusal:
        read(*lines)
    return [suggestion.options["columns"] for suggestion in refusal.value.suggestions]


def said(call):
    return [(turn.speaker, turn.text) for turn in call.turns]


@pytest.mark.parametrize("form", ["{}", "{},", ",{}"])
def test_a_heading_that_names_a_dialogue_starts_it(form):
    lines = ["speaker,text", form.format("Interview 1"), *TALK, form.format("Interview 2"), *TALK]
    assert sizes(*lines) == {"Interview 1": 4, "Interview 2": 4}
    assert sizes(*lines, dialogue="") == {"t": 8}


@pytest.mark.parametrize("between", ["The kiln,", "speaker,text", ",Call 112"])
def test_any_other_heading_or_a_further_header_is_asked_about(between):
    lines = ["speaker,text", *TALK, between, *TALK]
    assert advised(*lines) == [{"dialogue": "headings"}, {"dialogue": ""}]
    assert sizes(*lines, dialogue="headings") == {"t-1": 4, "t-2": 4}
    assert sizes(*lines, dialogue="") == {"t": 8}


def test_a_silent_speaker_and_a_broken_line_are_no_headings():
    assert sizes("speaker,text", *TALK, "A,", *TALK[1:]) == {"t": 8}
    assert sizes("speaker,text", *(row.replace(",", ",\n,") for row in TALK)) == {"t": 4}
    with pytest.raises(UserError, match=r"t\.csv:6: the row has no text"):
        read("speaker,text", *TALK, "and so on", *TALK)


def test_an_id_may_stand_on_a_row_of_its_own():
    rows = [f",{row}" for row in TALK]
    assert sizes("call,speaker,text", "x,,", *rows, "y,,", *rows) == {"x": 4, "y": 4}


def test_a_dialogue_starts_where_the_turns_are_numbered_anew():
    rows = [f"{n},{row}" for n, row in enumerate(TALK, start=1)] * 2
    assert sizes("turn,speaker,text", *rows) == {"t-1": 4, "t-2": 4}
    marked = [f"{'xy'[n // 4]},{row}" for n, row in enumerate(rows)]
    assert sizes("B2,turn,speaker,text", *marked) == {"x": 4, "y": 4}
    assert advised("page,line,speaker,text", *marked) == [{"dialogue": "page"}, {"dialogue": ""}]


def test_the_numbers_of_a_turns_sentences_start_no_dialogue():
    rows = [f"1,{row}" for row in TALK] + [f"2,{TALK[-1]}"]
    assert sizes("sentence_no,speaker,text", *rows, *rows) == {"t": 8}


def test_a_column_whose_values_have_their_own_speakers_is_asked_about():
    rows = [f"{site},{row.replace('B,', f'{site}1,')}" for site in "xy" for row in TALK]
    assert advised("site,speaker,text", *rows) == [{"dialogue": "site"}, {"dialogue": ""}]


@pytest.mark.parametrize("header", ["client,session", "season,episode"])
def test_sessions_may_be_numbered_within_each_client(header):
    rows = [f"{pair},{row}" for pair in ("1,1", "2,1", "2,2") for row in TALK]
    expected = {"1-1": 4, "2-1": 4, "2-2": 4}
    assert sizes(f"{header},speaker,text", *rows) == expected
    sparse = [row if n % 4 == 0 else f",{row[3:]}" for n, row in enumerate(rows)]
    assert sizes(f"{header},speaker,text", *sparse) == expected
    assert sizes("a,b,speaker,text", *rows, dialogue="a+b") == expected


def test_shuffled_rows_are_sorted_only_by_numbers_without_a_gap():
    rows = [f"{call},{n},{TALK[n]}" for n in (2, 0, 3, 1) for call in "xy"]
    for call in read("call,turn_id,speaker,text", *rows):
        assert [turn.text for turn in call.turns] == WORDS
    with pytest.raises(UserError, match="used twice"):
        read("call,turn_id,speaker,text", *rows[2:])


def test_a_participant_beside_questions_and_answers_has_a_dialogue():
    rows = [f"P{n // 2},{words},Well so it is {n}." for n, words in enumerate(WORDS)]
    assert sizes("Participant,Question,Answer", *rows) == {"P0": 4, "P1": 4}


@pytest.mark.parametrize(("days", "name"), [("1234", "likes"), ("3142", "size")])
def test_posts_by_recurring_authors_are_asked_about(days, name):
    rows = [f"2024-03-0{day},{row},7" for day, row in zip(days, TALK, strict=True)]
    assert advised(f"date,author,text,{name}", *rows) == [{"speaker": ""}, {"dialogue": ""}]
    assert len(read(f"date,author,text,{name}", *rows, speaker="")) == 4
    assert len(read("date,author,text,size", *sorted(rows))) == 1


def test_tags_of_posts_and_labels_of_whole_dialogues_are_no_acts():
    posts = read("text,tags", *(f"{words},clay" for words in WORDS))
    calls = read("call,speaker,text,intent", *(f"{n},{row},i{n}" for n in "12" for row in TALK))
    turns = [{"speaker": "A", "text": words} for words in WORDS[:2]]
    chats = read(json.dumps([{"labels": ["new"], "dialogue": turns}]), name="t.json")
    assert not [act for found in (*posts, *calls, *chats) for act in found.acts()]
    assert [call.intent for call in calls] == ["i1", "i2"]


@pytest.mark.parametrize(
    "notice", ["B,<Media omitted>", "group_notification,Bo left", ",* Bo left"]
)
def test_a_notice_is_speech_only_if_it_is_coded(notice):
    [call] = read("speaker,text,act", f"{TALK[0]},", f"{notice},", f"{TALK[1]},")
    assert said(call) == [("A", WORDS[0]), ("B", WORDS[1])]
    [call] = read("speaker,text,act", f"{TALK[0]},", f"{notice},media")
    assert list(call.acts()) == ["media"]


def test_the_last_column_may_hold_unquoted_commas():
    [call] = read("speaker,text", "A,Well, yes, I do.", "B,So, then,")
    assert said(call) == [("A", "Well, yes, I do."), ("B", "So, then,")]
    with pytest.raises(UserError, match=r"t\.csv:2: a cell has no column name"):
        read("speaker,text", "A,Well,agree")


def test_without_a_header_a_cell_may_list_the_turns():
    turns = json.dumps([{"role": "user", "content": WORDS[0]}, {"role": "bot", "content": "Oh."}])
    row = '7,"{}"'.format(turns.replace('"', '""'))
    assert [said(call) for call in read(row, row)] == [[("user", WORDS[0]), ("bot", "Oh.")]] * 2


def test_without_a_header_neither_a_reply_nor_a_date_is_an_act():
    rows = [f"{words},And I say {n} to that." for n, words in enumerate(WORDS)]
    assert {"text": "column 1+column 2"} in advised(*rows)
    [call] = read(*(f"{row},2024-03-04 10:0{n}" for n, row in enumerate(TALK)))
    assert not list(call.acts())


PAIRS = [row.split(",") for row in TALK]
RECORDS = [{"who": who, "text": words} for who, words in PAIRS]


@pytest.mark.parametrize(
    "content",
    [
        [PAIRS],
        [{"id": 1, "dialog": [{who: words} for who, words in PAIRS]}],
        {"studies": [{"name": "x", "sessions": [{"id": 1, "turns": RECORDS}]}]},
    ],
)
def test_further_shapes_of_json(content):
    [call] = read(json.dumps(content), name="t.json")
    assert said(call) == list(map(tuple, PAIRS))


@pytest.mark.parametrize("header", ["Usuario,Mensagem", "Absender,Nachricht", "发言人,发言内容"])
def test_columns_in_other_languages(header):
    assert said(read(header, *TALK)[0]) == list(map(tuple, PAIRS))


def test_a_name_in_a_cell_may_end_in_brackets():
    cell = '"Ana (buyer): Is it on?\nBo: It is.\nAna (buyer): Good.\nBo: Bye."'
    [call] = read("transcript", cell)
    assert said(call)[:2] == [("Ana (buyer)", "Is it on?"), ("Bo", "It is.")]


def test_categories_are_not_the_first_advice_on_speakers():
    rows = [f"{['calm', 'cross'][n % 2]},{words}" for n, words in enumerate(WORDS)]
    assert advised("mood,text", *rows) == [{"speaker": ""}, {"speaker": "mood"}]
