"""The page in Chromium, against the real command."""

import json
import os
import shutil
import signal
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

import turnlab as api
from clinic import CODEBOOK, calls, coded, codes_in
from coding import read_rows, study
from label_page import drafts, pick, press, saved, served
from processes import TESTS, free_port
from samples import HOSTILE_ACT, PLANTED, dialogue, helpdesk, load, marked, save, turn
from turnlab.codebook import Code, Codebook
from turnlab.formats.codebooks.files import read_codebook, write_codebook

pytestmark = pytest.mark.slow


def test_a_call_is_corrected_by_keyboard_and_mouse(browser):
    call = drafts(
        "No, I am in Lion.=answer", "Thank=thank | you.=other", "One=a | two=a", "Bye.=bye"
    )
    before = Path(save("calls.csv", [call])).read_bytes()
    with served("calls.csv") as (url, _), browser(url) as (page, errors, asked):
        expect(page.locator(".chip.draft")).to_have_count(6)
        press(page, "ArrowRight c")
        pick(page, "reject", "Shift+Enter")
        expect(page.locator(".current")).to_contain_text("I am in Lion.")
        press(page, "e")
        page.get_by_label("For all coders").fill("I am in Lyon.")
        press(page, "Enter")
        press(page, "Enter m f Enter Shift+Enter")
        expect(page.locator(".current")).to_contain_text("Bye.")
        press(page, "u u Shift+U")
        expect(page.locator(".chip.draft")).to_have_count(3)
        first, second, third, _ = saved(page)[0].turns
        assert marked(first) == "No,=reject | I am in Lyon.=answer"
        assert (marked(second), second.flagged, second.draft, third.draft) == (
            "Thank you.=thank",
            "yes",
            False,
            True,
        )

        page.get_by_text("I am in").click(position={"x": 2, "y": 8})
        page.locator(".current .gap").nth(1).dispatch_event("click")
        page.locator("#choices").get_by_text("reject").click()
        page.get_by_role("button", name="Change speaker").click()
        page.get_by_role("button", name="Save").click()
        page.get_by_role("button", name="Accept rest of call").click()
        expect(page.locator(".chip.draft")).to_have_count(0)
        turns = saved(page)[0].turns
        assert [(t.speaker, marked(t)) for t in turns[:2]] == [
            ("A", "No,=reject | I am=reject"),
            ("B", "in Lyon.=answer"),
        ]
        press(page, "/")
        page.get_by_label("Words").fill("thank")
        press(page, "Enter")
        page.locator("#found button").click()
        press(page, "d")
        expect(page.locator("dialog")).to_contain_text("Thank you.")
        assert errors == []
        assert all(address.startswith(url.partition("?")[0]) for address in asked)
    assert Path("calls.csv").read_bytes() == before


def test_transcripts_stay_text_in_any_script(browser):
    call = drafts(f"{PLANTED.replace('=', ' ')}=x", "שלום לך חבר=x", "今日は雨です=x")
    save("calls.jsonl", [call.replace(id=HOSTILE_ACT)])
    with served("calls.jsonl") as (url, _), browser(url) as (page, errors, _):
        expect(page.locator("#call-name")).to_have_text(HOSTILE_ACT)
        pick(page, HOSTILE_ACT, "Shift+Enter")
        expect(page.locator(".current")).to_contain_text("שלום")
        press(page, "ArrowLeft c Shift+Enter ArrowRight c Shift+Enter")
        expect(page.locator(".chip.draft")).to_have_count(0)
        assert list(map(marked, saved(page)[0].turns[1:])) == [
            "שלום=x | לך חבר=x",
            "今日=x | は雨です=x",
        ]
        assert (errors, page.locator("img, #turns script").count()) == ([], 0)


