"""The start page's requests: studies, uploads, readings, and adding files."""

import csv
import io
import os
import time
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from fastapi.testclient import TestClient

import turnlab
from samples import load
from turnlab.errors import UserError
from turnlab.inference.elsewhere import Drafting
from turnlab.inference.loaded_model import Model
from turnlab.labelling import adding, first_model, uploads
from turnlab.labelling.learner import Learner
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.wording import advice, for_page
from turnlab.labelling.work import Work
from turnlab_dashboards.label.start_folder import make_folder_app

CALL = "Ana: Hello, how are you?\nBo: Fine, thanks.\nAna: Good to hear.\nBo: And you?\n"
OTHER = "Ana: Is it far?\nBo: No.\nAna: Then we walk.\nBo: Good.\n"
SHEET = "speaker,text,act\nAna,Is it late?,ask\nBo,It is.,tell\nAna,How late?,ask\nBo,Ten.,tell\n"
CODES = "code,definition\nask,Wants to know.\ntell,Gives a fact.\npraise,Says what is good.\n"
SOUND = Path(__file__).parents[1] / "speech" / "call.ogg"


class Study:
    """Sends what the start page of the study `pilot` sends."""

    def __init__(self, client):
        self.client = client

    def ask(self, method, route, body=None, status=200, **query):
        given = {"content" if method == "PUT" else "json": body}
        answer = self.client.request(
            method, f"/studies/pilot/api/start/{route}", params=query, **given
        )
        assert answer.status_code == status, answer.text
        return answer.json() if status == 200 else answer.text

    def upload(self, files, status=200):
        for name, content in files.items():
            answer = self.ask("PUT", "upload", content, status, name=name)
        return answer

    def files(self):
        deadline = time.monotonic() + 300
        while any(file["state"] == "reading" for file in self.ask("GET", "files")):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return {file["name"]: file for file in self.ask("GET", "files")}

    def states(self):
        return {name: file["state"] for name, file in self.files().items()}

    def choose(self, name, **choices):
        self.ask("POST", "choose", {"names": [name], "choices": choices})

    def add(self, files=None, status=200, **more):
        files and self.upload(files)
        names = [name for name, state in self.states().items() if state == "ready"]
        return self.ask("POST", "add", {"names": names, "picks_model": True} | more, status)


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setattr(Supervisor, "keep_learning", lambda self, coder: None)
    with ExitStack() as stack:
        app = make_folder_app(
            Path.cwd(), "Ana", lambda path: stack.enter_context(closing(Supervisor(path)))
        )
        client = stack.enter_context(TestClient(app))
        assert client.post("/api/studies", json={"name": " pilot "}).json() == {"name": "pilot"}
        yield Study(client)
    assert not list(Path().glob(".turnlab-*/files"))


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def calls():
    return {call.id: call for call in load("pilot.turnlab")}


def codes():
    with Work.open(Path("pilot.turnlab")) as work:
        return [code.code for code in work.codebook().codes]


def test_a_folder_lists_its_studies_and_refuses_bad_names(study):
    Path("broken.turnlab").write_text("no database")
    broken, pilot = study.client.get("/api/studies").json()["studies"]
    assert ("can't be opened" in broken["problem"], pilot["calls"]) == (True, 0)
    assert study.ask("GET", "study", coder="Bo")["coder"] == "Bo"
    assert study.client.get("/api/studies").json()["studies"][1]["coders"] == []
    for name in ("Pilot", "../up", "a/b", "", "nul", ".hidden", "x" * 51):
        assert study.client.post("/api/studies", json={"name": name}).status_code == 400
    assert study.client.get("/studies/other/start.html").status_code == 404
    assert sorted(map(str, Path().iterdir())) == ["broken.turnlab", "pilot.turnlab"]


