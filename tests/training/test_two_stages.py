import json
from pathlib import Path

import numpy as np
import pytest

from samples import artifact, helpdesk, load, runs_of, save
from turnlab.cli import lightning
from turnlab.inference.views import without_answers
from turnlab_modules.concepts.crf import Crf

HELPDESK = ("--data.corpus", "helpdesk")
TINY = ("--trainer.max_epochs", 1, "--model.size", 8, "--json")
TINY_STAGES = (*TINY, "--first_stage.model.size", 8)


def children(store, parent_id):
    return [run for run in runs_of(store) if run.data.tags.get("mlflow.parentRunId") == parent_id]


def test_no_transcript_reaches_a_model_in_the_recogniser_view(turnlab, store, monkeypatch):
    seen, annotate = [], Crf.annotate
    monkeypatch.setattr(
        Crf, "annotate", lambda self, calls: seen.extend(calls) or annotate(self, calls)
    )
    metrics = turnlab("run", "crf", *HELPDESK, "--json").json["metrics"]
    assert metrics["test_asr/cver"] > metrics["test/cver"]
    assert metrics["test_asr/wer"] > 0
    call = helpdesk("test")[0]
    transcript, recognised = (
        [t for t in d.turns if t.role == "user"] for d in seen if d.id == call.id
    )
    spoken = [turn for turn in call.turns if turn.role == "user"]
    assert [(t.text, t.asr) for t in transcript] == [(t.text, None) for t in spoken]
    assert [(t.text, t.asr) for t in recognised] == [(t.asr[0].text, t.asr) for t in spoken]
    predictions = artifact(runs_of(store)[1], "predictions/test_asr.jsonl")
    rescored = turnlab("score", "helpdesk", predictions, "--split", "test", "--json").json
    assert rescored["cver"] == metrics["test_asr/cver"]


@pytest.mark.slow
def test_table_2s_seeds_share_the_best_encoder_of_their_variant(turnlab, store):
    only = ("--only", "[TF-IDF, SLU, 'ST[+1]']", "--seeds", "[0, 1]")
    result = turnlab("run", "dialogue-model-table", *HELPDESK, *only, *TINY_STAGES).json
    first_parent = runs_of(store)[0]
    encoders = children(store, first_parent.info.run_id)
    assert [run.data.tags["variant"] for run in encoders] == ["ST[+1]", "ST[+1]", "SLU", "SLU"]
    best = {
        "ST[+1]": max(encoders[:2], key=lambda run: run.data.metrics["dev/bleu"]),
        "SLU": min(encoders[2:], key=lambda run: run.data.metrics["dev/cver"]),
    }
    second = children(store, result["run_id"])
    assert len(second) == 6
    [parent] = (run for run in runs_of(store) if run.info.run_id == result["run_id"])
    rows = json.loads(artifact(parent, "results.json").read_text("utf-8"))
    [metrics] = (row["metrics"] for row in rows if row["variant"]["variant"] == "SLU")
    assert {"test/cver", "test/bleu_std"} <= metrics.keys()
    assert "test/cver_std" not in metrics
    for run in second[2:]:
        encoder = best[run.data.tags["variant"]]
        assert run.data.params["first_stage.source"] == f"runs:/{encoder.info.run_id}"
        assert run.data.metrics.get("test_asr/cver") == encoder.data.metrics.get("test_asr/cver")
    assert artifact(first_parent, "turn-embeddings.svg").read_bytes().startswith(b"<svg")

    source = ("--first_stage.source", f"runs:/{first_parent.info.run_id}")
    again = turnlab("run", "dialogue-model-table", *HELPDESK, *only, *TINY, *source).json
    name = store.client.get_run(again["run_id"]).info.run_name
    assert f"first_stage.source={first_parent.info.run_id[:8]}" in name.split()
    assert [run.data.metrics["test/bleu"] for run in children(store, again["run_id"])] == [
        run.data.metrics["test/bleu"] for run in second
    ]


