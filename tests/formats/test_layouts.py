"""Transcripts in shipped layouts and in users' own, their previews, and the advice on a refusal."""

import json
import random
import re
from pathlib import Path

import pytest

import turnlab as api
from samples import load
from turnlab.errors import Unclear, UserError
from turnlab.formats import ReadOptions, pointing
from turnlab.formats.layout import Layout, as_layout, shipped
from turnlab.formats.preview import preview
from turnlab.formats.transcripts.template import compiled

CASES = Path(__file__).parent / "cases"
FERRY = [
    "When did you first take the ferry?",
    "In the spring, with my sister.",
    "How was the crossing?",
    "Rough, but we liked it.",
    "Would you go again?",
    "Yes, next June.",
]
TALK = list(zip(["Ines", "Bram"] * 3, FERRY, strict=True))


def turns(text, name="a.txt", **options):
    Path(name).write_text(text, "utf-8")
    return [turn for found in load(name, ReadOptions(**options)) for turn in found.turns]


def said(found):
    return [(turn.speaker, turn.text) for turn in found]


def written(form="{name}: {text}\n", talk=TALK):
    rows = enumerate(talk)
    return "".join(
        form.format(name=s, text=t, time=f"0:{7 * n + 11}", n=n + 1) for n, (s, t) in rows
    )


def case(name):
    [found] = load(CASES / name)
    return found


@pytest.mark.parametrize("name", shipped())
def test_each_shipped_layout_reads_its_sample(name):
    entry = shipped()[name]
    others = {"questions-and-answers": ("Q", "A"), "hearing": ("The Chairman", "Ms. Oduya")}
    speakers = others.get(name, ("Ana", "Sam"))
    if not entry.is_detected:
        expected = [("Interviewer", "Is it on?"), ("Respondent", "Yes.")]
        assert said(turns(entry.sample, layout=name)) == expected
        return
    exchange = list(zip(speakers, ["Is it on?", "Yes."], strict=True))
    assert said(turns(entry.sample)) in (exchange, exchange * 2)
    found = preview(Path("a.txt"))
    if entry.template:
        assert found.layout.template == entry.template
        assert said(turns(entry.sample, layout=name)) == said(found.turns)
    else:
        assert f"notices of {entry.description}" in found.left_out


@pytest.mark.parametrize(
    ("name", "speakers"),
    [
        ("cover_sheet.docx", "Ines Bram"),
        ("time_after_colon.txt", "Ines Bram"),
        ("interview.pdf", "Ines Bram"),
        ("interview.rtf", "Ines Bram"),
        ("interview.odt", "Ines Bram"),
        ("noscribe.html", "S00 S01"),
        ("title_without_names.docx", "unknown unknown"),
        ("maxqda_numbered_paragraphs.docx", "unknown unknown"),
    ],
)
def test_one_interview_in_many_files(name, speakers):
    assert said(case(name).turns) == list(zip(speakers.split() * 3, FERRY, strict=True))


def test_headings_and_remarks_are_nobodys_speech():
    assert "Supervisor: Professor Lind" in case("cover_sheet.docx").heading
    group = case("focus_group_question_headings.txt").turns
    assert [turn.text for turn in group][2:5] == ["Same here.", "By bike.", "I walk."]
    lesson = [turn.text for turn in case("remarks_between_turns.txt").turns]
    assert lesson == ["Open your books, please.", "Which page?", "Page nine.", "Thanks."]


def test_a_pause_of_conversation_analysis_is_no_time():
    found = case("jefferson_numbered.txt").turns
    assert found[1].text == "[in the spri:ng (0.4) with my sister"
    assert [turn.start_time for turn in found] == [None] * 6


@pytest.mark.parametrize("name", ["noscribe_overlaps.txt", "noscribe_overlaps.vtt"])
def test_an_interjection_goes_to_its_speaker(name):
    found = case(name).turns
    assert said(found[:3]) == [("S00", FERRY[0]), ("S01", "Hm."), ("S00", "Roughly, I mean.")]
    assert (len(found), found[3].start_time) == (13, 8)