def test_a_zip_is_shown_file_by_file_before_anything_is_added(study):
    files = {"a.txt": CALL, "copy.txt": CALL, "b.csv": SHEET, "c.xlsx": "damaged", "d.png": "?"}
    study.upload({"all.zip": zipped({f"calls/{name}": text for name, text in files.items()})})
    assert study.states() == {
        "a.txt": "ready",
        "b.csv": "ready",
        "c.xlsx": "refused",
        "copy.txt": "repeated",
        "d.png": "left out",
    }
    shown = study.ask("GET", "file", name="b.csv")
    assert shown["found_labels"] == [["ask", 2], ["tell", 2]]
    assert shown["first_turns"][1]["text"] == "It is."
    assert ".turnlab-" not in str(study.files())
    assert study.ask("GET", "study")["calls"] == 0

    study.choose("a.txt", names={"Ana": "T1"}, roles={"Ana": "therapist", "Bo": "client"})
    assert study.add() == ["New calls: 2."]
    assert [(t.speaker, t.role) for t in calls()["a"].turns[:2]] == [
        ("T1", "therapist"),
        ("Bo", "client"),
    ]
    assert list(calls()["b"].acts()) == ["ask", "tell", "ask", "tell"]
    assert study.states() == {"c.xlsx": "refused", "copy.txt": "repeated", "d.png": "left out"}
    assert study.ask("GET", "study")["remembered"] == {"a.txt": {"roles": {"Bo": "client"}}}


def test_no_file_doubles_and_other_words_under_one_name_need_a_choice(study):
    study.add({"a.txt": CALL})
    study.upload({"a.txt": CALL})
    assert study.add({"a.txt": CALL}) == ["New calls: 0."]
    study.upload({"a.txt": OTHER})
    assert study.files()["a.txt"]["changed"] == 1
    study.add(keeps_both=True)
    study.upload({"a.txt": OTHER, "keys.csv": "code,key,role\nask,q,client\ntell,t,client\n"})
    assert (study.states()["a.txt"], study.files()["keys.csv"]["codes"]) == ("repeated", 2)
    assert {name: call.turns[1].text for name, call in calls().items()} == {
        "a": "Fine, thanks.",
        "a (2)": "No.",
    }


@pytest.mark.parametrize(
    ("name", "safe"),
    [
        ("../../etc/a.txt", "etc/a.txt"),
        ("C:\\calls\\a.txt", "C_/calls/a.txt"),
        ("/con.txt", "_con.txt"),
        ("a | b\0.wav", "a _ b_.wav"),
        ("é" * 300 + ".txt", "é" * 75 + ".txt"),
    ],
)
def test_names_are_made_safe(name, safe):
    assert uploads.safe_name(name).as_posix() == safe


def test_an_upload_past_a_limit_leaves_nothing(study, monkeypatch):
    assert "leads outside" in study.upload({"a.zip": zipped({"a.txt": CALL, "../b.txt": ""})}, 400)
    assert "zip bomb" in study.upload({"a.zip": zipped({"a.txt": CALL, "b": bytes(10**7)})}, 400)
    assert study.upload({"a.zip": b"PK"}, 400).startswith("a.zip: not a zip")
    assert "at most 500 MB" in study.ask("GET", "room", status=400, name="a.txt", size=10**9)
    monkeypatch.setattr(uploads, "MOST_FILES", 1)
    assert "at most 1 files" in study.upload(
        {"a.zip": zipped({"a.txt": CALL, "b.txt": OTHER})}, 400
    )
    monkeypatch.setattr(uploads, "LARGEST_DOCUMENT", 10)
    assert "at most" in study.upload({"a.txt": CALL}, 400)
    assert study.files() == {}


def test_a_codebook_among_the_files_checks_them_and_comes_with_them_or_not_at_all(
    study, monkeypatch
):
    study.upload({"ours.csv": CODES, "b.csv": SHEET.replace("Ten.,tell", "Ten.,tel")})
    assert study.files()["ours.csv"]["codes"] == 3
    shown = study.ask("GET", "file", name="b.csv")
    assert shown["state"] == "refused"
    assert "--" not in shown["error"]
    study.choose("b.csv", **shown["remedies"][0]["choices"])

    def fail(*_):
        raise UserError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(adding, "remember", fail)
        study.add(status=400)
    assert (study.ask("GET", "study")["calls"], codes()) == (0, [])
    study.add()
    assert codes() == ["ask", "tell", "praise"]
    assert list(calls()["b"].acts()) == ["ask", "tell", "ask", "tell"]


