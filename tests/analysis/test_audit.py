import json
from collections import Counter
from pathlib import Path

import pytest

import turnlab as api
from coding import audited, check, read_rows, study, write_rows
from samples import helpdesk, load, save
from turnlab.data.datamodule import DialogueDataModule
from turnlab.data.splits import DevUse
from turnlab.errors import UserError
from turnlab.inference.views import input_view, reopened, without_answers
from turnlab.tasks import Task

TRUTH, DRAFTS = study()


def rows(dialogues):
    return sum(len(t.segments) for d in dialogues for t in d.turns if t.is_audited)


def test_the_draw_is_seeded_and_has_about_so_many_rows():
    first = api.audit(DRAFTS, 100)
    assert 85 <= rows(first) <= 115
    assert first == api.audit(DRAFTS, 100)
    assert audited(first).keys() != audited(api.audit(DRAFTS, 100, seed=1)).keys()
    orders = sorted(record.order for record in audited(first).values())
    assert orders == list(range(1, len(orders) + 1))


def test_a_turn_is_drawn_as_often_as_its_record_says_whatever_its_length():
    drafts, drawn, chances = study(2, 10)[1], Counter(), {}
    for seed in range(400):
        records = audited(api.audit(drafts, 8, seed=seed))
        drawn.update(records.keys())
        chances |= {turn: record.chance for turn, record in records.items()}
    assert len(drawn) == 20
    assert all(abs(drawn[turn] / 400 - chance) < 0.075 for turn, chance in chances.items())


def test_a_small_group_gets_more_than_its_share():
    drafts = [d.replace(quality="rare" if n == 0 else "usual") for n, d in enumerate(DRAFTS)]
    assert rows(api.audit(drafts, 100, "Quality")[:1]) >= 15


def test_enlarging_keeps_the_turns_and_their_order_and_raises_their_chance():
    small = api.audit(DRAFTS, 60)
    before, after = audited(small), audited(large := api.audit(check(small, TRUTH), 150))
    assert 130 <= rows(large) <= 170
    assert all(after[t].order == r.order and after[t].chance > r.chance for t, r in before.items())
    assert api.audit(small, 60) == small


@pytest.mark.parametrize(
    "format", ["jsonl", "csv", "tsv", "xlsx", "eaf", "textgrid", "label-studio"]
)
def test_every_format_keeps_the_audit(format):
    def with_hints(turn):
        return turn.replace(segments=[s.replace(next_acts={"x": 0.25}) for s in turn.segments])

    drawn = api.audit([d.replace(turns=list(map(with_hints, d.turns))) for d in DRAFTS[:2]], 20)
    path = Path(
        {"label-studio": "out.json", "eaf": "out", "textgrid": "out"}.get(format, f"out.{format}")
    )
    api.write(drawn, path, format=format, show_audit_drafts=True)
    back = load(path)
    assert [[(t.audit_record, t.segments) for t in d.turns] for d in back] == [
        [(t.audit_record, t.segments) for t in d.turns] for d in drawn
    ]
    assert not any("audit" in name for dialogue in back for name in dialogue.model_extra)


def test_a_column_of_the_users_named_audit_is_kept():
    save("mine.csv", [dialogue.replace(audit="by the bank") for dialogue in DRAFTS[:2]])
    mine = load("mine.csv")
    assert not audited(mine)
    table = read_rows(save("drawn.csv", api.audit(mine, 10)))
    assert {row["input audit"] for row in table} == {"by the bank"}
    assert {row["audit"] for row in table} == {"yes", ""}


def test_a_damaged_record_is_named_with_its_line():
    table = read_rows(save("drawn.csv", api.audit(DRAFTS[:2], 10)))
    table[3]["audit_record"] = table[3]["audit_record"][:-3]
    with pytest.raises(UserError, match=r"drawn\.csv:5: 'audit_record' was changed"):
        load(write_rows("drawn.csv", table))


def test_redrafting_leaves_the_audit_alone_and_no_model_sees_its_record():
    [drawn] = api.audit(DRAFTS[:1], 8)
    cleared = reopened(drawn, [Task.ACTS], labels_too=False, keep_boundaries=False)
    assert [t.segments is not None for t in cleared.turns] == [t.is_audited for t in drawn.turns]
    assert all(turn.audit_record for turn in cleared.turns)
    assert not any(turn.audit_record for turn in input_view(drawn).turns)


