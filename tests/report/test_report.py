import base64
import csv
import gzip
import io
import json
import random
import re
import statistics
from pathlib import Path

import pandas
import pytest
from sklearn.metrics import precision_recall_fscore_support

from samples import HOSTILE_NAME, dialogue, helpdesk, runs_of, save, turn
from turnlab.dialogue import Concept
from turnlab.metrics.scorer import describe
from turnlab.tasks import BUILT_IN, Task
from turnlab.training.figures.score_range import score_range
from turnlab_dashboards.report import contents
from turnlab_dashboards.report.browser import worst_first
from turnlab_dashboards.report.details import details
from turnlab_dashboards.report.exports import to_csv
from turnlab_dashboards.report.inspection import Inspection
from turnlab_dashboards.report.labels import label_scores
from turnlab_dashboards.report.leaderboard import Board
from turnlab_dashboards.report.packing import pack

pytestmark = pytest.mark.xdist_group("compared")

WITHOUT_DEV = (
    "model: {class_path: turnlab_modules.acts.baselines.TfidfLabeller}\nselect: dev/segdaer\n"
)
BASELINES = "baselines: {majority: {class_path: turnlab_modules.acts.baselines.Majority}}\n"


def quick_seeds(store):
    return [run for run in runs_of(store) if run.data.tags.get("variant") == "quick"]


def test_the_tables_hold_the_runs_own_figures_and_names_stay_text(report, compared):
    with report("all.csv", "--all-scores").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    by_system = {row[0]: dict(zip(header, row, strict=False)) for row in reversed(rows) if row}
    seeds = [run.data.metrics for run in quick_seeds(compared)]
    test, quick = [metrics["test/segdaer"] for metrics in seeds], by_system["quick (acts)"]
    best = min(seeds, key=lambda metrics: metrics["dev/segdaer"])
    figures = [
        float(quick[n]) for n in ("seeds", "test SegDAER", "test SegDAER sd", "test, chosen seed")
    ]
    assert figures == pytest.approx(
        [3, statistics.fmean(test), statistics.stdev(test), best["test/segdaer"]]
    )
    assert float(quick["test kappa"]) == pytest.approx(
        statistics.fmean(metrics["test/kappa"] for metrics in seeds)
    )
    assert by_system["states=2 max_epochs=2 (hmm)"]["verdict"] == "better"
    assert by_system["broken (acts)"]["lost seeds"] == "failed: seed 0, 1, 2"
    assert by_system[f"'{HOSTILE_NAME} (acts)"]["verdict"] == "baseline"
    frame = pandas.read_csv("all.csv")
    texts = frame.select_dtypes(exclude="number")
    assert set(texts) == {"system", "lost seeds", "verdict", "state", "table", "caption"}
    assert not [cell for cell in texts.stack().dropna() if cell.startswith(("=", "+", "-"))]
    assert frame["against baseline"].min() < 0

    latex = report("all.tex").read_text("utf-8")
    assert r"=cmd\textbar{}\_\%\& \textless{}b" in latex
    assert all(sign in latex for sign in (r"\toprule", "sample standard deviation", r"23.4\dag{}"))
    assert latex.isascii()
    markdown = report("all.md", "--baseline", "states=2").read_text()
    assert "The baseline is states=2 max\\_epochs=2 (hmm)." in markdown
    assert r"| =cmd\|\_%\& \<b\>x\</b\> (acts) | 3 |" in markdown
    assert re.search(r"\| quick \(acts\) .* worse \|", markdown)


def test_a_seed_that_never_ended_is_shown_as_missing(report, compared):
    run_id = quick_seeds(compared)[1].info.run_id
    compared.client.update_run(run_id, "KILLED")
    try:
        assert "| quick (acts) | 2 (missing: seed 1) |" in report("all.md").read_text("utf-8")
    finally:
        compared.client.update_run(run_id, "FINISHED")


def test_it_says_when_it_holds_transcripts_and_can_leave_them_out(whole_report, report):
    whole, bare = whole_report.read_text(), report("a.html", "--no-text").read_text()
    for phrase in ("purple walrus", "keeps freezing", "This report holds transcripts"):
        assert phrase in whole
        assert phrase not in bare
    assert "Scores by label" in bare