def test_no_saved_edit_is_lost_to_a_kill_a_second_tab_or_a_second_server(browser):
    save("calls.csv", [drafts("One.=a", "Two.=b", "Three.=a", "Four.=b")])
    port = free_port()
    with browser("about:blank") as (page, _, _):
        with served("calls.csv", port=port) as (url, server):
            page.goto(url)
            expect(page.locator(".current")).to_contain_text("One.")
            press(page, "Enter")
            expect(page.locator(".current")).to_contain_text("Two.")
            saved(page)
            os.kill(server.pid, signal.SIGKILL)
            server.wait()
            press(page, "Enter")
            expect(page.locator("#saved")).to_have_text("⚠ Not saved")
            assert [turn.draft for turn in load("calls.turnlab")[0].turns] == [
                False,
                True,
                True,
                True,
            ]
        with served("calls.csv", port=port), served("calls.csv") as (second_url, _):
            assert [turn.draft for turn in saved(page)[0].turns] == [False, False, True, True]
            other = page.context.browser.new_page()
            other.goto(second_url)
            expect(other.locator(".current")).to_contain_text("Three.")
            # The first tab hears nothing of the other's edit before it makes its own.
            page.route("**/api/call?*", lambda route: route.abort())
            press(other, "2")
            expect(other.locator(".chip.checked")).to_have_count(3)
            saved(other)
            page.route(
                "**/api/save?*", lambda route: (page.unroute("**/api/call?*"), route.continue_())
            )
            press(page, "Enter")
            expect(page.locator("#refused")).to_contain_text("changed in another tab")
            expect(page.locator("#turns .chip.checked").nth(2)).to_have_text("✓ b")
            page.get_by_role("button", name="Discard mine").click()
            saved(page)
            page.reload()
            expect(page.locator(".chip.checked")).to_have_text(["✓ a", "✓ b", "✓ b"])


def test_other_users_hosts_and_sites_are_refused():
    def status(url, path, body=None, **headers):
        headers = {"authorization": f"Bearer {token}"} | headers
        request = Request(url + path, body, {n.replace("_", "-"): v for n, v in headers.items()})
        try:
            with urlopen(request) as response:
                return response.status
        except HTTPError as error:
            error.close()
            return error.code

    with served(save("calls.csv", [drafts("One.=a")])) as (link, _):
        url, token = link.split("?token=")
        body, as_json = json.dumps({"call": 1}).encode(), {"content_type": "application/json"}
        assert status(url, "api/focus", body, origin=url[:-1], **as_json) == 200
        assert status(url, "api/focus", body, origin="http://other.test", **as_json) == 403
        assert status(url, "api/focus", body, content_type="text/plain") == 415
        for path in ("", "api/call", "api/export", "api/call?token=wrong"):
            assert status(url, path, authorization="") == 401
        assert status(url, "api/focus", body, authorization="Bearer wrong", **as_json) == 401
        assert status(url, "api/call", host="other.test") == 403
        assert status(url, "api/export", sec_fetch_site="cross-site") == 403
        assert status(url, "api/call?call=x") == status(url, "api/export?format=pdf") == 400


def test_new_drafts_arrive_but_not_under_the_cursor_and_a_dead_learner_stops_nothing(browser):
    truth = [call.replace(split=None) for call in helpdesk()[:4]]
    wrong = [
        t.replace(draft=True, segments=[s.replace(act="stale") for s in t.segments])
        for t in truth[3].turns
    ]
    save("calls.jsonl", [truth[3].replace(turns=wrong), *truth[:3]])
    with served("calls.jsonl") as (url, server), browser(url) as (page, _, _):
        expect(page.locator(".current")).to_contain_text("stale")
        expect(page.locator(".turn").last).not_to_contain_text("stale")
        expect(page.locator(".current")).to_contain_text("stale")
        [learner] = Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text().split()
        os.kill(int(learner), signal.SIGKILL)
        press(page, "Shift+Enter")
        expect(page.locator(".turn").first).to_contain_text("✓")
        assert not saved(page)[0].turns[0].draft


