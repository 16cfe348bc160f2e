"""Today's code opens all that the first release stored, and predicts the same with it."""

import re
import subprocess
import sys
from pathlib import Path

import optuna
import pytest

import turnlab as api
from samples import load, runs_of
from turnlab.tracking.store import Store

RELEASE, SCRIPT = "e8fe482", "store_release_1.py"


def as_released(dialogues):
    """All fields but the alternatives and the concepts' confidences, which it didn't give."""
    of_concepts = {"__all__": {"confidence", "next_values"}}
    added = {
        "turns": {"__all__": {"segments": {"__all__": {"next_acts"}}, "concepts": of_concepts}}
    }
    return [dialogue.model_dump(exclude=added) for dialogue in dialogues]


def test_each_model_predicts_the_same_even_once_its_run_is_gone(turnlab, results):
    store = Store.locate()
    listed = {v["name"]: v for v in turnlab("models", "--json").json["versions"]}
    assert listed.keys() == results.keys() - {"study", "folds"}
    assert listed["hmm"]["aliases"] == ["champion"]
    for run in runs_of(store):
        store.client.delete_run(run.info.run_id)
    words = ("gc", "--backend-store-uri", store.uri, "--tracking-uri", store.uri)
    subprocess.run([sys.executable, "-m", "mlflow", *words], check=True)

    for name in listed:
        for address in (f"models:/{name}/1", f"exported/{name}"):
            model = api.load(address, trust_code=True)
            for asr, expected in {False: f"{name}.jsonl", True: f"{name}-asr.jsonl"}.items():
                found = model.predict(load("raw.jsonl"), asr=asr)
                assert as_released(found) == as_released(load(expected)), address


def test_mlflow_loads_an_old_version(results):
    import mlflow
    import pandas

    lines = pandas.DataFrame({"dialogue": Path("raw.jsonl").read_text().splitlines()})
    found = mlflow.pyfunc.load_model("exported/dialogue-model").predict(lines)["dialogue"]
    found = map(api.Dialogue.model_validate_json, found)
    assert as_released(found) == as_released(load("dialogue-model.jsonl"))


def as_listed_once(row):
    """The release listed turn-embeddings twice, as it ran again as a first stage.

    With one comparison fewer, Holm's correction of the p-values beside it is smaller.
    """
    row = re.sub(r"^\| turn-embeddings \(run \w+\)", "| turn-embeddings", row)
    return re.sub(r"^(\| (turn-embeddings|dialogue-model) .*\)) \| [01]\.\d+ ", r"\1 | p ", row)


def table_rows(file):
    """Return the rows of a report's tables, as far as today's can be compared with the release's.

    It ranked and tested concepts by CER, and let an interval reach below 0.
    """
    rows = set()
    for table in re.findall(r"(?m)(?:^\|.*\n)+", Path(file).read_text("utf-8")):
        header, _, *lines = table.splitlines()
        names = header.split(" | ")
        for line in lines:
            if "95% interval" in names and "CVER" in header:
                cells = dict(zip(names, line.split(" | "), strict=True))
                scores = [cells[n] for n in sorted(names) if re.fullmatch("test .*CV?ER", n)]
                line = " | ".join([cells["| system"], cells["seeds"], *scores])
            rows.add(re.sub(r"\| -\d+\.\d to ", "| 0.0 to ", line))
    return rows


def test_the_report_has_the_old_runs_figures_and_the_study(turnlab, results):
    assert turnlab("report", "helpdesk", "-o", "today.md").status == 0
    old, new = table_rows("tables.md"), table_rows("today.md")
    assert len(old) > 20
    assert set(map(as_listed_once, old)) == set(map(as_listed_once, new))
    assert not [row for row in new if "(run " in row]
    assert turnlab("report").status == 0
    assert all(
        sign in Path("report.html").read_text("utf-8")
        for sign in ("Study history", "chosen in each fold")
    )

    study = optuna.load_study(
        study_name=results["study"]["study"], storage="sqlite:///mlruns/optuna.db"
    )
    assert study.best_params == results["study"]["best_params"]
    [recipe] = Path("mlruns/recipes").iterdir()
    then, now = results["study"]["metrics"], turnlab("run", recipe, "--json").json["metrics"]
    assert {name: now[name] for name in then} == pytest.approx(then)


def test_old_runs_and_versions_are_built_on_and_challenged(turnlab, results):
    source = f"runs:/{results['turn-embeddings']['run_id']}"
    settings = {"first_stage.source": source, "model.size": 8, "trainer.max_epochs": 1}
    metrics = api.train("dialogue-model", "helpdesk", settings).metrics
    assert metrics["test/cver"] == results["turn-embeddings"]["metrics"]["test/cver"]
    api.train("hmm", "helpdesk", register="hmm")
    champions = results["hmm"]["metrics"]["dev/segdaer"]
    assert f"the champion's {champions:.2f}" in turnlab("promote", "hmm").out


@pytest.mark.parametrize("name", ["drafts.xlsx", "drafts.csv", "drafts.json", "elan"])
def test_a_sheet_reads_as_it_did(results, name):
    assert load(name) == load(f"{name}.jsonl")
