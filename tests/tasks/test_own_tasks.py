"""Users' own tasks, and chains whose members read each other's answers."""

import csv
import io
import json
import math
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from starlette.testclient import TestClient

import turnlab as api
from samples import dialogue, save, turn
from turnlab.errors import UserError
from turnlab.metrics import formulas
from turnlab.metrics.scorer import describe
from turnlab.model import Annotator
from turnlab.serving.server import make_app
from turnlab.tasks import Metric, Score, Task

pytestmark = pytest.mark.filterwarnings("ignore:::mlflow")
CHAIN = "own_tasks.Marks+own_tasks.CountsQuestions"


@pytest.fixture(autouse=True)
def own_file(own_folders):
    shutil.copy(Path(__file__).with_name("own_tasks.py"), "own_tasks.py")


def table(name, rows):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return name


def rows_of(name):
    with Path(name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def moods(calls=12, name="moods.csv"):
    """As a person types them: a capital in the header, and any case in the cells."""
    rows = [["dialogue", "speaker", "role", "text", "Mood"]]
    for n in range(calls):
        rows += [
            [n, "Ana", "user", f"Ugh, order {n} is late", "Cross "],
            [n, "Sam", "system", "Sorry", ""],
            [n, "Ana", "user", f"Fine, it is number {n}", "calm"],
            [n, "Sam", "system", "Noted", ""],
            [n, "Ana", "user", "Fine then", "cross" if n % 4 == 0 else "CALM"],
        ]
    return table(name, rows)


def asking(**fields):
    """Its acts say that it has one question, where the marks say two."""
    return dialogue("Why?=question", "Really?=inform", **fields)


def test_a_task_for_turns_is_trained_in_folds_compared_and_promoted(turnlab, store):
    Path("mood.yaml").write_text("model: {class_path: own_tasks.ByWord}")
    run = ("run", "mood.yaml", "--data.corpus", moods(), "--register", "mood", "--json")
    # Of 36 moods, 21 are calm, and the first word gives all but 3 away.
    assert turnlab(*run, "--model.words", 0).json["metrics"]["test/accuracy"] == 100 * 21 / 36
    result = turnlab(*run, "--grid.model.words", "[0, 1]").json
    assert result["metrics"]["test/accuracy"] == 100 * 33 / 36

    assert turnlab("promote", "mood", "--version", 1).status == 0
    more = Path(moods(20, "more.csv"))
    more.write_text(more.read_text().replace("order", "parcel"))
    assert (
        "accuracy 91.67 against the champion's 58.33"
        in turnlab("promote", "mood", "--on", more).out
    )
    assert api.models("mood")[1].aliases == ["champion"]

    Path("own_tasks.py").unlink()
    assert turnlab("report").status == 0
    page = Path("report.html").read_text("utf-8")
    assert "Mood: accuracy on transcripts, 5 folds" in page
    assert "higher is better" in page
    assert "<b>right</b>" not in page


@pytest.mark.parametrize("output", ["drafts.csv", "drafts.xlsx", "drafts.jsonl"])
def test_drafts_are_marked_and_never_learned_from_until_they_are_checked(turnlab, store, output):
    Path("mood.yaml").write_text("model: {class_path: own_tasks.ByWord}")
    turnlab("run", "mood.yaml", "--data.corpus", moods(), "--register", "mood")
    header, *rows = csv.reader(Path("moods.csv").read_text().splitlines())
    table("some.csv", [header, *(row if int(row[0]) < 4 else [*row[:4], ""] for row in rows)])
    said = turnlab("predict", "models:/mood/1", "some.csv", "-o", output).err
    assert "Turns: 12 with labels kept, 24 drafted." in said

    run = ("run", "mood.yaml", "--data.corpus")
    assert "Turns for mood: 12 checked, 24 drafts, 0 unlabelled" in turnlab(*run, output).err
    turnlab("corpus", "convert", output, "again.csv")
    assert [n for n in rows_of("again.csv")[0] if "ood" in n] == ["Mood", "mood_is_draft"]
    checked = [
        row | ({"mood_is_draft": "no"} if row["dialogue"] == "5" else {})
        for row in rows_of("again.csv")
    ]
    assert [row["Mood"] for row in checked if row["dialogue"] == "5"] == [
        "cross",
        "",
        "calm",
        "",
        "calm",
    ]
    table("checked.csv", [list(checked[0]), *(row.values() for row in checked)])
    assert "15 checked, 21 drafts" in turnlab(*run, "checked.csv").err
    assert "36 checked, 0 drafts" in turnlab(*run, "checked.csv", "--data.drafts", "true").err


def test_a_label_of_a_users_task_stays_one_beside_drafts_of_acts(turnlab):
    [drafted] = api.load("own_tasks.Marks").predict(
        [dialogue(turn("Why?", role="user", mood="cross"))]
    )
    save("drafted.jsonl", [drafted])
    scores = turnlab(
        "score", "drafted.jsonl", "drafted.jsonl", "--task", "own_tasks.MOOD", "--json"
    )
    assert scores.json == {"accuracy": 100}


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["2", "3"], "dialogue 'a': its questions is invalid: its rows have different values"),
        (["many", ""], "dialogue 'a': its questions is invalid: 'many' was refused: could not"),
        (["inf", ""], "dialogue 'a': its questions is invalid"),
        (["n/a", "nan"], "has no questions"),
        (["", ""], "has no questions"),
    ],
)
def test_a_bad_label_is_refused_with_its_place(turnlab, cells, cause):
    rows = [["a", "Ana", "Why?", cells[0]], ["a", "Sam", "So.", cells[1]]]
    file = table("bad.csv", [["dialogue", "speaker", "text", "questions"], *rows])
    assert cause in turnlab("evaluate", "own_tasks.Peeks", file).refusal


