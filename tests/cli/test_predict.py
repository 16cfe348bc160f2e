import re
import sys
import tracemalloc
from pathlib import Path

import pytest
from lightning import Trainer

import turnlab as api
from samples import dialogue, helpdesk, load, marked, save, turn
from turnlab.codebook import Codebook
from turnlab.data.datamodule import DialogueDataModule
from turnlab.dialogue import Concept, Segment
from turnlab.inference.profile import Profile
from turnlab.inference.stored_model import save_model
from turnlab.inference.views import without_answers
from turnlab.model import ModelSpec
from turnlab_modules.acts.hmm import HmmAnnotator

pytestmark = pytest.mark.filterwarnings("ignore:::lightning", "ignore::UserWarning")
ROWS = "dialogue,speaker,text\n1,Ana,Hello. my phone is very slow.\n1,Ana,Can you help?\n"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    spec = ModelSpec("turnlab_modules.acts.hmm.HmmAnnotator", {})
    annotator = spec.build()
    Trainer(max_epochs=2, barebones=True).fit(annotator, DialogueDataModule("helpdesk"))
    folder = tmp_path_factory.mktemp("models") / "acts"
    profile = Profile.of(helpdesk("train"), annotator.tasks)
    save_model(
        folder,
        spec,
        annotator.export(),
        annotator.tasks,
        profile=profile,
        codebook=Codebook.of({"close": "goodbye"}).including(
            a for d in helpdesk("train") for a in d.acts()
        ),
    )
    return folder


def test_drafts_keep_names_labels_and_unknown_fields(turnlab, model):
    asked = dialogue(
        turn("Hello.=mine", "Ana"), turn(" Thanks.  Bye. ", "Bo", mood=3), "", site="x"
    )
    assert turnlab("predict", model, save("in.jsonl", [asked]), "-o", "out.jsonl").status == 0
    [found] = load("out.jsonl")
    assert (found.site, found.turns[0]) == ("x", asked.turns[0])
    assert marked(found.turns[1]) == "Thanks.=thank | Bye.=close"
    assert found.turns[1].replace(segments=None, draft=False) == asked.turns[1]
    assert (found.turns[1].draft, found.turns[2].segments) == (True, [])


def test_a_table_comes_back_cut_or_with_its_rows_as_given(turnlab, model):
    Path("in.csv").write_text(ROWS)
    turnlab("predict", model, "in.csv", "-o", "cut.csv")
    turnlab("predict", model, "in.csv", "-o", "given.csv", "--given-segments")
    [cut], [given] = load("cut.csv")[0].turns, load("given.csv")[0].turns
    assert [[s.end for s in found.segments] for found in (cut, given)] == [[6, 29, 43], [29, 43]]
    assert cut.draft


def test_old_drafts_are_replaced_only_on_request(turnlab, model):
    old = save("old.jsonl", [dialogue(turn("Bye.=guess", draft=True), "Bye.=mine")])
    kept, replaced = turnlab("predict", model, old), turnlab("predict", model, old, "--redraft")
    assert [t["segments"][0]["act"] for t in kept.json["turns"]] == ["guess", "mine"]
    assert [t["segments"][0]["act"] for t in replaced.json["turns"]] == ["close", "mine"]
    assert "1 old drafts kept" in kept.err


def test_a_terminal_shows_text_and_obeys_none_of_it(turnlab, model, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "dumb")
    printed = turnlab("predict", model, save("in.jsonl", [dialogue("Bye.", "[red]\x1b[2J")])).out
    assert "A: Bye. [goodbye (close)]" in printed
    assert "[red]" in printed
    assert "\x1b[2J" not in printed


