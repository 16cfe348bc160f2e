import sqlite3
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import turnlab as api
from coding import audited, check, read_rows, study
from samples import dialogue, helpdesk, load, marked, save, turn
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.work.records import WorkSegment
from turnlab.inference.views import without_answers
from turnlab.labelling import audits, finding, progress, scheme
from turnlab.labelling.learner import Learner
from turnlab.labelling.scheme import ActEdit
from turnlab.labelling.work import Conflict, Edit
from work_files import prepare

RAW = dialogue("No, I am in Lyon.", "Thank you.", "Goodbye 😀 now.")
TRUTH, DRAFTS = study(6, 10)


def act(work, name):
    known = {act["name"]: act["id"] for act in scheme.acts(work)}
    return known.get(name) or scheme.put_act(work, ActEdit(name=name))


def edit(work, position, labels, call=1, **fields):
    """`"No, =reject|I am in Lyon.=answer"` checks two segments, and `=` alone leaves one open."""
    shown = work.call(call)["turns"][position]
    pairs = (part.split("=") for part in labels.split("|"))
    segments = [
        {"text": text, "act": act(work, name) if name else None, "checked": bool(name), **fields}
        for text, name in pairs
    ]
    return Edit(turn=shown["id"], version=shown["version"], segments=segments)


def label(work, *arguments, **fields):
    work.save([edit(work, *arguments, **fields)])


def label_as(work, call, truth):
    for position, true in enumerate(truth.turns):
        ends = [*(segment.start for segment in true.segments[1:]), len(true.text)]
        parts = (
            f"{true.text[s.start : end]}={s.act}"
            for s, end in zip(true.segments, ends, strict=True)
        )
        label(work, position, "|".join(parts), call=call)


def stored(coder=None):
    return load("calls.turnlab", ReadOptions(columns={"coder": coder} if coder else {}))


def test_labels_drafts_and_an_audit_come_out_as_they_went_in(opened):
    given = [*helpdesk()[:2], *check(api.audit(DRAFTS, 20), TRUTH), RAW]
    opened(given)
    for before, after in zip(given, stored(), strict=True):
        ignored = {"turns": {"__all__": {"coder"}}}
        assert after.model_dump(exclude=ignored) == before.model_dump(exclude=ignored)
    assert api.count("calls.turnlab").shares == api.count(given).shares


def test_an_edit_is_read_by_every_command_with_its_coder(opened, turnlab):
    work = opened([RAW])
    label(work, 0, "No, =reject|I am in Lyon.=answer")
    label(work, 2, "Goodbye 😀 =bye|now.=", flagged=True)
    first, second, third, rest = stored()[0].turns
    assert (marked(first), first.model_extra) == (
        "No,=reject | I am in Lyon.=answer",
        {"coder": "Ana"},
    )
    assert (second.segments, marked(third), rest.text) == (None, "Goodbye 😀=bye", "now.")
    assert turnlab("corpus", "convert", "calls.turnlab", "out.csv").status == 0
    assert [(row["coder"], row["flagged"]) for row in read_rows("out.csv")][2:4] == [
        ("", ""),
        ("Ana", "yes"),
    ]
    assert len(turnlab("count", "calls.turnlab", "--json").json["shares"]) == 3


def test_a_stale_edit_is_refused_whole_and_a_repeated_one_is_harmless(opened):
    work = opened([RAW])
    mine, other_tabs, thanks = (
        edit(work, 0, "No, I am in Lyon.=answer"),
        edit(work, 0, "No, I am in Lyon.=reject"),
        edit(work, 1, "Thank you.=thank"),
    )
    assert work.save([mine]) == work.save([mine])
    with pytest.raises(Conflict, match="another tab"):
        work.save([thanks, other_tabs])
    assert list(stored()[0].acts()) == ["answer"]


def test_a_full_disk_loses_no_saved_edit(opened):
    work = opened([RAW])
    label(work, 1, "Thank you.=thank")
    long = edit(work, 0, f"{'No. ' * 20_000}=reject")
    work._run(f"pragma max_page_count = {work._value('pragma page_count')}")
    with pytest.raises(sqlite3.OperationalError, match="full"):
        work.save([long])
    assert (list(stored()[0].acts()), stored()[0].turns[0].text) == (["thank"], "No, I am in Lyon.")