def divided(dialogues, dev_use=DevUse.NEVER, **settings):
    data = DialogueDataModule(save("corpus.jsonl", dialogues), **settings)
    data.load([Task.ACTS], dev_use)
    return data.division


def labelled(dialogues):
    return {(d.id, d.turns[position].text) for d in dialogues for position in Task.ACTS.targets(d)}


def is_doubtful(turn):
    return turn.text.split()[3] in ("3", "4")


@pytest.mark.parametrize("dev_use", list(DevUse))
@pytest.mark.parametrize("settings", [{}, {"drafts": True}, {"folds": 2}])
def test_no_part_but_the_test_has_an_audited_turn(dev_use, settings):
    drawn = api.audit(TRUTH[:5] + DRAFTS[5:], 60)
    corpus = check(drawn, TRUTH, lambda turn: turn.is_audited or (turn.draft and is_doubtful(turn)))
    division = divided(corpus, dev_use, **settings)
    for part in division.by_fold.values():
        assert not labelled(part.train + part.dev) & audited(drawn).keys()
    if "folds" not in settings:
        assert labelled(division.partitions[0].test) == audited(drawn).keys()
        shipped = division.final or division.partitions[0]
        assert labelled(shipped.train + shipped.dev) >= labelled(corpus) - audited(drawn).keys()


def test_an_unfinished_audit_tests_up_to_its_first_unchecked_turn():
    drawn = api.audit(TRUTH[:3] + DRAFTS[3:], 100)
    corpus = check(drawn, TRUTH, lambda turn: turn.is_audited and turn.audit_record.order != 41)
    division = divided(corpus)
    first_40 = {turn for turn, record in audited(drawn).items() if record.order <= 40}
    assert labelled(division.partitions[0].test) == first_40
    assert "Continue at number 41" in division.notes[1]


@pytest.mark.parametrize("dev_use", list(DevUse))
def test_picked_rows_are_learned_from_and_never_tested_on(dev_use):
    corpus = TRUTH[:5] + check(DRAFTS[5:], TRUTH[5:], is_doubtful)
    division = divided(corpus, dev_use)
    for part in division.partitions:
        assert labelled(part.test + part.dev) <= labelled(TRUTH[:5])
        assert labelled(part.train) >= labelled(corpus[5:])
    assert not divided(corpus[5:], dev_use).partitions[0].test


@pytest.mark.parametrize("edit", ["rows deleted", "acts emptied", "confidence", "position"])
def test_picked_rows_stay_no_test_however_the_sheet_is_tidied(edit):
    table = read_rows(save("sheet.csv", check(DRAFTS, TRUTH, is_doubtful)))
    if edit == "rows deleted":
        table = [row for row in table if row["checked"] == "yes"]
    for row in table:
        row.pop(edit, None)
        if edit == "acts emptied" and row["checked"] == "no":
            row["act"] = ""
    tidied = load(write_rows("sheet.csv", table))
    assert not divided(tidied).partitions[0].test
    counts = api.count(tidied, "quality")
    assert (counts.basis, counts.differences) == ("checked rows", [])
    assert {(share.low, share.high) for share in counts.shares} == {(0, 100)}
    assert edit == "acts emptied" or not counts.sequences


@pytest.mark.parametrize("lost", [["audit_record"], ["checked", "confidence"]])
def test_an_audit_that_has_lost_a_column_is_refused(lost):
    table = read_rows(save("sheet.csv", api.audit(DRAFTS, 20)))
    write_rows("sheet.csv", [{n: c for n, c in row.items() if n not in lost} for row in table])
    with pytest.raises(UserError, match=f"lost its column '{lost[0]}'"):
        load("sheet.csv")


def test_a_turn_that_is_a_draft_again_gets_a_draw_of_its_own():
    first = api.audit(TRUTH[:10] + DRAFTS[10:], 40)
    again = [d.replace(turns=[t.replace(draft=True) for t in d.turns]) for d in first]
    assert "after the audit was drawn" in api.count(check(again, TRUTH)).notes[1]
    assert any(name == "call-0" for name, _ in audited(api.audit(again, 200)))


def test_picked_utterances_are_no_test_either():
    single = [
        [d.replace(id=f"{d.id}-{n}", turns=[t]) for d in side[:5] for n, t in enumerate(d.turns)]
        for side in (DRAFTS, TRUTH)
    ]
    assert not divided(check(*single, is_doubtful)).partitions[0].test


