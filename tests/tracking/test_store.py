import os
import shutil
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

from processes import free_port, printed_link, started
from samples import SMALL, helpdesk, runs_of, save
from turnlab.tracking.store import Store

pytestmark = pytest.mark.slow

QUICK = ("run", SMALL, "--model.states", 1, "--trainer.max_epochs", 1, "--json")


def test_an_option_wins_over_the_environment_and_that_over_the_default(tmp_path, monkeypatch):
    assert Store.locate().database == tmp_path / "mlruns/mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///other.db")
    assert Store.locate().database == tmp_path / "other.db"
    assert Store.locate("named").database == tmp_path / "named/mlflow.db"


@pytest.mark.parametrize(
    "address",
    ["postgresql://me:hush@h/runs", "http://me:hu/s@hush@h", "postgresql://h/runs?password=hush"],
)
def test_a_store_never_shows_its_password(address):
    assert "hush" not in f"{Store.locate(address)} {[Store.locate(address)]}"


def test_a_new_store_is_one_folder_whatever_its_name(turnlab, tmp_path, monkeypatch):
    (folder := tmp_path / f"My%20Calls{'?' * (os.name != 'nt')} #1 100% rüns").mkdir()
    monkeypatch.chdir(folder)
    words = ("tune", "hmm", "--data.corpus", "helpdesk", "--trials", 1, "--register", "acts")
    assert turnlab(*words, "--trainer.max_epochs", 1).status == 0
    assert (list(tmp_path.iterdir()), [path.name for path in folder.iterdir()]) == (
        [folder],
        ["mlruns"],
    )
    assert {path.name for path in Path("mlruns").glob("*.db")} == {"mlflow.db", "optuna.db"}
    assert turnlab("predict", "models:/acts/1", save("raw.jsonl", helpdesk()[:1])).status == 0
    assert turnlab("report").status == turnlab("export", "models:/acts/1", "out").status == 0


def test_reading_creates_no_store(turnlab):
    raw = save("raw.jsonl", helpdesk()[:1])
    assert "there is no store" in turnlab("ui").refusal
    assert "there is no store" in turnlab("predict", "models:/acts/1", raw).refusal
    assert not Path("mlruns").exists()


def test_a_damaged_store_is_named(turnlab, store):
    store.database.write_text("not a database" * 100)
    assert "cannot open the store" in turnlab("ui").refusal


def test_a_taken_port_is_named(turnlab, store):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in turnlab("ui", "--port", taken.getsockname()[1]).refusal


@pytest.fixture
def server(store, monkeypatch):
    with started("turnlab", "ui", "--port", free_port()) as process:
        address, token = printed_link(process)
        monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
        yield Store.locate(address.rstrip("/"))


def test_the_ui_serves_the_store_and_as_a_remote_store_gets_no_transcripts(turnlab, store, server):
    def holds_phrase():
        files = [path for path in Path("mlruns").rglob("*") if path.is_file()]
        return any(b"keeps freezing" in path.read_bytes() for path in files)

    words = ("--data.corpus", save("own.jsonl", helpdesk()), "--store", server.uri)
    for command in (QUICK, ("tune", "hmm")):
        assert "Add --upload-text" in turnlab(*command, *words, "--register", "acts").refusal
    assert runs_of(server) == []
    result = turnlab(*QUICK, *words).json
    assert result["run_id"] == runs_of(server)[0].info.run_id == runs_of(store)[0].info.run_id
    assert list(store.artifacts.rglob("counts/test.jsonl"))
    table = ("--only", "[TF-IDF, SLU]", "--seeds", 0, "--trainer.max_epochs", 1)
    assert turnlab("run", "turn-embeddings-table", *table, *words).status == 0
    assert "Turn embeddings" in next(store.artifacts.rglob("report.html")).read_text("utf-8")
    assert "no transcripts" in turnlab("report", "--store", server.uri).err
    assert not holds_phrase()
    for states in (1, 3):
        turnlab(*QUICK, *words, "--model.states", states, "--register", "acts", "--upload-text")
        assert turnlab("promote", "acts", "--store", server.uri).status == 0
    assert turnlab("predict", "models:/acts/1", "own.jsonl", "--store", server.uri).status == 0
    assert holds_phrase()


def test_code_goes_to_a_remote_store_and_comes_from_it_only_by_consent(turnlab, store, server):
    remote = ("--store", server.uri)
    words = ("run", SMALL, "--model.class_path", "own_models.FirstWord", *remote)
    words += ("--trainer.max_epochs", 1)
    assert "own_models.py. If none holds a secret" in turnlab(*words, "--register", "m").refusal
    assert turnlab(*words, "--keep_models", "true").status == 0
    assert not list(store.artifacts.rglob("own_models.py"))

    assert "your code: own_models.py" in turnlab(*words, "--register", "m", "--upload-code").err
    raw = save("raw.jsonl", helpdesk()[:1])
    for command in (("predict", "models:/m/1", raw), ("promote", "m")):
        assert "would run: own_models.py" in turnlab(*command, *remote).refusal
        assert turnlab(*command, *remote, "--trust-code").status == 0


def collect_garbage(store):
    """Delete all runs, for good."""
    for run in runs_of(store):
        store.client.delete_run(run.info.run_id)
    words = ("gc", "--backend-store-uri", store.uri, "--tracking-uri", store.uri)
    subprocess.run([sys.executable, "-m", "mlflow", *words], check=True)


def test_a_version_outlives_its_run_and_a_store_what_is_done_to_its_copy(turnlab, store):
    for states in (1, 3):
        turnlab(*QUICK, "--model.states", states, "--register", "acts")
    turnlab("promote", "acts", "--version", 1)
    files, raw = set(store.artifacts.rglob("*")), save("raw.jsonl", helpdesk()[:1])

    assert turnlab("copy-store", "copy").status == 0
    assert "exists" in turnlab("copy-store", "copy").refusal
    assert store.folder.as_uri().encode() not in b"".join(
        line.encode() for line in sqlite3.connect("copy/mlflow.db").iterdump()
    )
    collect_garbage(copy := Store.locate("copy"))
    assert set(store.artifacts.rglob("*")) == files
    assert not list(copy.artifacts.rglob("outcome.json"))

    shutil.rmtree(store.artifacts)
    assert turnlab("predict", "models:/acts@champion", raw, "--store", "copy").status == 0
    assert "now version 2" in turnlab("promote", "acts", "--store", "copy").out
    assert "files of version 1 are missing" in turnlab("models").out


def test_a_read_only_store_predicts_and_is_not_written(turnlab, store, monkeypatch):
    turnlab(*QUICK, "--register", "acts")
    shutil.move("mlruns", "archive")
    before, raw = Path("archive/mlflow.db").read_bytes(), save("raw.jsonl", helpdesk()[:1])
    # Permissions don't bind root, as whom tests may run.
    access = os.access
    monkeypatch.setattr(
        os, "access", lambda path, mode: "archive" not in str(path) and access(path, mode)
    )

    assert turnlab("predict", "models:/acts/1", raw, "--store", "archive").status == 0
    for command in (QUICK, ("promote", "acts")):
        assert "is read-only" in turnlab(*command, "--store", "archive").refusal
    assert Path("archive/mlflow.db").read_bytes() == before
