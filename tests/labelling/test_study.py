"""A study has one unit of coding, and what leaves it keeps double coding blind."""

from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import turnlab as api
from turnlab.dialogue import Dialogue, Segment
from turnlab.formats.rows import Row, build_turns
from turnlab.formats.work.records import WorkSegment, cut_at
from turnlab.inference.profile import Profile
from turnlab.labelling import assignments, scheme, settlements
from turnlab.labelling.adopting import Names
from turnlab.labelling.first_model import choose_first_model
from turnlab.labelling.learner import Learner
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Edit
from turnlab.tasks import Task
from turnlab_dashboards.label.server import make_app

STUDY, CUES = "calls.turnlab", [3, 1, 1, 2, 1, 1]
ANA, BO = "ask tell ask tell ask tell", "tell tell ask tell ask tell"


def call(name, given_segments=False):
    """Return a call whose turns came in as many cues as CUES says."""
    rows = [
        Row("AB"[turn % 2], f"{name} turn{turn} cue{cue}", columns={"gpt": "ask"})
        for turn, cues in enumerate(CUES)
        for cue in range(cues)
    ]
    return Dialogue(id=name, turns=build_turns(rows, given_segments))


@pytest.fixture
def work(opened):
    work = opened([call("one"), call("two")])
    for name in ("ask", "tell"):
        scheme.put_act(work, scheme.ActEdit(name=name))
    for coder in ("Bo", "Cy"):
        work.as_coder(coder).join()
    return work


def code(work, coder, number, acts, cuts=()):
    numbers = {code.code: n for n, code in work.codebook().by_number.items()}
    work = work.as_coder(coder)
    edits = [
        Edit(
            turn=turn.id,
            version=turn.version,
            segments=[
                WorkSegment(text=text, act=numbers[act], checked=True)
                for text in cut_at(turn.turn.text, cuts)
            ],
        )
        for turn, act in zip(work.turns(number), acts.split(), strict=False)
    ]
    work.save(edits)


def units(dialogue):
    return sum(len(turn.segments or turn.source_rows) for turn in dialogue.turns)


def acts(path):
    return [" ".join(dialogue.acts()) for dialogue in api.read(path)]


def download(coder):
    with closing(Supervisor(Path(STUDY))) as supervisor:
        page = TestClient(make_app(supervisor, coder))
        Path("page.csv").write_bytes(page.get("/api/export?format=csv").content)
    return "page.csv"


def test_agreement_and_its_sheet_count_the_turns_that_were_judged(work):
    code(work, "Ana", 1, ANA)
    code(work, "Bo", 1, BO)
    api.convert(STUDY, "cy.csv", blind=True)
    found = api.agree(STUDY, output="settle.csv")
    # They agree on 5 of 6, and by chance on (3 * 2 + 3 * 4) / 36.
    assert (found.rows, found.kappa) == (6, pytest.approx((5 / 6 - 1 / 2) / (1 - 1 / 2)))
    assert list(map(units, api.read("settle.csv"))) == [6]

    work.as_coder("Cy").note_seen([turn.id for turn in work.turns(1)])
    code(work, "Cy", 1, ANA, cuts=[4])  # These cuts weren't made blind, so they divide nothing.
    again = api.agree(STUDY)
    assert (again.rows, again.kappa, again.rows_not_independent) == (6, found.kappa, 0)


def test_drafts_sheets_and_later_models_keep_whole_turns_whole(work):
    api.convert(STUDY, "uncoded.csv")
    assert list(map(units, api.read("uncoded.csv"))) == [6, 6]
    assert list(map(units, api.read(download("Ana")))) == [6, 6]

    code(work, "Ana", 1, ANA)
    assert not Profile.of(api.read(STUDY), [Task.ACTS]).labels_whole_rows
    learner = Learner(work, None)
    learner.retrain()
    learner.model.profile.labels_whole_rows = True  # As after labels of short turns alone.
    learner.draft([2])
    assert [len(turn.segments) for turn in work.turns(2)] == [1] * 6


