"""Results that are very likely misreadings, and right ones that look a little like them."""

import json
from pathlib import Path

import pytest

from samples import load
from turnlab.errors import UserError
from turnlab.formats import ReadOptions

TALK = [
    ("Ana Ruiz", "Is the kiln booked?"),
    ("Sam Oduya", "Yes, for Friday."),
    ("Ana Ruiz", "Who has the key?"),
    ("Sam Oduya", "I left it with the porter."),
    ("Ana Ruiz", "Can you fetch it?"),
    ("Sam Oduya", "Of course."),
]


def read(name, content, **options):
    Path(name).write_text(content, "utf-8")
    return load(name, ReadOptions(**options))


def written(layout):
    return "".join(
        layout.format(name=name, text=text, time=f"0:{7 * n + 11}")
        for n, (name, text) in enumerate(TALK)
    )


def said(found):
    return [(turn.speaker, turn.text) for turn in found.turns]


def acts(dialogues):
    return [act for found in dialogues for act in found.acts()]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (written("{name}: {text} <{time}>\n"), ":1: .*time stamps, such as '<0:11>'"),
        (written("{name}: Hm. {time} {text}\n"), ":1: .*time stamps, such as '0:11'"),
        (written("{name}: {text} "), ":1: .*speakers' labels"),
        (written("<p>{text}</p>\n"), ":1: .*markup, such as '</p>'"),
        (written("{name} = {text}\n"), ":1: no speakers were found.*'Ana Ruiz'"),
        (written("{name}. {text}\n"), ":1: no speakers were found.*'Ana Ruiz'"),
        (written("{text} ({name})\n"), ":1: no speakers were found.*'Ana Ruiz'"),
        (written("{name} @ {time}\n{text}\n"), ":1: speakers' names end in a sign"),
        (
            written("{name}: {text}\n") + "".join(f"Sam {n}.5.21: Hi.\n" for n in (1, 2, 3)),
            ":7: .*a date",
        ),
        (written("<SOFT>{text}</SOFT>\n<LOUD>Oh.</LOUD>\n"), ":1: tags were read as speakers"),
        (written("{name}: {text}\n") + "Date: 2 May\nTime: late\n" * 2, ":7: fields.*'Date'"),
        (
            written("{name}: {text}\n") + "Transkript bis 00:41:07 erstellt.\n",
            ":7: .*a tool's notice",
        ),
        (written("<UNIN/> {text}\n<NOT_HEARD/> Oh.\n"), ":1: speakers' names end in a sign"),
        (written("{time} Da {name} a Tutti: {text}\n"), ":1: all speakers' names stand between"),
        (
            "".join(f"{name[:3].upper()}. {text}\nWell.\nSo.\n" for name, text in TALK),
            ':1: no speakers were found.*--layout "{speaker}. {text}"',
        ),
        ("Podcast: Kilns\n" + written("{text}\n"), ":2: nobody takes turns"),
    ],
)
def test_an_unknown_layout_is_refused_until_the_check_is_turned_off(text, message):
    with pytest.raises(UserError, match=f"a.txt{message}.*--format unchecked"):
        read("a.txt", text)
    [found] = read("a.txt", text, format="unchecked")
    assert "Who has the key?" in " ".join(turn.text for turn in found.turns)


def test_subtitles_are_checked_too():
    cues = written("00:0{time},000 --> 00:0{time},900\n{name} = {text}\n\n")
    with pytest.raises(UserError, match=r"a\.srt:2: no speakers were found"):
        read("a.srt", cues)
    [found] = read("a.srt", cues, format="unchecked")
    assert found.turns[0].start_time == 11


@pytest.mark.parametrize(
    "texts",
    [
        ["See you at 10:30.", "10:45 is better.", "11:00 then.", "11:15 at most.", "11:30 it is."],
        ["At 9:12 it left.", "By 9:41 it was in.", "At 9:53 we met.", "Until 10:07 we sat."],
        ["The [inaudible 00:01:02] key.", "A [crosstalk 00:01:09] kiln.", "[inaudible 00:02:11]"],
        ["<UNIN/>", "<NOT_HEARD/>", "<UNIN/>", "<NOT_HEARD/>"],
        ["Yeah (laughs) fine.", "Okay (sighs) go.", "Yeah (laughs) so.", "Okay (coughs) no."],
        ["One thing: it is **hot**.", "Plan B: wait.", "The mix is 3:1.", "John 3:16 says so."],
    ],
)
@pytest.mark.parametrize("names", [("Ana: ", "Sam: "), ("", "")])
def test_speech_with_times_and_remarks_is_read(texts, names):
    lines = [f"{names[n % 2]}{text}\n" for n, text in enumerate(["Hello.", "Hi."] * 3 + texts)]
    [found] = read("a.txt", "".join(lines))
    assert len(found.turns) == len(lines)


def test_the_marks_of_f4_are_end_times():
    text = "I: Brennt er? #00:00:05-2#\n\nB: Ja. #00:00:07-0#\nSeit acht. #00:01:09-8#\n\nI: Gut.\n"
    [found] = read("a.txt", text)
    assert said(found) == [("I", "Brennt er?"), ("B", "Ja. Seit acht."), ("I", "Gut.")]
    assert [turn.end_time for turn in found.turns] == [5.2, 69.8, None]