def test_a_registered_encoder_is_built_on_and_both_stages_are_stored(turnlab, store):
    turnlab("run", "turn-embeddings", *HELPDESK, *TINY, "--register", "encoder")
    second = (
        "run",
        "dialogue-model",
        *HELPDESK,
        *TINY,
        "--first_stage.source",
        "models:/encoder/1",
    )
    assert {"test/cver", "test_asr/bleu"} <= turnlab(*second, "--register", "both").json[
        "metrics"
    ].keys()
    child = runs_of(store)[-1]
    assert child.data.params["first_stage.source"] == "models:/encoder/1"
    raw = save("raw.jsonl", map(without_answers, helpdesk("test")))
    for flags, part in (((), "test"), (("--asr",), "test_asr")):
        turnlab("predict", "models:/both/1", raw, "-o", f"{part}.jsonl", *flags)
        assert load(f"{part}.jsonl") == load(artifact(child, f"predictions/{part}.jsonl"))
    assert (
        "can't store concepts" in turnlab("predict", "models:/both/1", raw, "-o", "out.csv").refusal
    )

    for name in ("encoder", "both"):
        assert (
            turnlab(
                "embed",
                f"models:/{name}/1",
                save("dev.jsonl", helpdesk("dev")),
                "-o",
                f"{name}.npz",
            ).status
            == 0
        )
    exported = np.load("both.npz")
    assert exported["embeddings"].shape == (len(exported["turn"]), 16)
    assert (exported["dialogue"][0], exported["turn"][0]) == ("synthetic-dev-1", 1)
    assert np.array_equal(exported["embeddings"], np.load("encoder.npz")["embeddings"])

    assert "of this run's dev or test dialogues" in turnlab(*second, "--data.folds", 3).refusal
    assert "has no run" in turnlab(*second, "--first_stage.source", "runs:/gone").refusal


def test_with_folds_each_fold_has_its_own_first_stage(turnlab, store):
    corpus = save("own.jsonl", [call.replace(split=None) for call in helpdesk()[:3]])
    result = turnlab(
        "run", "dialogue-model", "--data.corpus", corpus, *TINY_STAGES, "--register", "both"
    ).json
    second = children(store, result["run_id"])
    assert [run.data.params["fold"] for run in second] == ["1", "2", "3", "final"]
    for run in second:
        encoder = store.client.get_run(run.data.params["first_stage.source"].removeprefix("runs:/"))
        assert encoder.data.params["fold"] == run.data.params["fold"]


@pytest.mark.parametrize(
    ("field", "message", "setting"),
    [
        ("role", '--roles "agent=system,*=user"', ("--model.offsets", "[]")),
        ("concepts", "'concepts'", ("--model.slu", "false")),
    ],
)
def test_a_missing_field_is_named_and_a_variant_runs_without_it(
    turnlab, store, field, message, setting
):
    calls = [
        call.replace(turns=[t.replace(**{field: None}) for t in call.turns]) for call in helpdesk()
    ]
    words = (
        "run",
        "turn-embeddings",
        "--data.corpus",
        save("own.jsonl", calls),
        *TINY,
        "--keep_models",
        "false",
    )
    assert message in turnlab(*words).refusal
    assert turnlab(*words, *setting).status == 0


def test_a_loss_that_is_not_finite_fails_the_run_by_name(turnlab, store):
    refusal = turnlab(
        "run", "turn-embeddings", *HELPDESK, *TINY, "--model.learning_rate", 1e38
    ).refusal
    assert refusal.startswith("error: turn-embeddings size=")
    assert "seed=0: the training loss is not finite" in refusal
    assert {run.info.status for run in runs_of(store)} == {"FAILED"}


@pytest.mark.slow
def test_two_processes_train_one_model_and_score_each_dialogue_once(store, capsys):
    words = (
        "run turn-embeddings --data.corpus helpdesk --devices 2 --strategy ddp --accelerator cpu"
    )
    words += " --trainer.max_epochs 6 --model.size 48 --model.learning_rate 0.15 --json"
    assert lightning.main(words.split()) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["dev/cver"] < 15
    _, child = runs_of(store)
    rows = artifact(child, "counts/test.jsonl").read_text().splitlines()
    assert [json.loads(row)["id"] for row in rows] == [call.id for call in helpdesk("test")]
    curve = store.client.get_metric_history(child.info.run_id, "train/loss")
    examples = sum(turn.role == "user" for call in helpdesk("train") for turn in call.turns)
    assert [point.step + 1 for point in curve] == [
        -(-examples // 64) * epoch for epoch in range(1, 7)
    ]
    assert not list(Path().glob("*.ckpt"))