def test_an_invalid_or_missing_answer_is_refused(turnlab):
    refusal = turnlab("predict", "own_tasks.Rude", moods(), "--ignore-labels").refusal
    assert "turn 1 of dialogue '0': its mood is invalid: 'livid' was refused: a mood is" in refusal
    file = save("asking.jsonl", [asking(questions=1)])
    assert "got no questions" in turnlab("evaluate", "own_tasks.Silent", file).refusal
    assert "can't store questions" in turnlab("predict", CHAIN, file, "-o", "a.eaf").refusal


def test_a_member_reads_the_answers_that_it_declares_and_no_others():
    raw = dialogue("Why?", "Really?", "So.", mood="cross")
    assert api.load(CHAIN).predict([raw])[0].questions == 2
    assert api.load("own_tasks.Marks+own_tasks.Peeks").predict([raw])[0].questions == 0
    # The input's own acts are kept, so they are the ones to read.
    assert api.load(CHAIN).predict([asking()])[0].questions == 1
    with pytest.raises(UserError, match=r"reads acts, and dialogue '.*' has none"):
        api.load("own_tasks.CountsQuestions").predict([raw])
    with pytest.raises(UserError, match="only a later member"):
        api.load("own_tasks.CountsQuestions+own_tasks.Marks")


def test_a_chain_is_scored_on_its_own_acts_and_a_member_alone_on_the_corpuss():
    calls = [asking(questions=1), asking(questions="4").replace(id="other")]
    assert api.evaluate("own_tasks.CountsQuestions", calls) == {
        "rmse": math.sqrt(9 / 2),
        "exact": 0.5,
    }
    assert api.evaluate(CHAIN, calls)["rmse"] == math.sqrt((1 + 4) / 2)
    assert api.evaluate("own_tasks.Peeks", calls)["rmse"] == math.sqrt((1 + 16) / 2)


