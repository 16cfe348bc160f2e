"""Tables whose rows have several codes or dimensions, in each way that people lay them out."""

import csv
import json
import random
from pathlib import Path

import pytest

import turnlab as api
from turnlab.codebook import Code, Codebook
from turnlab.dialogue import Dialogue
from turnlab.errors import UserError
from turnlab.formats.coders import majority
from turnlab.labels import codes_of, label_of

CASES = Path(__file__).parent / "cases"
MOVES = ["ask", "inform", "praise", "self-need", "joke"]
SEVERAL = Codebook(Code(code=code, takes="several") for code in MOVES)
SCHEME = Codebook(
    [
        *(Code(code=code, dimension="move", takes="several") for code in MOVES),
        *(Code(code=code, dimension="topic") for code in ("food", "water, fresh")),
        *(
            Code(code=code, dimension="kind", takes="optional", roles=("therapist",))
            for code in ("open", "closed")
        ),
    ]
)


def table(rows, name="t.csv"):
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
    return name


def typed(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    return labels(api.read("t.csv", **options))


def labels(dialogues):
    return [
        segment and (segment.codes or segment.act)
        for dialogue in dialogues
        for turn in dialogue.turns
        for segment in turn.segments or [None]
    ]


def study(seed, least=1):
    draw = random.Random(seed)
    return [
        (f"d{n // 20}", "AB"[n % 2], f"This is remark {n}.", draw.sample(MOVES, size))
        for n in range(120)
        for size in [draw.choice([least, 1, 1, 1, 2, 3])]
    ]


def in_a_cell(mark):
    return lambda rows: [["act"], *([mark.join(codes)] for *_, codes in rows)]


WIDE = {
    **{f"cell with {mark!r}": in_a_cell(mark) for mark in ("; ", ", ", *",|+\n、/ ")},
    "numbered, with zeros": lambda rows: [
        ["Thema 1", "Thema 2", "Thema 3"],
        *([*codes, 0, 0][:3] if codes else [""] * 3 for *_, codes in rows),
    ],
    "one title for three": lambda rows: [
        ["Code", "Unnamed: 4", "Unnamed: 5"],
        *([*codes, "", "", ""][:3] for *_, codes in rows),
    ],
    "true and false": lambda rows: [MOVES, *([m in codes for m in MOVES] for *_, codes in rows)],
    "two coders, numbered": lambda rows: [
        [f"{coder} code {n}" for coder in ("Ana", "Bo") for n in (1, 2, 3)],
        *([*codes, "", "", ""][:3] * 2 for *_, codes in rows),
    ],
    "two coders, 0 and 1": lambda rows: [
        [f"{move}_{coder}" for coder in ("Ana", "Bo") for move in MOVES],
        *([int(m in codes) for m in MOVES] * 2 for *_, codes in rows),
    ],
    "Python's lists": lambda rows: [["labels"], *([repr(codes)] for *_, codes in rows)],
    "numbered": lambda rows: [
        ["Code 1", "Code 2", "Code 3"],
        *([*codes, "", "", ""][:3] for *_, codes in rows),
    ],
    "numbered backwards": lambda rows: [row[::-1] for row in WIDE["numbered"](rows)],
    "0 and 1": lambda rows: [MOVES, *([int(m in codes) for m in MOVES] for *_, codes in rows)],
    "crosses": lambda rows: [MOVES, *(["x" * (m in codes) for m in MOVES] for *_, codes in rows)],
}


def laid_out(layout, rows):
    start = ["dialogue", "speaker", "text"]
    if layout == "row for each code":
        return [[*start, "code"], *([*row, code] for *row, codes in rows for code in codes or [""])]
    if layout == "rows sorted by code":
        long = [[*row, n, code] for n, (*row, codes) in enumerate(rows) for code in codes or [""]]
        return [[*start, "Beginning", "code"], *sorted(long, key=lambda row: (row[0], row[-1]))]
    if layout == "further codes below":
        below = (
            [*(["", "", ""] if n else row), code]
            for *row, codes in rows
            for n, code in enumerate(codes or [""])
        )
        return [[*start, "code"], *below]
    if layout == "row for every code":
        every = ([*row, move, int(move in codes)] for *row, codes in rows for move in MOVES)
        return [[*start, "code", "value"], *every]
    header, *cells = WIDE[layout](rows)
    return [start + header, *([*row[:3], *more] for row, more in zip(rows, cells, strict=True))]


LAYOUTS = [*WIDE, "row for each code", "rows sorted by code", "further codes below"]
LAYOUTS += ["row for every code"]
EXPLICIT = ["Python's lists", "0 and 1", "crosses", "true and false", "row for every code"]


@pytest.mark.parametrize("codebook", [None, SEVERAL], ids=["alone", "with a codebook"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_codes(layout, codebook):
    for seed in range(3):
        rows = study(seed)
        found = api.read(table(laid_out(layout, rows)), codebook=codebook)
        assert labels(found) == [{"act": sorted(codes)} for *_, codes in rows]
        assert [turn.text for d in found for turn in d.turns] == [row[2] for row in rows]


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if "coders" not in name])
def test_rows_without_a_code_are_read_rightly_or_asked_about(layout):
    rows = study(0, least=0)
    path, truth = table(laid_out(layout, rows)), [{"act": sorted(codes)} for *_, codes in rows]
    assert labels(api.read(path, codebook=SEVERAL)) == truth
    assert labels(api.read(path, blanks="none")) == truth
    if layout in EXPLICIT:
        assert labels(api.read(path)) == truth
    else:
        with pytest.raises(UserError, match=r"t\.csv:\d+: this row has no code.*--blanks none"):
            api.read(path)
        assert labels(api.read(path, blanks="skip")) == [t if t["act"] else None for t in truth]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_codebook_is_met_in_each_layout_after_recoding(layout):
    path = table(laid_out(layout, rows := study(0)))
    renamed = Codebook(Code(code=move.replace("joke", "jokes"), takes="several") for move in MOVES)
    with pytest.raises(UserError, match=r"t\.csv:\d+: .*'[^']*joke[^']*'.*nearest is"):
        api.read(path, codebook=renamed)
    found = labels(api.read(path, codebook=renamed, recode={"joke": "jokes"}))
    assert found == [{"act": sorted(c.replace("joke", "jokes") for c in r[3])} for r in rows]
    with pytest.raises(UserError, match="but 'act' takes one code"):
        api.read(path, codebook=SEVERAL.taking("one"))


def test_rows_sorted_by_code_need_an_id():
    rows = laid_out("rows sorted by code", [(d, s, t * 2, c) for d, s, t, c in study(0)])
    with pytest.raises(UserError, match="sort the rows in the order spoken"):
        api.read(table([[*row[:3], row[4]] for row in rows]))
    exported = sorted(
        ([d, code, n, n, text] for d, _, text, n, code in rows[1:]), key=lambda r: r[1]
    )
    path = table([["Document name", "Code", "Beginning", "End", "Segment"], *exported])
    for codebook in (None, SEVERAL):
        found = sorted(api.read(path, codebook=codebook), key=lambda dialogue: dialogue.id)
        assert labels(found) == [{"act": sorted(codes)} for *_, codes in study(0)]


def test_one_stray_word_doesnt_decide_about_all_empty_cells():
    rows = laid_out("cell with '; '", study(0, least=0))
    next(row for row in rows if not row[3])[3] = "n/a"
    with pytest.raises(UserError, match="--blanks none"):
        api.read(table(rows), codebook=SEVERAL)


def test_a_silence_and_two_properties_are_no_codes():
    assert typed("speaker,text,act\nA,So?,ask\n,,silence\nB,No.,no\n") == ["ask", "no"]
    assert typed("speaker,text,overlap,cut off\nA,So?,1,0\nB,No.,0,1\n") == [None, None]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("c.csv", "Category,Code\nsupport,praise\n,comment\ninfo,ask\n"),
        ("c.csv", "Theme,Sub-theme\nsupport,praise\nsupport,comment\ninfo,ask\n"),
        ("c.csv", "Code,Subcode\nsupport,\n,praise\n,comment\ninfo,ask\n"),
        ("c.yaml", "takes: several\nsupport:\n  praise: a\n  comment: b\ninfo: [ask]\n"),
    ],
)
def test_parents_as_people_lay_them_out(name, text):
    Path(name).write_text(text)
    parents = {code.code: code.parent for code in api.read_codebook(name).codes if code.parent}
    assert parents == {"praise": "support", "comment": "support", "ask": "info"}