def test_the_page_alone_leads_to_a_model_counts_and_exports(browser, store):
    truth, drafted = study(4, 10)
    save("calls.jsonl", [*truth[:3], drafted[3]])
    with served("calls.jsonl") as (url, _), browser(url) as (page, errors, _):
        page.get_by_role("button", name="Progress").click()
        page.get_by_label("Segments in all").fill("6")
        page.get_by_role("button", name="Draw").click()
        page.get_by_role("button", name="Label the audit").click()
        turns = sum(turn.is_audited for turn in load("calls.turnlab")[3].turns)
        for done in range(turns):
            expect(page.locator("#standing")).to_contain_text(f"{done} of {turns}")
            expect(page.locator(".current .chip")).to_have_text("no act")
            press(page, "1")
        expect(page.locator("#message")).to_have_text("The audit is done.")
        saved(page)

        press(page, "Shift+F")
        with page.expect_popup() as popup:
            page.get_by_role("button", name="Show the counts").click()
        expect(popup.value.locator("main")).to_contain_text(
            f"corrected by an audit of {turns} rows"
        )
        page.get_by_label("Format").select_option("eaf")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        with ZipFile(download.value.path()) as archive:
            archive.extractall("out")
        assert len(load("out")) == 4
        page.get_by_role("button", name="Train and register").click()
        expect(page.locator("#training")).to_contain_text(
            "Registered as models:/my-acts/1", timeout=400_000
        )
        assert errors == []
    assert api.load("models:/my-acts/1")("Call 9 turn 1 part 0.", role="patient").label in (
        "change",
        "neutral",
    )


def test_a_key_plays_the_segment(browser):
    for ending in ("csv", "ogg"):
        shutil.copy(Path(TESTS, "speech", f"call.{ending}"), f"calls.{ending}")
    with served("calls.csv", "--model", "none") as (url, _), browser(url) as (page, errors, _):
        expect(page.locator(".current")).to_contain_text("Good morning")
        press(page, "ArrowDown p")
        expect(page.locator("audio")).to_have_js_property("ended", True)
        assert page.locator("audio").evaluate("a => a.duration") == pytest.approx(3.5, abs=0.05)
        assert errors == []


def test_a_tab_changes_no_other_work_and_no_turn_that_moved_under_its_dialog(browser, turnlab):
    save("calls.csv", [drafts("One.=a | Two.=b", "Three.=a")])
    save("other.csv", [drafts("Something else.=a")])
    port = free_port()
    with browser("about:blank") as (page, _, _):
        with served("calls.csv", port=port) as (url, _):
            other = page.context.browser.new_page()
            for tab in (page, other):
                tab.goto(url)
                expect(tab.locator(".current")).to_contain_text("One.")
            press(page, "e")
            page.get_by_label("For all coders").fill("Won.")
            press(other, "m")
            expect(other.locator(".chip")).to_have_count(2)
            saved(other)
            with page.expect_response("**/api/call?*"):
                pass
            press(page, "Enter")
            expect(page.locator("#turns .words").first).to_have_text("Won. Two.")
            assert saved(page)[0].turns[0].text == "Won. Two."
        with served("other.csv", port=port):
            press(page, "f")
            expect(page.locator("#trouble")).to_contain_text("different study")
            assert load("other.turnlab")[0].turns[0].text == "Something else."
    Path("elsewhere").mkdir()
    namesake = save("elsewhere/calls.csv", [drafts("Hm.=a")])
    assert "work file of calls.csv" in turnlab("label", namesake, "--port", port).refusal


def test_a_queue_asks_for_both_parts_of_a_cut_and_keeps_quick_typing(browser):
    save("calls.csv", [drafts("No, not me.=a"), drafts("Thanks.=b").replace(id="e")])
    with served("calls.csv") as (url, _), browser(url) as (page, _, _):
        expect(page.locator(".current")).to_contain_text("No,")
        page.get_by_label("What next").select_option("doubtful")
        press(page, "c 1")
        # The uncut turn contains these words too, while the first request for the queue is open.
        expect(page.locator(".current .words")).to_have_text("not me.")
        held = []
        page.route("**/api/queue?*", lambda route: held.append(route))
        with page.expect_request("**/api/queue?*"):
            press(page, "Enter Space")
        page.keyboard.type("thanking")
        held[0].continue_()
        expect(page.get_by_placeholder("Type to search")).to_have_value("thanking")
        assert [call.turns[0].draft for call in saved(page)] == [False, True]


