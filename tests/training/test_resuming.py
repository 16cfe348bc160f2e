import json
import os
import shutil
import time
from pathlib import Path

import pytest

from processes import TESTS, started
from samples import SMALL, helpdesk, runs_of, save
from turnlab.tracking.claims import HEARTBEAT_TAG, claim
from turnlab.tracking.store import Store

pytestmark = pytest.mark.slow

QUICK = ("run", SMALL, "--model.states", 1, "--trainer.max_epochs", 1, "--json")


def test_a_finished_command_is_recalled_unless_asked_again(turnlab, store):
    words = (*QUICK, "--data.folds", 3, "--register", "acts")
    first, count = turnlab(*words).json, len(runs_of(store))
    assert turnlab(*words, "--workers", 2).json == first
    assert len(runs_of(store)) == count
    assert turnlab(*words, "--register", "other").json == first | {"model": "models:/other/1"}
    assert len(store.client.search_model_versions()) == 2
    assert turnlab("predict", "models:/other/1", save("a.jsonl", helpdesk()[:1])).status == 0
    store.client.delete_run(runs_of(store)[1].info.run_id)
    assert turnlab(*words).json == first
    assert len(runs_of(store)) == count
    again = turnlab(*words, "--again").json
    assert again["metrics"] == first["metrics"]
    assert again["run_id"] != first["run_id"]


def test_no_change_is_answered_with_old_results(turnlab, store, monkeypatch):
    Path("mine.py").write_text(
        "from own_models import FirstWord\n"
        "class Mine(FirstWord):\n"
        "    def __init__(self, notes: str = '', rate: float = 0.5):\n"
        "        import my_helper\n"
        "        super().__init__(rate)\n"
    )
    files = {name: Path(name) for name in ("mine.py", "my_helper.py", "notes.txt")}
    for file in files.values():
        file.touch()
    corpus = save("own.jsonl", helpdesk())
    words = ("run", "hmm", "--model.class_path", "mine.Mine", "--model.notes", "notes.txt")
    words += ("--data.corpus", corpus, "--trainer.max_epochs", 1, "--json")
    seen = [turnlab(*words).json["run_id"]]
    assert turnlab(*words, "--model.rate", "0.50").json["run_id"] == seen[0]
    for change in (("--model.rate", 0.4), ("--trainer.max_epochs", 2), ("--seeds", 1)):
        seen.append(turnlab(*words, *change).json["run_id"])
    for file in files.values():
        file.write_text(file.read_text() + "CHANGED = True\n")
        seen.append(turnlab(*words).json["run_id"])
    Path(corpus).write_text(Path(corpus).read_text().replace('"question"', '"ask"', 1))
    seen.append(turnlab(*words).json["run_id"])
    seen.append(turnlab(*words, "--register", "mine").json["run_id"])
    assert len(set(seen)) == len(seen) == 9
    stored = {file.name for file in store.artifacts.rglob("code/*.py")}
    assert stored == {"mine.py", "my_helper.py", "own_models.py"}


def test_a_model_is_stored_with_the_code_that_ran_and_never_replaces_newer_code(
    turnlab, store, monkeypatch
):
    Path("stages.py").write_text(
        source := "from turnlab_modules.response import dialogue_model, turn_embeddings\n"
        "class Second(dialogue_model.TurnLstm): ...\n"
        "class First(turn_embeddings.TurnEmbeddings):\n"
        "    def on_train_start(self):\n"
        "        with open('stages.py', 'a') as file: file.write('EDITED = True')\n"
    )
    tiny = ("--data.corpus", "helpdesk", "--model.size", 8, "--trainer.max_epochs", 1)
    first = ("run", "turn-embeddings", "--model.class_path", "stages.First", *tiny)
    assert turnlab(*first, "--keep_models", "false", "--register", "first").status == 0
    assert next(store.artifacts.rglob("stages.py")).read_text() == source
    second = ("run", "dialogue-model", "--model.class_path", "stages.Second", *tiny)
    refusal = turnlab(*second, "--first_stage.source", "models:/first/1").refusal
    assert "trained with another stages.py" in refusal


def test_commands_at_once_on_a_new_store_all_succeed():
    words = ("turnlab", *QUICK, "--model.class_path", "own_models.FirstWord")
    with (
        started(*words, PYTHONPATH=TESTS) as one,
        started(*words, PYTHONPATH=TESTS) as twin,
        started("turnlab", "tune", "hmm", "--data.corpus", "helpdesk", "--trials", 1) as other,
    ):
        printed = [process.communicate(timeout=300)[0] for process in (one, twin, other)]
    assert [process.returncode for process in (one, twin, other)] == [0, 0, 0], printed
    assert json.loads(printed[0].splitlines()[-1]) == json.loads(printed[1].splitlines()[-1])
    assert [run.info.status for run in runs_of(Store.locate())] == 6 * ["FINISHED"]


@pytest.mark.filterwarnings("ignore:::mlflow")
@pytest.mark.parametrize("transfer", [shutil.move, shutil.copytree])
def test_a_moved_or_plainly_copied_store_keeps_its_artifacts_and_models(turnlab, store, transfer):
    first = turnlab(*QUICK, "--register", "acts").json
    transfer("mlruns", "new 100% plåce")
    shutil.rmtree(store.artifacts, ignore_errors=True)
    moved, raw = Store.locate("new 100% plåce"), save("raw.jsonl", helpdesk()[:1])
    assert turnlab("predict", "models:/acts/1", raw, "--store", moved.folder).status == 0
    assert "results.md" in [file.path for file in moved.client.list_artifacts(first["run_id"])]
    assert turnlab(*QUICK, "--register", "acts", "--store", moved.folder).json == first
    assert turnlab(*QUICK, "--store", moved.folder).status == 0
    assert not store.artifacts.exists()


def test_a_run_of_another_machine_is_closed_only_after_a_long_silence(store, monkeypatch):
    experiment = store.experiment("shared")
    with (
        claim(store, experiment, "a" * 16) as command,
        command.parent("main", "theirs", {}, None) as run,
    ):
        command.remove_files()
    monkeypatch.setattr(Store, "is_local", False)
    for silence, status in ((300, "RUNNING"), (700, "KILLED")):
        store.client.update_run(run.id, "RUNNING")
        run.set_tags({HEARTBEAT_TAG: str(time.time() - silence)})
        with claim(store, experiment, "b" * 16):
            assert store.client.get_run(run.id).info.status == status


def test_checkpoints_that_nobody_came_back_for_are_removed(store):
    for key, days in (("a" * 16, 13), ("b" * 16, 15)):
        (folder := store.folder / "work" / key).mkdir(parents=True)
        os.utime(folder, 2 * (time.time() - days * 86400,))
    with claim(store, store.experiment("any"), "c" * 16):
        assert {path.name for path in folder.parent.iterdir()} == {"a" * 16, "locks"}