def test_what_nobody_has_reached_is_not_coded():
    rows = study(0, least=0)
    rows = [(*row, codes if n < 45 else []) for n, (*row, codes) in enumerate(rows)]
    last = max(n for n, row in enumerate(rows) if row[3]) + 1
    found = labels(api.read(table(laid_out("numbered", rows)), codebook=SEVERAL))
    assert found == [{"act": sorted(row[3])} for row in rows[:last]] + [None] * (120 - last)


def test_beside_zeros_an_empty_row_is_not_coded():
    text = "speaker,text,ask,joke,thank\nA,a,1,0,0\nB,b,,,\nB,c,0,1,0\nA,d,1,1,0\nA,e,0,1,1\n"
    assert typed(text)[:3] == [{"act": ["ask"]}, None, {"act": ["joke"]}]


def test_a_stray_or_missing_tick_is_not_passed_over():
    rows = laid_out("0 and 1", study(0))
    rows[7][-1] = "1?"
    with pytest.raises(UserError, match=r"t\.csv:8: 'joke' is 1 or 0, and not '1\?'"):
        api.read(table(rows))
    for row in rows[1:60]:
        row[-1] = ""
    with pytest.raises(UserError, match="'joke' is empty in many rows where the other codes"):
        api.read(table(rows))
    assert len(labels(api.read("t.csv", blanks="none"))) == 120