@pytest.mark.parametrize(
    ("table", "is_codebook"),
    [
        (
            "code,definition,key,role\nask,Wants to know.,q,client\ntell,Gives a fact.,t,agent\n",
            True,
        ),
        ("Code;Definition;Role\nask;Wants to know.;client\nask;Is there twice.;agent\n", True),
        ("label,example\nask,Is it late?\ntell,It is late.\nask,How late is it?\n", False),
        ("speaker,text,code,comment\nAna,Is it late?,ask,Unsure\nBo,It is.,tell,Clear\n", False),
    ],
)
def test_a_codebook_is_never_taken_for_a_call(study, table, is_codebook):
    study.upload({"ours.csv": table})
    assert study.files()["ours.csv"]["is_codebook"] is is_codebook


def test_a_later_codebook_replaces_the_default_model_and_its_codes(study):
    assert study.add({"a.txt": CALL}, picks_model=False)[-1] == "acts-en drafts them."
    assert "greeting" in codes()
    assert "no longer drafts" in study.add({"codebook.csv": CODES}, picks_model=False)[-1]
    assert (codes(), study.ask("GET", "study")["model"]) == (["ask", "tell", "praise"], None)
    for model in ("some.module.Class", "./folder", "acts-en+some.module.Class"):
        refusal = study.ask("POST", "model", {"model": model}, 400)
        assert "should read" in refusal or "has no +" in refusal


def test_a_recording_is_kept_privately_and_goes_with_its_call(study):
    study.add({"a.txt": CALL, "a.ogg": SOUND.read_bytes(), "b.txt": OTHER})
    study.upload({"b.wav": b"Another recording, which nothing has to decode."})
    assert study.files()["b.wav"]["sound_for"] == "b"
    study.add()
    kept = Path("pilot-recordings").resolve()
    assert [Path(call.recording) for call in calls().values()] == [kept / "a.ogg", kept / "b.wav"]
    assert (kept / "a.ogg").read_bytes() == SOUND.read_bytes()
    assert os.name == "nt" or not (kept.stat().st_mode | (kept / "a.ogg").stat().st_mode) & 0o077

    study.ask("POST", "role", {"speaker": "Bo", "role": "Client"})
    [first] = study.ask("GET", "calls", part="A")["latest"]
    study.ask("POST", "remove", {"calls": [first["id"]]})
    assert (list(calls()), list(kept.iterdir())) == (["b"], [kept / "b.wav"])
    assert study.ask("GET", "speakers")[1] == {"name": "Bo", "calls": 1, "roles": ["client"]}


def test_a_recording_without_the_extra_says_what_is_missing(study, monkeypatch):
    monkeypatch.setattr("turnlab.speech.settings.find_spec", lambda name: None)
    study.upload({"a.ogg": SOUND.read_bytes()})
    error = study.files()["a.ogg"]["error"]
    assert "speech recognition, which isn't installed" in error
    assert "pip" not in error


@pytest.mark.parametrize(
    ("message", "text", "choices"),
    [
        (
            "Unclear. Add --columns speaker=2, or --columns speaker=,act=2.",
            "Unclear. Choose “Speaker from column 2”, or “No speaker column, act from column 2”.",
            [{"columns": {"speaker": "2"}}, {"columns": {"speaker": "", "act": "2"}}],
        ),
        (
            "If so, add --columns 'dialogue=Call no.'.",
            "If so, choose “Dialogue from Call no.”.",
            [{"columns": {"dialogue": "Call no."}}],
        ),
        (
            "No text. Name it with --columns text=NAME.",
            "No text. Name it with “Columns” (text=NAME).",
            [],
        ),
        (
            "Not UTF-8. Name its encoding with --encoding, such as cp1252.",
            "Not UTF-8. Name its encoding with “Encoding”, such as cp1252.",
            [],
        ),
        ("A row is lost. `turnlab corpus convert A B --drop-audit` goes on.", "A row is lost.", []),
    ],
)
def test_advice_becomes_buttons(message, text, choices):
    found = advice(message)
    assert (found.text, [remedy.choices for remedy in found.remedies]) == (text, choices)
    assert "--" not in for_page(message)


def test_two_coders_copies_are_joined_and_never_doubled(study):
    study.upload({"ana.csv": SHEET, "bo.csv": SHEET.replace("Ten.,tell", "Ten.,ask")})
    study.choose("ana.csv", roles={"Bo": "client"})
    assert study.states() == {"ana.csv": "ready", "bo.csv": "left out"}
    study.choose("bo.csv", roles={"Bo": "client"})
    assert study.add() == ["New calls: 1."]
    assert set(study.client.get("/api/studies").json()["studies"][0]["coders"]) >= {"bo"}