def test_new_files_are_added_and_changed_ones_are_not(opened):
    label(opened([RAW]), 1, "Thank you.=thank")
    opened([dialogue("Something else."), dialogue("Hello.", id="new")])
    assert [(d.id, list(d.acts())) for d in stored()] == [("d", ["thank"]), ("new", [])]


def test_coders_do_not_see_each_other_and_agree_compares_them(opened, turnlab):
    ana, bo = opened([RAW]), opened(coder="Bo")
    label(ana, 0, "No, =reject|I am in Lyon.=answer")
    label(ana, 1, "Thank you.=thank")
    label(ana, 2, "Goodbye 😀 now.=bye")
    assert not any("act" in s for shown in bo.call(1)["turns"] for s in shown["segments"])
    label(bo, 0, "No, =answer|I am in Lyon.=answer")
    label(bo, 1, "Thank you.=thank")
    found = turnlab("agree", "calls.turnlab", "--json").json
    assert (found["coders"], found["rows"], round(found["agreement"])) == (["Ana", "Bo"], 3, 67)
    tied, shared, alone = stored()[0].turns
    assert (marked(tied), tied.disputed) == ("No,=reject | I am in Lyon.=answer", "yes")
    assert (tied.draft, shared.draft, shared.coder, alone.coder) == (False, False, "Ana, Bo", "Ana")
    assert list(stored("Bo")[0].acts()) == ["answer", "answer", "thank"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("ab 😀,", max_size=12).filter(str.strip))
def test_a_mended_text_reaches_all_coders_and_keeps_their_segments_sound(opened, text):
    ana, bo = opened([RAW]), opened(coder="Bo")
    label(bo, 0, "No, =reject|I am in Lyon.=answer")
    label(ana, 0, f"{text}=other")
    for coder in ("Ana", "Bo"):
        mended = stored(coder)[0].turns[0]
        assert mended.check_spans().text == text


def test_a_mended_word_and_speaker(opened):
    ana, bo = (
        opened([dialogue(turn("No, I am in Lion."), turn("Ah.", "B", role="system"))]),
        opened(coder="Bo"),
    )
    label(bo, 0, "No, =reject|I am in Lion.=answer")
    mend = edit(ana, 0, "No no, I am =reject|in Lyon.=answer")
    mend.segments[1].speaker = "B"
    ana.save([mend])
    assert marked(stored("Bo")[0].turns[0]) == "No no,=reject | I am in Lyon.=answer"
    assert [(t.speaker, t.role, t.text) for t in stored("Ana")[0].turns[:2]] == [
        ("A", None, "No no, I am"),
        ("B", "system", "in Lyon."),
    ]


def test_acts_are_renamed_merged_limited_and_removed_without_losing_a_label(opened):
    work = opened([TRUTH[0], DRAFTS[1]])
    ask, tell, neutral = (act(work, name) for name in ("ask", "tell", "neutral"))
    before = work.act_uses()
    scheme.put_act(work, ActEdit(id=ask, name="question"))
    scheme.merge(work, tell, ask)
    assert list(stored()[0].acts()).count("question") == before[ask] + before[tell]
    with pytest.raises(UserError, match="merge them"):
        scheme.put_act(work, ActEdit(name=" Question"))
    with pytest.raises(UserError, match="Merge it"):
        scheme.remove(work, ask)
    scheme.put_act(work, ActEdit(id=neutral, name="neutral", roles=["doctor"]))
    assert ["neutral" in call.acts() for call in stored()] == [True, False]
    act(work, "spare")
    scheme.remove(work, None)
    assert {act["id"] for act in scheme.acts(work)} == work.act_uses(by_all_coders=True).keys()


def test_search_finds_all_by_words_or_act(opened):
    truth = study(12, 20)[0]
    work, found, after = opened(truth), [], 0
    while after is not None:
        page, after = finding.search(work, finding.Query(words="PART", act=act(work, "ask")), after)
        found += page
    assert len(found) == sum(act == "ask" for call in truth for act in call.acts())
    [place], _ = finding.search(work, finding.Query(words="call  11 19 0.", only="checked"))
    assert (place.call, place.text.strip()) == (12, "Call 11 turn 19 part 0.")
    assert finding.search(work, finding.Query(words="%")) == finding.search(
        work, finding.Query(only="flagged")
    )