def test_codes_that_look_like_empty_cells_survive_a_sheet():
    codes = {"tag": ["na"], "sign": ["-"], "level": ["none"], "more": ["NA", "a, b"]}
    turn = {"speaker": "A", "text": "Hm.", "segments": [{"start": 0, "end": 3, "codes": codes}]}
    api.write([{"id": "d", "turns": [turn]}], "s.csv")
    assert labels(api.read("s.csv")) == [codes]


def test_whoever_writes_none_leaves_only_uncoded_rows_empty():
    text = "speaker,text,act\nA,a,ask; joke\nB,b,\nA,c,None\nB,d,joke\n"
    expected = [{"act": ["ask", "joke"]}, None, {"act": []}, {"act": ["joke"]}]
    assert typed(text) == typed(text, codebook=SEVERAL) == expected


@pytest.mark.parametrize(
    "acts",
    [
        ["Question, open", "Question, closed", "Reflection, simple"],
        ["(U:Ask:Time,Price)", "(U:Ask:Time)", "(U:Ask:Price)"],
        ["change+", "change-", "+"],
        ["none", "ask", "NA"],
    ],
)
def test_marks_within_a_name_part_nothing(acts):
    rows = [["speaker", "text", "act"], *(["AB"[n % 2], "Hm.", a] for n, a in enumerate(acts * 3))]
    assert labels(api.read(table(rows))) == acts * 3


def test_a_name_that_may_be_two_codes_is_asked_about_and_the_answer_is_kept():
    text = 'speaker,text,act\nA,a,yes\nB,b,"yes, but"\n'
    with pytest.raises(UserError, match=r"t\.csv:3: 'yes, but' may be one act or several codes"):
        typed(text)
    assert typed(text, takes="several") == [{"act": ["yes"]}, {"act": ["but", "yes"]}]
    assert typed(text, recode={"yes, but": "no"}) == ["yes", "no"]
    api.convert("t.csv", "out.csv", takes="one")
    assert labels(api.read("out.csv")) == ["yes", "yes, but"]


def test_joined_acts_in_a_dialogue_file_are_not_counted_as_new_acts():
    path = table(laid_out("cell with ','", rows := study(0)))
    api.convert(path, "old.jsonl", takes="one")
    with pytest.raises(UserError, match=r"old\.jsonl:1: .* may be one act or several codes"):
        api.read("old.jsonl")
    for options in ({"takes": "several"}, {"codebook": SEVERAL}):
        assert labels(api.read("old.jsonl", **options)) == [{"act": sorted(r[3])} for r in rows]


def test_words_that_were_said_twice_stay_twice():
    text = "speaker,text,act\nA,Yes.,agree\nA,Yes.,answer\nB,I see what you mean.,ack\n"
    assert typed(text + "B,I see what you mean.,ack\n") == ["agree", "answer", "ack", "ack"]


def test_a_repeat_adds_no_code_where_a_row_holds_several():
    text = "speaker,text,move,topic\nA,Is it ready now?,ask,food\nA,Is it ready now?,joke,food\n"
    assert [label["move"] for label in typed(text, codebook=SCHEME)] == [["ask"], ["joke"]]
    text = "id,speaker,text,act\n1,A,Yes.,inform\n2,A,Yes.,praise\n"
    assert typed(text, codebook=SEVERAL) == [{"act": ["inform"]}, {"act": ["praise"]}]