def test_two_coders_label_blind_and_an_export_hides_the_audit(browser):
    save("calls.jsonl", study(2, 4)[1])
    with served("calls.jsonl") as (url, _), browser(url) as (page, errors, _):
        expect(page.locator(".chip.draft").first).to_be_visible()
        page.get_by_label("Label blind").check()
        expect(page.locator(".chip")).to_have_text(["no act"] * 4)
        expect(page.get_by_text("draft seen")).to_have_count(4)
        for coder in ("Ana", "Bo"):
            for call in ("call-0", "call-1"):
                expect(page.locator("#call-name")).to_have_text(call)
                expect(page.locator(".chip")).to_have_text(["no act"] * 4)
                press(page, "1 2 1 2")
            expect(page.locator("#message")).to_have_text("That was the last call.")
            saved(page)
            if coder == "Ana":
                page.get_by_role("button", name="Coder: Ana").click()
                page.get_by_label("Name", exact=True).last.fill("Bo")
                page.get_by_label("Hide all drafts").check()
                page.get_by_role("button", name="Go on").click()
                expect(page.locator("#coder")).to_have_text("Coder: Bo")
                expect(page.get_by_label("Label blind")).to_be_checked()
        assert errors == []
    found = api.agree("calls.turnlab")
    assert (found.rows, found.rows_not_independent, found.kappa) == (4, 4, 1)

    api.write(api.audit(study(2, 4)[1], 4), "audit.jsonl", show_audit_drafts=True)
    with served("audit.jsonl", "--blind") as (url, _), browser(url) as (page, _, _):
        expect(page.locator(".chip")).to_have_text(["no act"] * 4)
        press(page, "Shift+F")
        page.get_by_label("Format").select_option("csv")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        rows = read_rows(download.value.path())
    assert {(row["audit"], bool(row["act"] or row["confidence"])) for row in rows} == {
        ("yes", False),
        ("", True),
    }


def codebook_file(codebook):
    write_codebook(codebook, Path("codebook.yaml"))
    return "--codebook", "codebook.yaml"


def test_every_dimension_is_coded_by_keyboard_and_mouse(browser):
    """There are too few labels for the learner, so the drafts stay as they are."""
    call = dialogue(
        coded("How is the pain?", draft=True, move="tell", form="open", topic="pain sleep"),
        coded("Bad, and I can't work.", "patient"),
        coded("Right."),
    )
    words = save("calls.jsonl", [call]), *codebook_file(CODEBOOK)
    with served(*words) as (url, _), browser(url) as (page, errors, _):
        chips, offered = page.locator(".current .chip"), page.locator(".codes bdi")
        expect(chips).to_have_text(["tell? 80%", "open? 80%", "pain? 80%", "sleep? 80%"])
        press(page, "q Tab 2 +")
        expect(chips).to_have_text(["✓ ask", "open? 80%", "✓ pain", "✓ work"])
        first = saved(page)[0].turns[0]
        assert (first.draft, first.segments[0].checked_codes) == (
            True,
            {"move": ["ask"], "topic": ["pain", "work"]},
        )
        press(page, "Enter")
        expect(chips).to_have_text(["not coded"])
        expect(page.locator(".head strong")).to_have_text(["move", "topic"])
        expect(page.locator(".definition")).to_contain_text("Seeks facts.Why?")
        press(page, "0")
        expect(page.locator("#message")).to_contain_text("takes exactly one")
        press(page, "c Enter")
        expect(page.locator("#message")).to_contain_text("“topic” is not yet coded")
        expect(offered).to_have_text(["pain ‹ body", "sleep ‹ body", "work", "fear"])
        press(page, "1 Alt+c Enter")
        expect(page.locator(".current .words")).to_have_text("and I can't work.")
        pick(page, "fear")
        expect(chips).to_have_text(["tell?", "✓ pain", "✓ fear"])
        press(page, "Enter")
        expect(page.locator(".current .words")).to_have_text("Right.")
        page.locator(".head", has_text="topic").click()
        expect(offered).to_have_count(3)
        page.get_by_role("button", name="No code applies").click()
        expect(chips).to_have_text(["✓ topic: none", "move, form: not coded"])
        press(page, "Backspace")
        expect(chips).to_have_text(["not coded"])
        press(page, "u")
        expect(chips).to_have_count(2)
        assert codes_in(saved(page)) == [
            {"form": ["open"], "move": ["ask"], "topic": ["pain", "work"]},
            {"form": [], "move": ["tell"], "topic": ["pain"]},
            {"form": [], "move": ["tell"], "topic": ["fear", "pain"]},
            {"topic": []},
        ]
        press(page, "ArrowUp Shift+M")
        expect(chips).to_have_text(["tell?", "pain?", "fear?"])
        press(page, "/")
        page.get_by_label("State").select_option("partly_coded")
        page.locator("#search-form button").click()
        expect(page.locator("#found button")).to_have_text(["ddoctorRight.✓ none"])
        assert errors == []