def test_an_audit_is_asked_in_order_and_shows_no_draft_anywhere(opened):
    work = opened(DRAFTS)
    audits.draw(work, 30, "quality")
    hidden = {
        t["id"]: t for n in work.dialogue_numbers() for t in work.call(n)["turns"] if t["audit"]
    }
    assert len(hidden) == len(audited(stored())) > 15
    assert all([*segment] == ["text"] for shown in hidden.values() for segment in shown["segments"])
    assert [hidden[place.turn]["audit"] for place in finding.queue(work, "audit", 5)] == [
        1,
        2,
        3,
        4,
        5,
    ]
    offered = [*finding.queue(work, "doubtful", 99), *finding.queue(work, "random", 99)]
    offered += finding.search(work, finding.Query(act=act(work, "ask")))[0]
    assert len(offered) > 80
    assert not {place.turn for place in offered} & hidden.keys()
    with pytest.raises(UserError, match="3 turns have no draft"):
        audits.draw(opened([RAW]), 30, None)


def test_the_queue_is_doubtful_and_varied(opened):
    def drafted(line, confidence):
        made = turn(line)
        return made.replace(draft=True, segments=[made.segments[0].replace(confidence=confidence)])

    lines = {"Hm.=a": 0.1, "hm.=a": 0.15, "Well.=a": 0.2, "Right.=b": 0.3, "Sure.=b": 0.9}
    work = opened([dialogue(*map(drafted, lines, lines.values()))])
    texts = [place.text for place in finding.queue(work, "doubtful")]
    assert texts == ["Hm.", "Right.", "Well.", "Sure.", "hm."]


def settled(learner):
    while learner.step():
        pass


def test_the_learner_drafts_from_nothing_spares_labels_and_measures_on_the_audit(opened):
    truth = [call.replace(split=None) for call in helpdesk()[:16]]
    work = opened(map(without_answers, truth))
    learner = Learner(work, None)
    assert not (learner.step() and learner.step() and learner.step())
    for number in range(4):
        label_as(work, number + 1, truth[number])
    label(work, 0, f"{truth[4].turns[0].text}=odd", call=5)
    settled(learner)
    after = stored()
    assert [list(call.acts()) for call in after[:4]] == [list(call.acts()) for call in truth[:4]]
    assert (after[4].turns[0].label, after[4].turns[0].draft) == ("odd", False)
    assert all(turn.draft for turn in after[5].turns)
    assert api.score(truth[5:], after[5:])["der"] < 50

    audits.draw(work, 60, None)
    for number, call in enumerate(stored()):
        if any(turn.is_audited for turn in call.turns):
            label_as(work, number + 1, truth[number])
    settled(learner)
    curve = learner.state["curve"]
    outside = sum(
        len(t.segments) for c in stored() for t in c.turns if not (t.draft or t.is_audited)
    )
    assert learner.state["learned_from"] == curve["points"][-1]["labels"] == outside
    assert curve["points"][0]["right"] < curve["points"][-1]["right"]


@pytest.mark.parametrize(
    ("scores", "said"), [((60, 70), "still help"), ((70, 70.5), "stopped helping")]
)
def test_the_verdict_on_more_labels(scores, said):
    points = [{"labels": n, "right": right} for n, right in zip((200, 400), scores, strict=True)]
    assert said in progress.verdict({"rows": 200, "points": points})
    assert "stopped" not in progress.verdict({"rows": 40, "points": points})


def test_the_first_model_drafts_until_the_learner_labels_better(opened):
    truth = [call.replace(split=None) for call in helpdesk()[:6]]
    work = opened(map(without_answers, truth), model=None)
    scheme.put_act(work, ActEdit(id=act(work, "greeting"), name="hello"))
    settled(learner := Learner(work, api.load("acts-en")))
    assert "hello" in stored()[5].acts()
    label_as(work, 1, truth[0].replace(turns=truth[0].turns[:5]))
    settled(learner)
    assert "learned_from" not in learner.state
    for number in range(4):
        label_as(work, number + 1, truth[number])
    settled(learner)
    assert {*stored()[5].acts()} <= {act for call in truth for act in call.acts()}


def test_a_work_file_names_no_model_to_run(opened):
    work = opened([RAW])
    work.set_setting("model", "someones.Code")
    assert prepare(work, []) is None