DRAFTED = "speaker,text,gpt\nAna,Is it late?,ask\nBo,It is.,tell\nAna,How late?,tell\n"


def first_drafts(address):
    with Work.open(Path("pilot.turnlab"), "Ana") as work:
        Learner(work, first_model.open_first_model(work, address, None, False, Drafting())).draft(
            [1]
        )
    [call] = calls().values()
    return [(turn.label, turn.draft) for turn in call.turns]


def test_a_column_of_drafts_is_nobodys_labels(study):
    study.upload({"a.csv": DRAFTED})
    study.choose("a.csv", drafts="gpt")
    assert study.files()["a.csv"]["labels"] == 0
    assert "from the column gpt" in study.add(picks_model=False)[-1]
    assert first_drafts("column:gpt") == [("ask", True), ("tell", True), ("tell", True)]


def test_a_later_file_with_the_column_of_drafts_gives_nobody_labels(study):
    study.upload({"a.csv": SHEET})
    study.choose("a.csv", drafts="act")
    study.add(picks_model=False)
    later = SHEET.replace("late", "far")
    study.upload({"b.csv": later, "c.csv": later.replace("act", "label").replace("far", "big")})
    assert {name: file["labels"] for name, file in study.files().items()} == {
        "b.csv": 0,
        "c.csv": 4,
    }


def test_an_audit_hides_the_column_of_drafts_in_every_export(study):
    study.upload({"a.csv": DRAFTED})
    study.choose("a.csv", drafts="gpt")
    study.add(picks_model=False)
    first_drafts("column:gpt")
    assert study.client.post("/studies/pilot/api/audit", json={"rows": 3}).status_code == 200
    study.ask("POST", "model", {"model": "none"})
    turnlab.convert("pilot.turnlab", "out.csv")
    exported = study.client.get("/studies/pilot/api/export?format=csv").text
    for text in (Path("out.csv").read_text("utf-8-sig"), exported):
        assert [row["gpt"][:7] for row in csv.DictReader(io.StringIO(text))] == ["hidden:"] * 3


def test_no_export_shows_the_drafts_of_a_double_coded_call(study):
    study.upload({"a.csv": DRAFTED})
    study.choose("a.csv", drafts="gpt")
    study.add(picks_model=False)
    first_drafts("column:gpt")
    with Work.open(Path("pilot.turnlab")) as work:
        work.assign(1, [*work.coders(), "Someone else"])
    turnlab.convert("pilot.turnlab", "out.csv")
    exported = study.client.get("/studies/pilot/api/export?format=csv").text
    for text in (Path("out.csv").read_text("utf-8-sig"), exported):
        rows = list(csv.DictReader(io.StringIO(text)))
        assert [(row["act"], row["gpt"][:7]) for row in rows] == [("", "hidden:")] * 3
    turnlab.convert("pilot.turnlab", "shown.csv", show_audit_drafts=True)
    assert list(turnlab.read("shown.csv")[0].acts()) == ["ask", "tell", "tell"]


def test_text_leaves_the_machine_only_with_consent_for_these_calls(study, monkeypatch):
    sent = []  # Nothing is ever sent: this takes the place of asking.
    monkeypatch.setattr(Model, "predict", lambda self, calls: sent.append(calls))
    study.add({"a.txt": CALL, "codebook.csv": CODES})
    picked = {"model": "llm:big", "llm_url": "https://llm.invalid/v1"}
    question = study.ask("POST", "model", picked)["what_would_go"]
    assert "words would go to" in question
    assert "llm.invalid" in question
    assert (sent, study.ask("GET", "study")["model"]) == ([], None)

    assert study.ask("POST", "model", picked | {"send_text": True}) == {}
    assert (len(sent), study.ask("GET", "study")["model"]) == (1, "llm:big")
    study.ask("POST", "ask-about-all", {"is_on": True})
    workload = study.ask("GET", "workload")
    assert (workload["asks_about_all"], workload["requests"] >= 4) == (True, True)
    assert b"llm.invalid" not in Path("pilot.turnlab").read_bytes()
    study.add({"b.txt": OTHER}, picks_model=False)
    assert study.ask("GET", "study")["model"] is None
    with Work.open(Path("pilot.turnlab"), "Ana") as work:
        for stored in ("llm:big", "column:gpt+some.module.Class"):
            work.set_setting("model", stored)
            assert first_model.choose_first_model(work) is None