def test_the_same_greeting_in_two_dialogues_is_two_segments():
    rows = [["transcript_id", "utterance_id", "speaker", "text", "act"]]
    for call, act in enumerate(["greet", "ask"]):
        rows += [[call, 0, "A", "How are you today?", act], [call, 1, "B", "Fine.", "inform"]]
    assert labels(api.read(table(rows))) == ["greet", "inform", "ask", "inform"]


def test_a_file_with_one_code_on_each_row_joins_the_others():
    Path("calls").mkdir()
    Path("calls/a.csv").write_text("speaker,text,act\nA,a,ask\nB,b,joke\n")
    Path("calls/b.csv").write_text("speaker,text,act\nA,c,joke; ask\n")
    assert labels(api.read("calls")) == [{"act": c} for c in (["ask"], ["joke"], ["ask", "joke"])]


def test_the_files_that_other_programs_export():
    found = api.read(CASES / "maxqda_coded_segments.xlsx")
    assert sum(len(turn.text.split()) for d in found for turn in d.turns) == 29
    assert labels(found) == [{"act": ["Interviewer"]}, {"act": ["Participant", "Travel"]}] * 3
    found = api.read(CASES / "one_column_per_code.csv")
    assert [dialogue.id for dialogue in found] == ["Gulls", "Terns"]
    codes = (
        ["Question"],
        [],
        ["Question"],
        ["Agreement", "Reasoning"],
        ["Question"],
        ["Agreement"],
    )
    assert labels(found) == [{"act": c} for c in codes] * 2
    found = labels(api.read(CASES / "first_and_second_code_per_role.xlsx"))
    codes = (["ask", "greet"], ["answer"], ["ask"], ["answer", "praise"], ["ask"], ["praise"])
    assert found[:6] == [{"act": c} for c in codes]
    assert labels(api.read(CASES / "acts_in_side_list.json")) == ["question", "answer"] * 6


def test_lists_of_intents_in_json():
    records = [{"text": "Hi", "intents": ["ask", "joke"]}, {"text": "So", "intents": []}]
    Path("t.json").write_text(json.dumps(records))
    assert labels(api.read("t.json")) == [{"act": ["ask", "joke"]}, {"act": []}]


DIMENSIONS = """speaker,text,Move,{topic},kind
Therapist,How was it?,"Ask, joke",food,open
client,Fine.,inform,"water, fresh",n/a
Therapist,Good.,praise,,
Therapist,Again?,ask,food,closed
"""


@pytest.mark.parametrize("title", ["topic", "What about"])
def test_dimensions_are_found_by_name_or_by_content(title):
    assert typed(DIMENSIONS.format(topic=title), codebook=SCHEME) == [
        {"move": ["ask", "joke"], "topic": ["food"], "kind": ["open"]},
        {"move": ["inform"], "topic": ["water, fresh"], "kind": []},
        {"move": ["praise"], "kind": []},
        {"move": ["ask"], "topic": ["food"], "kind": ["closed"]},
    ]


def test_one_column_may_hold_the_codes_of_all_dimensions():
    text = "speaker,text,codes\ntherapist,a,ask; food; open\ntherapist,b,food\n"
    assert typed(text, codebook=SCHEME) == [
        {"move": ["ask"], "topic": ["food"], "kind": ["open"]},
        {"move": [], "topic": ["food"], "kind": []},
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (
            "client,b,ask; prase,food,",
            "'prase' is not in the codebook, where the nearest is 'praise'",
        ),
        ("client,b,ask,food,open", "'open' is for therapist, and this speaker's role is client"),
        ("therapist,b,ask,food,open; closed", "both 'closed' and 'open', but 'kind' takes one"),
        ("client,b,food,food,", "'food' belongs to the dimension 'topic', and not to 'move'"),
        ("client,b,ask,none,", "no code of 'topic', which takes one"),
    ],
)
def test_a_code_that_the_codebook_forbids_is_named_with_its_row(row, message):
    with pytest.raises(UserError, match=rf"t\.csv:3: .*{message}"):
        typed(f"speaker,text,move,topic,kind\nclient,a,ask,food,\n{row}\n", codebook=SCHEME)


def test_recoding_comes_before_the_codebook():
    text = "speaker,text,act\nA,a,query; joke\nB,b,skip\nA,c,Inform\n"
    found = typed(text, codebook=SEVERAL, recode={"query": "ask", "skip": ""})
    assert found == [{"act": ["ask", "joke"]}, {"act": []}, {"act": ["inform"]}]