@pytest.mark.parametrize(
    ("name", "count", "last", "sent"),
    [
        ("whatsapp_android.txt", 4, "On my way.", "03/04/2021 21:10"),
        ("whatsapp_notices.txt", 5, "Oh well.", "03/04/21 09:10"),
        ("zoom_chat_from.txt", 10, "only in summer", "10:10:05"),
    ],
)
def test_chats_have_times_of_day_and_no_notices(name, count, last, sent):
    found = case(name).turns
    assert (len(found), found[-1].text, found[0].speaker) == (count, last, "Ines Calloway")
    assert (found[0].start_time, found[0].source_rows[0].columns) == (None, {"sent": sent})
    assert not re.search("omitted|added|left|From", str(said(found)))


@pytest.mark.parametrize(
    "stamp",
    [
        "[4/3/21, 9:10:05\u202fPM] ",
        "\u200e[03.04.21, 21:10:05] ",
        "4/3/21, 9:10 p.\xa0m. - ",
        "03/04/2021 21.10 - ",
        "2021-04-03 21:10 - ",
        "2021/4/3 下午9:10 - ",
        "21/8/19, 11:28:51 PM: ",
    ],
)
def test_whatsapp_in_other_locales(stamp):
    lines = [
        f"{stamp}Ferry: \u200eMessages and calls are end-to-end encrypted.",
        f"{stamp}~\u202fInes 🌊: To bring:\nTickets: two\n[the blue ones]\n10:30",
        f'{stamp}Ines changed the subject to "Ferry: June"',
        f"{stamp}\u202a+44 7700 900123\u202c: <Médias omis>\nthe pier",
    ]
    assert said(turns("\n".join(lines))) == [
        ("Ines 🌊", "To bring: Tickets: two [the blue ones] 10:30"),
        ("+44 7700 900123", "the pier"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Interviewer: Ines Calloway\nDate: 4 May\nSetting: A quiet room.\nMood: It rained.\n\n"
        + written(),
        "Preface.\n" * 5 + written() + "\nEnd of interview\nTyped by Tomas.\n",
        written(talk=TALK[:2]) + "Question 2: The boat\n" + written(talk=TALK[2:]),
        written(talk=TALK[:2])
        + "\nOn the Water\n\n"
        + written(talk=TALK[2:])
        + "## Notes\nA pier.",
        written().replace("Bram: Rough", "Bram (laughing): Rough"),
        written().replace("Ines: When", "Ines Calloway: When"),
        written().replace("Ines: When", "Ines Calloway (hereafter Ines): When"),
        written(talk=TALK[:2]) + "Transcriber's note: A door shuts.\n" + written(talk=TALK[2:]),
        written("{n}\t{name}:\t{text}\n"),
        written("{name}\n[00:0{time}] - {text} \n\n"),
    ],
)
def test_what_surrounds_the_talk(text):
    assert said(turns(text)) == TALK


def test_one_who_speaks_once_is_no_field_and_a_slip_no_speech():
    talk = [("Announcer", "This is Harbour Radio."), *TALK, *TALK]
    text = written(talk=talk).replace("Bram: Rough", "Bram; Rough", 1)
    assert said(turns("Date: 4 May\n" + text)) == talk


def test_short_lines_without_punctuation_are_no_cover_sheet():
    talk = [("Interviewer", "你好"), ("P1", "你好"), ("Interviewer", "几点了"), ("P2", "八点")]
    assert said(turns(written(talk=talk))) == talk


def test_a_guest_among_names_that_stand_alone():
    talk = [*TALK[:3], ("Tomas Verhulst", "Sorry, I am late."), *TALK[3:]]
    assert said(turns(written("{name}\n{text}\n\n", talk))) == talk


