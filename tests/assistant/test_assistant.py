"""An assistant that is trained once, from the guide's table, and used through each interface."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect
from starlette.testclient import TestClient

import turnlab as api
from processes import free_port, printed_link, started
from sounds import CALL, RATE, SCRIPT, record
from turnlab.errors import UserError
from turnlab.inference.stored_model import find_model
from turnlab.serving import sessions
from turnlab.serving.server import make_app

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("assistant")]
DOCS = Path(__file__).parents[2] / "docs"
ROWS = {
    row["name"]: row
    for row in csv.DictReader((DOCS / "classes.csv").read_text("utf-8").splitlines())
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("assistant")
    [wording] = re.findall(
        r"```yaml\n(.*?)```", (DOCS / "assistant.md").read_text("utf-8"), re.DOTALL
    )
    (folder / "wording.yaml").write_text(wording, "utf-8")
    settings = {"data.database": DOCS / "classes.csv", "data.wording": folder / "wording.yaml"}
    settings |= {"data.generated_calls": 900}
    result = api.train("assistant", None, settings, register="bot", store=folder / "mlruns")
    api.export(result.model, folder / "bot", store=folder / "mlruns")
    return result, folder


@pytest.fixture
def bot(trained):
    return str(trained[1] / "bot")


def test_a_run_logs_its_simulated_calls_for_the_report(trained, turnlab):
    result, folder = trained
    assert result.metrics["test/success"] >= 90
    assert result.metrics["test/false_statements"] == 0
    assert turnlab("report", "--store", folder / "mlruns").status == 0
    page = Path("report.html").read_text("utf-8")
    assert "Simulation: success" in page
    assert "State: joint accuracy" in page


def test_promotion_goes_by_simulated_calls(trained, turnlab):
    store = ("--store", trained[1] / "mlruns")
    worse = ("--data.database", DOCS / "classes.csv", "--data.generated_calls", 60)
    untrained = ("--trainer.max_steps", 1, "--model.invented_share", 0)
    assert turnlab("run", "assistant", *worse, *untrained, "--register", "bot", *store).status == 0
    assert turnlab("promote", "bot", "--version", 1, *store).status == 0
    ended = turnlab("promote", "bot", "--version", 2, *store)
    assert re.search(r"success \d+\.\d+ against the champion's", ended.out + ended.err)
    assert api.models("bot", store=store[1])[0].aliases == ["champion"]


def test_a_value_that_is_ruled_out_is_not_searched_for(bot):
    session = api.load(bot).session()
    assert session.say("yoga on any day but thursday").state.get("day") != "Thursday"
    assert session.say("any level").state.get("day") != "Thursday"
    assert session.say("well, thursday after all").state["day"] == "Thursday"


def test_a_call_in_python(bot):
    session = api.load(bot).session()
    assert session.greeting.startswith("Welcome to the leisure centre.")
    assert session.say("").response.startswith("Sorry, I didn't catch that.")
    turn = session.say("is there any indoor cycling on thursdya?")
    assert turn.state == {"activity": "Spinning", "day": "Thursday"}
    assert turn.state_probabilities["day"]["Thursday"] > 0.6
    turn = session.say("actually, make it yoga")
    assert turn.state == {"activity": "Yoga", "day": "Thursday"}
    assert list(session.matches) == [
        {column: cell for column, cell in row.items() if cell}
        for row in ROWS.values()
        if turn.state.items() <= row.items()
    ]
    offered = session.matches[0]
    assert offered["name"] in turn.response
    assert session.say("do you like football?").state == turn.state
    assert offered["price"] in session.say("how much does it cost?").response
    assert not session.ended
    assert (session.say("thanks, bye").response, session.ended) == ("See you at the centre.", True)
    with pytest.raises(UserError, match="the call has ended"):
        session.say("hello?")

    session.save("call.jsonl")
    [saved] = api.read("call.jsonl")
    assert [t.text for t in saved.turns] == [t.text for t in session.turns]
    assert (saved.turns[5].state, saved.turns[5].state_is_draft) == (turn.state, "yes")
    with pytest.raises(UserError, match="exists"):
        session.save("call.jsonl")


def test_the_exported_network_answers_as_the_torch_one(bot):
    in_torch = find_model(Path(bot), bot).read()
    calls = [api.load(model).session() for model in (bot, in_torch[0].restore(in_torch[1]))]
    for text in (
        "a beginers class under 10 pounds",
        "not friday",
        "with maria",
        "any",
        "who teaches it",
    ):
        light, heavy = (call.say(text) for call in calls)
        assert (light.state, light.response) == (heavy.state, heavy.response)
        for slot, values in light.state_probabilities.items():
            assert values == pytest.approx(heavy.state_probabilities[slot], abs=0.002)


def test_a_goal_outlasts_a_hundred_turns(bot):
    session = api.load(bot).session()
    session.say("i would like swimming")
    days = ["monday", "tuesday", "wednesday", "thursday", "friday"] * 20
    states = [session.say(f"how about {day}").state for day in days]
    assert states == [{"activity": "Swimming", "day": day.title()} for day in days]


def test_new_rows_need_no_training(bot):
    header = "Room,Price,Instructor,Level,Time,Day,Activity,Name\n"
    Path("new.csv").write_text(
        header + "Court,£9,Zoe Quill,advanced,10:00,Sunday,Fencing,En Garde\n"
    )
    turn = api.load(bot, database="new.csv").session().say("i want fencing on sunday")
    assert turn.state == {"activity": "Fencing", "day": "Sunday"}
    assert "En Garde" in turn.response
    Path("other.csv").write_text("name,food\nLotus,thai\n")
    with pytest.raises(UserError, match="has no column 'activity'"):
        api.load(bot, database="other.csv")


def test_chat_with_a_back_end_that_fails_once(bot, turnlab, monkeypatch):
    Path("booking.py").write_text(
        "asked = []\n"
        "def search(wanted):\n"
        "    asked.append(wanted)\n"
        "    return 1 / 0 if len(asked) == 1 else [{'name': 'Live Class', **wanted}]\n"
    )
    monkeypatch.setattr(
        sys, "stdin", io.StringIO("yoga please\ntry again\n/save a.csv\n/save\nbye\n")
    )
    ended = turnlab("chat", bot, "--back-end", "booking.search")
    replies = re.findall(r"system: (.*)", ended.out)
    assert "can't look that up" in replies[1]
    assert "Live Class" in replies[2]
    assert "ends in .jsonl" in ended.err
    assert len(api.read("call.jsonl")[0].turns) == 5


def test_sessions_over_http(bot, monkeypatch):
    client = TestClient(make_app(api.load(bot), "bot", None), "http://127.0.0.1")
    first, second = (client.post("/sessions").json() for _ in range(2))
    assert first["response"].startswith("Welcome")
    assert len(first["session"]) >= 32
    path = f"/sessions/{first['session']}"
    answer = client.post(path, json={"text": "boxing please"}).json()
    assert (answer["state"], answer["ended"], answer["rows"]) == (
        {"activity": "Boxing"},
        False,
        None,
    )
    heard = [{"text": "dance please", "score": -0.1}, {"text": "dense please", "score": -3}]
    other = client.post(f"/sessions/{second['session']}", json={"asr": heard}).json()
    assert other["state"] == {"activity": "Dance"}
    assert len(client.get(path).json()["turns"]) == 3
    assert client.post(path, json={}).status_code == 400
    assert client.post(path, json={"text": "a" * 10_001}).status_code == 400
    assert client.post("/sessions/guess", json={"text": "hi"}).status_code == 404
    assert client.post("/sessions", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403

    monkeypatch.setattr(sessions, "MOST_SESSIONS", 2)
    assert client.post("/sessions").status_code == 503
    assert client.post(path, json={"text": "goodbye"}).json()["ended"]
    assert client.post(path, json={"text": "hello"}).status_code == 409
    third = client.post("/sessions").json()["session"]
    assert client.delete(f"/sessions/{third}").status_code == 204
    monkeypatch.setattr(sessions, "IDLE_SECONDS", 0)
    assert client.get(f"/sessions/{second['session']}").status_code == 404


def test_simulate(bot, turnlab):
    scores = turnlab("simulate", bot, "--calls", 40, "-o", "calls.jsonl", "--json").json
    calls = api.read("calls.jsonl")
    assert scores == {
        "calls": 40,
        "success": 100 * sum(call.simulation["succeeded"] for call in calls) / 40,
        "turns": sum(turn.is_users for call in calls for turn in call.turns) / 40,
        "false_statements": 0,
    }
    assert "--asr needs a corpus" in turnlab("simulate", bot, "--asr").refusal
    assert "tracks the state" in turnlab("simulate", "acts-en").refusal


def test_the_guides_python_example(trained, monkeypatch, capsys):
    monkeypatch.chdir(trained[1])
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    [example] = re.findall(r"```python\n(.*?)```", (DOCS / "assistant.md").read_text("utf-8"), re.S)
    exec(example)
    assert "Gentle Stretch is Yoga on Thursday" in capsys.readouterr().out


def test_an_export_needs_no_training_library(bot):
    assert not re.search("torch|lightning|mlflow|sci", Path(bot, "requirements.txt").read_text())
    code = (
        f"import sys, turnlab; turnlab.load({bot!r}).session().say('yoga'); "
        "import turnlab.api.chat;"
        "print([m for m in ('torch', 'mlflow', 'scipy', 'sklearn') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_the_page_hears_a_recording_and_speaks_only_with_a_local_voice(bot, browser):
    line = SCRIPT[0]
    speech = CALL.sum(0, keepdims=True)[:, : int((float(line["end"]) + 0.3) * RATE)]
    microphone = record("turn.wav", speech).resolve()
    flags = ["--use-fake-ui-for-media-stream", "--use-fake-device-for-media-stream"]
    flags.append(f"--use-file-for-fake-audio-capture={microphone}%noloop")
    voices = """
        window.spoken = [];
        window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
        speechSynthesis.getVoices = () =>
            [false, true].map((localService) => ({lang: "en-GB", localService}));
        speechSynthesis.speak = (said) => spoken.push([said.text, said.voice.localService]);
    """
    shutil.copy(DOCS / "classes.csv", "rows.csv")
    Path("rows.csv").write_text(
        Path("rows.csv").read_text("utf-8").replace("Heavy Bag", "<b>Bag</b>"), "utf-8"
    )
    command = ("turnlab", "chat", bot, "--browser", "--port", free_port(), "--database", "rows.csv")
    with (
        started(*command, "--language", "en", TURNLAB_SPEECH_MODEL="base") as server,
        browser("?token=".join(printed_link(server)), flags, voices) as (page, errors, asked),
    ):
        expect(page.locator("#turns li")).to_have_count(1)
        page.get_by_label("Your turn").fill("boxing please")
        page.keyboard.press("Enter")
        expect(page.locator("#state .chosen")).to_contain_text("activityBoxing")
        expect(page.locator("#rows")).to_contain_text("<b>Bag</b>")
        page.get_by_role("button", name="Speak").click()
        expect(page.get_by_role("button", name="Stop")).to_be_visible()
        page.wait_for_timeout(1000 * speech.shape[1] / RATE + 500)
        page.get_by_role("button", name="Stop").click()
        expect(page.locator("#turns li")).to_have_count(5, timeout=180_000)
        assert (
            line["text"].split()[-1].strip(".?").lower()
            in page.locator("#heard").inner_text().lower()
        )
        assert page.locator("#heard tr").count() > 1
        replies = page.locator("#turns .system").all_inner_texts()
        assert page.evaluate("spoken") == [[reply, True] for reply in replies]
        with page.expect_download() as download:
            page.get_by_role("button", name="Save the call").click()
        call = json.loads(Path(download.value.path()).read_text("utf-8"))
        assert len(call["turns"][3]["asr"]) > 1
        assert not errors
        assert all(address.startswith(("http://127.0.0.1", "blob:", "data:")) for address in asked)
