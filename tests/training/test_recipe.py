from pathlib import Path

import pytest

from samples import SMALL
from turnlab.training.conf_files import shipped
from turnlab.training.plan import make_plan
from turnlab.training.recipe import load_recipe

HMM = "model: {class_path: turnlab_modules.acts.hmm.HmmAnnotator%s}\nselect: dev/segdaer\n"


@pytest.mark.parametrize("name", shipped("recipe"))
def test_every_shipped_recipe_is_sound(name):
    server = {"model.name": "m", "model.url": "http://127.0.0.1/v1"} if name == "llm" else {}
    plan = make_plan(load_recipe(name, {"data.corpus": "helpdesk", **server}))
    assert all(variant.tasks for variant in plan.variants)
    assert plan.variants


@pytest.mark.parametrize(("name", "folds"), [("hmm-table-swda", 11), ("hmm-table-dihana", 5)])
def test_a_table_fits_once_per_topology(name, folds):
    plan = make_plan(load_recipe(name))
    assert plan.data["folds"] == folds
    assert [[variant.name for variant in fit] for fit in plan.fits()] == [
        [f"states={states} order=3", f"states={states} order=4"] for states in (1, 2, 3, 4)
    ]


def test_the_command_line_wins_over_the_grid_and_the_choice():
    overrides = {"model.init_args.states": "2", "model.weight": "7", "grid.model.order": [1, 2]}
    plan = make_plan(load_recipe("hmm-table-swda", overrides))
    settings = [variant.model.init_args for variant in plan.variants]
    assert [(s["states"], s["weight"], s["order"]) for s in settings] == [(2, 7, 1), (2, 7, 2)]
    assert plan.variants[0].choices == [{}]


def test_a_printed_recipe_is_a_recipe_with_its_categories_in_order(turnlab):
    printed = turnlab(
        "run", "hmm-table-dihana", "--seeds=[1,2]", "--data.corpus", "007", "--print-config"
    )
    Path("mine.yaml").write_text(printed.out, encoding="utf-8")
    plan = make_plan(load_recipe("mine.yaml"))
    assert (plan.recipe.seeds, plan.data["corpus"]) == ([1, 2], "007")
    categories = plan.variants[0].model.init_args["categories"]
    assert list(categories) == ["hour", "weekday", "month", "number", "town"]


def test_another_class_replaces_the_variants_and_another_corpus_the_options_it_lacks():
    mine = {"model.class_path": "own_models.FirstWord", "data.corpus": "calls.csv"}
    plan = make_plan(load_recipe("quickstart", mine))
    assert ([variant.name for variant in plan.variants], plan.data["options"]) == ([""], None)
    same = load_recipe("quickstart", {"data.corpus": "helpdesk"})
    assert same.data["options"] == {"difficulty": "hard"}


def test_help_lists_the_settings(turnlab):
    assert "hmm-table-swda" in turnlab("run", "--help").out
    listed = turnlab("run", "hmm", "--help").out
    assert all(key in listed for key in ("--model.states", "--data.folds", "--workers"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a recipe"),
        ("hmn", "unknown recipe 'hmn'. Did you mean 'hmm'?"),
        ("gone.yaml", "no such recipe file"),
        ("hmm", "name a corpus with --data.corpus"),
        ("hmm --data.corpus swdaa", "Did you mean 'swda'?"),
        ("hmm --data.corpus gone.csv", "gone.csv: no such file"),
        (
            "hmm --data.corpus swda --data.options.continuation kept",
            "Did you mean 'continuations'?",
        ),
        ("hmm --data.corpus swda --data.options.case upper", "unknown value of case 'upper'"),
        ("hmm --data.corpus", "--data.corpus needs a value"),
        ("SMALL --model.stats 2", "Did you mean 'model.states'?"),
        ("SMALL --modle.states 2", "Did you mean '--model.states'?"),
        ("SMALL --data.fold 2", "Did you mean 'data.folds'?"),
        ("SMALL --trainer.max_epoch 2", "Did you mean 'trainer.max_epochs'?"),
        ("SMALL --seed 2", "Did you mean '--seeds'?"),
        ("SMALL --seeds two", "seeds[0]: Input should be a valid integer"),
        ("hmm --data.corpus a.csv --data.corpus b.csv", "Put several files in a folder"),
        ("SMALL --seeds [1,1]", "listed twice"),
        ("SMALL --model.states many", "model.states: Expected a int"),
        ("SMALL --data.folds many", "data.folds: Expected a int"),
        ("SMALL --model.order 5", "model.order must be from 1 to 4"),
        ("SMALL --grid.model.states [1,0]", "model.states must be"),
        ("SMALL --data.folds 1", "data.folds must be 2 or more"),
        ("SMALL --select test/segdaer", "select must name a dev score"),
        ("SMALL --grid.data.levels [1,2]", "must share their data"),
        ("SMALL --choose.model.states [1,2]", "not one of the model's decoding settings"),
        ("SMALL --model.class_path no.Such", "cannot import the class 'no.Such'"),
        ("SMALL --model.class_path pathlib.Path", "is not a subclass"),
        ("SMALL --trainer.devices 2", "runs on one device"),
        ("SMALL --trainer.accelerator abacus", "trainer: "),
        ("SMALL --register a/b", "can't name a model"),
        ("SMALL --select dev/bleu", "the model has no dev/bleu"),
        ("turn-embeddings-table --only SLV", "Did you mean 'SLU'?"),
        ("turn-embeddings --data.corpus helpdesk --model.offsets [0]", "model.offsets must be"),
        ("dialogue-model --data.corpus helpdesk --first_stage null", "needs a first_stage"),
        ("SMALL --workers 0", "--workers: must be 1 or more"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_no_store(turnlab, words, message):
    assert message in turnlab("run", *(SMALL if w == "SMALL" else w for w in words.split())).refusal
    assert not Path("mlruns").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HMM % "" + "data: [\n", "mine.yaml:4: not valid YAML"),
        ("- hmm\n", "a recipe is a YAML mapping"),
        (HMM % "" + "sedes: [0]\n", "mine.yaml: unknown key 'sedes'. Did you mean 'seeds'?"),
        (HMM % ", states: 2", "model.states"),
        (HMM % ", init_args: {weight: 1}" + "choose: {model.weight: [2]}", "is set twice"),
    ],
)
def test_a_broken_recipe_file(turnlab, text, message):
    Path("mine.yaml").write_text(text)
    assert message in turnlab("run", "mine.yaml").refusal


def test_a_launcher_of_several_processes_is_refused(turnlab, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "WORLD_SIZE" in turnlab("run", SMALL).refusal


def test_a_narrower_grid_keeps_the_names_that_published_figures_go_by():
    recipe = load_recipe("hmm-table-swda", {"grid.model.states": [1, 4]})
    assert {variant.name for variant in make_plan(recipe).variants} < recipe.published[
        0
    ].rows.keys()