def test_recogniser_charts_show_the_same_turns_on_their_transcripts(turnlab, store):
    # Half of the test calls have no recogniser output, and get concepts that no model can find.
    def changed(number, call):
        if call.split != "test" or number % 2:
            return call
        unknown = [Concept(name="unheard-of")]
        return call.replace(turns=[t.replace(asr=None, concepts=unknown) for t in call.turns])

    corpus = save("own.jsonl", [changed(*numbered) for numbered in enumerate(helpdesk())])
    metrics = turnlab("run", "crf", "--data.corpus", corpus, "--json").json["metrics"]
    sections = contents.of_experiments(store, "own")
    contents.add_tables(sections, None)
    contents.add_analyses(sections, with_text=True)
    overall, by_error_rate = sections[0].charts["Recognition errors"]

    _, transcript, recogniser = overall.data
    assert recogniser["x"] == [metrics["test_asr/cver"]]
    assert transcript["x"][0] < 5 < 50 < metrics["test/cver"]
    row = pandas.read_csv(io.StringIO(to_csv([sections[0].boards[1][1]]))).iloc[0]
    assert row["transcript CVER"] == pytest.approx(transcript["x"][0])
    assert row["ASR minus transcript"] == pytest.approx(recogniser["x"][0] - transcript["x"][0])
    recogniser, transcript = by_error_rate.data
    assert (recogniser["name"], transcript["name"]) == ("crf, recogniser", "crf, transcript")
    assert recogniser["x"] == transcript["x"]
    assert max(transcript["y"]) < 10 < max(recogniser["y"])


def test_mistakes(turnlab, compared, store):
    where = ("--store", compared.folder)
    assert "Did you mean 'own'" in turnlab("report", "owm", *where).refusal
    assert "unknown baseline" in turnlab("report", "--baseline", "nobody", *where).refusal
    assert "has no runs" in turnlab("report").refusal


def test_a_report_replaces_an_earlier_one_but_no_other_file(turnlab, store):
    Path("mine.yaml").write_text(WITHOUT_DEV)
    turnlab("run", "mine.yaml", "--data.corpus", save("few.jsonl", helpdesk("train")[:3]))
    for file in map(Path, ("a.html", "a.tex", "a.md", "a.csv")):
        file.write_text("system,mine\n")
        assert "--overwrite" in turnlab("report", "-o", file).refusal
        assert turnlab("report", "-o", file, "--overwrite").status == 0
        file.write_bytes(file.read_bytes() + b"stale")
        assert turnlab("report", "-o", file).status == 0
        assert not file.read_text().endswith("stale")


def test_scores_by_act_equal_scikit_learns_and_the_worst_dialogues_come_first():
    ref_acts, hyp_acts = "aabbbcc", "abbbacd"
    references, found = (
        [dialogue(f"word={act}", id=str(n)) for n, act in enumerate(acts)]
        for acts in (ref_acts, hyp_acts)
    )
    inspection = Inspection(Board(Task.ACTS, "test", "", "segdaer"), references, {"it": found})
    scores = label_scores(inspection, found)
    expected = precision_recall_fscore_support([*ref_acts], [*hyp_acts], labels=[*"bac"])
    assert [row[2:] for row in scores["rows"][:3]] == [
        pytest.approx([100 * score for score in row]) for row in zip(*expected[:3], strict=True)
    ]
    confusions = {ref + hyp: count for ref, hyp, count in scores["confusions"]}
    assert confusions == {"bb": 2, "aa": 1, "ab": 1, "ba": 1, "cc": 1, "cd": 1}
    assert [json.loads(entry)["id"] for entry in worst_first(inspection)[:3]] == ["1", "4", "6"]


