"""A team's views in Chromium, against the real command."""

import getpass

import pytest
from playwright.sync_api import expect

import turnlab as api
from coding import study
from processes import free_port, printed_link, started
from samples import load, save

pytestmark = pytest.mark.slow
expect.set_options(timeout=120_000)


def test_a_team_names_itself_settles_and_withdraws_an_audit(browser):
    truth, drafts = study(3, 4)
    inputs = save("calls.jsonl", [truth[0], *drafts[1:]])
    with (
        started("turnlab", "label", inputs, "--port", free_port()) as server,
        browser("?token=".join(printed_link(server))) as (page, errors, _),
    ):

        def click(name):
            page.get_by_role("button", name=name, exact=True).click()

        def go_on_as(name, choice):
            page.locator("#coder").click()
            page.locator("dialog").get_by_label("Name").fill(name)
            page.get_by_label(choice).check()
            click("Go on")
            expect(page.locator("#coder")).to_have_text(f"Coder: {name}")

        expect(page.locator("#coder")).to_have_text(f"Coder: {getpass.getuser()}")
        go_on_as("Ana", "are mine")
        expect(page.locator("#turns .chip.checked")).to_have_count(len(list(truth[0].acts())))
        go_on_as("Bo", "Hide all drafts")
        expect(page.locator("#turns .chip")).to_have_text(["no act"] * 4)
        for labelled in (1, 2):
            page.keyboard.press("3")
            expect(page.locator("#turns .chip.checked")).to_have_count(labelled)
        expect(page.locator("#saved")).to_have_text("✓ Saved")

        click("Team")
        click("Measure agreement")
        kappa = api.agree("calls.turnlab").kappa
        expect(page.locator("#agreement")).to_contain_text(f"kappa is {kappa:.2f}")
        click("Show the open ones")
        expect(page.locator("#disagreements")).to_contain_text("2 turns open, 0 settled")
        page.get_by_role("button", name="Take Bo's").first.click()
        expect(page.locator("#disagreements")).to_contain_text("1 turn open, 1 settled")
        first = [load("calls.turnlab")[0].turns[0], truth[0].turns[0]]
        assert first[0].label != first[1].label
        click("Rename Ana")
        page.locator("dialog").get_by_label("Name").fill("Anna")
        click("Rename")
        click("Merge Anna")
        expect(page.locator("dialog")).to_contain_text("Both have labelled 2 turns")
        click("Cancel")

        click("Progress")
        page.get_by_label("Segments in all").fill("2000")
        click("Draw")
        expect(page.locator("#audit-standing")).to_contain_text("0 of 8 audit turns done")
        click("Withdraw the rest")
        click("Withdraw")
        expect(page.locator("#audit-standing")).to_have_text("No audit has been drawn yet.")
        assert errors == []
