"""Plain text, subtitles, Whisper, workbooks, and the formats of concepts and responses."""

import json
import zipfile
from pathlib import Path

import pytest
import xlsxwriter

from samples import dialogue, load, marked, turn
from turnlab.errors import UserError
from turnlab.formats import ReadOptions


def read(name, content, options=None):
    Path(name).parent.mkdir(exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    Path(name).write_bytes(text.encode())
    return load(name, options)


def said(found):
    return [(t.speaker, t.text) for t in found.turns]


CALL = [("Ana Ruiz", "Hello. It is 10:30, and I need this: a laptop."), ("Sam", "R&D <laughs> ok.")]
TEXT = (
    "Ana Ruiz: Hello.\nAna Ruiz: It is 10:30, and\nI need this: a laptop.\nSam: R&D <laughs> ok.\n"
)


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n\r\n"),
        "Call ID: 44\nAccount: 991\nDate: 2 May\n" + TEXT,
        TEXT.replace("Ana Ruiz: ", "Ana Ruiz  0:03\n").replace("Sam: ", "[Sam] 14:02:11\n"),
        TEXT.replace("Ana Ruiz:", "[2024-05-02 10:02 AM] Ana Ruiz:").replace("Sam", "3. Sam"),
        "Call with Acme\nDate: 2 May\n-----\n" + TEXT,
        TEXT.replace("\nI need", "\n     I need").replace("Sam: ", "Sam:\n"),
        TEXT.replace("Ana Ruiz: It", "ANA RUIZ :It").replace("Sam:", "Sam：\t"),
        TEXT.replace("Ana Ruiz:", "[00:01] Ana Ruiz:").replace("Sam:", "**Sam** (1:02:03):"),
    ],
)
def test_plain_text_as_people_type_it(text):
    [found] = read("call.txt", text)
    assert (found.id, said(found)) == ("call", CALL)


def test_a_wrapped_line_may_start_with_a_name_or_an_address():
    text = "A: They gave me the name to ask for, which was\nMr Lee: room 4.\nhttp://a.b\nB: Ok."
    assert [t.speaker for t in read("a.txt", text)[0].turns] == ["A", "B"]
    assert said(read("b.txt", "agent: hi\ncaller: hello")[0]) == [
        ("agent", "hi"),
        ("caller", "hello"),
    ]


@pytest.mark.parametrize(
    "name", ["+1 415 555 0100", "1415***0100", "Bob Ray [Acme]", "iPhone", "Doe, Jo"]
)
def test_unusual_names(name):
    text = f"Sam: Hold on, I am going to pass you over to my colleague.\n{name}: Yes.\n"
    cues = "".join(
        f"00:0{n}.000 --> 00:09.000\n{line}\n\n" for n, line in enumerate(text.splitlines())
    )
    for found in (*read("a.txt", text), *read("a.vtt", cues)):
        assert [t.speaker for t in found.turns] == ["Sam", name]


def test_one_colon_makes_no_speaker():
    assert len(read("a.txt", "Hello.\nIt is dt.\nOkay.\nStep 1: unplug it.\nDone.")[0].turns) == 5


def test_a_cues_words_may_look_like_its_markup():
    srt = "1\n00:00:01,000 --> 00:00:02,000\n<i think> Settings --> Wifi\n4411\n"
    [found] = read("a.srt", srt + "00:00:02,000 --> 00:00:03,000\nok")
    assert said(found) == [("unknown", "<i think> Settings --> Wifi 4411 ok")]


def test_plain_text_keeps_its_heading_and_may_lack_speakers():
    assert read("a.txt", "Call 7\n[0:05] A: hi")[0].heading == "Call 7"
    assert load("a.txt")[0].turns[0].start_time == 5
    assert said(read("b.txt", "Hello.\nYes?\n")[0]) == [("unknown", "Hello."), ("unknown", "Yes?")]