def test_only_the_browsers_that_are_too_large_lose_dialogues():
    noise = [json.dumps(random.Random(seed).randbytes(100).hex()) for seed in range(1000)]
    cut, plain, compressed = packed = pack([noise, ['"</script>"'], ['"yes"'] * 100_000], 30_000)
    assert 27_000 < sum(map(len, packed)) <= 30_000
    assert "<" not in plain
    assert json.loads(plain) == ["</script>"]
    cut, compressed = (json.loads(gzip.decompress(base64.b64decode(p))) for p in (cut, compressed))
    assert cut == list(map(json.loads, noise[: len(cut)]))
    assert len(compressed) == 100_000


def test_runs_without_a_dev_part_with_baselines_and_on_other_splits(turnlab, store):
    Path("mine.yaml").write_text(WITHOUT_DEV + BASELINES)
    corpus = save("few.jsonl", helpdesk("train")[:6] + helpdesk("test")[:3])
    for more in ((), ("--data.folds", 3), ("--data.given_segments", "true")):
        assert turnlab("run", "mine.yaml", "--data.corpus", corpus, *more).status == 0
    assert turnlab("report").status == turnlab("report", "-o", "a.csv", "--all-scores").status == 0
    frame = pandas.read_csv("a.csv")
    is_heard = frame["table"].str.contains("recogniser output")
    assert frame[is_heard]["table"].value_counts().to_dict() == {
        "few. Acts: DAER on recogniser output, fixed split": 4,
        "few. Acts: DAER on recogniser output, 3 folds": 2,
    }
    frame = frame[~is_heard]
    assert set(frame["table"]) == {
        "few. Acts: SegDAER on transcripts, fixed split",
        "few. Acts: SegDAER on transcripts, 3 folds",
        "few. Acts: accuracy on transcripts, fixed split",
    }
    assert len(frame) == 6  # Nothing is "chosen in each fold" against a baseline.
    assert not {"dev", "test, chosen seed"} & set(frame)
    assert list(frame["verdict"] == "baseline") == list(frame["system"].str.startswith("majority"))
    given = frame[frame["table"].str.contains("accuracy")].dropna(axis="columns")
    assert {n for n in given if n.startswith("test")} == {
        "test accuracy",
        "test macro-F1",
        "test kappa",
    }


def test_names_have_rounded_numbers(turnlab, store):
    corpus = ("--data.corpus", save("few.jsonl", helpdesk("train")[:6] + helpdesk("test")[:3]))
    for weight in (1.4501734065608194, 2):
        turnlab("run", "hmm", *corpus, "--model.weight", weight, "--trainer.max_epochs", 1)
    turnlab("report", "-o", "a.md")
    assert re.search(r"\| hmm [^|]*weight=1\.45\b", Path("a.md").read_text("utf-8"))


def test_settings_are_shown_without_secrets(compared):
    [section] = contents.of_experiments(compared, "own")
    system = next(system for system in section.parents[0].systems if system.name == "quick")
    system.runs[0][0].data.params.update(
        {
            "model.api_key": "hunter2",
            "model.address": "https://me:hunter2@example.org",
            "trainer.logger": '{"init_args": {"token": "hunter2"}}',
            "model.max_tokens": "5",
        }
    )
    settings = details(system)["settings"]
    assert "hunter2" not in str(settings)
    assert (settings["model.api_key"], settings["model.max_tokens"]) == ("***", "5")


def few_calls():
    parts = (helpdesk("train")[:6], helpdesk("dev")[:3], helpdesk("test")[:3])
    calls = [call for part in parts for call in part]
    return "--data.corpus", save("few.jsonl", calls), "--trainer.max_epochs", 1


def first_board(turnlab, *words):
    assert turnlab("report", "-o", "a.csv", *words).status == 0
    frame = pandas.read_csv("a.csv")
    return frame[frame["table"] == frame["table"][0]]


def test_variants_keep_the_other_settings_of_their_command_in_their_names(turnlab, store):
    Path("mine.yaml").write_text(
        "model: {class_path: turnlab_modules.acts.hmm.HmmAnnotator}\n"
        "variants: {small: {model.states: 1}}\n" + BASELINES
    )
    turnlab("run", "mine.yaml", *few_calls(), "--model.order", 2)
    grid = ("--grid.model.states", "[1, 2]", "--model.order", 4, "--model.weight", 2)
    turnlab("run", "hmm", *few_calls(), *grid)
    board = first_board(turnlab, "--baseline", "states=2")
    assert sorted(board["system"]) == [
        "majority (mine)",
        "small order=2 max_epochs=1 (mine)",
        "states=1 order=4 weight=2 max_epochs=1 (hmm)",
        "states=2 order=4 weight=2 max_epochs=1 (hmm)",
    ]
    assert board["caption"][0].startswith("The baseline is states=2 order=4 weight=2 ")


