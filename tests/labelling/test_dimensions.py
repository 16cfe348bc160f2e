"""Works whose segments have codes in dimensions, and codebooks that change under their labels."""

import base64
from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import turnlab as api
from clinic import CODEBOOK, calls, coded, codes_in
from coding import study
from samples import dialogue, load, turn
from turnlab.codebook import Code, Codebook
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.formats.work.reading import read_codebook
from turnlab.formats.work.records import WorkSegment
from turnlab.inference.views import without_answers
from turnlab.labelling import audits, finding, first_model, scheme
from turnlab.labelling.adopting import Names, allow, import_codebook
from turnlab.labelling.learner import Learner, fit_fast
from turnlab.labelling.opening import codebook_for_input
from turnlab.labelling.scheme import ActEdit, DimensionEdit
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Conflict, Edit
from turnlab_dashboards.label.server import make_app

RAW = dialogue(coded("How is the pain?"), coded("It keeps me awake.", "patient"))
WORK = "calls.turnlab"


def numbered(work, **codes):
    names = Names(work)
    return {names.dimension(d): [names.code(d, c) for c in cs.split()] for d, cs in codes.items()}


def give(work, position, call=1, **codes):
    """Code some dimensions of a turn's only segment, as the page does."""
    shown = work.call(call)["turns"][position]
    [segment] = shown["segments"]
    segment["codes"] = segment.get("codes", {}) | numbered(work, **codes)
    work.save([Edit(turn=shown["id"], version=shown["version"], segments=[segment])])


def edited(codebook, **by_code):
    """A codebook with other values for some codes, and without those that are given None."""
    kept = [code for code in codebook.codes if by_code.get(code.code, {}) is not None]
    return Codebook(code.model_copy(update=by_code.get(code.code, {})) for code in kept)


@pytest.mark.parametrize("codebook", [CODEBOOK, None])
def test_labels_drafts_and_an_audit_come_out_as_they_went_in(opened, codebook):
    partly = dialogue(coded("Well.", move="tell"), coded("Hm.", "patient", topic="", form=""))
    completing = coded("Why?", draft=True, move="ask", form="open", topic="work")
    [segment] = completing.segments
    del segment.probabilities["move"]
    completing = completing.replace(segments=[segment.replace(checked_codes={"move": ["ask"]})])
    given = [*api.audit(calls(3, draft=True), 8), partly, dialogue(completing, id="e")]
    opened(given, codebook=codebook)
    ignored = {"turns": {"__all__": {"coder"}}}
    assert [d.model_dump(exclude=ignored) for d in load(WORK)] == [
        d.model_dump(exclude=ignored) for d in given
    ]
    takes = {name: d.takes for name, d in read_codebook(Path(WORK)).dimensions.items()}
    assert takes == {"move": "one", "form": "optional", "topic": "several"}


def test_no_code_applies_is_kept_apart_from_not_yet_coded(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 0, move="ask", topic="")
    give(work, 1, move="tell", topic="pain sleep")
    assert codes_in(load(WORK)) == [
        {"move": ["ask"], "topic": []},
        {"form": [], "move": ["tell"], "topic": ["pain", "sleep"]},
    ]
    assert (work.label_totals(), work.count_partly_coded()) == ((1, 1), 1)
    assert [
        place.turn for place in finding.search(work, finding.Query(only="partly_coded"))[0]
    ] == [1]
    for wrong in ("", "ask tell"):
        with pytest.raises(Conflict, match="takes one code"):
            give(work, 0, move=wrong)
    give(work, 0, form="")
    assert (work.label_totals(), work.count_partly_coded()) == ((2, 2), 0)


