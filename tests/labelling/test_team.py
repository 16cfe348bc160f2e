"""A study with three coders, through the page's API and the commands."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

import turnlab as api
from coding import ACTS, SCHEME, audited, check, coded_study, column, read_rows, study, write_rows
from samples import load, save
from turnlab.errors import UserError
from turnlab.formats import ReadOptions
from turnlab.labelling.supervisor import Supervisor
from turnlab.labelling.work import Work
from turnlab.labels import codes_of
from turnlab_dashboards.label.server import make_app

PATH = Path("calls.turnlab")
OTHER = {"ask": "tell", "tell": "praise", "praise": "ask", "change": "neutral", "neutral": "change"}


class Team:
    """Coders who label turns, by their numbers, as the truth has them or with other moves."""

    def __init__(self, client, truth, drafts):
        self.client, self.truth, self.drafts = client, truth, drafts

    def get(self, name, coder="Ana", **parameters):
        response = self.client.get(f"/api/{name}", params={"coder": coder, **parameters})
        assert response.is_success, response.text
        return response

    def post(self, route, coder="Ana", status=200, **body):
        response = self.client.post(f"/api/{route}", params={"coder": coder}, json=body)
        assert response.status_code == status, response.text
        return response.text

    def queue(self, coder="Ana"):
        return [p["turn"] for p in self.get("queue", coder, order="audit", count=999).json()]

    def audit(self, coder="Ana"):
        found = self.get("status", coder).json()["audit"]
        return found["turns"], found["done"], found["count"]

    def label(self, coder, numbers, shift=0, joined=False):
        status, turns = self.get("status", coder).json(), [t for d in self.truth for t in d.turns]
        acts, edits = {act["name"]: act for act in status["acts"]}, []
        dimensions = {dimension["name"]: dimension["id"] for dimension in status["dimensions"]}

        def number_of(code):
            for _ in range(shift):
                code = OTHER.get(code, code)
            return acts[code]["id"]

        for number in numbers:
            true, segments = turns[number - 1], []
            starts = [0] if joined else [segment.start for segment in true.segments]
            for segment, end in zip(true.segments, [*starts[1:], None], strict=False):
                codes = {
                    d: list(map(number_of, found)) for d, found in codes_of(segment.act).items()
                }
                label = {"codes": {dimensions[d]: found for d, found in codes.items()}}
                label = {"act": codes["act"][0]} if status["is_simple"] else label
                segments.append({"text": true.text[segment.start : end], "checked": True, **label})
            with Work.open(PATH, coder) as work:
                version = work.turn(number).version
            edits.append({"turn": number, "version": version, "segments": segments})
        self.post("save", coder, edits=edits)


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setattr(Supervisor, "keep_learning", lambda self, coder: None)
    monkeypatch.setattr("turnlab.api.labelling.run_server", lambda *arguments: None)
    with closing(Supervisor(PATH)) as supervisor:
        yield TestClient(make_app(supervisor, "Ana"))


@pytest.fixture(params=["one act", "dimensions"])
def team(request, opened, client):
    truth, drafts = (
        part[:6] for part in (study() if request.param == "one act" else coded_study())
    )
    opened(drafts, codebook=None if request.param == "one act" else SCHEME)
    return Team(client, truth, drafts)


def shares(corpus=PATH, **reading):
    counts = api.count(corpus, **reading)
    found = {(s.dimension, s.role, s.act): (s.share, s.low, s.high) for s in counts.shares}
    return counts.basis, {key: [round(n, 6) for n in numbers] for key, numbers in found.items()}


def final(coder=None):
    dialogues = load(PATH, ReadOptions(columns={"coder": coder} if coder else {}))
    return [turn for dialogue in dialogues for turn in dialogue.turns]


def moves(turn):
    return [
        code for s in turn.segments for code in sum(codes_of(s.act).values(), ()) if code in OTHER
    ]


def true_moves(team, number, shift=0):
    found = moves([turn for dialogue in team.truth for turn in dialogue.turns][number - 1])
    return [OTHER[move] for move in found] if shift else found


def test_a_second_coder_neither_cuts_nor_moves_a_finished_audit(team):
    team.post("audit", rows=40)
    team.label("Ana", drawn := team.queue())
    alone = shares()
    assert alone[0] == "audit"
    team.label("Bo", drawn[2:7], shift=1)
    team.label("Bo", drawn[7:12], shift=1, joined=True)
    assert shares() == alone
    team.label("Bo", [n for n in range(1, 81) if n not in drawn])  # Now Bo has more labels.
    assert shares() == alone
    disputed = [n for n, turn in enumerate(final(), start=1) if getattr(turn, "disputed", None)]
    assert disputed == sorted(drawn[2:12])

    api.count(PATH, output="counts.csv")
    api.write(load(PATH), "labels.jsonl")
    for coder in ("Ana", "Bo", "Cy"):
        assert team.get("counts", coder, format="csv").content == Path("counts.csv").read_bytes()
        Path(f"{coder}.jsonl").write_bytes(team.get("export", coder, format="jsonl").content)
        assert load(f"{coder}.jsonl") == load("labels.jsonl")


def test_a_later_disagreement_keeps_what_was_labelled_before_the_draw_in_the_count(team):
    team.label("Ana", range(1, 21))
    team.post("audit", "Bo", rows=30)  # Bo has neither labels nor drafts.
    team.label("Bo", team.queue("Bo"))
    before = shares()
    team.label("Cy", range(1, 11), shift=1)
    assert shares() == before


def test_the_audit_is_split_or_double_coded_and_a_majority_overrules_the_first(team):
    team.post("audit", rows=30)
    drawn = team.queue()
    hidden = [t for t in team.get("call", "Bo", call=1).json()["turns"] if t["audit"]]
    assert hidden
    team.label("Ana", drawn[:10])
    assert sorted(team.queue("Bo")) == sorted(drawn[10:])
    team.label("Bo", drawn[10:])
    assert (team.audit("Cy"), team.queue("Cy")) == ((len(drawn),) * 3, [])
    expected = check(api.audit(team.drafts, 30), team.truth)
    assert shares() == shares(expected, codebook=api.corpus_statistics(PATH).codebook)

    team.post("audit/double-code", "Cy", is_on=True)
    assert team.queue("Cy") == drawn
    team.label("Cy", drawn[:1], shift=1)
    assert moves(final()[drawn[0] - 1]) == true_moves(team, drawn[0])
    team.label("Bo", drawn[:1], shift=1)
    assert moves(final()[drawn[0] - 1]) == true_moves(team, drawn[0], shift=1)


def test_a_skipped_audit_turn_is_reported_and_offered_first(team):
    team.post("audit", rows=40)
    drawn = team.queue()
    team.label("Ana", drawn[:6] + drawn[7:])
    assert team.audit() == (len(drawn), len(drawn) - 1, 6)
    rows = sum(len(final()[number - 1].segments) for number in drawn[:6])
    assert f"first unchecked turn: {rows} of" in " ".join(api.count(PATH).notes)
    assert team.queue("Bo") == [drawn[6]]
    team.label("Bo", [drawn[6]])
    assert team.audit() == (len(drawn),) * 3


def test_a_mistyped_audit_is_withdrawn_but_its_answers_cannot_be_traded(team):
    before = final()
    team.post("audit", rows=20000, by="quality")
    team.post("audit/withdraw")
    assert final() == before

    team.post("audit", rows=20000)
    order = team.queue()
    team.label("Bo", [*order[:12], order[50]])
    team.post("audit/withdraw")
    assert team.audit() == (12, 12, 12)
    assert {record.chance for record in audited(load(PATH)).values()} == {0.1}
    assert shares()[0] == "audit"
    turns = team.get("call", call=1).json()["turns"]
    assert all(bool(t["audit"]) != ("confidence" in t["segments"][0]) for t in turns)

    team.post("coders/remove", who="Bo")
    for _ in range(2):
        team.post("audit/withdraw")
    assert team.queue() == order[:4]
    team.post("audit", rows=40, by="quality")
    assert set(order[:20]) <= set(team.queue()) <= set(order[:40])


def disagreeing(team):
    """Ana and Bo code a call blind. They differ on the moves of turns 1 to 3, and on some cuts."""
    cut = next(n for n, t in enumerate(team.truth[0].turns, 1) if n > 3 and len(t.segments) > 1)
    team.label("Ana", range(1, 21))
    team.label("Bo", range(1, 21))
    team.label("Bo", [1, 2, 3], shift=1)
    team.label("Bo", [cut], joined=True)
    return cut


def settled_sheet(team, changes):
    """Write the sheet, and settle turns as Bo has them, or with a given code."""
    api.agree(PATH, output="settle.csv", overwrite=True)
    rows = read_rows("settle.csv")
    name = "act" if "act" in rows[0] else column(rows[0], "move")
    for number, code in changes.items():
        own = [row for row in rows if row["text"].startswith(f"Call 0 turn {number - 1} ")]
        for row, move in zip(own, true_moves(team, number, shift=1), strict=True):
            row.update({name: code or move, "checked": "x"})
    return rows


@pytest.mark.parametrize("inputs", [[PATH], ["calls.jsonl"]])
def test_a_settled_sheet_becomes_settlements(team, caplog, inputs):
    caplog.set_level(logging.INFO)
    cut, _ = disagreeing(team), save("calls.jsonl", team.drafts)
    own, kappa = (final("Ana"), final("Bo")), api.agree(PATH).kappa
    write_rows("settle.csv", settled_sheet(team, {1: None, cut: None}))
    api.label(*inputs, "settle.csv", coder="Ana")
    assert "newly settled by the sheet: 2." in caplog.text
    assert "have no mark in `checked`" in caplog.text
    for number, shift in {1: 1, 2: 0, cut: 1}.items():
        assert moves(final()[number - 1]) == true_moves(team, number, shift)
    assert [n for n, turn in enumerate(final(), 1) if getattr(turn, "disputed", None)] == [2, 3]
    assert (own, kappa) == ((final("Ana"), final("Bo")), api.agree(PATH).kappa)

    team.post("reopen", turn=1)
    api.label(*inputs, "settle.csv", coder="Ana")  # The same command undoes nothing.
    assert moves(final()[0]) == true_moves(team, 1)


def test_an_exports_audit_rows_are_blind_and_its_checked_drafts_are_not(team):
    team.label("Ana", [1])
    team.post("audit", rows=12)
    api.convert(PATH, "export.csv")
    rows, anas = read_rows("export.csv"), final("Ana")
    truth = {
        t.text[s.start : s.end]: s.act for d in team.truth for t in d.turns for s in t.segments
    }
    audited = [row for row in rows if row["audit"] and row["text"] in truth]
    for row in audited:
        row.update(
            {d: "; ".join(found) or "none" for d, found in codes_of(truth[row["text"]]).items()}
        )
    next(row for row in rows if row["checked"] == "no")["checked"] = "x"
    api.label(PATH, write_rows("coded.csv", rows), coder="Bo")
    with Work.open(PATH, "Bo") as work:
        made = [(t.audit_order, s) for t in work.touched_turns() for s in t.segments if s.is_begun]
    assert sorted((not order, s.draft_shown) for order, s in made) == [
        *[(False, False)] * len(audited),
        (True, True),
    ]
    assert (team.audit()[1] > 0, final("Ana")) == (True, anas)


def test_a_sheet_that_cannot_be_taken_says_so(team, caplog):
    disagreeing(team)
    before = final()
    write_rows("typo.csv", settled_sheet(team, {1: None, 2: "chnage"}))
    refusal = ""
    try:
        api.label(PATH, "typo.csv", coder="Ana")  # With a codebook, the reader skips the file.
    except UserError as error:
        refusal = str(error)
    assert "'chnage'" in refusal + caplog.text

    rows = settled_sheet(team, {1: None})
    bare = [{k: v for k, v in row.items() if not k.startswith("disagree")} for row in rows]
    api.label(PATH, write_rows("bare.csv", bare), coder="Ana")
    assert "still has its column `disagree`" in caplog.text
    api.label(write_rows("alone.csv", rows), coder="Ana")
    assert "name its work file too" in caplog.text
    rows[-1]["text"] += " More."
    api.label(PATH, write_rows("edited.csv", rows), coder="Ana")
    assert "not settled, since the text of 'call-0' differs" in caplog.text
    assert [(t.text, t.segments) for t in final()] == [(t.text, t.segments) for t in before]


def test_disagreements_are_measured_and_settled_on_the_page(team):
    cut = disagreeing(team)
    found, expected = team.get("agreement").json(), api.agree(PATH)
    assert (found["kappa"], found["by_coder"]) == (expected.kappa, expected.by_coder)
    listed = team.get("disagreements", "Cy").json()
    assert [turn["turn"] for turn in listed["turns"]] == [1, 2, 3, cut]
    version = listed["turns"][-1]["coders"][1]["version"]
    team.post("settle", "Cy", status=409, turn=cut, who="Bo", version="0.0")
    team.post("settle", "Cy", turn=cut, who="Bo", version=version)
    assert moves(final()[cut - 1]) == true_moves(team, cut)[:1]
    listed = team.get("disagreements", settled=True).json()
    assert (listed["open"], listed["settled"], listed["turns"][0]["turn"]) == (3, 1, cut)
    team.label("Cy", [1, 4 if cut > 4 else 5])
    shown = [turn.drafts_shown()[0] for turn in final("Cy") if turn.segments]
    assert shown == [True, False]
    assert [c["name"] for c in team.get("team").json()["coders"]] == ["Ana", "Bo", "Cy"]


def test_coders_are_renamed_merged_and_removed(team):
    team.post("blind", "Bo", blind=True)
    team.label("Ana", [1, 2])
    team.label("Bo", [2, 3], shift=1)
    team.label("Cy", [4])
    team.post("coders/rename", status=400, who="Bo", name="Cy")
    team.post("coders/rename", status=400, who="Bo", name="(settled)")
    team.post("coders/rename", who="Bo", name="Bob")
    status = team.get("status", "Bo").json()  # An open tab follows.
    assert (status["coder"], status["blind"], status["done"]) == ("Bob", True, 2)
    team.post("coders/merge", who="Ana", into="Bob")
    assert [moves(t) for t in final("Bob")[:3]] == [true_moves(team, n, n > 1) for n in (1, 2, 3)]
    team.post("coders/remove", "Bob", status=400, who="Bob")
    team.post("coders/remove", "Cy", who="Bob")
    assert [t.draft for t in final()[:5]] == [True, True, True, False, True]
    team.post("coders/join", "Cy", name="Ana")
    assert [c["name"] for c in team.get("team").json()["coders"]] == ["Cy", "Ana"]


def test_labels_imported_under_the_login_name_stay_with_whoever_names_themselves(
    client, monkeypatch, caplog
):
    caplog.set_level(logging.INFO)
    monkeypatch.setattr("getpass.getuser", lambda: "user1")
    team = Team(client, *study(1, 4))
    api.label(save("calls.jsonl", team.truth))
    assert team.get("team", "user1").json()["is_unnamed"]
    team.post("coders/rename", "user1", who="user1", name="Ana")
    api.label("calls.jsonl")
    found = team.get("team", "user1").json()
    assert [(c["name"], c["checked"]) for c in found["coders"]] == [
        ("Ana", len(list(team.truth[0].acts())))
    ]
    assert not found["is_unnamed"]
    assert "warning" not in caplog.text


def test_of_two_audits_in_format_1_the_checked_one_is_the_teams_and_the_other_is_kept():
    dump = (Path(__file__).with_name("earlier") / "work.sql").read_text("utf-8")
    with closing(sqlite3.connect(PATH)) as database:
        database.executescript(
            f"pragma application_id = {0x74726E6C}; pragma user_version = 1; {dump}"
        )
        alone = shares()
        # Bo has drawn an audit that he hasn't checked, and has more labels on other turns.
        database.executescript(
            """insert into coders (name) values ('Bo');
            insert into audits select 'Bo', turn, replace(record, '18c649f2', 'bbbbbbbb'), place
                from audits;
            insert into labels select 'Bo', turn, (turn + 5) / 6,
                    replace(pieces, '"end"', '"checked":true,"end"'), 1, 9, 0, 1, 0
                from drafts where turn in (5, 7)"""
        )
    for migrate in (False, True):
        Work.open(PATH, "Bo", create=migrate).close()
        draws = [{t.audit_record.draw for t in final(coder)} for coder in (None, "Ana", "Bo")]
        assert draws == [{"18c649f2"}, {"18c649f2"}, {"bbbbbbbb"}]
        assert shares() == alone


def test_a_turn_is_settled_with_a_label_that_no_coder_chose(team):
    team.label("Ana", [1])
    team.label("Bo", [1], shift=1)
    [listed] = team.get("disagreements").json()["turns"]
    third = [OTHER[move] for move in true_moves(team, 1, shift=1)]
    acts = {act["name"]: act for act in team.get("status").json()["acts"]}
    segments = listed["final"]
    for segment, move in zip(segments, third, strict=True):
        if "act" in segment:
            segment["act"] = acts[move]["id"]
        else:
            segment["codes"][str(acts[move]["dimension"])] = [acts[move]["id"]]
    team.post("settle/otherwise", status=409, turn=1, segments=[segments[0] | {"text": "Other."}])
    team.post("settle/otherwise", turn=1, segments=segments)
    assert moves(final()[0]) == third
    assert moves(final("Ana")[0]) == true_moves(team, 1)
    assert team.get("disagreements").json()["open"] == 0


def test_the_audit_covers_the_turns_that_a_column_left_without_drafts(opened, client):
    truth, drafts = (part[:4] for part in study(turns=6))
    bare = [call.replace(turns=[t.replace(segments=None) for t in call.turns]) for call in drafts]
    work, team = opened([*drafts[:3], bare[3]]), Team(client, truth, drafts)
    work.set_setting("model", "column:gpt")
    assert "6 turns have no draft" in team.post("audit", status=400, rows=999)
    for number in work.dialogue_numbers():
        work.mark_drafted(number)
    team.post("audit", rows=16)
    team.label("Ana", team.queue())
    counted = api.count(PATH, output="units.csv").dimensions[0]
    sizes = [float(row[f"n_{role}"]) for row in read_rows("units.csv") for role in ACTS]
    assert sum(sizes) == pytest.approx(counted.checked_rows + counted.draft_rows)
    team.post("audit", rows=999)
    assert team.audit()[0] == 24
    team.label("Ana", team.queue())
    assert {key: found[0] for key, found in shares()[1].items()} == {
        key: found[0] for key, found in shares(truth)[1].items()
    }
