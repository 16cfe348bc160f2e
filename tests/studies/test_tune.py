import json
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from wsgiref.util import setup_testing_defaults

import optuna
import pytest
from optuna_dashboard import get_note, save_note

from processes import free_port, printed_link, started
from samples import SMALL, artifact, helpdesk, load, runs_of
from turnlab.data.datamodule import DialogueDataModule
from turnlab.tracking.study_dashboard import make_dashboard
from turnlab.tracking.study_storage import StudyStorage
from turnlab.training import conf_files
from turnlab.training.studies.ledger import Ledger
from turnlab.training.studies.space import Space
from turnlab.training.studies.study_file import load_study
from turnlab_modules.acts.hmm import HmmAnnotator

pytestmark = pytest.mark.slow

HMM = ("tune", "hmm", "--data.corpus", "helpdesk", "--trainer.max_epochs", 1, "--json")
OWN = f"""
recipe: {SMALL}
model.class_path: own_models.FirstWord
trainer: {{max_epochs: 6}}
seeds: [0, 1]
trials: 8
space:
  model.rate: {{low: 1e-2, high: 100.0, log: true}}
"""


def trials_of(store):
    return [run for run in runs_of(store) if "trial.number" in run.data.tags]


def stored(result):
    return optuna.load_study(study_name=result["study"], storage="sqlite:///mlruns/optuna.db")


@pytest.fixture
def fits(monkeypatch):
    """The models that trials fit."""
    models, prepare = [], DialogueDataModule.prepare_model

    def noting(data, model):
        models.extend([] if data.partition.test else [model])
        prepare(data, model)

    monkeypatch.setattr(DialogueDataModule, "prepare_model", noting)
    return models


@pytest.mark.parametrize("name", conf_files.shipped("study"))
def test_each_shipped_study_is_sound(name):
    server = {"model.name": "m", "model.url": "http://127.0.0.1/v1"} if name == "llm" else {}
    study, recipe = load_study(name, {"data.corpus": "helpdesk", **server})
    assert recipe.model.class_path in Space(study, recipe).corner_plans()[-1].class_paths


def test_trials_share_fits_see_no_test_dialogue_and_the_best_is_tested_once(
    turnlab, store, fits, monkeypatch
):
    seen, annotate = [], HmmAnnotator.annotate
    monkeypatch.setattr(HmmAnnotator, "annotate", lambda m, d: seen.extend(d) or annotate(m, d))
    result = turnlab(*HMM, "--trials", 6, "--space.model.states", "[1, 2]", "--register", "m").json
    assert sorted(model.states for model in fits) == [1, 2]
    # Each part comes twice: as said, and as heard.
    assert [d.split for d in seen] == 6 * 40 * ["dev"] + 2 * (20 * ["dev"] + 20 * ["test"])

    trials, study = trials_of(store), store.client.get_run(result["study_run_id"])
    assert {run.data.tags["mlflow.parentRunId"] for run in trials} == {study.info.run_id}
    assert not [name for run in [study, *trials] for name in run.data.metrics if "test" in name]
    values = [run.data.metrics["dev/segdaer"] for run in trials]
    assert values == [trial.value for trial in stored(result).trials]
    assert (result["trials"], result["best_value"]) == (6, min(values))
    assert result["best_params"] == stored(result).best_params
    assert (result["metrics"]["dev/segdaer"], result["model"]) == (min(values), "models:/m/1")
    for plot in ("history", "slice"):
        assert artifact(study, f"{plot}.svg").read_bytes().startswith(b"<svg")
    assert not artifact(study, "importance.svg").exists()  # Six trials are too few.
    for recipe in (result["recipe"], artifact(study, "best-recipe.yaml")):
        assert turnlab("run", recipe, "--json").json["metrics"] == result["metrics"]


def test_importance_goes_to_the_setting_that_moves_the_score(turnlab, store):
    space = "{model.states: [1, 3], model.weight: {low: 1.0, high: 1.5}}"
    result = turnlab(*HMM, "--trials", 12, "--space", space).json
    study = store.client.get_run(result["study_run_id"])
    shares = json.loads(artifact(study, "study.json").read_text())["fanova_importances"]
    assert shares["model.states"] > 0.7 > 0.3 > shares["model.weight"]
    assert artifact(study, "importance.svg").exists()
    assert "by fANOVA over the 12 complete trials" in artifact(study, "report.html").read_text(
        "utf-8"
    )

    def on_dashboard(study_id):
        request = {"PATH_INFO": f"/api/studies/{study_id}/param_importances"}
        setup_testing_defaults(request)
        return json.loads(b"".join(dashboard(request, lambda *_: None)))

    dashboard = make_dashboard(storage := StudyStorage.locate(None, store).open())
    [bars] = on_dashboard(stored(result)._study_id)["param_importances"]
    assert [(bar["name"], bar["importance"]) for bar in bars] == list(shares.items())
    # With too few trials for the report, the dashboard draws no bars either.
    young = optuna.create_study(storage=storage)
    young.add_trials(stored(result).trials[:9])
    assert on_dashboard(young._study_id) == {"param_importances": [[]]}
    young.add_trial(stored(result).trials[9])
    assert len(on_dashboard(young._study_id)["param_importances"][0]) == 2
    assert "no study" in on_dashboard(99)["reason"]


