import json
import statistics

import pytest

from own_models import FirstWord
from samples import SMALL, artifact, dialogue, helpdesk, load, runs_of, save, turn
from turnlab.cli import lightning
from turnlab.dialogue import Segment
from turnlab.inference.views import without_answers
from turnlab_modules.acts.hmm import HmmAnnotator

QUICK = ("--trainer.max_epochs", 2, "--json")
OWN_MODEL = ("run", SMALL, "--model.class_path", "own_models.FirstWord")
ACT_SCORES = ("daer", "seger", "segdaer", "dser", "der", "segwer", "jointwer")


def test_the_quickstart_has_all_tasks_and_ends_with_a_table_a_turn_and_a_command(turnlab, store):
    printed = turnlab("run", "quickstart", "--seeds", 0, "--trainer.max_epochs", 1).out
    signs = ["synthetic, model-labelled", "as the model annotates it", "[", "turnlab ui"]
    places = [printed.index(sign) for sign in signs]
    assert places == sorted(places)
    assert {run.data.tags["corpus"] for run in runs_of(store)} == {
        "helpdesk (synthetic, model-labelled)"
    }
    parent, *children = runs_of(store)
    for score in ("segdaer", "cer", "bleu"):
        rivals = [run.data.metrics for run in children if f"test/{score}" in run.data.metrics]
        assert len(rivals) == 2
        assert parent.data.metrics[f"test/{score}"] in [s[f"test/{score}"] for s in rivals]


def test_a_child_per_variant_and_fold_and_a_parent_that_pools_them(turnlab, store, monkeypatch):
    fits = []
    monkeypatch.setattr(HmmAnnotator, "on_fit_start", lambda model: fits.append(model))
    grid = "{model.states: [1], model.order: [1, 3]}"
    result = turnlab("run", SMALL, "--grid", grid, "--data.folds", 3, *QUICK).json
    parent, *children = runs_of(store)
    assert len(fits) == 3
    assert (parent.info.run_id, parent.data.metrics) == (result["run_id"], result["metrics"])
    assert [child.info.run_name for child in children] == [
        f"small states=1 order={order} folds=3 max_epochs=2 fold={fold} seed=0"
        for fold in (1, 2, 3)
        for order in (1, 3)
    ]
    for child in children:
        assert child.info.status == "FINISHED"
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert {
            "code.fingerprint",
            "corpus.fingerprint",
            "signature.test.acts",
        } <= child.data.tags.keys()
        assert {"model.lower_case", "data.folds", "trainer.max_epochs"} <= child.data.params.keys()
        assert {
            f"{p}/{s}" for p in ("dev", "test") for s in ACT_SCORES
        } <= child.data.metrics.keys()
        for curve in ("train/log_likelihood", "dev/log_likelihood"):
            first, second = store.client.get_metric_history(child.info.run_id, curve)
            assert (first.step, second.step) == (0, 1)
        tried = json.loads(artifact(child, "choices.json").read_text())
        best = min(tried, key=lambda choice: choice["dev"]["segdaer"])
        assert float(child.data.params["model.weight"]) == best["settings"]["weight"]

    by_fold = zip(children[::2], children[1::2], strict=True)
    chosen = [min(rivals, key=lambda run: run.data.metrics["dev/segdaer"]) for rivals in by_fold]
    save("all.jsonl", [d for c in chosen for d in load(artifact(c, "predictions/test.jsonl"))])
    rescored = turnlab("score", "helpdesk", "all.jsonl", "--json").json
    assert rescored == pytest.approx({s: result["metrics"][f"test/{s}"] for s in rescored})
    assert rescored["segdaer"] > 0
    assert rescored.keys() > {*ACT_SCORES, "kappa", "macro_f1_user"}
    by_fold = [child.data.metrics["test/segdaer"] for child in chosen]
    assert result["metrics"]["test/segdaer_fold_std"] == pytest.approx(statistics.stdev(by_fold))


def test_a_childs_config_and_references_reproduce_its_scores(turnlab, store):
    first = turnlab("run", SMALL, "--model.states", 1, *QUICK).json
    child = runs_of(store)[1]
    assert (
        turnlab("run", artifact(child, "config.yaml"), "--json").json["metrics"] == first["metrics"]
    )
    assert (
        len(list(store.artifacts.glob("*/references/*"))) == 4
    )  # Dev and test, as said and as heard.
    [references] = store.artifacts.glob(
        f"*/references/{child.data.tags['signature.test.acts']}.jsonl"
    )
    rescored = turnlab(
        "score", references, artifact(child, "predictions/test.jsonl"), "--json"
    ).json
    assert rescored["segdaer"] == first["metrics"]["test/segdaer"]


@pytest.mark.slow
def test_seeds_give_a_mean_and_a_spread_whatever_the_workers(turnlab, store):
    alone = turnlab(*OWN_MODEL, "--seeds", "[0, 1, 2]", *QUICK).json["metrics"]
    by_seed = [run.data.metrics["test/segdaer"] for run in runs_of(store)[1:]]
    assert len(set(by_seed)) > 1
    assert alone["test/segdaer"] == pytest.approx(statistics.fmean(by_seed))
    assert alone["test/segdaer_std"] == pytest.approx(statistics.stdev(by_seed))
    assert (
        turnlab(*OWN_MODEL, "--seeds", "[0, 1, 2]", "--workers", 2, "--again", *QUICK).json[
            "metrics"
        ]
        == alone
    )


