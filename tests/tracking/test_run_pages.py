"""What MLflow holds for a person who browses it. tests/ui looks at the pages themselves."""

import getpass
import json
import shlex

import pytest

import turnlab as api
from samples import SMALL, helpdesk, runs_of, save
from turnlab.tracking.columns import saved_columns
from turnlab.tracking.provenance import command_line
from turnlab.tracking.store import VIEW_TAG
from turnlab.training.naming import with_settings
from turnlab.training.recipe import load_recipe

pytestmark = pytest.mark.slow

NOTE = "mlflow.note.content"
HMM = ("run", "hmm", "--model.weight", 1, "--trainer.max_epochs", 1)
CRF = ("run", "crf", "--data.corpus", "helpdesk")


@pytest.mark.parametrize(
    ("overrides", "name"),
    [
        ({"model.states": "3"}, "hmm states=3"),
        ({"model.states": "4", "model.acts_by_role": "true", "seeds": [1]}, "hmm"),
        ({"model.weight": "1.4501734065608194", "data.folds": "5"}, "hmm weight=1.45 folds=5"),
        ({"model": {"smoothing": 2.0, "beam": None}}, "hmm smoothing=2 beam=null"),
        ({"grid.model.order": [2, 3]}, "hmm order=2,3"),
        ({"model.class_path": "own_models.FirstWord"}, "hmm model=FirstWord"),
        ({"model.encoder": "/home/ana/models/tiny"}, "hmm encoder=tiny"),
        ({"model.url": "https://ana:hush@host?key=hush"}, "hmm url=host"),
        ({"data.corpus": "a.csv", "data.roles": {"Ana": "user"}, "model.api_key": "hush"}, "hmm"),
        ({"name": "mine", "model.states": "3"}, "mine"),
    ],
)
def test_a_name_says_the_recipe_and_what_was_changed(overrides, name):
    recipe = load_recipe("hmm", overrides)
    assert with_settings(recipe.name, recipe.changes) == name


def test_names_stay_short_and_apart_however_much_was_changed():
    many = {f"model.setting_{n}": "x" * 50 for n in range(30)}
    names = {with_settings("hmm", many | {"model.last": {"a": n}}) for n in range(3)}
    assert len(names) == 3
    assert max(map(len, names)) < 130


@pytest.mark.parametrize(
    ("typed", "stored"),
    [
        ("--store https://ana:hush@host/runs", "--store https://host/runs"),
        ("'--storage=postgresql://ana:hu sh@x@db/s'", "--storage=postgresql://db/s"),
        ("--store https://hush@host", "--store https://host"),
        ("--storage postgresql://db/s?password=hush", "--storage 'postgresql://db/s?password=***'"),
        ("--model.api_key hush --model.size 8", "--model.api_key '***' --model.size 8"),
        ("--model.hf_token=hush --json", "'--model.hf_token=***' --json"),
        ("--trainer.logger '{init_args: {api_key: hush}}'", "--trainer.logger '***'"),
        ("--model.max_tokens 5 --seeds '[0, 1]'", "--model.max_tokens 5 --seeds '[0, 1]'"),
    ],
)
def test_a_stored_command_has_no_secret(typed, stored):
    assert command_line(shlex.split(typed)) == stored


def test_a_run_has_its_user_command_dataset_and_the_meaning_of_its_scores(turnlab, store):
    words = (*HMM, "--data.corpus", save("calls.jsonl", helpdesk()), "--model.states", 1)
    assert turnlab(*words).status == 0
    parent, child = runs_of(store)
    assert parent.info.run_name == "hmm states=1 weight=1 max_epochs=1"
    assert child.info.run_name == f"{parent.info.run_name} seed=0"
    for run in (parent, child):
        assert run.info.user_id == run.data.tags["mlflow.user"] == getpass.getuser()
        assert run.data.tags["mlflow.source.name"] == " ".join(map(str, ("turnlab", *words)))
        [dataset] = (given.dataset for given in run.inputs.dataset_inputs)
        assert (dataset.name, dataset.digest) == ("calls", run.data.tags["corpus.fingerprint"])
        assert "`segdaer`: Segments to correct per 100" in run.data.tags[NOTE]
        assert "higher is better" in run.data.tags[NOTE]