def test_a_codebook_with_one_act_keeps_acts_plain_and_checks_them():
    codebook = Codebook([Code(code="qy", name="question"), Code(code="yes, but")])
    text = 'speaker,text,act\nA,a,Question\nB,b,"Yes, but"\nA,c,\n'
    assert typed(text, codebook=codebook) == ["qy", "yes, but", None]
    with pytest.raises(UserError, match=r"t\.csv:5: the code 'qw'.*nearest is 'qy'"):
        typed(text + "B,d,qw\n", codebook=codebook)


@pytest.mark.parametrize(
    ("votes", "winner"),
    [
        (["a b", "a", "a b c"], ["a", "b"]),
        (["a b", "a"], None),
        (["a", "b", "c"], None),
        (["", "", "a"], []),
        (["a b", "c d", "e f"], None),
    ],
)
def test_coders_vote_on_each_code(votes, winner):
    found = majority(label_of({"move": vote.split(), "topic": ["food"]}) for vote in votes)
    expected = {"topic": ("food",)} | ({} if winner is None else {"move": tuple(winner)})
    assert codes_of(found) == expected


def partly_coded(seed):
    draw, turns = random.Random(seed), []
    for n in range(30):
        role = draw.choice(["therapist", "client"])
        kinds = [[], ["open"]] if role == "therapist" else [[]]
        codes = {
            "move": sorted(draw.sample(MOVES, draw.randrange(3))),
            "topic": [draw.choice(["food", "water, fresh"])],
        }
        codes = {name: found for name, found in codes.items() if draw.random() < 0.7}
        segment = {"start": 0, "end": 3, "codes": codes | {"kind": draw.choice(kinds)}}
        turn = {"speaker": f"S{n % 2}", "role": role, "text": "Hm.", "segments": [segment]}
        if (kind := draw.randrange(4)) == 0:
            del turn["segments"]
        elif kind == 1:
            segment |= {"confidence": 0.5, "probabilities": {"move": {"ask": 0.25}, "kind": {}}}
            segment["checked_codes"], turn["draft"] = {"kind": segment["codes"]["kind"]}, True
        turns.append(turn)
    return Dialogue(id="d", turns=turns)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl"])
@pytest.mark.parametrize("codebook", [None, SCHEME], ids=["alone", "with a codebook"])
def test_no_code_and_not_yet_coded_stay_apart(ending, codebook):
    for seed in range(5):
        dialogue = partly_coded(seed)
        api.write([dialogue], path := f"{seed}.{ending}", codebook=codebook)
        for reading in (None, SCHEME):
            [found] = api.read(path, codebook=reading)
            assert [t.segments for t in found.turns] == [t.segments for t in dialogue.turns]


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def save_rows(rows, path):
    table([list(rows[0]), *(row.values() for row in rows)], path)


def test_a_sheet_has_a_column_for_each_dimension_which_people_edit():
    segment = {"start": 0, "end": 3, "confidence": 0.5, "probabilities": {"move": {"ask": 0.6}}}
    segment["codes"] = {"move": ["joke", "ask"], "topic": ["food"], "kind": []}
    turn = {"speaker": "therapist", "text": "Hm.", "segments": [segment], "draft": True}
    api.write([{"id": "d", "turns": [turn] * 4, "topic": "mine"}], "s.csv", codebook=SCHEME)
    rows = rows_of("s.csv")
    shown = [rows[0][name] for name in ("move", "topic", "kind", "input topic")]
    assert shown == ["ask; joke", "food", "none", "mine"]
    rows[0] |= {"move": "", "checked": "yes"}
    rows[1] |= {"move": "Joke, ask; new", "checked": "yes"}
    save_rows(rows, "s.csv")
    moves = [label["move"] for label in labels(api.read("s.csv"))]
    assert moves == [[], ["ask", "joke", "new"], ["ask", "joke"], ["ask", "joke"]]
    rows[2]["kind"] = "open; closed"
    save_rows(rows, "s.csv")
    with pytest.raises(UserError, match=r"s\.csv:4: .*'kind' takes one code"):
        api.read("s.csv")


def test_a_blind_sheet_may_be_filled_in_without_typing_none():
    rows = study(0, least=0)
    api.convert(table(laid_out("0 and 1", rows)), "blind.csv", blind=True)
    assert labels(api.read("blind.csv")) == [None] * 120
    sheet = rows_of("blind.csv")
    save_rows(
        [cells | {"act": "; ".join(r[3])} for cells, r in zip(sheet, rows, strict=True)], "b.csv"
    )
    assert labels(api.read("b.csv")) == [{"act": sorted(row[3])} for row in rows]


