import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from samples import SMALL, artifact, dialogue, helpdesk, load, runs_of, save
from turnlab.inference.views import without_answers
from turnlab.text.fingerprints import words_fingerprint
from turnlab.tracking.version_files import local_folder

pytestmark = pytest.mark.slow

QUICK = ("run", SMALL, "--trainer.max_epochs", 2, "--json", "--register", "acts")
PYFUNC = """
import sys, mlflow, pandas
lines = open("raw.jsonl", encoding="utf-8").read().splitlines()
found = mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({"dialogue": lines}))
open("served.jsonl", "w", encoding="utf-8").write("\\n".join(found["dialogue"]))
"""


def version_folder(store, number=1):
    return local_folder(store.client.get_model_version("acts", number).source)


def manifest_of(folder):
    return next(folder.rglob("model.json"))


@pytest.mark.parametrize(
    "model",
    [("--model.states", 1), ("--model.class_path", "own_models.FirstWord", "--seeds", "[0, 1, 2]")],
)
def test_the_best_model_gives_what_was_measured_anywhere(turnlab, store, model):
    assert turnlab(*QUICK, *model).json["model"] == "models:/acts/1"
    best = min(runs_of(store)[1:], key=lambda run: run.data.metrics["dev/segdaer"])
    assert store.client.get_model_version("acts", 1).run_id == best.info.run_id
    measured = load(artifact(best, "predictions/test.jsonl"))
    raw = save("raw.jsonl", map(without_answers, helpdesk("test")))
    assert turnlab("predict", "models:/acts/1", raw, "-o", "drafts.jsonl").status == 0
    assert load("drafts.jsonl") == measured

    shutil.copytree(version_folder(store), "copy")
    shutil.rmtree("mlruns")
    safe = {"MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false", "PYTHONPATH": ""}
    subprocess.run([sys.executable, "-c", PYFUNC, "copy"], env=os.environ | safe, check=True)
    assert load("served.jsonl") == measured
    assert "turnlab" not in Path("copy/requirements.txt").read_text()
    assert not [path for path in Path("copy").rglob("*") if path.suffix in (".pkl", ".pt", ".ckpt")]


def test_with_folds_the_model_is_fitted_again_on_all_but_a_dev_part(turnlab, store):
    calls = [dialogue(f"call {n}=ask", "yes=answer", id=str(n)) for n in range(20)]
    result = turnlab(*QUICK, "--data.corpus", save("own.csv", calls), "--model.states", 1)
    assert "It holds every word of the training text" in result.err
    final = runs_of(store)[-1]
    assert (final.data.params["fold"], len(runs_of(store))) == ("final", 7)
    assert not [name for name in final.data.metrics if name.startswith("test/")]
    trained_on = json.loads(manifest_of(version_folder(store)).read_text())["training_dialogues"]
    assert len(trained_on) == 18
    assert set(trained_on) < set(map(words_fingerprint, calls))


def test_versions_aliases_and_models_that_cannot_be_opened(turnlab, store):
    raw = save("raw.jsonl", [dialogue("Hello.")])
    for number in (1, 2):
        assert turnlab(*QUICK, "--model.states", number).json["model"] == f"models:/acts/{number}"
    store.client.set_registered_model_alias("acts", "champion", "1")
    for address in ("models:/acts@champion", "models:/acts/latest", version_folder(store)):
        assert turnlab("predict", address, raw).json["turns"][0]["segments"][0]["act"] == "greet"

    for address, message in {
        "models:/act/1": "unknown model 'act'. Did you mean 'acts'?",
        "models:/acts/3": "has no version 3. Its newest is 2.",
        "models:/acts@champ": "Did you mean 'champion'?",
        "models:/acts": "should read models:/NAME/VERSION",
        "acts": "is not a model's folder",
    }.items():
        assert message in turnlab("predict", address, raw).refusal

    manifest = manifest_of(version_folder(store))
    manifest.with_name("weights.safetensors").write_bytes(b"cut short")
    assert (
        "weights.safetensors is missing or damaged"
        in turnlab("predict", "models:/acts/1", raw).refusal
    )
    manifest.write_text('{"format_version": 99}')
    assert "format version 99" in turnlab("predict", "models:/acts/1", raw).refusal
    manifest.write_text("{")
    assert "model.json is damaged" in turnlab("predict", "models:/acts/1", raw).refusal