def test_a_draft_completes_a_partly_coded_segment_but_not_in_an_audit_or_blind(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 0, move="tell")
    draft = numbered(work, move="ask", form="open", topic="pain")
    work.put_drafts(1, [WorkSegment(text=RAW.turns[0].text, draft=draft, confidence=0.4)])
    first = load(WORK)[0].turns[0]
    assert (first.draft, first.segments[0].checked_codes) == (True, {"move": ["tell"]})
    assert first.segments[0].codes == {"form": ["open"], "move": ["tell"], "topic": ["pain"]}
    assert [place.turn for place in finding.queue(work, "doubtful")] == [1]
    work.set_blind(True)
    assert work.call(1)["turns"][0]["segments"][0].keys() == {"text", "codes"}


def test_one_audit_serves_all_dimensions_and_a_turn_is_done_only_with_all(opened):
    truth, work = calls(4), opened(calls(4, draft=True), codebook=CODEBOOK)
    audits.draw(work, 12, None)
    places = finding.queue(work, "audit", 99)
    assert (len(places), {bool(place.draft) for place in places}) == (12, {False})
    for names, done in ((["move"], 0), (["form", "topic"], 12)):
        for place in places:
            true = truth[place.call - 1].turns[position := (place.turn - 1) % 10].segments[0].codes
            give(work, position, place.call, **{name: " ".join(true[name]) for name in names})
        assert work.audit_totals() == (12, done)
    counted, exact = api.count(WORK), api.count(truth, codebook=CODEBOOK)
    assert counted.basis == "audit"
    found, expected = (
        {(s.role, s.dimension, s.act): s.share for s in c.shares} for c in (counted, exact)
    )
    assert found == pytest.approx(expected)  # The drafts are right, so the audit changes nothing.


def test_the_learner_drafts_all_dimensions_from_partly_coded_segments(opened):
    truth = calls(12)
    work = opened(map(without_answers, truth), codebook=CODEBOOK, given_segments=True)

    def code(call, names):
        for position, true in enumerate(codes_in([truth[call - 1]])):
            give(work, position, call, **{name: " ".join(true[name]) for name in names})

    for call in range(1, 7):
        code(call, ["move", "form"] if call % 2 else ["topic"])
    learner = Learner(work, None)
    while learner.step():
        pass
    drafted = load(WORK)
    assert work.count_partly_coded() == 60
    assert [d.turns[0].segments[0].checked_codes.keys() for d in drafted[:2]] == [
        {"move", "form"},
        {"topic"},
    ]
    pairs = list(zip(codes_in(drafted), codes_in(truth), strict=True))
    assert sum(found == true for found, true in pairs) > 0.8 * len(pairs)
    assert not any(found["form"] for found, _ in pairs[1::2])  # Only a doctor can have those.

    audits.draw(work, 40, None)
    for place in finding.queue(work, "audit", 99):
        true = codes_in(truth)[place.turn - 1]
        give(work, (place.turn - 1) % 10, place.call, **{n: " ".join(true[n]) for n in true})
    while learner.step():
        pass
    last = learner.state["curve"]["points"][-1]
    assert last["labels"] == len(work.labels_outside_audit()) < 60
    assert last["right"] > 80
    assert last["by_act"][str(Names(work).code("topic", "pain"))]["f1"] > 80


def test_a_role_without_codes_needs_no_coding(opened):
    only = Codebook(code for code in CODEBOOK.codes if code.dimension == "form")
    drafts = [coded("Why?", draft=True, form="open"), coded("So.", "patient", True, form="")]
    work = opened([dialogue(*drafts, coded("Yes.", "patient"))], codebook=only)
    assert [place.turn for place in finding.queue(work, "random")] == [1]
    audits.draw(work, 9, None)
    assert work.audit_totals() == (1, 0)
    give(work, 0, form="closed")
    assert [(call["done"], call["turns"]) for call in work.progress_by_dialogue([1])] == [(3, 3)]
    assert [(s.act, s.share) for s in api.count(WORK).shares if s.share] == [("closed", 100)]


