import csv
import json
import re
import statistics
from pathlib import Path

import pytest
from sklearn.metrics import precision_recall_fscore_support

from processes import answers, free_port, started, wait_for
from samples import HOSTILE_ACT, HOSTILE_NAME, PLANTED, artifact, dialogue, helpdesk, runs_of, save
from turnlab.dialogue import Concept
from turnlab.tasks import Task
from turnlab_dashboards.report import contents
from turnlab_dashboards.report.browser import worst_dialogues
from turnlab_dashboards.report.inspection import Inspection
from turnlab_dashboards.report.labels import label_scores
from turnlab_dashboards.report.leaderboard import Board

pytestmark = pytest.mark.xdist_group("compared")


@pytest.fixture
def report(turnlab, compared):
    def write(name, *words):
        ended = turnlab("report", "--store", compared.folder, "-o", name, *words)
        assert ended.status == 0, ended.err
        return Path(name).resolve()

    return write


def named(store, name):
    return next(run for run in runs_of(store) if run.info.run_name == name)


def test_the_tables_hold_the_runs_own_figures_and_names_stay_text(report, compared):
    with report("all.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    by_system = {row[0]: dict(zip(header, row, strict=False)) for row in reversed(rows) if row}
    seeds = [named(compared, f"quick seed={seed}").data.metrics for seed in range(3)]
    test, quick = [metrics["test/segdaer"] for metrics in seeds], by_system["quick (acts)"]
    assert quick["test SegDAER"] == f"{statistics.fmean(test):.1f} ± {statistics.stdev(test):.1f}"
    best = min(seeds, key=lambda metrics: metrics["dev/segdaer"])
    assert (quick["seeds"], quick["best on dev"]) == ("3", f"{best['test/segdaer']:.1f}")
    assert by_system["states=2 (hmm)"]["verdict"] == "better"
    assert by_system["broken (acts)"]["seeds"] == "0 (failed: seed 0, 1, 2)"
    assert by_system[f"'{HOSTILE_NAME} (acts)"]["verdict"] == "baseline"
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-"))]

    latex = report("all.tex").read_text()
    assert r"=cmd\textbar{}\_\%\& \textless{}b" in latex
    assert all(sign in latex for sign in (r"\toprule", "sample standard deviation", r"23.4\dag{}"))
    assert latex.isascii()
    markdown = report("all.md", "--baseline", "states=2").read_text()
    assert r"| =cmd\|\_%\& \<b\>x\</b\> (acts) | 3 |" in markdown
    assert re.search(r"\| quick \(acts\) .* worse \|", markdown)


def test_a_seed_that_never_ended_is_shown_as_missing(report, compared):
    run_id = named(compared, "quick seed=1").info.run_id
    compared.client.update_run(run_id, "KILLED")
    try:
        assert "| quick (acts) | 2 (missing: seed 1) |" in report("all.md").read_text()
    finally:
        compared.client.update_run(run_id, "FINISHED")


def test_it_says_when_it_holds_transcripts_and_can_leave_them_out(report):
    whole, bare = report("a.html").read_text(), report("a.html", "--no-text").read_text()
    for phrase in ("purple walrus", "keeps freezing", "This report holds transcripts"):
        assert phrase in whole
        assert phrase not in bare
    assert "Scores by label" in bare


def test_recogniser_charts_show_the_same_turns_on_their_transcripts(turnlab, store):
    # Half of the test calls have no recogniser output, and get concepts that no model can find.
    def changed(number, call):
        if call.split != "test" or number % 2:
            return call
        unknown = [Concept(name="unheard-of")]
        return call.replace(turns=[t.replace(asr=None, concepts=unknown) for t in call.turns])

    corpus = save("own.jsonl", [changed(*numbered) for numbered in enumerate(helpdesk())])
    metrics = turnlab("run", "crf", "--data.corpus", corpus, "--json").json["metrics"]
    sections = contents.of_experiments(store, "own")
    contents.add_tables(sections, None)
    contents.add_analyses(sections, with_text=True)
    overall, by_error_rate = sections[0].charts["Recognition errors"]

    _, transcript, recogniser = overall.data
    assert recogniser["x"] == [metrics["test_asr/cer"]]
    assert transcript["x"][0] < 5 < 50 < metrics["test/cer"]
    recogniser, transcript = by_error_rate.data
    assert (recogniser["name"], transcript["name"]) == ("crf, recogniser", "crf, transcript")
    assert recogniser["x"] == transcript["x"]
    assert max(transcript["y"]) < 10 < max(recogniser["y"])


def test_mistakes(turnlab, compared, store):
    where = ("--store", compared.folder)
    assert "Did you mean 'own'" in turnlab("report", "owm", *where).refusal
    assert "unknown baseline" in turnlab("report", "--baseline", "nobody", *where).refusal
    assert "has no runs" in turnlab("report").refusal
    Path("report.html").write_text("mine")
    assert "--overwrite" in turnlab("report", *where).refusal


def test_in_a_browser(report, browser):
    address = report("a.html").as_uri()
    with browser(address) as (page, errors, asked):
        for chart in page.locator(".chart").all():
            chart.scroll_into_view_if_needed()
            chart.locator(".trace").first.wait_for(state="attached")
        titles = " | ".join(page.locator("h3").all_inner_texts())
        for title in (
            *("CER: transcript against recogniser", "BLEU by word error rate", "Learning curves"),
            *("by epoch", "by states", "by weight", "Study history", "Turn embeddings"),
            "not comparable",
        ):
            assert title in titles

        board = page.locator(".board").first
        names = board.locator("tbody th span")
        ranked = names.all_inner_texts()
        assert ranked[-2:] == [HOSTILE_NAME, "broken"]
        assert board.locator("tr", has_text="quick").locator("circle").count() == 3
        for _ in range(2):
            board.get_by_text("Test SegDAER", exact=True).click()
        assert names.all_inner_texts()[:2] == [HOSTILE_NAME, "quick"]
        board.get_by_label("Filter systems").fill("STATES")
        assert board.locator("tbody tr:visible").count() == 2
        board.get_by_text("LaTeX").click()
        assert r"\toprule" in board.locator("textarea").input_value()

        card = page.locator(".errors")
        card.get_by_label("Model A").select_option(label="quick (acts)")
        tallies = [re.findall(r"\d+", t) for t in card.locator("ol small").all_inner_texts()]
        rates = [int(wrong) / int(size) for size, wrong, _ in tallies]
        assert rates == sorted(rates, reverse=True)
        assert rates[0] > rates[-1]
        assert HOSTILE_ACT in card.locator(".labels tbody th").all_inner_texts()
        last_row = card.locator(".panes tbody tr").last.locator("td").first
        assert last_row.inner_text() == f"😀 {PLANTED} {HOSTILE_ACT}"
        card.get_by_label("Search dialogues").fill("keeps FREEZING")
        assert 0 < card.locator("ol li").count() < len(tallies)
        assert "keeps freezing" in card.locator(".panes tbody").inner_text()
        card.get_by_label("Search dialogues").fill("")
        for number in range(1, 5):
            card.locator("[name=board]").select_option(index=number)
            assert card.locator(".panes tbody tr").count()

        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 1366
        assert (errors, [url for url in asked if not url.startswith("data:")]) == ([], [address])


def test_the_mlflow_ui_shows_attached_reports_and_compares_seeds(compared, browser):
    study, table = named(compared, "study hmm"), named(compared, "acts")
    assert "Study history" in artifact(study, "report.html").read_text()
    seeds = [named(compared, f"quick seed={seed}") for seed in range(3)]
    port, experiment = free_port(), table.info.experiment_id
    with started("turnlab", "ui", "--store", compared.folder, "--port", port) as process:
        wait_for(lambda: answers(port), process)
        home = f"http://127.0.0.1:{port}/#"
        run_page = f"{home}/experiments/{experiment}/runs/{table.info.run_id}"
        with browser(f"{run_page}/artifacts/report.html") as (page, _, _):
            frame = page.frame_locator("iframe#html")
            frame.locator(".matrix .heatmaplayer").wait_for(state="attached")
            assert "failed: seed 0, 1, 2" in frame.locator(".board").inner_text()

            ids = json.dumps([run.info.run_id for run in seeds])
            page.goto(f'{home}/compare-runs?runs={ids}&experiments=["{experiment}"]')
            page.get_by_text("test/segdaer", exact=True).wait_for()
            text = page.inner_text("body")
            assert re.search(r"seed\s+0\s+1\s+2\n", text)
            shown = [float(number) for number in re.findall(r"\d+\.?\d*", text)]
            expected = pytest.approx([run.data.metrics["test/segdaer"] for run in seeds], abs=0.06)
            assert any(shown[n : n + 3] == expected for n in range(len(shown)))


def test_scores_by_act_equal_scikit_learns_and_the_worst_dialogues_come_first():
    ref_acts, hyp_acts = "aabbbcc", "abbbacd"
    references, found = (
        [dialogue(f"word={act}", id=str(n)) for n, act in enumerate(acts)]
        for acts in (ref_acts, hyp_acts)
    )
    inspection = Inspection(Board(Task.ACTS, "test", "", "segdaer"), references, {"it": found})
    scores = label_scores(inspection, found)
    expected = precision_recall_fscore_support([*ref_acts], [*hyp_acts], labels=[*"bac"])
    assert [row[2:] for row in scores["rows"][:3]] == [
        [round(100 * score, 1) for score in row] for row in zip(*expected[:3], strict=True)
    ]
    assert scores["matrix"]["counts"] == [[2, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 1], [0, 0, 0, 0]]
    assert [entry["id"] for entry in worst_dialogues(inspection, most_bytes=350)] == ["1", "4", "6"]