def test_an_existing_output_is_replaced_only_on_request_and_only_whole(turnlab, model):
    good = save("good.jsonl", [dialogue("Bye.", id=str(n)) for n in range(100)])
    Path("bad.jsonl").write_text(Path(good).read_text() + "{broken\n")
    Path("out.jsonl").write_text("corrections")
    assert "--overwrite" in turnlab("predict", model, good, "-o", "out.jsonl").refusal
    assert (
        "bad.jsonl:101"
        in turnlab("predict", model, "bad.jsonl", "-o", "out.jsonl", "--overwrite").refusal
    )
    assert Path("out.jsonl").read_text() == "corrections"
    assert len(list(Path().iterdir())) == 3
    turnlab("predict", model, good, "-o", "out.jsonl", "--overwrite")
    assert len(load("out.jsonl")) == 100


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("gone.csv", "gone.csv: no such file"),
        ("empty.jsonl", "holds no dialogues"),
        ("in.csv -o out.pdf", "must end in .jsonl, .csv, .tsv"),
        ("in.csv -o in.csv/out.csv", "cannot write in"),
        ("in.csv -o in.csv --overwrite", "is also the input"),
        (". -o in.csv --overwrite", "is also the input"),
        ("in.csv --to xlsx", "--to needs an output"),
        ("in.csv --roles Ana", "--roles takes NAME=VALUE"),
        ("in.csv --columns txt=Words", "Did you mean 'text'"),
    ],
)
def test_mistakes(turnlab, model, words, message):
    Path("in.csv").write_text(ROWS)
    Path("empty.jsonl").touch()
    assert message in turnlab("predict", model, *words.split()).refusal


def test_redrafting_spares_a_turn_that_is_partly_checked(turnlab, model):
    Path("in.csv").write_text(
        "turn,speaker,text,act,checked\n1,A,Hi.,mine,yes\n1,A,Bye.,guess,no\n"
    )
    turnlab("predict", model, "in.csv", "--redraft", "-o", "out.csv")
    assert load("out.csv") == load("in.csv")


def test_redrafting_keeps_other_tasks_drafts_and_given_segments(turnlab, model):
    old = turn("Hello. Bye.=a | Thanks.=b", concepts=[], response="ok", draft=True)
    name = save("in.jsonl", [dialogue(old)])
    [new] = turnlab("predict", model, name, "--redraft", "--given-segments").json["turns"]
    assert (new["concepts"], new["response"], new["draft"]) == ([], "ok", True)
    assert [(segment["end"], segment["act"] in "ab") for segment in new["segments"]] == [
        (11, False),
        (19, False),
    ]


def test_scoring_a_model_on_a_labelled_file(turnlab, model):
    name = save("in.csv", [dialogue("Bye.=mine")])
    turnlab("predict", model, name, "-o", "kept.csv")
    turnlab("predict", model, name, "-o", "own.csv", "--ignore-labels")
    kept, relabelled = (
        turnlab("score", name, other, "--json") for other in ("kept.csv", "own.csv")
    )
    assert "--ignore-labels" in kept.err
    assert (relabelled.json["daer"], "warning" in relabelled.err) == (100, False)


def test_bad_files_cost_none_of_the_others_and_replace_no_output(turnlab, model):
    Path("calls").mkdir()
    for number in range(3):
        Path(f"calls/{number}.txt").write_text("Ana: Hello.\nSam: Bye.")
    Path("calls/1b.jsonl").write_text(dialogue("Hi", id="half").to_line() + "\n{broken")
    Path("calls/latin.txt").write_bytes("Ana: día".encode("cp1252"))
    for command in (["predict", model], ["corpus", "convert"]):
        output = ["-o", "out.csv"][command[0] != "predict" :]
        ended = turnlab(*command, "calls", *output, "--overwrite")
        assert ended.status == 1
        for sign in ("3 read, 2 skipped", ".csv: 3.", "1b.jsonl:2: ", "latin.txt: not utf-8"):
            assert sign in ended.err
    assert [found.id for found in load("out.csv")] == ["0", "1", "2"]
    assert [load(name)[0].turns[0].draft for name in ("out.csv", "out.partial.csv")] == [
        True,
        False,
    ]