@pytest.mark.parametrize(
    "text",
    [
        "Early Years:\n" + written("{text}\n") + "Later Years:\n" + written("{text}\n"),
        written().replace("Bram: ", ""),
        written("{name}] {text}\n").lower(),
    ],
)
def test_speakers_who_werent_found_are_no_silent_misreading(text):
    with pytest.raises(Unclear, match="unknown one"):
        turns(text)


def test_speech_that_is_worded_like_a_notice():
    talk = [("Ines", "And then he left the meeting."), ("Bram", "Yes. Bo left the meeting")]
    assert said(turns(written("{name}  {time}\n{text}\n\n", talk))) == talk


def test_a_template_with_line_numbers_takes_them_off_the_other_lines_too():
    path = CASES / "jefferson_numbered.txt"
    assert load(path, ReadOptions(layout="{number} {speaker}: {text}")) == load(path)


def test_stamps_inside_a_turn_are_times():
    first, _ = turns("Ines: [00:00:03] One. [00:01:03] Two.\nBram: Three [inaudible 00:01:09].")
    assert (first.text, [row.start_time for row in first.source_rows]) == ("One. Two.", [3, 63])


FORMS = [
    ("{name} = {text}\n", "{speaker} = {text}"),
    ("{text} ({name})\n", "{text} ({speaker})"),
    ("{name} @ {time}\n{text}\n", "{speaker} @ {time}"),
    ("{name}: {text} <{time}>\n", "{speaker}: {text} <{time}>"),
    ("<{time}|{name}> {text}\n", "<{time}|{speaker}> {text}"),
    ("{name}\n{time}\n{text}\n", r"{speaker}\n{time}\n{text}"),
    ("#{n} {name} said {text}\n", "#{number} {speaker} said {text}"),
]


@pytest.mark.parametrize(("form", "template"), FORMS)
def test_a_template_reads_its_lines(form, template):
    found = turns("Ferry talk\n" + written(form), layout=template)
    assert said(found) == TALK
    assert found[1].start_time == (18 if "{time}" in form else None)


@pytest.mark.parametrize("form", [form for form, _ in FORMS[:3]] + ["{name}. {text}\n"])
def test_advice_works(form):
    talk = [(f"{name} Oduya", text) for name, text in TALK]
    with pytest.raises(Unclear, match="gives 6 turns of Ines Oduya and Bram Oduya") as refusal:
        turns(written(form, talk))
    template = re.search('--layout "(.*?)" gives', str(refusal.value))[1]
    assert said(turns(written(form, talk), layout=template)) == talk
    assert said(turns(written(form, talk), **refusal.value.suggestions[0].options)) == talk


def test_answers_are_never_suggested_as_speakers():
    lines = (f"{word}, it is <{n}:1{n}>\n" for n, word in enumerate(["Yes", "No"] * 4))
    with pytest.raises(Unclear, match="corpus preview") as refusal:
        turns("".join(lines))
    assert not refusal.value.suggestions


def test_a_layout_file_has_roles_and_lines_to_leave_out(turnlab):
    text = "Draft\n> Ready?\nSTART\n" + "".join(
        f"> {question}\n{answer}\n-- page {n} --\n"
        for n, (question, answer) in enumerate(zip(FERRY[::2], FERRY[1::2], strict=True))
    )
    Path("a.log").write_text(text + "Notes\nNone.\n")
    Path("mine.yaml").write_text(
        "template: ['{speaker=Ines}> {text}', '{speaker=No}{text}']\n"
        "skip: ['-- page {number} --', START]\nstart: START\nend: Notes\nroles: {No: user}\n"
    )
    assert turnlab("corpus", "convert", "a.log", "b.jsonl", "--layout", "mine.yaml").status == 0
    [found] = load("b.jsonl")
    assert [turn.text for turn in found.turns] == FERRY
    assert [(turn.speaker, turn.role) for turn in found.turns[:2]] == [
        ("Ines", None),
        ("No", "user"),
    ]