def test_a_changed_training_file_is_named_and_a_setting_chosen_on_dev_is_not(turnlab, store):
    held_out, train = helpdesk("dev")[:3] + helpdesk("test")[:3], helpdesk("train")
    for calls in (train[:12], train[:2], train[2:4]):
        corpus = ("--data.corpus", save("few.jsonl", calls + held_out))
        turnlab("run", "hmm", *corpus, "--trainer.max_epochs", 1)
    board = first_board(turnlab)
    assert sorted(re.sub(r"version \w{6}", "version X", name) for name in board["system"]) == [
        "hmm max_epochs=1 (corpus of 18 dialogues)",
        *["hmm max_epochs=1 (corpus of 8 dialogues, version X)"] * 2,
    ]
    assert "learned from different data" in board["caption"][0]


def test_a_leaderboard_follows_the_score_that_chose_all_its_systems(turnlab, store):
    turnlab("run", "crf", *few_calls(), "--select", "dev/f1")
    assert "Concepts: F1 on" in first_board(turnlab)["table"][0]
    turnlab("run", "crf", *few_calls(), "--select", "dev/cer", "--name", "other")
    assert "Concepts: CVER on" in first_board(turnlab)["table"][0]


def test_an_extended_study_and_a_repeated_run_are_listed_once(turnlab, store):
    Path("mine.yaml").write_text(
        "recipe: hmm\nmodel.states: 1\nmodel.weight: 1\ntrials: 1\n"
        "space: {model.states: {low: 1, high: 10}}\n"
    )
    first = turnlab("tune", "mine.yaml", *few_calls(), "--json").json
    extended = ("tune", "mine.yaml", *few_calls(), "--trials", 3, "--json")
    second = turnlab(*extended).json
    third = turnlab(*extended, "--seeds", "0,1", "--register", "m").json
    assert first["best_params"] != second["best_params"] == third["best_params"]
    assert len({first["run_id"], second["run_id"], third["run_id"]}) == 3
    [row] = first_board(turnlab).to_dict("records")
    assert (row["seeds"], row["test SegDAER"]) == (
        2,
        pytest.approx(third["metrics"]["test/segdaer"]),
    )

    board = first_board(turnlab, "--baseline", first["run_id"][:8])
    [baseline] = board[board["verdict"] == "baseline"]["test SegDAER"]
    assert (len(board), baseline) == (2, pytest.approx(first["metrics"]["test/segdaer"]))


@pytest.mark.parametrize(
    ("metric", "values", "expected"),
    [
        ("test/bleu", [30.0, 30.26, None], (27.63, 32.63)),
        ("dev/cver", [0.1, 0.2, float("inf")], (0, 5)),
        ("f1", [99.5, 100], (95, 100)),
        ("cer", [100, 101], (98, 103)),
        ("segdaer", [10, 60], (10, 60)),
        ("dev/kappa_user", [0.5, 0.51], (0.48, 0.53)),
    ],
)
def test_a_score_axis_spans_five_points_of_possible_scores(metric, values, expected):
    assert score_range(describe(metric, BUILT_IN), values) == pytest.approx(expected)


def test_the_errors_ignore_apostrophes_as_the_scorer_does():
    references, found = (
        [dialogue(turn("any", role="user", concepts=[Concept(name="food", value=value)]))]
        for value in ("dont care", "don't care")
    )
    inspection = Inspection(Board(Task.CONCEPTS, "test", "", "cer"), references, {"it": found})
    assert label_scores(inspection, found)["confusions"] == [["food", "food", 1]]
    assert json.loads(worst_first(inspection)[0])["errors"] == [0]
