"""The report in Chromium, as a researcher uses it."""

import io
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas
import pytest
from playwright.sync_api import expect

from processes import free_port, printed_link, started
from samples import HOSTILE_ACT, HOSTILE_NAME, PLANTED, artifact, helpdesk, runs_of
from turnlab_dashboards.report import packing
from turnlab_dashboards.report.exports import EXPORTS
from turnlab_dashboards.report.tables import Column, Table, text_cell

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("compared")]


@pytest.fixture
def page(whole_report, browser):
    """The report's page, which must run no user's text, fail nowhere and load nothing."""
    with browser(address := whole_report.as_uri()) as (page, errors, asked):
        yield page
        assert page.evaluate("window.ran") is None
        assert page.evaluate("document.documentElement.scrollWidth") <= 1280
        assert (errors, [url for url in asked if not url.startswith("data:")]) == ([], [address])


def exported(card, name):
    if (button := card.get_by_role("button", name=name)).get_attribute("aria-pressed") != "true":
        button.click()
    return card.locator("textarea").input_value()


def frame_of(card):
    return pandas.read_csv(io.StringIO(exported(card, "CSV")))


def downloaded(page, button):
    with page.expect_download() as download:
        button.click()
    return Path(download.value.path()).read_text("utf-8-sig")


def test_a_leaderboard_is_exported_as_it_stands(page, report):
    board = page.locator(".board").first
    assert exported(board, "LaTeX") in report("all.tex").read_text("utf-8")
    assert exported(board, "Markdown") in report("all.md").read_text("utf-8")
    names = board.locator(".open:visible")
    assert names.all_inner_texts()[-2:] == [HOSTILE_NAME, "broken"]
    assert board.locator("tr", has_text="quick").locator("circle").count() == 3
    assert "Segments to correct" in board.inner_text()
    assert "Cohen" not in board.inner_text()

    board.get_by_label("All scores").check()
    assert "Cohen" in board.inner_text()
    board.get_by_text("Columns").click()
    board.get_by_label("95% interval").uncheck()
    for _ in range(2):
        board.get_by_role("columnheader", name="test SegDAER").click()
    assert names.all_inner_texts()[:2] == [HOSTILE_NAME, "quick"]
    board.get_by_label("Hide quick").click()
    board.get_by_label("Filter systems").fill("(ACTS)")
    frame = frame_of(board)
    assert list(frame["system"]) == [f"'{HOSTILE_NAME} (acts)", "broken (acts)"]
    assert "95% interval low" not in frame
    assert -1 <= frame["test kappa"][0] <= 1
    assert downloaded(page, board.get_by_text("Download")) == exported(board, "CSV")
    board.get_by_text("Show 1 hidden").click()
    assert len(frame_of(board)) == 3

    board.get_by_role("button", name="quick", exact=True).click()
    details = page.locator("dialog").inner_text()
    for fact in (r"model.rate\s+50", r"Date\s+20\d\d-", r"s to train \(the mean of 3", "Command"):
        assert re.search(fact, details)


def test_the_page_and_the_command_write_and_test_alike(page, report):
    for board in page.locator(".board").all()[:3:2]:
        # The runner-up, so that some differences are small and their p-values count.
        baseline = board.locator("option").nth(1).text_content()
        board.locator("[name=baseline]").select_option(label=baseline)
        on_page = frame_of(board)
        written = pandas.read_csv(report("all.csv", "--baseline", baseline))
        expected = written[written["table"] == on_page["table"][0]][list(on_page)]
        expected = expected.reset_index(drop=True)
        pandas.testing.assert_frame_equal(on_page, expected, check_dtype=False, atol=1e-5)

    board.get_by_label(f"Hide {baseline}", exact=True).click()
    assert "baseline" not in set(frame_of(board)["verdict"])
    assert frame_of(board)["caption"][0].startswith(f"The baseline is {baseline}. ")

    texts = [HOSTILE_NAME, '-1, "two"\n@ROWS@ $& \\', "[λ] 模型 😀 é\x07", *map(str, range(40))]
    columns = [Column(text, is_text=True) for text in texts[:13]]
    table = Table(texts[1], columns, [[text_cell(text)] * 13 for text in texts], texts[2])
    as_shown = {
        "title": table.title,
        "caption": table.caption,
        "columns": [{"name": c.name, "headings": c.headings, "isText": True} for c in columns],
        "rows": [list(map(vars, row)) for row in table.rows],
    }
    for ending, export in EXPORTS.items():
        on_page = page.evaluate(f"(table) => TABLE_FORMATS{ending}(table)", as_shown)
        assert on_page == export([table])