def test_a_layout_holds_columns_and_options_win():
    layout = {"columns": {"text": "b", "speaker": "c"}}
    found = turns("a,b,c\nInes,Hi there,x\n", "a.csv", layout=layout, columns={"speaker": "a"})
    assert said(found) == [("Ines", "Hi there")]


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        ("{spaeker}: {text}", "Did you mean 'speaker'"),
        ("{time} {time} {text}", "twice"),
        ("{speaker} = {text}", "a.txt:1: no line fits"),
        ("{any}" * 101, "at most 500"),
        ("missing.yaml", "no such file"),
        ("bad.yaml", "bad.yaml:1: not valid YAML.*single quotes"),
        ({"templates": "{text}"}, "Did you mean 'template'"),
    ],
)
def test_a_bad_layout_is_refused(layout, message):
    Path("bad.yaml").write_text("template: {speaker}: {text}\n")
    with pytest.raises(UserError, match=message):
        turns(written(), layout=layout)


def test_random_templates_read_back_what_they_wrote_and_pointing_finds_them():
    chance = random.Random(0)
    for _ in range(60):
        fields = ["{speaker}", *chance.sample(["{time}", "{number}"], chance.randint(0, 2))]
        chance.shuffle(fields)
        wrapped = [chance.choice(["[%s]", "<%s>", "%s", "%s", "{{%s}}"]) % f for f in fields]
        signs = [chance.choice([" | ", " = ", " ~ ", " >> ", "\t", " $ "]) for _ in fields]
        template = "".join(map(str.__add__, wrapped, signs)) + "{text}"
        lines = [
            template.format(speaker=name, text=text, time=f"1:{n + 10}", number=n * 7)
            for n, (name, text) in enumerate(TALK)
        ]
        start = lines[0].index("Ines")
        for layout in (template, pointing.mark_turn(Layout(), lines[0], (start, start + 4))):
            found = turns("\n".join(lines), layout=layout)
            assert said(found) == TALK, (template, layout)
            assert found[2].start_time == (72 if "{time}" in template else None), template