@pytest.mark.parametrize(
    "names", [["book_kiln", "ask_key"] * 3, ["greet"] * 5 + ["thank"] * 5], ids=["joined", "sorted"]
)
def test_a_column_name_may_hold_intents(names):
    table = "name,text\n" + "".join(f"{name},say it {n} times\n" for n, name in enumerate(names))
    with pytest.raises(UserError, match=r"--columns act=name gives.*--columns speaker=name"):
        read("a.csv", table)
    assert acts(read("a.csv", table, columns={"act": "name"})) == names


def test_people_with_hyphens_are_no_intents():
    [found] = read("a.csv", "name,text\n" + "Anne-Marie,is it on\nJean-Luc,it is\n" * 2)
    assert found.turns[1].speaker == "Jean-Luc"


def test_a_sorted_first_column_may_hold_acts():
    table = "".join(f"{act}\tsay it {n} times\n" for act in "qs" for n in range(6))
    with pytest.raises(UserError, match="speaker=,act=1"):
        read("a.tsv", table)


@pytest.mark.parametrize("names", [("T", "P"), ("A", "B"), ("crowd_agent_1", "crowd_agent_2")])
def test_roles_are_speakers_under_any_name(names):
    rows = "".join(
        f"{names[n % 2]},{text[:-1].replace(',', '')}\n" for n, (_, text) in enumerate(TALK)
    )
    [found] = read("a.csv", f"Type,Utterance\n{rows}")
    assert [turn.speaker for turn in found.turns] == [*names] * 3


def test_a_lessons_title_is_no_text_and_students_have_tags_too():
    rows = "".join(
        f"T,what is half of {n} then,3,nan,{title}\nS,I make it {n} halves,nan,1,{title}\n"
        for title in ("Half a pie.xlsx", "Odd numbers.xlsx")
        for n in range(6)
    )
    found = read("a.csv", f"Speaker,Sentence,Tag,StudentTag,Transcript\n{rows}")
    assert [lesson.id for lesson in found] == ["Half a pie.xlsx", "Odd numbers.xlsx"]
    assert found[0].turns[1].text == "I make it 0 halves"
    assert acts(found) == ["3", "1"] * 12


def test_values_that_are_names_of_columns_make_no_header():
    rows = "".join(
        f"c1,utterance,{who},I say {n}\n" for n, who in enumerate(["speaker", "listener"] * 2)
    )
    [found] = read("a.csv", f"Dialog_ID,Type,Actor,Text\n{rows}")
    assert said(found)[:2] == [("speaker", "I say 0"), ("listener", "I say 1")]


def test_a_rating_in_an_annotation_is_no_act():
    turns = [
        {"speaker": "seeker", "annotation": {"feedback": "4"}, "content": "It cracked."},
        {"speaker": "helper", "annotation": {"strategy": "Question"}, "content": "Did it?"},
        {"speaker": "seeker", "annotation": {"feedback": "2"}, "content": "In two."},
        {"speaker": "helper", "annotation": {"strategy": "Advice"}, "content": "Glue it."},
    ]
    assert acts(read("a.json", json.dumps([{"dialog": turns}]))) == ["Question", "Advice"]


def test_a_field_of_the_whole_dialogue_is_no_speaker():
    chats = [{"dialogue": ["Is it on?", "It is.", "Good."], "reply": r} for r in ("Bye.", "Ta.")]
    assert [len(found.turns) for found in read("a.json", json.dumps(chats))] == [3, 3]


def test_a_call_in_one_cell_with_marks_between_its_turns():
    call = "Ana: Is it on?|EOM|Sam: It is|EOM|Ana: Good|EOM|Sam: Bye"
    [found] = read("a.csv", f"text,grade\n{call},7\n")
    assert said(found) == [("Ana", "Is it on?"), ("Sam", "It is"), ("Ana", "Good"), ("Sam", "Bye")]