@pytest.mark.parametrize(("coded", "expected"), [("", CUES), ("ask", [1] * 6)])
def test_drafts_by_row_decide_the_unit_unless_whole_turns_are_coded(work, coded, expected):
    code(work, "Ana", 1, coded)
    choose_first_model(work, "column:gpt")
    Learner(work, api.load("column:gpt")).draft([2])
    (blind := work.as_coder("Bo")).set_blind(True)
    for page in (work.call(2), blind.call(2)):
        assert [len(turn["segments"]) for turn in page["turns"]] == expected


def test_given_segments_hold_for_calls_that_are_added_later(opened):
    opened([call("one", given_segments=True)], given_segments=True)
    assert [len(turn["segments"]) for turn in opened([call("two")]).call(2)["turns"]] == CUES


def test_nothing_shows_a_coder_the_labels_of_a_call_that_they_have_yet_to_finish(work):
    work.assign(1, ["Ana", "Bo"])
    code(work, "Ana", 1, ANA)
    code(work, "Bo", 1, "tell tell")
    assert acts(download("Bo")) == ["tell tell", ""]
    api.convert(STUDY, "all.csv")
    assert acts("all.csv") == ["", ""]
    api.agree(STUDY, output="settle.csv")
    assert len(acts("settle.csv")[0].split()) == 2
    drafted = api.predict("column:gpt", STUDY)
    assert [set(dialogue.acts()) for dialogue in drafted] == [set(), {"ask"}]

    code(work, "Bo", 1, BO)
    assert api.agree(STUDY).rows == 6
    api.convert(STUDY, "finished.csv")
    assert acts("finished.csv") == acts(download("Bo")) == [ANA, ""]
    api.convert(STUDY, "blind.csv", blind=True)
    assert not any(word in Path("blind.csv").read_text() for word in ("Ana", "coder", "disputed"))


def test_labels_after_a_download_of_another_coders_are_not_blind(work):
    code(work, "Ana", 1, ANA)
    assert acts(download("Bo")) == [ANA, ""]
    code(work, "Bo", 1, ANA)
    assert api.agree(STUDY).rows_not_independent == 6


def test_a_sheet_from_before_a_renaming_agrees_under_the_new_name(work):
    code(work, "Ana", 1, ANA)
    [coded, _] = api.read(STUDY)
    turns = [
        turn.replace(segments=[Segment(start=0, end=len(turn.text), act=act)])
        for turn, act in zip(coded.turns, BO.split(), strict=True)
    ]
    api.write([coded.replace(turns=turns)], "bo.csv", codebook=work.codebook())
    for name in ("query", "question"):
        scheme.put_act(work, scheme.ActEdit(id=1, name=name))
    work.assign(1, ["Ana", "Bo"])
    found = api.agree(STUDY, "bo.csv", output="settle.csv")
    assert (len(acts("settle.csv")[0].split()), Names(work).code("act", "ask")) == (6, 1)
    assert (set(found.by_act), found.kappa) == ({"question", "tell"}, pytest.approx(2 / 3))


def test_the_methods_count_only_the_dialogues_that_were_analysed(work):
    code(work, "Ana", 1, ANA)
    counts = api.count(STUDY)
    assert (counts.dialogues, counts.dialogues_counted) == (2, 1)


def test_a_settlement_is_listed_even_if_the_other_coder_worked_in_a_sheet(work):
    code(work, "Ana", 1, ANA)
    turn = work.turns(2)[0]
    settlements.settle_otherwise(work, turn.id, [WorkSegment(text=turn.turn.text, act=1)])
    assert settlements.disagreements(work, settled=True)["settled"] == 1


@pytest.mark.parametrize(("percent", "calls"), [(0, 0), (1, 1), (51, 1), (100, 2)])
def test_the_double_coded_share_is_rounded_to_the_nearest_call(work, percent, calls):
    assignments.share_out(work, ["Ana", "Bo"], percent)
    assert sum(len(team) > 1 for team in work.assignments().values()) == calls