@pytest.mark.parametrize(
    "template",
    ["{any}a" * 40 + "{text}b", "{any} " * 40 + "b", "{number}" * 50 + "b", "{text} {speaker} b"],
)
@pytest.mark.parametrize("piece", ["a", " ", "a ", "1", "*"])
def test_no_template_backtracks(template, piece):
    # In quadratic time, this would take hours.
    assert compiled(template).fit([piece * (1_000_000 // 20) + "c"]) is None


def test_pointing_corrects_a_reading():
    lines = [
        "Ines: a cover",
        *written().splitlines(),
        "Page 3 | Harbour",
        "tomas verhulst jr ~ Hi.",
    ]
    Path("a.txt").write_text("\n".join([*lines, "Page 14 | Harbour", "Index", "Ines: 4"]))
    layout = pointing.mark_turn(preview(Path("a.txt")).layout, lines[-1], (0, 17))
    layout = pointing.mark_not_speech(layout, lines[-2])
    layout = pointing.mark_end(pointing.mark_start(layout, lines[1]), "Index")
    stored = json.loads(json.dumps(layout.model_dump(mode="json", exclude_defaults=True)))
    [found] = load("a.txt", ReadOptions(layout=as_layout(stored)))
    assert said(found.turns) == [*TALK, ("tomas verhulst jr", "Hi.")]


def test_the_preview_shows_all_that_was_left_out(turnlab):
    Path("a.txt").write_text("Ferry talk\n" + written() * 9 + "[A gull cries]\n")
    shown = turnlab("corpus", "preview", "a.txt", "--lines", "2")
    assert re.search(r"Bram +In the spring.*1 +headings +Ferry talk.*56 +remarks", shown.out, re.S)
    assert FERRY[2] not in shown.out
    line = api.preview("a.txt").as_json()["lines"][1]
    assert (line["kind"], line["spans"]) == ("turn", {"speaker": (0, 4), "text": (6, 40)})


def test_a_refused_file_has_a_preview(turnlab):
    Path("a.txt").write_text(written("{name} = {text}\n"))
    shown = turnlab("corpus", "preview", "a.txt")
    assert (shown.status, f"Ines = {FERRY[0]}" in shown.out) == (2, True)
    assert '--layout "{speaker} = {text}" gives 6 turns' in shown.err


@pytest.mark.parametrize("mark", ["Page 30, Line 3", "[Page 30]"])
def test_a_heading_above_a_page_mark_is_no_speaker(mark):
    assert said(turns(f"{written()}\nCLOSING ARGUMENTS:\n\n{mark}\n{written()}")) == TALK * 2


@pytest.mark.parametrize("heading", ["", "Summary\n", "Key points:\n", "## In short\n\n"])
@pytest.mark.parametrize("item", ["- {}: {}\n", "* **{}:** {}\n", "1. **{}**: {}\n"])
def test_a_summary_below_talk_without_names_is_no_speech(heading, item):
    words = "The crossing is talked about at some length, and with much warmth."
    items = [item.format(name, words) for name in ("Season", "Company", "Weather", "Plans")]
    text = written("{text}\n") + f"\n{heading}" + "".join(items)
    assert said(turns(text)) == [("unknown", words) for words in FERRY]


def test_talk_may_be_a_list_below_a_preface():
    assert said(turns("We met.\nIt rained.\nWe sat.\n\n" + written("- {name}: {text}\n"))) == TALK


def test_a_role_in_brackets_may_introduce_a_speaker():
    assert said(turns(written().replace("Bram:", "Bram (Student):", 1))) == TALK


@pytest.mark.parametrize(
    "names",
    [
        ["Ines", "Bram (Student)", "Ines", "Bram (Teacher)", "Ines", "Bram"],
        ["Ines", "Bram (Teacher)", "Bram", "Ines", "Bram", "Ines"],
        ["Ines", "Student (Bram)", "Ines", "Student", "Ines", "Student"],
        ["Ines", "Bram", "Ines", "Bram (Teacher)", "Ines", "Bram"],
    ],
)
def test_brackets_may_tell_namesakes_apart(names):
    talk = list(zip(names, FERRY, strict=True))
    assert said(turns(written(talk=talk))) == talk


@pytest.mark.parametrize("form", ["{text}\n", "{name}: {text}\n", "{name}  {time}\n{text}\n\n"])
def test_a_notice_between_asterisks_is_no_speech(form):
    notice = "***COULD NOT UNDERSTAND AUDIO***"
    text = written(form, [*TALK[:3], ("Tomas", notice), *TALK[3:]]) + notice
    assert [turn.text for turn in turns(text)] == FERRY
    assert "NO WAY" in turns(written(form, [*TALK, ("Ines", "***NO WAY***")]))[-1].text


@pytest.mark.parametrize(
    "aside",
    [
        "[Ines shows a picture of the old ferry, which was\nsold in the autumn.]",
        "\nLife on the water\n",
        "THE CROSSING\n",
        "17",
        "**What nobody expected.**",
        "![The pier](pier.png)",
        "| Year | Trips |",
        "Duration: 12 minutes",
        "Later Years:",
    ],
)
def test_a_paragraph_joins_a_turn_only_if_it_is_written_as_speech(aside):
    found = turns(f"{written()}{aside}\n{written()}")
    assert said(found) == TALK * 2
    assert preview(Path("a.txt")).left_out


@pytest.mark.parametrize(
    "more",
    ["\nAnd in July.\n", "  Or so I hope", "\nMy advice: go early.", "\n- Tickets: two\n"],
)
def test_further_speech_stays_in_its_turn(more):
    found = turns(f"{written()}{more}\nThat is all.\n\n{written()}")
    assert said(found)[5] == ("Bram", f"{FERRY[5]} {more.strip()} That is all.")


def test_where_speech_has_no_punctuation_a_bare_line_is_speech():
    text = re.sub(r"[.,?]", "", written()) + "\nOr so I hope\n\nInes: Good\n"
    assert turns(text)[5].text == "Yes next June Or so I hope"


@pytest.mark.parametrize("mark", ["---", "**Notes**", "## Notes", "[End of interview]"])
def test_a_break_below_the_last_turn_ends_the_talk(mark):
    assert said(turns(f"{written()}\n{mark}\n\nThis was typed in May.\n")) == TALK


def test_a_label_that_is_unlike_the_names_is_words():
    text = written("**{name}:** {text}\n\n") + "Second Thought: Maybe July.\n"
    assert turns(text)[-1].text == "Yes, next June. Second Thought: Maybe July."


def test_a_legend_is_no_talk():
    talk = [(name[0], text) for name, text in TALK]
    assert said(turns("I: Ines\nB: Bram Oduya\n" + written(talk=talk))) == talk


def test_a_listener_in_brackets_has_a_turn():
    found = turns("Ines: When?\nBram: In May (Ines: Oh.) or June (note: late).\n")
    assert said(found)[1:] == [
        ("Bram", "In May"),
        ("Ines", "Oh."),
        ("Bram", "or June (note: late)."),
    ]


def test_a_role_in_brackets_may_come_back():
    assert said(turns(written().replace("Bram:", "Bram (Student):", 2))) == TALK


@pytest.mark.parametrize(
    ("title", "layout"), [("Dialogue {}", None), ("Ferry {}", {"title": "Ferry {number}"})]
)
def test_numbered_titles_start_dialogues(title, layout):
    Path("a.txt").write_text("".join(f"{title.format(n)}\nDate: May\n{written()}" for n in (4, 5)))
    found = load("a.txt", ReadOptions(layout=layout))
    assert [(d.id, said(d.turns)) for d in found] == [("a-1", TALK), ("a-2", TALK)]
    assert found[1].heading == title.format(5)


def test_a_title_on_every_page_starts_no_dialogue():
    assert said(turns(f"Interview 4\n{written()}" * 2)) == TALK * 2
    assert len(load("a.txt")) == 1


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.srt", "00:0{time},000 --> 00:0{time},900\n{name}: {text}\n\n"),
        ("a.txt", "03/04/21, 21:10 - {name}: {text}\n"),
    ],
)
def test_subtitles_and_chats_lose_a_notice_between_asterisks(name, form):
    talk = [*TALK[:3], ("Tomas", "***NO AUDIO***"), *TALK[3:]]
    assert said(turns(written(form, talk), name)) == TALK


def exchanges(form):
    return "".join(form.format(*pair) for pair in zip(FERRY[::2], FERRY[1::2], strict=True))


@pytest.mark.parametrize(
    "text",
    [
        exchanges("**{}**\n\n{}\n\n"),
        exchanges("**{}**\n\n**Bram:** {}\n\n"),
        exchanges("Ines: {}\n\n{}\n\n"),
        written("Line {n} {name}: {text}\n"),
        written("{name[0]}{n}: {text}\n"),
        written("{name} Oduya {text}\n"),
        written().replace("Bram: ", "Q "),
        written("{time}{text}\n"),
        written("{name}: =={n}== {text}\n"),
        written("10:0{n}:00 Da {name} Oduya a Tutti: {text}\n"),
        written("{text}\n") + "Summary: A ferry.\nSummary: A trip.\n",
    ],
)
def test_a_reading_without_evidence_is_refused_with_a_layout_that_works(text):
    with pytest.raises(Unclear) as refusal:
        turns(text)
    found = turns(text, **refusal.value.suggestions[0].options)
    assert [turn.text for turn in found] == FERRY


def test_a_chat_is_refused_if_its_dates_change_their_form():
    text = written("03/04/21, 21:10 - {name}: {text}\n") + written("Sa 3.4.21 21.10 - {name}: Hi\n")
    with pytest.raises(Unclear, match="another form of date"):
        turns(text)