def test_a_sheet_past_excels_limit_is_refused_before_the_model_is_opened(turnlab, monkeypatch):
    monkeypatch.setattr("turnlab.formats.tables.workbook_reading.MOST_ROWS", 3)
    calls = save("in.jsonl", [dialogue("a", "b", "c")])
    assert "at least 3 rows" in turnlab("predict", "no-model", calls, "-o", "out.xlsx").refusal


def test_eaf_files_join_a_folder_and_label_studio_gets_all_acts(turnlab, model):
    calls = save("in.jsonl", [dialogue("Bye.", id=name) for name in "ab"])
    Path("elan").mkdir()
    Path("elan/a.wav").touch()
    assert turnlab("predict", model, calls, "-o", "elan", "--to", "eaf").status == 0
    assert sorted(path.name for path in Path("elan").iterdir()) == ["a.eaf", "a.wav", "b.eaf"]
    assert "--overwrite" in turnlab("predict", model, calls, "-o", "elan", "--to", "eaf").refusal
    turnlab("predict", model, calls, "-o", "tasks.json")
    config = Path("tasks.config.xml").read_text()
    assert 'value="goodbye" alias="close"' in config
    assert 'value="question"' in config


def test_rows_that_are_coded_units_stay_rows(turnlab, store):
    rows = [
        f"{n},{who},{text},{act}"
        for n in range(8)
        for who, text, act in [("T", f"How was day {n}?", "Q"), ("C", "Fine. I walked.", "talk")]
    ]
    Path("coded.csv").write_text("\n".join(["dialogue,speaker,text,act", *rows]))
    words = (
        "run",
        "ngt",
        "--data.corpus",
        "coded.csv",
        "--recode",
        "q=question",
        "--register",
        "m",
    )
    assert turnlab(*words).status == 0
    Path("new.csv").write_text("speaker,text\nT,How was day 9? Fine.\nC,Fine.\nC,I walked.\n")
    assert "stays one segment" in turnlab("predict", "models:/m/1", "new.csv", "-o", "out.csv").err
    assert list(map(marked, load("out.csv")[0].turns)) == [
        "How was day 9? Fine.=question",
        "Fine.=talk | I walked.=talk",
    ]
    [found] = api.load("models:/m/1").predict(api.read("new.csv"))
    assert list(map(marked, found.turns)) == list(map(marked, load("out.csv")[0].turns))


def changed(**changes):
    return lambda original: original.replace(
        **{name: change(original) for name, change in changes.items()}
    )


@pytest.mark.parametrize(
    ("change", "sign"),
    [
        (changed(), None),
        (changed(text=lambda t: t.text[::-1]), "words are unknown"),
        (changed(text=lambda t: f"{t.text} " * 5), "much longer"),
        (changed(text=lambda t: re.sub(r"[^\w' ]", "", t.text)), "no punctuation"),
        (changed(speaker=lambda t: "unknown", role=lambda t: None), "no speakers"),
        (changed(role=lambda t: None), "--roles"),
    ],
)
def test_input_unlike_the_training_data_is_told(turnlab, model, change, sign):
    calls = [without_answers(call) for call in helpdesk("test")]
    save("in.jsonl", [call.replace(turns=list(map(change, call.turns))) for call in calls])
    warnings = turnlab("predict", model, "in.jsonl").err.partition("unlike the training data")[2]
    assert [sign in line for line in warnings.splitlines()[1:]] == [True] * bool(sign)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "eaf", "json"])
def test_other_scripts_come_back_whole_with_the_acts_names(turnlab, model, ending):
    said = ["你好。我的电脑坏了，请帮忙", "สวัสดีครับ", "مرحبا، كيف حالك؟", "नमस्ते  जी", "👩\u200d💻"]
    turnlab("predict", model, save("in.jsonl", [dialogue(*said)]), "-o", f"out.{ending}")
    [found] = load(f"out.{ending}")
    assert [t.text for t in found.turns] == said
    assert all(t.segments for t in found.turns)
    assert set(found.acts()) <= {act for call in helpdesk() for act in call.acts()}