def test_trials_are_a_total_and_a_study_that_seeks_something_else_is_refused(turnlab, store):
    first = turnlab(*HMM, "--trials", 2).json
    assert turnlab(*HMM, "--trials", 2).json == first
    assert turnlab(*HMM, "--minutes", 1e-6).json == first
    more = turnlab(*HMM, "--trials", 4).json
    assert (more["trials"], more["study_run_id"]) == (4, first["study_run_id"])
    assert len({str(trial.params) for trial in stored(more).trials}) == len(trials_of(store)) == 4

    for change, named in (
        (("--space.model.order", "[2, 3]"), "another space, in model.order"),
        (("--objective", "dev/daer"), "objective dev/segdaer"),
        (("--per_act", 2), "another space"),
        (("--prune_after", 3), "prune_after set to 1"),
    ):
        refusal = turnlab(*HMM, *change).refusal
        assert first["study"] in refusal
        assert named in refusal
    for change in (("--name", "other"), ("--model.lower_case", "false")):
        assert turnlab(*HMM, "--trials", 1, *change).json["trials"] == 1


def test_pruning_by_epoch_leaves_finished_runs_and_changes_no_score(turnlab, store):
    Path("own.yaml").write_text(OWN)
    result = turnlab("tune", "own.yaml", "--json").json
    trials = trials_of(store)
    assert {run.info.status for run in trials} == {"FINISHED"}
    assert {run.data.tags["trial.state"] for run in trials} == {"complete", "pruned"}
    for run, trial in zip(trials, stored(result).trials, strict=True):
        assert run.data.tags["trial.state"] == trial.state.name.lower()
        is_pruned = trial.state == optuna.trial.TrialState.PRUNED
        assert ("dev/segdaer" in run.data.metrics) != is_pruned
    assert sum(len(trial.intermediate_values) for trial in stored(result).trials) < 8 * 6
    first_seed, _ = runs_of(store)[-2:]
    assert first_seed.data.metrics["dev/segdaer"] == result["best_value"]


def test_pruning_by_fold_and_a_state_count_per_act(turnlab, store):
    calls = [json.loads(d.to_line().replace('"question"', '"q.1 $x$"')) for d in helpdesk()[:60]]
    Path("own.jsonl").write_text("".join(json.dumps(call) + "\n" for call in calls))
    words = ("tune", "hmm", "--data.corpus", "own.jsonl", "--data.folds", 3, "--per_act", 2)
    result = turnlab(*words, "--trainer.max_epochs", 1, "--trials", 6, "--json").json
    first, *others = stored(result).trials
    assert first.params["model.states_by_act.q.1 $x$"] == first.params["model.states"] == 4
    assert any(trial.state.name == "PRUNED" and trial.last_step < 3 for trial in others)
    assert turnlab("run", result["recipe"], "--json").json["metrics"] == result["metrics"]