def test_test_labels_choose_nothing_and_a_new_act_is_just_an_error(turnlab, store):
    def spoiled(call):
        turns = [turn(f"{t.text}=new act", t.speaker, role=t.role) for t in call.turns]
        return call.replace(turns=turns) if call.split == "test" else call

    for corpus in (save("a.jsonl", helpdesk()), save("b.jsonl", map(spoiled, helpdesk()))):
        metrics = turnlab("run", SMALL, "--data.corpus", corpus, *QUICK).json["metrics"]
    assert metrics["test/der"] == 100
    runs = runs_of(store)
    assert runs[0].data.tags["variant"] == runs[4].data.tags["variant"]
    for one, other in zip(runs[1:4], runs[5:], strict=True):
        assert one.data.params["model.weight"] == other.data.params["model.weight"]
        assert load(artifact(one, "predictions/test.jsonl")) != []
        assert [
            [t.segments for t in d.turns] for d in load(artifact(one, "predictions/test.jsonl"))
        ] == [
            [t.segments for t in d.turns] for d in load(artifact(other, "predictions/test.jsonl"))
        ]


def test_the_table_has_no_column_for_recogniser_output_that_the_corpus_lacks(turnlab, store):
    calls = helpdesk("train")[:4] + helpdesk("dev")[:2] + helpdesk("test")[:2]
    typed = [call.replace(turns=[t.replace(asr=None) for t in call.turns]) for call in calls]
    only = ("--only", "[CRF baseline, TF-IDF baseline]", "--seeds", 0)
    printed = turnlab("run", "quickstart", "--data.corpus", save("typed.jsonl", typed), *only).out
    assert "Each task's best on dev" in printed
    assert "test_asr" not in printed
    assert f"This run's ID is {runs_of(store)[0].info.run_id}." in printed


def test_given_segments_report_accuracy(turnlab, store):
    words = ("run", SMALL, "--model.states", 1, "--data.given_segments", "true", *QUICK)
    metrics = turnlab(*words).json["metrics"]
    assert metrics["test/seger"] == 0
    assert metrics["test/accuracy"] == pytest.approx(100 - metrics["test/der"])
    assert metrics["test/accuracy"] > 90


def test_levels_reach_the_model_and_the_scores(turnlab, store):
    calls = [dialogue(f"to {n}=ask:time:{n}", "at ten=tell:time:x", id=str(n)) for n in range(6)]
    words = ("run", "hmm", "--data.corpus", save("deep.csv", calls), "--model.weight", 1, *QUICK)
    assert turnlab(*words).json["metrics"]["test/daer"] == 50
    assert turnlab(*words, "--data.levels", 2).json["metrics"]["test/daer"] == 0


def test_a_corpus_without_labels_or_with_drafts_alone(turnlab, store):
    raw = save("raw.csv", map(without_answers, helpdesk("dev")))
    assert "raw.csv has no acts" in turnlab("run", "hmm", "--data.corpus", raw).refusal
    drafts = [d.replace(turns=[t.replace(draft=True) for t in d.turns]) for d in helpdesk()]
    words = ("run", "hmm", "--data.corpus", save("drafts.csv", drafts), "--model.weight", 1, *QUICK)
    assert "are drafts" in turnlab(*words).refusal
    assert runs_of(store) == []
    assert turnlab(*words, "--data.drafts", "true").json["metrics"]["test/segdaer"] < 10


def test_lightning_run_takes_lightnings_flags(store, capsys):
    words = "run model quickstart --only ranker --seeds 0 --trainer.max_epochs 1"
    words += " --accelerator cpu --num-nodes 1 --precision 32"
    assert lightning.main([*words.split(), "--json"]) == 0
    run = store.client.get_run(json.loads(capsys.readouterr().out)["run_id"])
    assert (run.data.params["trainer.precision"], run.data.params["trainer.num_nodes"]) == (
        "32",
        "1",
    )
    assert lightning.main(["run", SMALL, "--devices", "2", "--strategy", "ddp"]) == 2


def test_spans_past_the_text_are_neither_scored_nor_registered(turnlab, store, monkeypatch):
    def label(self, turn):
        return turn.replace(segments=[Segment(start=0, end=len(turn.text) + 1, act="greet")])

    monkeypatch.setattr(FirstWord, "_label", label)
    assert "outside the text" in turnlab(*OWN_MODEL, *QUICK, "--register", "m").refusal
    assert not store.client.search_registered_models()
    assert not [name for run in runs_of(store) for name in run.data.metrics if "daer" in name]


def test_a_column_of_ids_is_not_taken_for_acts(turnlab):
    calls = [dialogue(*(f"word=id-{n}-{m}" for m in range(100)), id=str(n)) for n in range(100)]
    refusal = turnlab("run", "hmm", "--data.corpus", save("ids.csv", calls)).refusal
    assert "10,000 different acts" in refusal
    assert "really the act column" in refusal