def test_coders_vote_in_each_dimension(opened):
    ana, bo, cy = (opened([RAW], coder, codebook=CODEBOOK) for coder in ("Ana", "Bo", "Cy"))
    give(ana, 0, move="ask", form="open", topic="pain sleep")
    give(bo, 0, move="tell", form="open", topic="pain work")
    give(cy, 0, move="ask", form="", topic="sleep pain")
    give(ana, 1, move="ask", topic="")
    give(bo, 1, move="tell", topic="")
    agreed, tied = load(WORK)[0].turns
    assert agreed.segments[0].codes == {
        "form": ["open"],
        "move": ["ask"],
        "topic": ["pain", "sleep"],
    }
    assert (agreed.draft, tied.draft) == (False, False)
    assert (tied.segments[0].codes["move"], tied.disputed) == (["ask"], "yes")
    assert codes_in(load(WORK, ReadOptions(columns={"coder": "Cy"})))[1] is None


def test_agree_compares_blind_coders_also_where_they_have_coded_one_dimension(opened):
    truth = calls(1)
    for coder, flipped in (("Ana", ()), ("Bo", (0, 1))):
        work = opened(map(without_answers, truth), coder, codebook=CODEBOOK)
        work.set_blind(True)
        for position, (true, said) in enumerate(zip(codes_in(truth), truth[0].turns, strict=True)):
            draft = numbered(work, move="ask", topic="pain")
            work.put_drafts(
                position + 1, [WorkSegment(text=said.text, draft=draft, confidence=0.4)]
            )
            is_ask = (true["move"] == ["ask"]) != (position in flipped)
            give(work, position, move="ask" if is_ask else "tell")
    found = api.agree(WORK)
    assert (found.rows, found.agreement) == (10, pytest.approx(80))


@pytest.mark.parametrize("given", [RAW, dialogue(turn("Why?=ask"))])
def test_a_work_without_a_codebook_can_take_several_acts(opened, given):
    allow(work := opened([given]), "several")
    scheme.put_act(work, ActEdit(name="praise"))
    assert [(d.name, d.takes) for d in work.codebook().dimensions.values()] == [("act", "several")]


def test_a_first_model_drafts_only_the_codes_that_the_codebook_has(opened):
    with pytest.raises(UserError, match="none of the codes"):
        opened([RAW], model="acts-en", codebook=CODEBOOK)
    own = CODEBOOK | Codebook([Code(code="setQuestion"), Code(code="other")])
    work = opened(model="acts-en", codebook=own)
    Learner(work, api.load("acts-en")).draft([1])
    assert (work.codebook(), codes_in(load(WORK))[0]) == (own, {"act": ["setQuestion"]})


def test_a_first_model_with_dimensions_brings_them_and_drafts_under_new_names(opened, monkeypatch):
    truth, model = calls(1), fit_fast(calls(6), CODEBOOK)
    monkeypatch.setattr(first_model, "open_model", lambda *arguments: model)
    work = opened(map(without_answers, truth), model="mine")
    assert work.codebook() == CODEBOOK
    scheme.put_dimension(work, DimensionEdit(id=1, name="function", takes="one"))
    give(work, 0, topic="fear")
    Learner(work, model).draft([1])
    drafted = codes_in(load(WORK))
    assert [codes["function"] for codes in drafted] == [codes["move"] for codes in codes_in(truth)]
    assert drafted[0]["topic"] == ["fear"]