def test_confusions_open_exactly_their_cases(report, browser, monkeypatch):
    monkeypatch.setattr(packing, "_PLAIN_BYTES", 0)  # Compressed, as for a large corpus.
    with browser(report("a.html").as_uri()) as (page, errors, _):
        card = page.locator(".errors")
        count, marks, turns = (card.locator(name) for name in (".count", "mark", ".turns"))
        card.get_by_label("System A").select_option(label="quick (acts)")
        expect(count).to_have_text(f"{len(helpdesk('test'))} dialogues")
        assert turns.locator("thead th").nth(2).inner_text() == "A: quick (acts)"
        tallies = [re.findall(r"\d+", t) for t in card.locator("ol small").all_inner_texts()]
        rates = [int(wrong) / int(size) for size, wrong, _ in tallies]
        assert rates == sorted(rates, reverse=True)
        assert HOSTILE_ACT in card.locator(".scores tbody th").all_inner_texts()
        assert (
            turns.locator("tr").last.locator("td").first.inner_text()
            == f"😀 {PLANTED} {HOSTILE_ACT}"
        )
        card.get_by_label("Search dialogues").fill("keeps FREEZING")
        assert 0 < card.locator("ol li").count() < len(tallies)
        assert "keeps freezing" in turns.inner_text()

        confusions = card.locator(".confusions tbody tr")
        act, _, times, _ = confusions.nth(1).locator("th, td").all_inner_texts()
        confusions.nth(1).click()
        assert marks.locator(".chip").all_inner_texts() == [act] * int(times)
        turns.locator(".link").first.click()  # The whole dialogue keeps its highlights.
        assert 0 < marks.count() < int(times)

        cell = card.locator(".matrix .heatmap-label text").first
        cell.scroll_into_view_if_needed()
        cell.hover(force=True)
        expect(card.locator(".hovertext")).to_be_attached()
        cell.click(force=True)
        expect(count).to_contain_text(re.compile(rf"^{cell.text_content()} segments"))

        # What A gets wrong and B right, less the reverse, is the difference of their errors.
        card.get_by_title("Drop this filter").click()
        found = []
        for outcome in ("A wrong, B right", "B wrong, A right"):
            card.get_by_label("Show").select_option(label=outcome)
            found.append(int(re.match(r"(\d+) segment|", count.inner_text())[1] or 0))
        assert found[0] - found[1] == sum(int(a) - int(b) for _, a, b in tallies) != 0

        card.get_by_label("Test").select_option(index=2)  # Concepts on recogniser output.
        rows = [row.locator("td").nth(1).inner_text() for row in confusions.all()[:8]]
        assert list(map(int, rows)) == sorted(map(int, rows), reverse=True) != []
        for number, times in enumerate(rows):
            confusions.nth(number).click()
            expect(marks).to_have_count(int(times))
        card.get_by_label("Test").select_option(index=4)
        card.get_by_label("Show").select_option(label="A wrong")
        expect(count).to_contain_text("responses in")
        assert (errors, page.evaluate("window.ran")) == ([], None)


def test_the_confusions_of_both_systems_are_listed_whichever_is_a(page):
    card = page.locator(".errors")

    def tables(a, b):
        card.get_by_label("System A").select_option(index=a)
        card.get_by_label("System B").select_option(index=b)
        rows = frame_of(card.locator(".confusions")).iloc[:, :4].to_numpy()
        labels = set(frame_of(card.locator(".scores"))["label"])
        return {(row[0], row[1]): (row[2], row[3]) for row in rows}, labels

    for test, a, b in ((0, 2, 3), (2, 1, 0)):  # Acts, and concepts on recogniser output.
        card.get_by_label("Test").select_option(index=test)
        (swapped, labels), (counts, same_labels) = tables(b, a), tables(a, b)
        assert (counts, labels) == ({k: v[::-1] for k, v in swapped.items()}, same_labels)
        only_b = [(n, of_b) for n, (of_a, of_b) in enumerate(counts.values()) if not of_a]
        assert only_b
        for number, times in only_b[:5]:
            card.locator(".confusions tbody tr").nth(number).click()
            expect(card.locator(".count")).to_contain_text(re.compile(rf"^{times} (segm|conc)"))


