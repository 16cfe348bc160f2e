"""A fit stores the epoch that scored best on dev."""

import signal

import pytest

import turnlab as api
from samples import dialogue, runs_of, save

pytestmark = pytest.mark.slow

CALLS = 10


def scripted(wrong):
    calls = [
        dialogue(f"{part} {n}=right", id=f"{part}{n}", split=part)
        for part in ("train", "dev", "test")
        for n in range(CALLS)
    ]
    return (
        *("run", "tagger", "--data.corpus", save("calls.jsonl", calls), "--json"),
        *("--model.class_path", "scripted_model.Scripted", "--model.wrong", wrong),
        *("--trainer.max_epochs", len(wrong), "--trainer.accelerator", "cpu"),
    )


@pytest.mark.parametrize(
    ("wrong", "words", "epoch", "tag"),
    [
        ([5, 1, 3, 8], [], 1, "2"),
        ([5, 1, 3, 8], ["--select", "dev/accuracy", "--data.given_segments", "true"], 1, "2"),
        ([5, 1, 3, 8], ["--trainer.limit_val_batches", 0], 1, "2"),
        ([5, 1, 3, 8], ["--keep_best_epoch", "false"], 3, None),
        ([1, 5, 1], [], 2, None),
        ([5, 3, 1], ["--trainer.check_val_every_n_epoch", 2], 2, None),
        ([5, 3, 4], ["--trainer.check_val_every_n_epoch", 2], 1, "2"),
        ([5, 3, 1], ["--model.ends_with", 0], 2, "3"),
        ([1, 3, 1], ["--model.ends_with", 0], 0, None),
    ],
)
def test_the_stored_epoch_is_the_best_on_dev(turnlab, store, wrong, words, epoch, tag):
    result = turnlab(*scripted(wrong), *words, "--register", "m").json
    assert api.load(result["model"], trust_code=True).annotator.epoch == epoch
    assert result["metrics"]["dev/segdaer"] == pytest.approx(100 * wrong[epoch] / CALLS)
    assert runs_of(store)[1].data.tags.get("kept_epoch") == tag


def test_the_best_epoch_survives_an_interruption(turnlab, store, monkeypatch):
    words = scripted([5, 1, 3, 8])
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setenv("STOP_IN_EPOCH", "3")
    assert turnlab(*words).status == 130
    signal.signal(signal.SIGINT, usual)
    monkeypatch.delenv("STOP_IN_EPOCH")
    assert turnlab(*words).json["metrics"]["dev/segdaer"] == pytest.approx(10)
    assert runs_of(store)[-1].data.tags["resumed_at_step"] == "6"


def test_a_variant_scores_the_same_whichever_others_share_its_fit(turnlab, store):
    turnlab(*scripted([5, 1, 8]), "--grid.model.invert", "[true, false]")
    scores = {
        run.data.params["model.invert"]: run.data.metrics["dev/segdaer"]
        for run in runs_of(store)[1:]
    }
    assert scores == pytest.approx({"true": 90, "false": 10})


def test_the_best_epoch_comes_back_from_several_devices(turnlab, store):
    result = turnlab(*scripted([5, 1, 8]), "--trainer.devices", 2).json
    assert result["metrics"]["dev/segdaer"] == pytest.approx(10)