def test_other_files_and_later_versions_are_refused(opened, turnlab):
    opened([RAW])._run("pragma user_version = 3")
    assert "format version 3" in turnlab("count", "calls.turnlab").refusal
    Path("notes.turnlab").write_text("Not a database, though long enough to be looked at." * 9)
    assert "can't be opened as a work file" in turnlab("label", "notes.turnlab").refusal
    assert (
        "must end in .turnlab" in turnlab("label", save("a.csv", [RAW]), "--work", "a.csv").refusal
    )


@pytest.mark.parametrize("coder", ["Ana", "Dee"])
def test_the_coders_of_a_sheet_keep_their_own_labels(opened, turnlab, coder):
    Path("sheet.csv").write_text(
        "speaker,text,Coder Ana,Coder Bo,Coder Cy\n"
        "A,Hello there.,a,b,b\nB,Good day.,a,a,a\nA,Bye now.,a,b,c\n"
    )
    columns = ReadOptions(columns={"act": "Coder Ana+Coder Bo+Coder Cy"})
    opened(load("sheet.csv", columns), coder=f"Coder {coder}")
    assert list(stored("Coder Ana")[0].acts()) == ["a", "a", "a"]
    in_work, in_sheet = api.agree("calls.turnlab"), api.agree(load("sheet.csv", columns))
    assert (in_work.coders, in_work.kappa) == (in_sheet.coders, in_sheet.kappa)


def test_a_later_start_takes_roles_and_inserted_utterances(opened):
    def utterances(*texts):
        return [dialogue(text, id=f"list-{n}") for n, text in enumerate(texts, start=1)]

    opened([RAW, *utterances("Rain?", "Sun?")])
    with_roles = RAW.replace(turns=[t.replace(role=t.speaker.lower()) for t in RAW.turns])
    work = opened([with_roles, *utterances("Snow?", "Rain?", "Sun?")])
    assert [call.turns[0].text for call in stored()[1:]] == ["Rain?", "Sun?", "Snow?"]
    assert [shown["role"] for shown in work.call(1)["turns"]] == ["a", "b", "a"]
    assert stored()[0].turns[1].role == "b"


def accept_all(work, call):
    for shown in work.call(call)["turns"]:
        segments = [segment | {"checked": True} for segment in shown["segments"]]
        work.save([Edit(turn=shown["id"], version=shown["version"], segments=segments)])


def test_only_labels_whose_draft_was_never_shown_count_as_agreement(opened):
    """The drafts have no confidences, so only the work's own record tells."""
    ana, bo = opened(map(without_answers, TRUTH)), opened(coder="Bo")
    for work in (ana, bo):
        for number in range(1, 61):
            text = work.turn(number).turn.text
            work.put_drafts(number, [WorkSegment(text=text, act=act(work, "ask"))])
        accept_all(work, 1)
    assert api.agree("calls.turnlab").kappa is None
    ana.call(2)
    seen = {place.turn for place in finding.search(bo, finding.Query(words="5"))[0]}
    for work in (ana, bo):
        work.set_blind(True)
        assert not any("act" in s for shown in work.call(4)["turns"] for s in shown["segments"])
        assert not any(
            place.act for place in finding.search(work, finding.Query(words="Call 4"), 30)[0]
        )
        assert not any(place.act for place in finding.queue(work, "doubtful"))
        for number in range(4):
            label_as(work, number + 1, TRUTH[number])
    ana.set_blind(False)
    accept_all(ana, 4)
    turns = enumerate([*TRUTH[2].turns, *TRUTH[3].turns], start=21)
    blind = sum(len(turn.segments) for number, turn in turns if number not in seen)
    assert {26, 36} <= seen
    found = api.agree("calls.turnlab")
    assert (found.rows, found.kappa) == (blind, 1)
    for coder in ("Ana", "Bo"):
        save(f"{coder}.csv", stored(coder))
    assert api.agree("Ana.csv", "Bo.csv").rows == blind


def test_an_audit_on_the_page_is_blind_and_an_export_hides_the_rest_of_it(opened):
    work = opened(DRAFTS)
    work.call(1)
    audits.draw(work, 30, None)
    label_as(work, 1, TRUTH[0])
    first, *others = load(save("export.csv", stored()))
    assert [not any(t.drafts_shown()) for t in first.turns] == [t.is_audited for t in first.turns]
    assert all((t.label is None) == t.is_audited for call in others for t in call.turns)
    audits.draw(opened(load("export.csv")), 40, None)