def test_codes_and_dimensions_are_renamed_and_merged_without_losing_a_label(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 1, move="tell", topic="pain sleep work")
    [(topic, [pain, sleep, job])] = numbered(work, topic="pain sleep work").items()
    [(_, [ask])] = numbered(work, move="ask").items()
    scheme.put_act(work, ActEdit(id=job, name="work", parent="Pain"))
    scheme.put_act(work, ActEdit(id=pain, name="ache"))
    assert [p.turn for p in finding.search(work, finding.Query(act=pain, only="checked"))[0]] == [2]
    scheme.merge(work, sleep, pain)
    scheme.put_dimension(work, DimensionEdit(id=topic, name="theme", takes="several"))
    before = codes_in(load(WORK)), work.codebook()
    assert before[0][1] == {"form": [], "move": ["tell"], "theme": ["ache", "work"]}
    assert (before[1]["work"].parent, before[1]["work"].key) == ("ache", "+")
    for change, reason in [
        (lambda: scheme.merge(work, pain, ask), "one dimension"),
        (lambda: scheme.remove(work, pain), "Merge it"),
        (lambda: scheme.put_act(work, ActEdit(id=pain, name="ache", dimension=1)), "can't move"),
        (lambda: scheme.put_act(work, ActEdit(id=pain, name="ache", parent="work")), "itself"),
        (lambda: scheme.put_act(work, ActEdit(name="a; b")), "semicolon"),
        (lambda: scheme.put_act(work, ActEdit(name="greet", key="Q")), "key of 'ask'"),
        (
            lambda: scheme.put_dimension(work, DimensionEdit(id=topic, name="t", takes="one")),
            "gave 2",
        ),
        (lambda: scheme.put_dimension(work, DimensionEdit(name="Move", takes="one")), "already"),
    ]:
        with pytest.raises(UserError, match=reason):
            change()
    assert (codes_in(load(WORK)), work.codebook()) == before


def test_a_work_with_one_act_gains_a_dimension_and_loses_it_again(opened):
    truth, drafts = study(2, 4)
    work = opened([truth[0], *api.audit(drafts[1:], 2)])
    before, totals = load(WORK), work.label_totals()
    scheme.put_dimension(work, DimensionEdit(name="tone", takes="optional", codes=["warm"]))
    after = load(WORK)
    assert codes_in(after) == [{"act": [act]} for call in before for act in call.acts()]
    assert [t.draft for d in after for t in d.turns] == [t.draft for d in before for t in d.turns]
    assert (work.label_totals(), work.count_partly_coded()) == ((0, 0), totals[0])
    with pytest.raises(UserError, match="no draft in the dimension 'tone'"):
        audits.draw(work, 9, None)
    scheme.remove(work, Names(work).code("tone", "warm"))
    assert (load(WORK), work.label_totals()) == (before, totals)


def test_a_wider_role_leaves_its_segments_not_yet_coded(opened):
    work = opened(calls(1, 2), codebook=CODEBOOK)
    scheme.put_act(work, ActEdit(id=Names(work).code("form", "open"), name="open", roles=[]))
    assert ["form" in codes for codes in codes_in(load(WORK))] == [True, False]
    assert work.count_partly_coded() == 1


def test_a_changed_codebook_file_brings_its_changes_and_undoes_none_of_the_page(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 0, move="ask", form="open", topic="pain")
    scheme.put_act(work, ActEdit(id=Names(work).code("move", "ask"), name="query", key="y"))
    scheme.remove(work, Names(work).code("topic", "fear"))
    on_page = work.codebook()
    assert opened(codebook=CODEBOOK).codebook() == on_page
    with pytest.raises(UserError, match="lacks the code 'pain' in the dimension 'topic', which 1"):
        opened(codebook=edited(CODEBOOK, pain={"code": "ache"}))
    assert work.codebook() == on_page
    new = Code(code="warm", dimension="tone", takes="optional")
    opened(codebook=edited(CODEBOOK, ask={"definition": "New."}, sleep=None) | Codebook([new]))
    assert work.codebook() == edited(on_page, query={"definition": "New."}, sleep=None) | Codebook(
        [new]
    )
    assert codes_in(load(WORK))[0] == {"form": ["open"], "move": ["query"], "topic": ["pain"]}