def test_columns_that_agree_are_suggested_as_acts(caplog):
    caplog.set_level("INFO", "turnlab")
    rows = "A,is it on,qy,sd,qy\nB,it is,ny,ny,ny\nA,good then,ba,bk,bk\nB,bye now,fc,fc,fc\n"
    read("a.csv", f"speaker,text,m1,m2,final\n{rows}")
    assert "add --columns act=final" in caplog.text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "<bo> is it on\n<sam_2> yes\n* kit has quit (Ping timeout)\n<sam_2> it is\n",
            "bo: is it on | sam_2: yes it is",
        ),
        (
            "10:36:18 bo | is it on\n10:36:20 <-- | kit has quit\n10:36:24 sam | yes\n",
            "bo: is it on | sam: yes",
        ),
        (
            " 1  BY MR. LIND:\n 2  Q.  Is it on?\n 3  MS. RUIZ:  Objection.\n 4  A.  Yes.\n"
            f"{'7':>40}\n 1  BY MR. LIND:\n 2  Q.  Why?\n 3  A.  It is cold.\n",
            "Q: Is it on? | MS. RUIZ: Objection. | A: Yes. | Q: Why? | A: It is cold.",
        ),
        (
            "Bo: Two things.\nA. The kiln.\nSam: And?\nBo: The key.\n",
            "Bo: Two things. A. The kiln. | Sam: And? | Bo: The key.",
        ),
        (
            "Mr. Lind. Is it on?\nMs. Ruiz. Ask\nMr. Oduya.\nMr. Lind. No.\n",
            "Mr. Lind: Is it on? | Ms. Ruiz: Ask Mr. Oduya. | Mr. Lind: No.",
        ),
        (
            "POTTER.\nIs it on?\nEnter PORTER\nCOOK.\nYes.\nPOTTER.\nWhy?\nExit\nPORTER.\nHo!\n"
            "COOK.\nHush.\n",
            "POTTER: Is it on? | COOK: Yes. | POTTER: Why? | PORTER: Ho! | COOK: Hush.",
        ),
        (
            "ANA RUIZ: This is an interview for the history of\nkilns.\nSAM: Yes.\nRUIZ: When?\n"
            "[End of Tape 1] [Start of Tape 2]\nSAM: In May.\nRUIZ: Oh.\n",
            "RUIZ: This is an interview for the history of kilns. | SAM: Yes. | RUIZ: When? | "
            "SAM: In May. | RUIZ: Oh.",
        ),
        (
            "Yeah\nit is on\nOkay\nsince noon\nYeah\nat nine hundred\nOkay\ngood\n",
            "unknown: Yeah | unknown: it is on | unknown: Okay | unknown: since noon | unknown: "
            "Yeah | unknown: at nine hundred | unknown: Okay | unknown: good",
        ),
        (
            "[2018-03-05 09:54:08] <bo> one thing: is it on\n[2018-03-05 09:54:25] <sam> bo: yes\n"
            "[2018-03-05 09:55:57] ⇐ kit quit (~kit): Ping timeout\n",
            "bo: one thing: is it on | sam: bo: yes",
        ),
        (
            "14:55:58\t De  bo lind : oui\n14:56:04\t De  sam oduya : non\n",
            "bo lind: oui | sam oduya: non",
        ),
        (" >> Is it on?  >> Yes. It is.\n", "unknown: Is it on? | unknown: Yes. It is."),
        (
            "BO: Hi.\nSAM: Hi.\nBO: Is it on? SAM: Yes. NB: hot.\n*The kiln hums.*\n",
            "BO: Hi. | SAM: Hi. | BO: Is it on? | SAM: Yes. NB: hot.",
        ),
        (
            "- PASS: order.\n- PASS: length.\n[0:01] Bo: On?\n[0:02] Sam: Yes.\n[0:03] Bo: Oh.\n",
            "Bo: On? | Sam: Yes. | Bo: Oh.",
        ),
        ("**Bo:** \\[20:19\\] Is it on?\n**Sam:** Yes.\n", "Bo: Is it on? | Sam: Yes."),
        ("**Bo:** Is it on?<br/>\n**Sam:** Yes.<br/>\n", "Bo: Is it on? | Sam: Yes."),
    ],
)
def test_what_stands_between_turns_is_nobodys_speech(text, expected):
    [found] = read("a.txt", text)
    assert " | ".join(f"{name}: {words}" for name, words in said(found)) == expected


@pytest.mark.parametrize(
    ("text", "template"),
    [
        (
            "".join(
                f"13:5{n}:01 {name[:3].lower()} {text}\n" for n, (name, text) in enumerate(TALK)
            ),
            "{time} {speaker} {text}",
        ),
        (
            "".join(f"[Turn {n // 2}] {name}\n{text}\n" for n, (name, text) in enumerate(TALK)),
            "[Turn {number}] {speaker}",
        ),
    ],
)
def test_a_refusal_suggests_the_layout_that_reads_the_file(text, template):
    with pytest.raises(UserError) as refused:
        read("a.txt", text)
    assert f'--layout "{template}"' in str(refused.value)
    [found] = read("a.txt", text, layout=template)
    assert [turn.text for turn in found.turns] == [words for _, words in TALK]


def test_a_long_transcript_is_recognised_below_a_long_preface():
    preface = "".join(f"The preface goes on for the {n}th line.\n" for n in range(200))
    [found] = read("a.txt", preface + written("{name}  {time}\n{text}\n") * 60)
    assert said(found) == TALK * 60


@pytest.mark.parametrize(
    ("mark", "name"), [("> ", "quoted-questions"), ("### ", "heading-questions")]
)
def test_questions_that_only_their_form_marks_get_a_suggestion(mark, name):
    text = "# Kilns\n" + "".join(f"{mark * words.endswith('?')}{words}\n\n" for _, words in TALK)
    with pytest.raises(UserError, match=f"--layout {name} gives 6 turns of Interviewer and Resp"):
        read("a.txt", text)
    [found] = read("a.txt", text, layout=name)
    assert [turn.text for turn in found.turns] == [words for _, words in TALK]