def test_memory_stays_level_over_the_dialogues(turnlab, model):
    def peak(count):
        calls = (dialogue("Hello. " * 3, id=str(n), note=f"{n} " * 2000) for n in range(count))
        save("in.csv", calls)
        tracemalloc.start()
        assert turnlab("predict", model, "in.csv", "-o", "out.csv", "--overwrite").status == 0
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    peak(1)
    assert peak(1000) < 2 * peak(100)


@pytest.mark.parametrize("ending", ["csv", "xlsx", "jsonl", "json", "eaf"])
def test_a_file_that_appears_meanwhile_stays(turnlab, model, monkeypatch, ending):
    def annotate(self, dialogues, original=HmmAnnotator.annotate):
        Path(f"out.{ending}").write_text("corrections")
        return original(self, dialogues)

    monkeypatch.setattr(HmmAnnotator, "annotate", annotate)
    ended = turnlab("predict", model, save("in.jsonl", [dialogue("Bye.")]), "-o", f"out.{ending}")
    assert f"out.2.{ending}" in ended.refusal
    assert Path(f"out.{ending}").read_text() == "corrections"
    assert list(load(f"out.2.{ending}")[0].acts()) == ["close"]


def with_turn(**changes):
    return lambda calls: [d.replace(turns=[t.replace(**changes) for t in d.turns]) for d in calls]


WHOLE = Segment(start=0, end=9, act="close")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (
            with_turn(segments=[WHOLE.replace(end=99)]),
            "turn 1 of dialogue 'd': segment 0-99 lies outside",
        ),
        (with_turn(segments=[WHOLE.replace(end=3)]), "no segment covers"),
        (with_turn(segments=[WHOLE, WHOLE]), "overlaps"),
        (with_turn(segments=[WHOLE.replace(act=3)]), "acts as text"),
        (with_turn(segments=[WHOLE.replace(confidence=float("nan"))]), "list of Segment"),
        (with_turn(segments=[(0, 9, "close")]), "list of Segment"),
        (with_turn(concepts=[Concept(name="a", start=0, end=99)]), "concept 0-99 lies outside"),
        (with_turn(response=["a"]), "must be text"),
        (with_turn(text="bye. bye."), "text unchanged"),
        (with_turn(segments=[WHOLE]), "segments were given"),
        (lambda calls: [calls[0].replace(turns=[])], "all its turns"),
        (lambda calls: [], "one Dialogue for each"),
        (lambda calls: None, "one Dialogue for each"),
    ],
)
def test_an_invalid_answer_is_never_written(turnlab, model, monkeypatch, answer, message):
    monkeypatch.setattr(HmmAnnotator, "annotate", lambda self, calls: answer(calls))
    Path("d.csv").write_text("speaker,text\nA,Bye.\nA,Bye.\n")
    refusal = turnlab("predict", model, "d.csv", "--given-segments", "-o", "out.csv").refusal
    assert "HmmAnnotator" in refusal
    assert message in refusal
    assert not Path("out.csv").exists()


@pytest.mark.parametrize("ending", ["jsonl", "csv", None])
def test_a_very_long_dialogue_is_written_as_if_it_had_been_held_whole(turnlab, ending):
    turns = [t for call in helpdesk() for t in without_answers(call).turns][:2010]
    turns[1500] = turn('Said "turns":[] é=mine', "Ana", mood=3)
    calls = [dialogue("Hi."), dialogue(*turns, turns_=[], site="x").replace(id='"turns":[]')]
    file, name = save("long.jsonl", calls), f"drafts.{ending or 'jsonl'}"
    api.write(api.predict("acts-en", file), f"whole-{name}", codebook=api.load("acts-en").codebook)
    if ending:
        turnlab("predict", "acts-en", file, "-o", name)
    else:
        Path(name).write_text(turnlab("predict", "acts-en", file).out, "utf-8", newline="")
    assert len(load(name)[1].turns) == 2010
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes()