def test_a_codebook_takes_over_the_acts_of_a_work_as_one_of_its_dimensions(opened):
    call = dialogue(turn("Why?=ask", role="doctor"), turn("So.=Tell", role="doctor"))
    work = opened([call])
    with pytest.raises(UserError, match="lacks the code 'ask'"):
        opened(codebook=edited(CODEBOOK, tell=None))
    opened([call], codebook=CODEBOOK)
    assert work.codebook() == CODEBOOK
    assert codes_in(load(WORK)) == [{"move": ["ask"]}, {"move": ["tell"]}]
    with pytest.raises(UserError, match="dimension 'tone', which the study lacks"):
        opened([dialogue(coded("Hi.", tone="warm"), id="new")])


def test_no_import_or_clearing_drops_the_labels_that_say_none(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 0, move="ask", form="")
    with pytest.raises(UserError, match="lacks the dimension 'form'"):
        import_codebook(work, edited(CODEBOOK, open=None, closed=None), removes_others=True)
    scheme.remove(work, None)
    assert list(work.codebook()) == ["ask", "open", "closed"]
    assert codes_in(load(WORK))[0] == {"form": [], "move": ["ask"]}


def test_a_renamed_dimension_leaves_its_old_name_free(opened):
    work = opened([RAW], codebook=CODEBOOK)
    scheme.put_dimension(work, DimensionEdit(id=1, name="function", takes="one"))
    both = work.codebook() | Codebook([Code(code="ask", dimension="move")])
    assert (import_codebook(work, both, True), work.codebook()) == ((1, 0, 0), both)


def test_later_input_is_read_by_the_codebook_that_the_work_was_given(opened):
    scheme.put_act(opened([RAW], codebook=CODEBOOK), ActEdit(name="greet"))
    Path("more.csv").write_text("speaker,text,move,topic\npatient,Hi.,greet,pain; work\n")
    opened(load("more.csv", ReadOptions(codebook=codebook_for_input(Path(WORK)))))
    assert codes_in(load(WORK))[-1] == {"form": [], "move": ["greet"], "topic": ["pain", "work"]}


def test_an_import_without_a_column_erases_nothing_in_it(opened):
    work = opened([RAW], codebook=CODEBOOK)
    bare = Codebook([Code(code="ask", dimension="move"), Code(code="greet", dimension="move")])
    assert import_codebook(work, bare, removes_others=False) == (1, 0, 0)
    assert work.codebook() == CODEBOOK | bare


def test_an_import_knows_a_renamed_code_unless_it_lists_both_names(opened):
    work = opened([RAW], codebook=CODEBOOK)
    give(work, 0, move="ask")
    scheme.put_act(work, ActEdit(id=Names(work).code("move", "ask"), name="query"))
    renamed, child = work.codebook(), Code(code="probe", dimension="move", parent="ask")
    assert import_codebook(work, CODEBOOK | Codebook([child]), removes_others=True) == (1, 0, 0)
    assert work.codebook()["probe"].parent == "query"
    both = renamed | Codebook([Code(code="ask", dimension="move", definition="Begs.")])
    assert import_codebook(work, both, removes_others=True) == (1, 0, 1)
    assert (work.codebook(), codes_in(load(WORK))[0]) == (both, {"move": ["query"]})


@pytest.mark.parametrize("format", ["csv", "xlsx", "yaml", "qdc"])
def test_the_page_exports_a_codebook_that_another_work_imports(opened, format):
    opened([RAW], codebook=CODEBOOK).close()
    with closing(Supervisor(Path(WORK))) as supervisor:
        page = TestClient(make_app(supervisor, "Ana"))

        def send(content, name=f"mine.{format}"):
            body = {"name": name, "content": base64.b64encode(content).decode()}
            return page.post("/api/codebook", json=body)

        exported = page.get("/api/codebook", params={"format": format}).content
        Path(WORK).unlink()
        work = opened([RAW])
        assert send(b"code\na\nA\n", "twice.csv").text.startswith("twice.csv:3: the code 'A' is")
        assert send(b"\0" + exported[:40]).status_code == 400
        assert send(exported).json() == {"summary": "Codes added: 8, changed: 0, removed: 0."}
    assert work.codebook() == CODEBOOK