def test_the_page_turns_acts_into_dimensions_and_exchanges_the_codebook(browser):
    save(
        "calls.jsonl", [dialogue(turn("Why?=ask", role="doctor"), turn("So.=tell", role="doctor"))]
    )
    with served("calls.jsonl") as (url, _), browser(url) as (page, errors, _):
        page.get_by_role("button", name="Acts", exact=True).click()
        page.get_by_role("button", name="Import a codebook").click()
        page.locator("[type=file]").set_input_files(codebook_file(CODEBOOK)[1])
        page.get_by_role("button", name="Import", exact=True).click()
        expect(page.locator("tr.dimension bdi")).to_have_text(["move", "form", "topic"])
        page.get_by_role("button", name="Add a dimension").click()
        page.locator("dialog [name=name]").fill(HOSTILE_ACT)
        page.get_by_label("one on each line").fill(f"warm\n{HOSTILE_ACT}")
        page.get_by_role("button", name="Save").click()
        page.get_by_role("row", name="warm").get_by_role("button", name="Edit").click()
        page.get_by_label("Key").fill("w")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("row", name="warm").locator("kbd")).to_have_text("W")
        page.get_by_role("button", name="Export the codebook").click()
        with page.expect_download() as download:
            page.locator("dialog").get_by_role("button", name="Download").click()
        download.value.save_as("exported.xlsx")
        expect(page.locator("dialog")).to_be_hidden()
        press(page, "Escape")
        expect(page.locator(".current .chip")).to_have_text(["✓ ask", "3 dimensions: not coded"])
        press(page, "w")
        expect(page.locator(".current")).to_contain_text("✓ warm")
        assert codes_in(saved(page)) == [
            {HOSTILE_ACT: ["warm"], "move": ["ask"]},
            {"move": ["tell"]},
        ]
        assert (errors, page.locator("img").count()) == ([], 0)
    added = [Code(code="warm", key="w"), Code(code=HOSTILE_ACT)]
    assert read_codebook(Path("exported.xlsx")) == CODEBOOK | Codebook(
        code.model_copy(update={"dimension": HOSTILE_ACT}) for code in added
    )


def test_one_blind_audit_asks_for_all_dimensions(browser):
    words = save("calls.jsonl", api.audit(calls(2, 2, draft=True), 4)), *codebook_file(CODEBOOK)
    with served(*words) as (url, _), browser(url) as (page, errors, _):
        expect(page.locator("#turns .chip")).to_have_text(["not coded"] * 2)
        page.get_by_label("What next").select_option("audit")
        for done in range(4):
            expect(page.locator("#standing")).to_contain_text(f"{done} of 4")
            expect(page.locator(".current .chip")).to_have_text(["not coded"])
            press(page, "q 0 + Enter")
        expect(page.locator("#message")).to_have_text("The audit is done.")
        assert {str(codes) for codes in codes_in(saved(page))} == {
            str({"form": [], "move": ["ask"], "topic": ["work"]})
        }
        assert errors == []


def test_twenty_of_500_codes_in_ten_dimensions_go_on_one_segment(browser):
    names = {f"d{d}": [f"d{d}-code-{n:02}" for n in range(50)] for d in range(10)}
    codebook = Codebook(
        Code(code=code, dimension=name, takes="several") for name in names for code in names[name]
    )
    words = save("calls.jsonl", [dialogue("One.", "Two.")]), *codebook_file(codebook)
    with served(*words) as (url, _), browser(url) as (page, errors, _):
        expect(page.locator(".codes button")).to_have_count(50)
        press(page, "1 9 Tab " * 9 + "1")
        pick(page, "d9-code-49")
        expect(page.locator(".current .chip.checked")).to_have_count(20)
        assert saved(page)[0].turns[0].segments[0].codes == {
            name: [codes[0], codes[49 if name == "d9" else 8]] for name, codes in names.items()
        }
        assert errors == []