def test_a_chain_is_registered_exported_and_served_as_one_model(turnlab, store, monkeypatch):
    chain, file = "acts-en+own_tasks.CountsQuestions", save("raw.jsonl", [dialogue("Where is it?")])
    expected = turnlab("predict", chain, file).json
    assert turnlab("register", chain, "both").out == "models:/both/1\n"
    Path("own_tasks.py").unlink()
    assert turnlab("export", "models:/both/latest", "both").status == 0
    assert turnlab("predict", "models:/both/1", file).json == expected
    assert "own_tasks.py" in turnlab("predict", "both", file).refusal
    assert turnlab("predict", "both", file, "--trust-code").json == expected
    assert "acts-en@" in turnlab("models").out
    needed = Path("both/requirements.txt").read_text()
    assert "onnxruntime==" in needed
    assert "torch" not in needed

    model = api.load("both", trust_code=True)
    assert model.codebook == api.load("acts-en").codebook
    client = TestClient(make_app(model, "both", None), "http://127.0.0.1")
    answer = client.post(
        "/predict", json={"dialogues": [json.loads(Path(file).read_text())]}
    ).json()
    assert (answer["dialogues"], answer["warnings"]) == ([expected], [])
    monkeypatch.setattr(sys, "stdin", io.StringIO("Where is it?\n"))
    assert "questions: 0.0" in turnlab("chat", "models:/both/1").out

    import mlflow
    import pandas

    frame = pandas.DataFrame({"dialogue": [Path(file).read_text()]})
    assert json.loads(mlflow.pyfunc.load_model("both").predict(frame)["dialogue"][0]) == expected

    next(Path("both").rglob("members/1/tables.json")).write_text("{}")
    assert "missing or damaged" in turnlab("predict", "both", file, "--trust-code").refusal


def test_an_edited_metric_gets_another_signature(turnlab):
    def signature():
        said = turnlab("score", file, file, "--task", "own_tasks.QUESTIONS").out
        return said.partition("Signature of questions: ")[2]

    def edit(old, new):
        Path("own_tasks.py").write_text(Path("own_tasks.py").read_text().replace(old, new))

    file = save("asking.jsonl", [asking(questions=1)])
    first = signature()
    edit("** 2,", "** 2,  # A comment changes nothing.\n")
    assert signature() == first != ""
    edit("** 2,", "** 4,")
    assert signature() != first


def test_a_metrics_settings_are_part_of_its_signature(turnlab):
    Path("calm.py").write_text(
        "from own_tasks import *\nclass Other(Alarm): metric = Precision('calm')\n"
        "A, B, C = Alarm('mood'), Alarm('mood'), Other('mood')"
    )
    said = [turnlab("score", moods(), moods(), "--task", f"calm.{name}").out for name in "ABC"]
    a, b, c = (text.partition("Signature of mood: ")[2] for text in said)
    assert a == b != c


def test_a_score_that_is_undefined_in_one_seed_has_no_mean(turnlab, store):
    Path("alarm.yaml").write_text(
        "model: {class_path: own_tasks.AlarmedBySeed, init_args: {words: 0}}"
    )
    run = ("run", "alarm.yaml", "--data.corpus", moods())
    assert "precision is undefined for this model's answers on dev" in turnlab(*run).err
    run += ("--seeds", "1,0,2", "--select", "dev/errors")
    assert "undefined in a seed" in " ".join(turnlab(*run).out.split())
    metrics = turnlab(*run, "--json").json["metrics"]
    assert "test/precision" not in metrics
    assert metrics["test/errors"] == pytest.approx((15 + 2 * 21) / 36 / 3)
    assert turnlab("report").status == 0
    page = Path("report.html").read_text("utf-8")
    assert "has no score, as it is undefined in at least one seed" in page
    assert "nan to nan" not in page


def test_a_task_may_ask_by_fields_that_models_never_see(turnlab, store):
    Path("mood.yaml").write_text("model: {class_path: own_tasks.OfAna}")
    file = Path(moods())
    file.write_text(file.read_text().replace("Sorry,", "Sorry,not asked"))
    result = turnlab("run", "mood.yaml", "--data.corpus", file, "--register", "mood", "--json")
    assert result.json["metrics"]["test/accuracy"] == 100 * 33 / 36
    call = dialogue(turn("Ugh, no", speaker="Ana"), turn("Ugh, no", speaker="Sam"))
    [drafted] = api.load("own_tasks.Marks+models:/mood/1").predict([call])
    assert [t.model_extra for t in drafted.turns] == [{"mood": "cross", "mood_is_draft": "yes"}, {}]


