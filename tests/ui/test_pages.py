"""MLflow's and Optuna's pages in Chromium, as a researcher goes through them. Takes minutes."""

import getpass
import re
import shutil
from contextlib import chdir, contextmanager
from urllib.parse import urljoin
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect, sync_playwright

import turnlab as api
from processes import free_port, printed_link, started
from samples import runs_of
from turnlab.cli.main import main
from turnlab.tracking.store import Store

TRAIN = "run hmm --data.corpus ./calls.jsonl --grid.model.states [1,3] --register acts"
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A store with the quickstart, two versions of a model, and a study."""
    with chdir(tmp_path_factory.mktemp("filled")), pytest.MonkeyPatch.context() as patch:
        for name in ("MLFLOW_TRACKING_URI", "TURNLAB_STUDIES"):
            patch.delenv(name, raising=False)
        for words in (
            "run quickstart",
            "corpus convert helpdesk calls.jsonl",
            "run hmm --data.corpus calls.jsonl --model.states 1 --register acts",
            "promote acts",
            TRAIN,
            "promote acts",
            "tune hmm --data.corpus calls.jsonl --trials 3 --trainer.max_epochs 2",
        ):
            assert main(words.split()) == 0
        return Store.locate()


@contextmanager
def serving(store, *words):
    """The address that `turnlab ui` prints first."""
    with started("turnlab", "ui", "--store", store.folder, "--port", free_port(), *words) as ui:
        yield "?token=".join(printed_link(ui))


@pytest.fixture(scope="module")
def home(filled):
    with serving(filled) as address:
        yield address


@pytest.fixture
def page():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        chromium = playwright.chromium.launch(executable_path=program, args=offline)
        page = chromium.new_page(viewport={"width": 1500, "height": 900})
        page.set_default_timeout(60_000)
        yield page
        chromium.close()


def open_run(page, home, store, name):
    info = next(run.info for run in runs_of(store) if run.info.run_name.startswith(name))
    page.goto(f"{home}#/experiments/{info.experiment_id}/runs/{info.run_id}")


def follow(page, name):
    """Click a link in a description, which opens a new tab."""
    with page.expect_popup() as popup:
        page.get_by_role("link", name=name).first.click()
    return popup.value


def column(page, score):
    return page.get_by_role("columnheader").get_by_text(score, exact=True)


def test_in_the_quickstart_each_model_beats_its_baseline_with_every_seed(filled):
    parent, *runs = runs_of(filled)
    scores = {run.info.run_name: run.data.metrics for run in runs}
    for lower, higher, metric in (
        ("tagger", "HMM baseline", "test/segdaer"),
        ("nbest", "CRF baseline", "test/cer"),
        ("TF-IDF baseline", "ranker", "test/bleu"),  # Here higher is better.
    ):
        for seed in range(3):
            assert (
                0 < scores[f"{lower} seed={seed}"][metric] < scores[f"{higher} seed={seed}"][metric]
            )
        assert parent.data.metrics[f"{metric}_std"] > 0


def test_a_link_is_printed_without_any_run_and_answers_at_once(store):
    with serving(store) as address, urlopen(address) as answer:
        assert b"<title>MLflow</title>" in answer.read()
    assert not (store.folder / "optuna.db").exists()


def test_ordinary_use_prints_no_error_and_a_stranger_gets_nothing(page, filled):
    with started("turnlab", "ui", "--store", filled.folder, "--port", free_port()) as ui:
        address, token = printed_link(ui)
        for path in ("", "dashboard", "api/studies", "ajax-api/2.0/mlflow/experiments/search"):
            assert page.request.get(address + path).status == 401
        home = f"{address}?token={token}"
        for _ in range(3):
            open_run(page, home, filled, "hmm states=1,3")
            page.reload()
            page.get_by_role("tab", name="Artifacts").click()
            page.get_by_text("recipe.yaml", exact=True).first.click()
            expect(page.get_by_text("class_path").first).to_be_visible()
        page.goto(f"{address}#/models/acts/versions/1")  # By now a cookie holds the token.
        expect(page.get_by_text("Source Run")).to_be_visible()
        ui.terminate()
        printed = ui.stdout.read()
    assert [line for line in printed.splitlines() if "?token=" not in line] == ["Ctrl-C stops it."]


def test_the_score_columns_outlast_reload_and_back(page, home):
    def has_scores():
        for score in ("test/segdaer", "test/cver", "test/bleu"):
            expect(column(page, score)).to_be_in_viewport()

    page.goto(home)
    page.get_by_role("link", name="helpdesk").first.click()
    has_scores()
    page.reload()
    has_scores()
    page.get_by_role("link", name="quickstart", exact=True).click()
    expect(page.get_by_text("About this run")).to_be_in_viewport()
    page.go_back()
    has_scores()


def test_a_column_that_the_user_removed_stays_away_and_a_new_one_is_added(page, store):
    run_id = api.train("crf", "helpdesk").run_id
    experiment_id = store.client.get_run(run_id).info.experiment_id
    with serving(store) as home:
        page.goto(f"{home}#/experiments/{experiment_id}/runs")
        expect(column(page, "test/cver")).to_be_visible()
        page.get_by_text("Columns", exact=True).click()
        page.get_by_placeholder("Search columns").fill("test/cver")
        page.locator("strong", has_text="test/cver").first.click()
        expect(column(page, "test/cver")).to_have_count(0)
        api.train("tfidf", "helpdesk")
        page.reload()
        expect(column(page, "test/bleu")).to_be_visible()
        expect(column(page, "test_asr/cver")).to_be_visible()
        expect(column(page, "test/cver")).to_have_count(0)


def test_a_run_shows_its_origin_and_leads_to_its_version_and_back(page, home, filled):
    open_run(page, home, filled, "hmm states=1,3")
    expect(page.get_by_text(f"turnlab {TRAIN}".replace("[1,3]", "'[1,3]'"))).to_be_visible()
    expect(page.get_by_role("link", name=getpass.getuser(), exact=True)).to_be_visible()
    expect(page.get_by_text(re.compile(r"^calls \(\w+\)"))).to_be_visible()

    version = follow(page, "models:/acts/2")
    for sign in ("it beat states=1", "It beat version 1.", "model.states: 3", "lower is better"):
        expect(version.locator("body")).to_contain_text(sign)
    version.get_by_role("link", name="hmm states=3 seed=0").first.click()
    expect(version.get_by_text("About this run")).to_be_visible()
    expect(version.locator("body")).to_contain_text("Registered as models:/acts/2")


def test_a_trial_and_its_run_lead_to_each_other_and_the_axis_names_the_metric(page, filled):
    with serving(filled, "--studies") as home:
        page.goto(home)
        page.get_by_text(re.compile("hmm-calls-")).click()
        expect(page.locator(".ytitle").first).to_have_text("dev/segdaer")

        page.goto(urljoin(home, "/dashboard/studies/1/trials?numbers=1"))
        page.get_by_role("link", name="Open its run in MLflow").click()
        expect(page.get_by_role("heading", name="hmm trial 1 states=")).to_be_visible()
        trial = follow(page, "Open trial 1 in Optuna's dashboard")
        expect(trial.get_by_text("Trial 1 (trial_id=")).to_be_visible()
