"""The page's API, asked as its scripts ask it, and the way of definitions through a work."""

import io
import time
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import pytest
from openpyxl import load_workbook
from starlette.testclient import TestClient

import turnlab as api
from coding import study
from samples import dialogue, load, turn
from turnlab.codebook import Code, Codebook
from turnlab.formats import Output, ReadOptions
from turnlab.formats.batch import read_batch
from turnlab.formats.inputs import find_sources
from turnlab.formats.work.reading import read_codebook
from turnlab.labelling import scheme
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Work
from turnlab_dashboards.label.server import make_app
from work_files import prepare

CALL = dialogue(turn("Is it far?=ask"), turn("Two miles.=tell", "B"))
DEFINITION = "Asks for a fact, «not» for an action."


@pytest.fixture
def page(monkeypatch):
    """Return a client of the page of calls.turnlab, behind which no learner runs."""
    monkeypatch.setattr(Supervisor, "keep_learning", lambda self, coder: None)
    with closing(Supervisor(Path("calls.turnlab"))) as supervisor:
        yield TestClient(make_app(supervisor, "Ana"))


def acts_of(page):
    return {act["name"]: act for act in page.get("/api/status").json()["acts"]}


def define(page, label, **fields):
    change = acts_of(page)[label] | fields
    assert page.post("/api/act", json={"change": change}).json() == {"id": change["id"]}


def test_a_definition_that_is_typed_on_the_page_reaches_its_exports(opened, page):
    opened([CALL])
    define(page, "ask", name="question", definition=DEFINITION, roles=["user"])
    question = Code(code="question", definition=DEFINITION, roles=("user",))
    assert read_codebook(Path("calls.turnlab")) == Codebook([question, Code(code="tell")])

    def exported(format):
        return io.BytesIO(page.get("/api/export", params={"format": format}).content)

    cells = [cell for sheet in load_workbook(exported("xlsx")) for r in sheet.values for cell in r]
    assert DEFINITION in cells
    for format in ("eaf", "label-studio"):
        with ZipFile(exported(format)) as archive:
            assert any(DEFINITION in archive.read(name).decode() for name in archive.namelist())


@pytest.mark.slow
def test_definitions_reach_the_registered_model_and_the_next_work_that_it_drafts(
    opened, page, store
):
    opened(study(4, 10)[0])
    define(page, "ask", definition=DEFINITION, roles=["doctor"])
    page.post("/api/train", json={"name": "my-acts"})
    while "seconds" in (training := page.get("/api/status").json()["training"]):
        time.sleep(0.5)
    assert training.get("model") == "models:/my-acts/1", training
    ask = Code(code="ask", definition=DEFINITION, roles=("doctor",))
    assert api.load("models:/my-acts/1").codebook["ask"] == ask
    with Work.open(Path("next.turnlab"), "Bo", create=True) as work:
        prepare(work, [dialogue("Is it far?")], "models:/my-acts/1")
        assert work.codebook()["ask"] == ask


def test_a_first_model_defines_new_acts_and_those_that_lack_a_definition(opened, page):
    Path("defining_rules.py").write_text(
        "from turnlab.codebook import Code\n"
        "from turnlab.model import Annotator, label_segments\n"
        "from turnlab.tasks import Task\n"
        "class Rules(Annotator):\n"
        "    tasks = (Task.ACTS,)\n"
        "    fixed_acts = {\n"
        "        'ask': Code(code='ask', definition='Wants an answer.'),\n"
        "        'tell': Code(code='tell', definition='Gives a fact.'),\n"
        "        'fc': Code(code='fc', name='closing', roles=('system',)),\n"
        "    }\n"
        "    def annotate(self, dialogues):\n"
        "        return label_segments(dialogues, lambda text: 'tell')\n"
    )
    opened([CALL])
    define(page, "ask", definition=DEFINITION)
    opened(model="defining_rules.Rules")
    assert [(name, a["definition"], a["roles"]) for name, a in acts_of(page).items()] == [
        ("ask", DEFINITION, []),
        ("tell", "Gives a fact.", []),
        ("fc", "closing", ["system"]),
    ]


def test_a_new_work_takes_the_codebook_of_its_input_but_only_once(opened):
    codebook = Codebook([Code(code="ask", definition=DEFINITION), Code(code="spare")])
    Output.at(Path("calls.xlsx")).write([CALL], codebook)
    with read_batch(find_sources([Path("calls.xlsx")], ReadOptions()), ReadOptions()) as batch:
        work = opened(batch)
        assert work.codebook() == codebook.including(["tell"])
        scheme.remove(work, None)
        assert list(opened(batch).codebook()) == ["ask", "tell"]


def test_acts_are_merged_and_removed_only_by_a_whole_request(opened, page):
    opened([CALL])
    spare = page.post("/api/act", json={"change": {"name": "spare"}}).json()["id"]
    ask, tell = (acts_of(page)[name]["id"] for name in ("ask", "tell"))
    empty = page.post("/api/remove", headers={"Content-Type": "application/json"})
    assert (empty.status_code, len(acts_of(page))) == (400, 3)
    assert page.post("/api/remove", json={"act": ask}).status_code == 400
    assert page.post("/api/merge", json={"act": tell, "into": ask}).status_code == 200
    assert page.get("/api/uses").json() == {str(ask): 2}
    assert page.post("/api/remove", json={}).status_code == 200
    assert page.post("/api/remove", json={"act": spare}).status_code == 409
    assert list(acts_of(page)) == ["ask"]


def test_a_refusal_says_why_in_plain_text_and_quotes_no_transcript(opened, page):
    opened([CALL])
    shown = page.get("/api/call").json()["turns"][0]

    def save(*segments, version=shown["version"], number=shown["id"]):
        edit = {"turn": number, "version": version, "segments": segments}
        return page.post("/api/save", json={"edits": [edit]})

    secret = {"text": "Ana Ruiz"}
    for answer, status, cause in [
        (save(secret | {"confidence": 2}), 400, "edits[0].segments[0].confidence"),
        (save(secret, {"text": " "}), 400, "a segment has no text"),
        (save(secret, number=2**70), 400, "edits[0].turn"),
        (save(secret, version="old"), 409, "another tab"),
        (page.get("/api/call?call=9"), 400, "there is no call 9"),
        (page.get(f"/api/call?call={2**70}"), 400, "call"),
        (page.get("/api/call?coder=%00"), 400, "printable"),
        (page.get("/api/call?work=another"), 503, "different study"),
        (page.post("/api/focus", data={"call": 1}), 415, "Content-Type"),
        *((page.get(path), 404, "Not Found") for path in ("/docs", "/redoc", "/openapi.json")),
    ]:
        assert (answer.status_code, answer.headers["Cache-Control"]) == (status, "no-store")
        assert answer.headers["Content-Type"].startswith("text/plain")
        assert cause in answer.text
        assert "Ruiz" not in answer.text
    assert load("calls.turnlab")[0].turns[0].text == "Is it far?"


def test_a_file_that_is_gone_or_damaged_is_reported_as_a_passing_failure(opened, page):
    assert page.get("/api/status").status_code == 507
    opened([CALL])._run("drop table drafts")
    answer = page.get("/api/call")
    assert answer.status_code == 507
    assert "calls.turnlab can't be written or read" in answer.text