VTT = (
    "WEBVTT - a call\n\nNOTE by a recogniser\n\n"
    "one\n00:01.500 --> 00:02.000 align:start\n<v Ana Ruiz>Hello.</v>\n\nNOTE between\ncues\n\n"
    "00:02.000 --> 00:04.000\n<v.loud Ana Ruiz>It is <00:03.000><i>10:30</i>, and\n"
    "I need this: a laptop.\n\n01:00:04.000 --> 01:00:05.250\n<v Sam>R&amp;D &lt;laughs&gt; ok.\n"
)
SRT = (
    "1\n00:00:01,500 --> 00:00:02,000\nAna Ruiz: Hello.\n\n"
    "2\n00:00:02,000 --> 00:00:04,000\nAna Ruiz: It is 10:30, and\nI need this: a laptop.\n\n"
    "3\n01:00:04,000 --> 01:00:05,250\nSam: R&D <laughs> ok.\n"
)
CUES = [
    {"start": 1.5, "end": 2, "text": " Hello.", "speaker": "Ana Ruiz", "avg_logprob": float("nan")},
    {
        "start": 2,
        "end": 4,
        "text": " It is 10:30, and I need this: a laptop.",
        "speaker": "Ana Ruiz",
    },
    {"start": 3604, "end": 3605.25, "text": "R&D <laughs> ok.", "words": [{}, {"speaker": "Sam"}]},
]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.vtt", VTT),
        ("a.VTT", "\ufeff" + VTT.replace("\n", "\r\n")),
        ("a.srt", SRT),
        ("a.srt", "\n" + SRT.replace("\n\n", "\n").replace("Ana Ruiz: It", "It")),
        ("zoom.vtt", "WEBVTT\n\n" + SRT.replace(",000", ".000")),
        ("a.json", {"text": "…", "segments": CUES, "language": "en"}),
        ("a.json", CUES),
    ],
)
def test_cues_make_turns_and_keep_their_times(name, content):
    [found] = read(name, content)
    assert said(found) == CALL
    assert [(t.start_time, t.end_time) for t in found.turns] == [(1.5, 4), (3604, 3605.25)]
    assert [row.start_time for row in found.turns[0].source_rows] == [1.5, 2]


@pytest.mark.parametrize("words", ["<v A>Hi.</v> <v B>Yes?", "A: Hi.\nB: Yes?"])
def test_two_voices_in_one_cue(words):
    [found] = read("a.vtt", f"WEBVTT\n\n00:01.000 --> 00:02.000\n{words}\n")
    assert said(found) == [("A", "Hi."), ("B", "Yes?")]


def test_without_speakers_a_sentences_end_or_a_pause_ends_the_turn():
    cues = [(0, "Listen: it is"), (1, "broken."), (2, "so"), (9, "bye")]
    [whisper] = read(
        "a.json", {"segments": [{"start": s, "end": s + 1, "text": t} for s, t in cues]}
    )
    srt = "".join(f"00:00:0{s},000 --> 00:00:{s + 1:02},000\n{t}\n\n" for s, t in cues)
    assert [t.text for t in whisper.turns] == ["Listen: it is broken.", "so", "bye"]
    tsv = "start\tend\ttext\n" + "".join(f"{s}000\t{s + 1}000\t{t}\n" for s, t in cues)
    assert read("a.srt", srt) == read("a.tsv", tsv) == [whisper]


def test_a_workbook_as_people_make_it():
    with xlsxwriter.Workbook("a.xlsx") as book:
        book.add_worksheet("Notes").write_row(0, 0, ["Label", "Meaning", "Utterance"])
        sheet = book.add_worksheet()
        rows = [["Calls in May"], [], ["", "Call ID", "CALLER", "Utterance", "Tag"]]
        rows += [
            ["", 7, "A", "NA", "answer"],
            [],
            ["", 7, "A", 12.0, "Answer "],
            ["", 7, "B", "", "x"],
        ]
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
        for number in (3, 5, 6):
            sheet.write(number, 1, 7, book.add_format({"num_format": "000"}))
        sheet.write_formula(6, 3, "=-yes", value="#NAME?")
        sheet.write_formula(6, 4, '=LOWER("JOKE")', value="joke")
        sheet.write_row(7, 1, ["007", "A", "Hm"])
        sheet.write_formula(7, 4, "=VLOOKUP(D8,A:B,2,0)", value="#N/A")
    [found] = load("a.xlsx")
    assert found.turns[2] == turn("Hm")
    assert (found.id, marked(found.turns[0])) == ("007", "NA=answer | 12=answer")
    assert marked(found.turns[1]) == "=-yes=joke"


def test_sheets_without_ids_are_a_dialogue_each():
    with xlsxwriter.Workbook("a.xlsx") as book:
        for name in ("May", "June"):
            sheet = book.add_worksheet(name)
            sheet.write_row(0, 0, ["speaker", "text"])
            sheet.write_row(1, 0, ["A", name])
    assert load("a.xlsx") == [dialogue("May", id="a/May"), dialogue("June", id="a/June")]


IOB = "fly O\nNew I-city\nYork I-city\nBonn B-city\n# O\ntoday I-day\n\nthanks O\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.conll", IOB),
        ("a.txt", "# id = 1\n" + IOB.replace(" ", " NN B-NP ").replace("\n", "\r\n")),
        ("a.tsv", "\n".join("\t".join(line.split()[::-1]) for line in IOB.split("\n"))),
        (
            "a.bio",
            "1 fly O\n2 New B-city\n3 York I-city\n4 Bonn B-city\n5 today B-day\n\n1 thanks O",
        ),
        ("a.iob", IOB.replace("York I", "York E").replace("Bonn B", "Bonn I")),
    ],
)
def test_iob_spans(name, text):
    first, second = (found.turns[0] for found in read(name, text))
    assert [(c.name, first.text[c.start : c.end]) for c in first.concepts] == [
        ("city", "New York"), ("city", "Bonn"), ("day", "today")
    ]  # fmt: skip
    assert second == turn("thanks", "user", role="user", concepts=[])