def test_a_tiny_gap_fills_no_chart(page):
    page.evaluate("all(document, '.chart').forEach(drawStored)")
    axes = page.evaluate(
        "all(document, '.chart').flatMap(({ layout }) => [layout.xaxis, layout.yaxis])"
    )
    spans = [
        axis["range"][1] - axis["range"][0]
        for axis in axes
        if re.match("(dev|test) ", axis["title"].get("text", ""))
    ]
    assert len(spans) > 10
    assert min(spans) >= 5


def test_charts_are_all_printed_and_export_as_svg(page):
    titles = page.locator("h3").all_inner_texts()
    for title in (
        *("CVER: transcript against recogniser", "BLEU by word error rate", "Learning curves"),
        *("by epoch", "by states", "by weight", "Turn embeddings", "not comparable"),
        *("Trials of study hmm", "Study history", "dev SegDAER against smoothing"),
    ):
        assert title in " | ".join(titles)
    trials = frame_of(page.locator(".trials"))
    assert sorted(trials["trial"]) == [0, 1, 2]
    assert trials["dev SegDAER"].is_monotonic_increasing

    count_drawn = "document.querySelectorAll('.chart:has(.trace)').length"
    assert page.evaluate(count_drawn) < page.locator(".chart").count()
    # This listener comes after the page's, and so sees what goes on paper.
    page.evaluate(f"addEventListener('beforeprint', () => window.printed = {count_drawn})")
    page.pdf()
    assert page.evaluate("window.printed") == page.locator(".chart").count()

    page.set_viewport_size({"width": 1180, "height": 768})  # Charts follow the window again.
    fits = "(chart) => chart.querySelector('svg').clientWidth <= chart.clientWidth + 1"
    page.wait_for_function(f"() => [...document.querySelectorAll('.chart')].every({fits})")

    button = page.locator(".figure", has_text="Study history").get_by_text("SVG")
    assert "best so far" in ElementTree.fromstring(downloaded(page, button)).itertext()


def test_the_mlflow_ui_shows_attached_reports_and_compares_seeds(compared, browser):
    table, *runs = runs_of(compared)
    seeds = [run for run in runs if run.data.tags.get("variant") == "quick"]
    study = next(run for run in runs if run.info.run_name.startswith("study hmm"))
    assert "Study history" in artifact(study, "report.html").read_text("utf-8")
    port, experiment = free_port(), table.info.experiment_id
    with started("turnlab", "ui", "--store", compared.folder, "--port", port) as process:
        home = "?token=".join(printed_link(process)) + "#"
        run_page = f"{home}/experiments/{experiment}/runs/{table.info.run_id}"
        with browser(f"{run_page}/artifacts/report.html") as (page, _, _):
            frame = page.frame_locator("iframe#html")
            frame.locator(".matrix .heatmaplayer").wait_for(state="attached")
            board = frame.locator(".board").first
            assert "failed: seed 0, 1, 2" in board.inner_text()
            latex = exported(board, "LaTeX")
            board.get_by_text("Copy", exact=True).click()
            page.context.grant_permissions(["clipboard-read"])
            assert page.evaluate("navigator.clipboard.readText()") == latex
            assert "blocks downloads" in board.inner_text()
            heard = exported(frame.locator(".board").nth(1), "LaTeX")
            second_table = heard[heard.index("\\begin{table}") :]
            assert artifact(table, "tables.tex").read_text("utf-8") == f"{latex}\n{second_table}"
            frame.get_by_role("link", name="Errors", exact=True).click()
            expect(frame.get_by_label("System A")).to_be_in_viewport()

            ids = json.dumps([run.info.run_id for run in seeds])
            page.goto(f'{home}/compare-runs?runs={ids}&experiments=["{experiment}"]')
            # The first score by name, since MLflow draws only the rows in view.
            page.get_by_text("dev/daer", exact=True).last.wait_for()
            text = page.inner_text("body")
            assert re.search(r"seed\s+0\s+1\s+2\n", text)
            shown = [float(number) for number in re.findall(r"\d+\.?\d*", text)]
            expected = pytest.approx([run.data.metrics["dev/daer"] for run in seeds], abs=0.06)
            assert any(shown[n : n + 3] == expected for n in range(len(shown)))