def test_each_coders_codes_survive_a_sheet_and_a_dialogue_file():
    text = "speaker,text,coder,move,topic\nA,a b,Ana,ask; joke,food\nA,a b,Bo,ask,food\n"
    assert typed(text, codebook=SCHEME) == [{"topic": ["food"]}]
    api.convert("t.csv", "out.xlsx", codebook=SCHEME)
    api.convert("out.xlsx", "out.jsonl")
    [turn] = json.loads(Path("out.jsonl").read_text())["turns"]
    assert turn["source_rows"][0]["coders"] == {
        "Ana": {"move": ["ask", "joke"], "topic": ["food"]},
        "Bo": {"move": ["ask"], "topic": ["food"]},
    }


def test_twenty_codes_on_a_segment_and_five_hundred_in_all():
    names = {f"d{d}": [f"c{d}-{n:02}" for n in range(50)] for d in range(10)}
    codebook = Codebook(
        Code(code=code, dimension=name, takes="several") for name in names for code in names[name]
    )
    every = [code for codes in names.values() for code in codes]
    ticks = [int(code in names["d9"][:20]) for code in every]
    found = api.read(table([["speaker", "text", *every], ["A", "Hm.", *ticks]]), codebook=codebook)
    assert labels(found) == [{name: [] for name in names} | {"d9": names["d9"][:20]}]


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "yaml", "qdc"])
def test_a_codebook_comes_back_from_each_format(ending):
    odd = Code(code="+1", dimension="x", definition="=a\nb", examples=("no", "-"), key="+")
    api.write_codebook(codebook := SCHEME | Codebook([odd]), f"codes.{ending}")
    assert api.read_codebook(f"codes.{ending}") == codebook


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"c\.csv: the codebook lists no codes"),
        ("code,definition\n", r"c\.csv: the codebook lists no codes"),
        ("code\nask\nAsk\n", r"c\.csv:3: the code 'Ask' is named twice, first at c\.csv:2"),
        ("code,takes\nask,one\njoke,several\n", r"c\.csv:3: .*takes several here"),
        ("code,parent\na,b\nb,a\n", r"c\.csv:2: the code 'a' counts towards itself"),
        ("a,b\n1,2\n", r"c\.csv:1: a codebook needs a column named code"),
    ],
)
def test_a_faulty_codebook_is_refused_with_its_line(text, message):
    Path("c.csv").write_text(text)
    with pytest.raises(UserError, match=message):
        api.read_codebook("c.csv")


def test_a_codebook_as_people_type_it():
    Path("c.csv").write_text(
        "Our scheme;;;\n\nDimension;Code Name;Description;Speaker\nMove;ask;Asks.;Therapist\n"
        ";joke;;both\n"
    )
    assert api.read_codebook("c.csv").codes == (
        Code(code="ask", definition="Asks.", dimension="Move", roles=("therapist",)),
        Code(code="joke", dimension="Move"),
    )


def test_the_data_say_how_many_codes_another_programs_codebook_takes():
    codes = "".join(f'<Code guid="{n}" name="{m}" isCodable="true"/>' for n, m in enumerate(MOVES))
    Path("c.qdc").write_text(
        f'<CodeBook xmlns="urn:QDA-XML:codebook:1.0"><Codes>{codes}</Codes></CodeBook>'
    )
    text = "speaker,text,act\nA,a,ask\n"
    assert typed(text, codebook="c.qdc") == ["ask"]
    assert typed(text + "B,b,ask; joke\n", codebook="c.qdc")[1] == {"act": ["ask", "joke"]}


def test_a_starting_codebook_reads_the_file_that_it_came_from(turnlab):
    rows = [["speaker", "text", "Form", "Talk"]]
    rows += [["therapist", "Why?", "ask; joke", "n/a"], ["client", "No.", "joke", "sustain"]] * 25
    path = table(rows)
    assert turnlab("corpus", "codebook", path, "c.xlsx", "--columns", "act=Form+Talk").status == 0
    assert api.read_codebook("c.xlsx").codes == (
        Code(code="joke", dimension="Form", takes="several", examples=("No.", "Why?")),
        Code(code="ask", dimension="Form", takes="several", examples=("Why?",)),
        Code(code="sustain", dimension="Talk", roles=("client",), examples=("No.",)),
    )
    stats = turnlab("corpus", "stats", path, "--codebook", "c.xlsx", "--json").json
    assert stats["acts"] == {"Form: joke": 50, "Form: ask": 25, "Talk: sustain": 25}