@pytest.mark.parametrize("folds", [2, 4])
def test_with_folds_no_trial_meets_a_dialogue_that_tests_the_result(
    turnlab, store, monkeypatch, folds
):
    met, tell = set(), Ledger.tell
    for name in ("prepare", "annotate"):
        method = getattr(HmmAnnotator, name)
        monkeypatch.setattr(
            HmmAnnotator,
            name,
            lambda m, ds, method=method: met.update(d.id for d in ds) or method(m, ds),
        )
    by_trials = set()
    monkeypatch.setattr(Ledger, "tell", lambda *args: by_trials.update(met) or tell(*args))
    result = turnlab(*HMM, "--data.folds", folds, "--trials", 2, "--register", "m").json

    tested = [run for run in runs_of(store) if "test/segdaer" in run.data.metrics][-1]
    ids = {call.id for call in load(artifact(tested, "predictions/test.jsonl"))}
    assert (len(ids), len(by_trials), ids & by_trials) == (200 // folds, 200 - len(ids), set())
    assert result["metrics"]["test/segdaer"] == tested.data.metrics["test/segdaer"]
    assert runs_of(store)[-1].data.params["fold"] == "final"


def test_a_first_stage_is_fitted_once_for_each_of_its_settings(turnlab, store, fits):
    words = ("tune", "dialogue-model", "--data.corpus", "helpdesk", "--trials", 4, "--seeds", 0)
    words += ("--trainer.max_epochs", 1, "--model.size", 8, "--first_stage.model.size", 8)
    offsets = ("--space.first_stage.model.offsets", "[[1], [-1, 1]]")
    result = turnlab(*words, *offsets, "--objective", "dev_asr/bleu", "--json").json
    encoders = [model.offsets for model in fits if hasattr(model, "offsets")]
    assert (sorted(encoders), len(fits)) == ([[-1, 1], [1]], 2 + 4)
    assert result["best_params"]["first_stage.model.offsets"] in encoders
    values = [run.data.metrics.get("dev_asr/bleu", 0) for run in trials_of(store)]
    assert result["metrics"]["dev_asr/bleu"] == result["best_value"] == max(values)


def test_trials_and_runs_link_to_each_other_and_the_study_names_its_metric(turnlab, store):
    study = stored(turnlab(*HMM, "--trials", 1).json)
    save_note(study, f"{get_note(study)}Mine.")
    result = turnlab(*HMM, "--trials", 2).json
    assert study.metric_names == ["dev/segdaer"]
    assert get_note(study).count(result["study_run_id"]) == 1
    assert "lower is better." in get_note(study)
    assert get_note(study).endswith(".\n\nMine.")
    for trial, run in zip(study.trials, trials_of(store), strict=True):
        assert trial.user_attrs["run_id"] == run.info.run_id
        assert f"/studies/1/trials?numbers={trial.number})" in run.data.tags["mlflow.note.content"]
        assert f"weight={trial.params['model.weight']:.4g} " in run.info.run_name
    parent, final = map(store.client.get_run, (result["study_run_id"], result["run_id"]))
    assert final.info.run_id in parent.data.tags["mlflow.note.content"]
    assert parent.info.run_id in final.data.tags["mlflow.note.content"]
    assert parent.data.tags["mlflow.source.name"].startswith("turnlab tune hmm ")


def test_a_failed_trial_stops_no_other(turnlab, store):
    Path("own.yaml").write_text(OWN.replace("seeds: [0, 1]", ""))
    ended = turnlab("tune", "own.yaml", "--space.model.rate", "[0.5, -1]", "--trials", 4, "--json")
    runs = [run for run in trials_of(store) if run.info.status == "FAILED"]
    failed = [f"trial {run.data.tags['trial.number']}" for run in runs]
    assert [run.info.run_name for run in runs] == [f"own {name} rate=-1" for name in failed]
    assert (ended.status, ended.partial_json["failed"]) == (1, failed)
    assert (ended.partial_json["trials"], ended.partial_json["best_params"]) == (
        4,
        {"model.rate": 0.5},
    )


def test_a_trial_that_optuna_did_not_hear_of_is_not_run_twice(turnlab, store, monkeypatch, fits):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "tell", interrupt)
        assert turnlab(*HMM, "--trials", 1).status == 130
    result = turnlab(*HMM, "--trials", 1).json
    [run] = trials_of(store)
    assert (len(fits), result["best_value"]) == (1, run.data.metrics["dev/segdaer"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--objective", "test/segdaer"), "the objective must be a dev score"),
        (("--space.model.wieght", "[1]"), "Did you mean 'model.weight'"),
        (("--space.model.states", "{low: 1, high: 99}"), "model.states must be from 1 to 32"),
        (("--space.model.weight", "{low: 0, high: 2, log: true}"), "log needs a low above 0"),
        (("--space.model.weight", "{min: 1, high: 2}"), "low: Field required"),
        (("--space.data.levels", "[1, 2]"), "must share their data"),
        (
            ("--recipe", "hmm-table-swda", "--space.model.states", "null"),
            "grid varies model.states",
        ),
        (("--trials", "0"), "trials"),
        (("--space", "model.order"), "takes a mapping"),
        (("--trails", "3"), "Did you mean '--trials'"),
        (("--ray", "auto"), "SQLite"),
        (("--ray", "auto", "--store", "http://me:hush@127.0.0.1:9"), "Name a PostgreSQL database"),
    ],
)
def test_a_mistake_is_named_before_any_work(turnlab, words, message):
    assert message in turnlab(*HMM, *words).refusal
    assert not Path("mlruns").exists()


def test_a_printed_study_is_a_study(turnlab, store):
    printed = turnlab(*HMM, "--model.states", 2, "--trials", 1, "--print-config").out
    Path("hmm.yaml").write_text(printed)
    same = turnlab(*HMM, "--model.states", 2, "--trials", 1).json
    assert turnlab("tune", "hmm.yaml", "--json").json == same


@pytest.mark.parametrize("where", [(), ("--store", "elsewhere", "--storage", "mlruns/optuna.db")])
def test_the_dashboard_opens_the_studies_only_with_its_token(turnlab, store, where):
    assert "there are no studies" in turnlab("ui", "--studies").refusal
    name, port = turnlab(*HMM, "--trials", 2).json["study"], free_port()
    with started("turnlab", "ui", "--studies", "--port", port, *where) as process:
        base, token = printed_link(process)
        address, bearer = f"{base}api/studies", {"Authorization": f"Bearer {token}"}
        with urlopen(Request(address, headers=bearer)) as answer:
            assert [study["study_name"] for study in json.load(answer)["study_summaries"]] == [name]
        # Optuna's own method would draw bars for two trials, where the report has none.
        with urlopen(Request(f"{address}/1/param_importances", headers=bearer)) as answer:
            assert json.load(answer) == {"param_importances": [[]]}
        with pytest.raises(HTTPError, match="401"):
            urlopen(address)
        with pytest.raises(HTTPError, match="403"):
            urlopen(Request(address, headers=bearer | {"Host": "elsewhere.example"}))