def test_a_script_is_named_without_its_arguments(store, monkeypatch):
    monkeypatch.setattr("sys.argv", ["/home/ana/sweep.py", "hush"])
    run = store.client.get_run(api.train("crf", "helpdesk").run_id)
    assert run.data.tags["mlflow.source.name"] == "sweep.py"


@pytest.mark.parametrize("folds", ["null", "3"])
def test_a_version_shows_its_settings_scores_and_rivals_and_its_runs_link_to_it(
    turnlab, store, folds
):
    words = ("run", SMALL, "--grid.model.states", "[1,3]", "--trainer.max_epochs", 2, "--json")
    result = turnlab(*words, "--data.folds", folds, "--register", "my acts").json
    version = store.client.get_model_version("my acts", 1)
    for sign in ("model.states: 3", "it beat states=1 (", version.run_id):
        assert sign in version.description
    assert f"test **{result['metrics']['test/segdaer']:.1f}**" in version.description
    assert ("by cross-validation" in version.description) == (folds == "3")

    run = store.client.get_run(version.run_id)
    [output] = run.outputs.model_outputs
    logged = store.client.get_logged_model(output.model_id)
    assert logged.params["model.states"] == "3"
    assert {m.key: m.value for m in logged.metrics}.items() <= run.data.metrics.items()
    assert "dev/segdaer" in {metric.key for metric in logged.metrics}
    assert len(store.client.get_metric_history(version.run_id, "dev/segdaer")) == 1

    turnlab(*words, "--data.folds", folds, "--register", "my acts")
    for run_id in (version.run_id, result["run_id"]):
        note = store.client.get_run(run_id).data.tags[NOTE]
        assert note.count("(#/models/my%20acts/versions/1)") == 1


def test_columns_are_there_before_a_run_ends_and_stay_beside_those_of_other_tasks(
    turnlab, store, monkeypatch
):
    def columns():
        [view] = saved_columns(store).values()
        return view["columns"]

    with monkeypatch.context() as patch:
        patch.setattr("turnlab.training.runner.run_jobs", lambda *_: 1 / 0)
        assert turnlab(*HMM, "--data.corpus", "helpdesk").status == 1
    of_acts = ["metrics.`test/segdaer`", "metrics.`test_asr/daer`"]
    assert columns() == of_acts
    turnlab(*CRF)
    assert columns()[:3] == [*of_acts, "metrics.`test/cver`"]
    experiment = store.client.get_experiment(runs_of(store)[0].info.experiment_id)
    assert json.loads(experiment.tags[VIEW_TAG]) == {"selectedColumns": columns()}


def test_the_rounds_of_a_project_share_an_experiment(turnlab, store):
    def experiment(*words):
        run = store.client.get_run(turnlab(*HMM, *words, "--json").json["run_id"])
        return store.client.get_experiment(run.info.experiment_id).name, run.info.run_name

    for count, name in enumerate(("sheet", "drafts", "other"), start=1):
        save(f"{name}.csv", [call.replace(split=None) for call in helpdesk()[: 10 * count]])
    named = "hmm weight=1 max_epochs=1"
    assert experiment("--data.corpus", "helpdesk", "--register", "m")[0].startswith("helpdesk")
    assert experiment("--data.corpus", "sheet.csv", "--register", "m") == ("sheet", named)
    later = ("--data.corpus", "drafts.csv", "--register", "m")
    assert experiment(*later) == ("sheet", "hmm corpus=drafts weight=1 max_epochs=1")
    assert turnlab(*HMM, *later, "--json").json["model"] == "models:/m/3"
    assert experiment("--data.corpus", "other.csv", "--register", "n")[0] == "other"
    assert experiment(*later, "--experiment", "mine")[0] == "mine"