def test_docstart_groups_turns():
    found = read("a.conll", f"-DOCSTART- -X- O\n\n{IOB}\n-DOCSTART- -X- O\n\nbye O")
    assert [len(d.turns) for d in found] == [2, 1]


def test_schema_guided_folders_with_their_splits():
    def exchange(speaker, text):
        slots = [{"slot": "city", "start": 3, "exclusive_end": 7}, {"slot": "copied"}]
        return {"speaker": speaker, "utterance": text, "frames": [{"slots": slots}] * 2}

    record = {
        "dialogue_id": "1_0",
        "turns": [exchange("USER", "In Bonn"), exchange("SYSTEM", "So Köln?")],
    }
    for split in ("train", "dev"):
        read(f"{split}/dialogues_001.json", [record])
        read(f"{split}/schema.json", [{"service_name": "Trains"}])
    dev, train = load(".")
    [concept], answer = train.turns[0].concepts, train.turns[1].template
    assert (dev.split, train.split, concept.value, answer) == ("dev", "train", "bonn", "So <city>?")


def test_a_chats_instructions_are_no_turn():
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "User", "content": [{"type": "text", "text": "Hi"}, {"type": "image"}]},
        {"role": "assistant", "tool_calls": [{}]},
        {"role": "tool", "content": "{}"},
        {"role": "assistant", "content": "Hello"},
    ]
    [found] = read("a.jsonl", json.dumps({"messages": messages, "topic": "x"}))
    assert [(t.role, t.text) for t in found.turns] == [("user", "Hi"), ("system", "Hello")]
    assert (found.id, found.instructions, found.topic) == ("a-1", "Be brief.", "x")


def test_a_folder_holds_more_than_transcripts():
    for name in ("a.txt", "sub/a.txt", "README.txt", "sub/._a.txt", "~$a.txt"):
        read(name, TEXT)
    assert [found.id for found in load(".")] == ["a", "sub/a"]
    read("a.srt", SRT)
    with pytest.raises(UserError, match=r"used twice.*--format"):
        load(".")
    assert len(load(".", ReadOptions(format="srt"))) == len(
        read("a.log", TEXT, ReadOptions(format="txt"))
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.srt",
            SRT.replace("00:00:02,000 --> 00:00:04,000", "2s --> 4s"),
            "a.srt:6: '2s --> 4s' aren't",
        ),
        ("a.srt", SRT.replace("and\n", "and\n\n"), "a.srt:9: .* no cue"),
        ("a.vtt", "Hello", "a.vtt:1: no cue"),
        ("a.json", '{"segments": [\n{"text": "a"},]}', "a.json: Invalid JSON.* line 2"),
        ("a.json", {"segments": [{"start": 1}]}, "a.json: .* the keys segments,"),
        ("a.json", {"job": {"a": 1}, "phrases": []}, "a.json: .* the keys job, phrases,"),
        ("a.jsonl", '{"messages": [{"role": "user", "content": {}}]}', "a.jsonl:1: messages"),
        ("a.conll", "fly O\nhome\n", "a.conll:2: a line has a token and a tag"),
        ("a.xlsx", "dialogue,speaker,text", "a.xlsx: not an xlsx workbook"),
        ("a.eaf", "<a>\n<b></a>", "a.eaf:2: not an EAF file"),
        ("a.txt", "A\0:\0 \0h\0i\0", "--encoding"),
        pytest.param("a.json", "[" * 10**6, "nests at most 200 deep", id="deep"),
        pytest.param("a.txt", "A: " + "word " * 200_001, "a.txt:1: .*at most 1,000,000", id="long"),
        pytest.param(
            "a.csv", "text\n" + "word " * 200_001, "a.csv:2: .*at most 1,000,000", id="cell"
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_place(name, content, message):
    with pytest.raises(UserError, match=message):
        read(name, content)


def test_limits_on_lines_documents_and_archives(monkeypatch):
    for name in (
        "reading.LONGEST_LINE",
        "reading.LARGEST_DOCUMENT",
        "tables.workbook_reading.LARGEST_UNPACKED",
    ):
        monkeypatch.setattr(f"turnlab.formats.{name}", 1000)
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 1001)
    Path("a.jsonl").write_text("\n" + " " * 1001)
    Path("a.json").write_text("\n" * 1001)
    for name, message in {
        "a.xlsx": "unpacks to",
        "a.jsonl": ":2: a line has",
        "a.json": "Divide it",
    }.items():
        with pytest.raises(UserError, match=message):
            load(name)