def test_a_dialogues_draft_is_accepted_in_any_one_of_its_rows(turnlab):
    rows = [["a", "Ana", "Why?", 1, "yes"], ["a", "Sam", "So.", 1, "No"]]
    file = table(
        "a.csv", [["dialogue", "speaker", "text", "questions", "questions_is_draft"], *rows]
    )
    assert turnlab("evaluate", CHAIN, file, "--json").json == {"rmse": 0, "exact": 1}


def test_an_invalid_label_in_the_input_is_the_senders_mistake(turnlab):
    call = dialogue("Why?", questions="many")
    assert "'many' was refused" in turnlab("predict", CHAIN, save("a.jsonl", [call])).refusal
    client = TestClient(make_app(api.load(CHAIN), "chain", None), "http://127.0.0.1")
    answer = client.post("/predict", json={"dialogues": [json.loads(call.to_line())]})
    assert answer.status_code == 400
    assert "'many' was refused" in answer.json()["message"]


def test_a_chains_other_tasks_are_scored_where_the_corpus_has_acts_of_its_own():
    calls = [dialogue("Why?=ask", "So.=tell", questions=0)]
    assert api.evaluate("acts-en+own_tasks.CountsQuestions", calls) == {"rmse": 0, "exact": 1}


def test_an_utterance_gets_the_answers_that_are_about_a_whole_dialogue():
    assert api.load(CHAIN)("Why?").questions == 1


def test_a_users_accuracy_keeps_its_meaning_beside_acts():
    own = Score("accuracy", "Mine", "a / n")
    metric = type("Its", (Metric,), {"scores": (own,)})()
    assert (
        describe("test/accuracy", [Task.ACTS, type("Own", (Task,), {"metric": metric})("a")]) == own
    )


@pytest.mark.slow
def test_a_users_task_is_tuned_on_workers(turnlab, store):
    Path("mood.yaml").write_text("model: {class_path: own_tasks.ByWord}")
    Path("study.yaml").write_text("{recipe: mood.yaml, space: {model.words: [0, 1]}, trials: 6}")
    tuned = turnlab("tune", "study.yaml", "--data.corpus", moods(), "--workers", 2, "--json").json
    assert tuned["best_params"] == {"model.words": 1}


@pytest.mark.parametrize(
    ("formula", "value"),
    [
        ("100 * a / n", 75),
        ("sqrt(a + 1) - abs(-n) ** 2", -14),
        ("exp(log(n))", 4),
        ("a / zero", None),
        ("sqrt(-a)", None),
        ("9 ** 9 ** 9", None),
    ],
)
def test_formulas(formula, value):
    assert formulas.evaluate(formula, {"a": 3, "n": 4}) == pytest.approx(value)


@pytest.mark.parametrize("formula", ["", "a.b", "open('f')", "[a]", "a if n else 1", "a b", "'a'"])
def test_a_formula_is_only_arithmetic(formula):
    with pytest.raises(UserError, match="not a valid formula"):
        formulas.evaluate(formula, {})


def test_mistakes_in_a_task_are_named():
    def task(name="own", score="mae", counted=None):
        members = {"scores": (Score(score, "An error", "error / n"),), "count": lambda *_: counted}
        return type("Own", (Task,), {"metric": type("Its", (Metric,), members)()})(name)

    assert task(counted={"error": np.bool_(True)}).metric.count_all([(1, 2)]) == {
        "error": 1,
        "n": 1,
    }
    with pytest.raises(UserError, match="finite number for 'error'"):
        task(counted={"eror": 1}).metric.count_all([(1, 2)])
    for name in ("text", "acts", "Two words", "replace"):
        with pytest.raises(UserError, match="can't name a task"):
            task(name)
    for name in ("confidence", "intent", "audit"):
        with pytest.raises(UserError, match="can't name a task, as a table's column"):
            api.load(type("Model", (Annotator,), {"tasks": (task(name),), "annotate": None})())
    with pytest.raises(UserError, match="can't name a score"):
        task(score="dev/mae")
    with pytest.raises(UserError, match="needs a `metric`"):
        Task("own")