@pytest.mark.slow
def test_a_recording_is_transcribed_in_the_background_and_plays(study, monkeypatch):
    monkeypatch.setenv("TURNLAB_SPEECH_MODEL", "tiny")
    study.upload({"call.ogg": SOUND.read_bytes(), "a.txt": CALL})
    assert study.files()["call.ogg"]["percent"] > 0
    study.choose("call.ogg", names={"left": "Desk"})
    study.add()
    assert [turn.speaker for turn in calls()["call"].turns[:2]] == ["Desk", "right"]
    sound = study.client.get("/studies/pilot/api/sound", params={"turn": 5, "end": 4})
    assert sound.content.startswith(b"RIFF")


def test_the_command_remembers_a_layout_for_the_files_that_it_fits(turnlab, monkeypatch):
    monkeypatch.setattr(Supervisor, "keep_learning", lambda self, coder: None)
    monkeypatch.setattr("turnlab.api.labelling.run_server", lambda *arguments: None)
    for name, text in {"a": CALL, "b": OTHER}.items():
        Path(f"{name}.txt").write_text(text.replace(": ", " says that "))
    Path("c.txt").write_text(CALL.replace("Fine", "Well"))
    given = ("--work", "pilot.turnlab", "--model", "none")
    assert turnlab("label", "a.txt", "--layout", "{speaker} says that {text}", *given).status == 0
    assert turnlab("label", "b.txt", "c.txt", *given).status == 0
    assert [call.turns[1].text for call in calls().values()] == [
        "Fine, thanks.",
        "No.",
        "Well, thanks.",
    ]
    assert "are for one study" in turnlab("label", "--model", "acts-en").refusal


def test_the_page_takes_tables_and_coded_sheets(study, caplog):
    caplog.set_level("INFO")
    done = study.add({"a.txt": CALL, "b.txt": OTHER, "about.csv": "visit,group\na,x\nc,y\n"})
    assert "Columns for 1 of 2 calls: group. Rows that match no call: c." in done[-1]
    lines = [f"a\t{who}\t{text}\task" for who, text in (n.split(": ") for n in CALL.splitlines())]
    done = study.add({"coded.tsv": "\n".join(["dialogue\tspeaker\ttext\tact", *lines])})
    assert "New labels of Ana: 4, of which blind: 4." in done
    assert (calls()["a"].group, list(calls()["a"].acts())) == ("x", ["ask"] * 4)
    study.upload({"other.csv": "visit,group\nc,x\nd,y\n"})
    study.choose("other.csv", is_table=True)
    assert "no column has the names of the study's calls" in study.files()["other.csv"]["reason"]


def text_grid(*starts):
    spans = "".join(f'{start}\n{start + 1}\n"Said at {start}."\n' for start in starts)
    head = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n0\n9\n<exists>\n1\n'
    return f'{head}"IntervalTier"\n"Speaker"\n0\n9\n{len(starts)}\n{spans}'


def test_one_side_of_a_call_waits_for_the_other(study, caplog, monkeypatch):
    grids = {"1_doctor": text_grid(0, 2), "1_patient": text_grid(1, 3)}
    grids |= {"2_doctor": text_grid(4, 6)[:-20], "2_patient": text_grid(5, 7)}
    grids = {f"{name}.TextGrid": text for name, text in grids.items()}
    study.upload(grids)
    assert list(study.states().values()) == ["ready", "ready", "refused", "left out"]
    assert study.files()["1_doctor.TextGrid"]["joined"] == ["1_patient.TextGrid"]
    study.add()
    assert list(calls()) == ["1"]
    for name, text in grids.items():
        Path(name).write_text(text)
    monkeypatch.setattr("turnlab.api.labelling.run_server", lambda *arguments: None)
    turnlab.label(*grids, work="calls.turnlab", coder="Ana", model="none")
    assert (len(load("calls.turnlab")), "skipped '2_patient'" in caplog.text) == (1, True)