def test_rows_that_were_labelled_before_any_drafting_are_still_a_test():
    halves = [
        t.replace(turns=t.turns[:9] + d.turns[9:]) for t, d in zip(TRUTH, DRAFTS, strict=True)
    ]
    assert labelled(d for part in divided(halves).partitions for d in part.test) == labelled(halves)


NGT = ("run", "ngt", "--register", "m", "--json", "--data.corpus")


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_rounds_are_scored_promoted_and_reported_on_the_audit(turnlab, store):
    truth = helpdesk()[:40]
    truth = [dialogue.replace(split=None) for dialogue in truth]
    turnlab(*NGT, save("first.jsonl", truth[:3]))
    save("calls.jsonl", truth[:3] + [without_answers(dialogue) for dialogue in truth[3:]])
    drawn = turnlab("predict", "models:/m/1", "calls.jsonl", "--audit", 120, "-o", "drafts.jsonl")
    assert "Sort by audit_order" in drawn.err
    done = check(load("drafts.jsonl"), truth)
    second = turnlab(*NGT, save("second.jsonl", done)).json["metrics"]["test/segdaer"]
    more = check(done[:30], truth, lambda turn: True) + done[30:]
    third = turnlab(*NGT, save("third.jsonl", more)).json["metrics"]["test/segdaer"]
    assert third < second

    # The same score, worked out without the product's own choice of test turns.
    references = [
        true.replace(
            turns=[
                t if d.is_audited else t.replace(segments=None)
                for t, d in zip(true.turns, draft.turns, strict=True)
            ]
        )
        for true, draft in zip(truth, done, strict=True)
    ]
    answers = api.load("models:/m/3").predict(map(without_answers, truth))
    assert api.score(references, answers)["segdaer"] == pytest.approx(third)
    assert api.evaluate("models:/m/3", "third.jsonl")["segdaer"] == pytest.approx(third)

    turnlab("promote", "m", "--version", 2)
    for on in ((), ("--on", "third.jsonl")):
        contest = turnlab("promote", "m", "--version", 3, *on).out
        assert f"{third:.2f} against the champion's {second:.2f}" in contest
        turnlab("promote", "m", "--rollback")
    turnlab("report")
    page = Path("report.html").read_text("utf-8")
    figure = page[page.index("Progress on the audit of") :].split('json">')[1].split("</script>")[0]
    assert json.loads(figure)["data"][0]["y"] == pytest.approx([second, third])


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_a_model_is_not_scored_on_turns_that_it_learned_before_they_were_drawn(turnlab, store):
    small = check(api.audit(DRAFTS, 40), TRUTH, lambda turn: turn.is_audited or is_doubtful(turn))
    turnlab(*NGT, save("small.jsonl", small))
    large = check(api.audit(small, 400), TRUTH)
    tested = labelled(api.load("models:/m/1").evaluation(large).eval_set.references)
    learned = labelled(small) - audited(small).keys()
    assert learned & audited(large).keys()
    assert tested == audited(large).keys() - learned


@pytest.mark.filterwarnings("ignore:::mlflow")
@pytest.mark.parametrize("recipe", [("ngt",), ("auto", "--model.fast", "true")])
def test_picked_rows_alone_give_a_model_but_no_test_score(turnlab, store, recipe):
    save("picked.csv", check(DRAFTS, TRUTH, is_doubtful))
    command = ("run", *recipe, "--data.corpus", "picked.csv", "--register", "m")
    assert "There is no test score. These" in turnlab(*command).out
    result = turnlab(*command, "--again", "--json").json
    assert {name.partition("/")[0] for name in result["metrics"]} == {"dev"}
    turnlab("promote", "m", "--version", 1)
    assert "not a fair test" in turnlab("promote", "m").refusal
    assert "not a fair test" in turnlab("evaluate", "models:/m/1", "picked.csv").err
    assert turnlab("report").status == 0


def test_a_draw_that_cannot_work_is_refused_before_the_model_is_opened(turnlab):
    predict = ("predict", "no-model", save("calls.csv", DRAFTS))
    assert "columns are: dialogue, quality" in turnlab(*predict, "--audit", 50, "--by", "q").refusal
    assert "Draw 80" in turnlab(*predict, "--audit", 50, "--by", "dialogue").refusal
    assert "number of rows" in turnlab(*predict, "--audit", 0).refusal
    assert "needs --audit" in turnlab(*predict, "--by", "quality").refusal
