"""An audited file that has been edited gives the right figures, or is refused."""

import json
import random
import shutil
from pathlib import Path

import openpyxl
import pytest
from pympi.Elan import Eaf

import turnlab as api
from coding import check, read_rows, study, write_rows
from samples import dialogue, load, save
from turnlab.errors import UserError
from turnlab.formats import read_dialogues
from turnlab.labelling.work import Edit, Work
from work_files import prepare

TRUTH, DRAFTS = study(6, 12)
DRAWN = api.audit(TRUTH[:1] + DRAFTS[1:], 40, "quality")
DONE = check(DRAWN, TRUTH)
TRUE_ACTS = {t.text[s.start : s.end]: s.act for d in TRUTH for t in d.turns for s in t.segments}


def figures(corpus):
    found = api.count(corpus, "quality")
    assert found.basis == "audit"
    return {
        (s.group, s.role, s.act.lower()): f"{s.share:.4f} {s.low:.4f} {s.high:.4f}"
        for s in found.shares
    }


RIGHT = figures(DONE)


@pytest.fixture
def rows():
    """The sheet as its coder leaves it, who has typed nothing but the audit's acts."""
    table = read_rows(save("audit.csv", DRAWN))
    return [row | {"act": TRUE_ACTS[row["text"]]} if row["audit"] else row for row in table]


def find(rows, audit=True, size=1, checked=None):
    """The index of the first row of a turn with so many rows, in the middle of its dialogue."""

    def fits(row):
        turn = [r for r in rows if (r["dialogue"], r["turn"]) == (row["dialogue"], row["turn"])]
        is_kind = bool(row["audit"]) == audit and checked in (None, row["checked"])
        return is_kind and len(turn) == size and 2 < int(row["turn"]) < 11

    return next(number for number, row in enumerate(rows) if fits(row))


def without(rows, number):
    return rows[:number] + rows[number + 1 :]


def inserted(rows, number, row):
    return [*rows[: number + 1], row, *rows[number + 1 :]]


def changed(rows, number, **cells):
    return [*rows[:number], rows[number] | cells, *rows[number + 1 :]]


def copied(rows, number, **cells):
    return inserted(rows, number, rows[number] | cells)


def with_shuffled(rows, column):
    cells = random.Random(0).sample([row[column] for row in rows], len(rows))
    return [row | {column: cell} for row, cell in zip(rows, cells, strict=True)]


def with_swapped_texts(rows):
    one, other = find(rows), find(rows, False, checked="no")
    return changed(changed(rows, one, text=rows[other]["text"]), other, text=rows[one]["text"])


def with_record_edited(rows):
    record = json.loads(rows[number := find(rows)]["audit_record"])
    del record["order"], record["chance"]
    return changed(rows, number, audit_record=json.dumps(record))


DAMAGE = {
    "an audit row deleted": (lambda r: without(r, find(r)), "turn is missing before 'Call"),
    "a turn's first row deleted": (lambda r: without(r, find(r, size=2)), "has lost a row"),
    "a turn's last row deleted": (lambda r: without(r, find(r, size=2) + 1), "has lost a row"),
    "the hard rows deleted": (lambda r: [x for x in r if x["act"] != "change"], "missing in"),
    "an audit row emptied": (lambda r: changed(r, find(r), text=""), "has lost a row"),
    "a draft deleted": (lambda r: without(r, find(r, False, checked="no")), "turn is missing"),
    "an earlier label deleted": (lambda r: without(r, find(r, False)), "turn is missing"),
    "the first turn deleted": (lambda r: [x for x in r if x["turn"] != "1"], "missing before"),
    "the last turn deleted": (lambda r: [x for x in r if x["turn"] != "12"], "missing after"),
    "a role deleted": (lambda r: [x for x in r if x["role"] == "doctor"], "turn is missing"),
    "all drafts deleted": (lambda r: [x for x in r if x["checked"] != "no"], "audit's own rows"),
    "a dialogue deleted": (lambda r: [x for x in r if x["dialogue"] != "call-3"], "after 'call-2'"),
    "a group deleted": (lambda r: [x for x in r if x["quality"] == "good"], "3 of the 6"),
    "a record emptied": (lambda r: changed(r, find(r), audit_record=""), "turn is missing"),
    "a record edited": (with_record_edited, "'audit_record' was changed"),
    "a row copied below itself": (lambda r: copied(r, find(r)), "copies with the same words"),
    "a copy with one half cut": (lambda r: copied(r, find(r), text="part 0."), "count twice"),
    "a copy at the end": (lambda r: [*r, r[find(r)]], "Remove a copy"),
    "a copy at a new position": (lambda r: copied(r, find(r), position="2"), "twice"),
    "a copy as the next turn": (
        lambda r: copied(r, n := find(r), turn=f"{r[n]['turn']}.5"),
        "twice",
    ),
    "a copy as the last turn": (lambda r: copied(r, find(r), turn="99"), "twice"),
    "a copy without its record": (
        lambda r: copied(r, n := find(r), turn=f"{r[n]['turn']}.5", audit_record=""),
        "twice",
    ),
    "a copy in another dialogue": (
        lambda r: copied(r, find(r), dialogue="call-0", turn="0"),
        "twice",
    ),
    "a draft copied": (lambda r: copied(r, find(r, False, checked="no"), turn="99"), "twice"),
    "a dialogue copied": (
        lambda r: r + [x | {"dialogue": "again"} for x in r if x["dialogue"] == "call-2"],
        "twice",
    ),
    "the records sorted alone": (lambda r: with_shuffled(r, "audit_record"), "audit"),
    "the texts sorted alone": (with_swapped_texts, "sorting only some"),
}


@pytest.mark.parametrize("name", DAMAGE)
def test_a_damaged_sheet_is_refused(turnlab, rows, name):
    damage, message = DAMAGE[name]
    assert message in turnlab("count", write_rows("edited.csv", damage(rows))).refusal


def with_draft_cut(rows):
    number = find(rows, False, checked="no")
    words = rows[number]["text"].split()
    return changed(copied(rows, number, text=" ".join(words[2:])), number, text=" ".join(words[:2]))


def joined(rows, number, other):
    text = f"{rows[number]['text'].rstrip('.')}, {rows[other]['text'].lower()}"
    return without(changed(rows, number, text=text), other)


HARMLESS = {
    "nothing": lambda r: r,
    "sorted by order": lambda r: sorted(r, key=lambda row: row["audit_order"]),
    "shuffled": lambda r: random.Random(0).sample(r, len(r)),
    "acts in capitals": lambda r: [x | {"act": x["act"].upper()} for x in r],
    "the audit's acts in capitals": lambda r: [
        x | {"act": x["act"].title()} if x["audit"] else x for x in r
    ],
    "texts mended": lambda r: [x | {"text": x["text"].replace("Call", "The call")} for x in r],
    "texts shortened": lambda r: [x | {"text": x["text"].replace(" part", "")} for x in r],
    "dialogues renamed": lambda r: [x | {"dialogue": x["dialogue"].upper()} for x in r],
    "a draft cut": with_draft_cut,
    "a draft joined": lambda r: joined(r, n := find(r, False, 2, "no"), n + 1),
    "a draft's second row deleted": lambda r: without(r, find(r, False, 2, "no") + 1),
    "drafts corrected": lambda r: [
        x | {"act": TRUE_ACTS[x["text"]], "checked": "yes"} if x["turn"] == "3" else x for x in r
    ],
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_edit_changes_no_figure(rows, name):
    assert figures(write_rows("edited.csv", HARMLESS[name](rows))) == RIGHT


@pytest.mark.parametrize("everywhere", [False, True])
def test_renaming_an_act_changes_no_figure(rows, everywhere):
    """Replacing a word throughout the sheet would also hit it in a record that showed it."""
    for row in rows:
        for column in row if everywhere else ["act"]:
            row[column] = row[column].replace("change", "commit")
    found = figures(write_rows("edited.csv", rows))
    assert {(*key[:2], key[2].replace("commit", "change")): v for key, v in found.items()} == RIGHT


def segments_counted(rows):
    return sum(share.count for share in api.count(write_rows("edited.csv", rows)).shares)


def test_audit_rows_may_be_cut_joined_and_given_to_another_speaker(rows):
    before, number = segments_counted(rows), find(rows)
    first, second = rows[number]["text"][:6], rows[number]["text"][7:]
    shortened, bare = changed(rows, number, text=first), dict.fromkeys(rows[0], "")
    other = {"speaker": "nurse", "role": rows[number]["role"]}
    for part in (rows[number], bare, rows[number] | other, bare | other):
        assert (
            segments_counted(inserted(shortened, number, part | {"text": second, "act": "ask"}))
            > before
        )
    number = find(rows, size=2)
    assert segments_counted(joined(rows, number, number + 1)) < before


@pytest.mark.parametrize("audit", [True, False])
def test_a_turn_may_be_joined_to_its_speakers_turn_before(rows, audit):
    number = find(rows, audit, checked=None if audit else "no")
    earlier = max(n for n in range(number) if rows[n]["speaker"] == rows[number]["speaker"])
    assert segments_counted(joined(rows, earlier, number)) < segments_counted(rows)


def test_a_word_that_is_said_twice_may_be_cut_in_two():
    drafts = [dialogue(*["Yes. Yes.=a", "No. No.=b"] * 2)]
    drafts = [d.replace(turns=[t.replace(draft=True) for t in d.turns]) for d in drafts]
    table = [row | {"act": "a"} for row in read_rows(save("audit.csv", api.audit(drafts, 4)))]
    assert segments_counted(changed(copied(table, 0, text="Yes."), 0, text="Yes.")) == 5


def test_a_copied_row_is_refused_without_an_audit_too(turnlab):
    table = read_rows(save("labels.csv", TRUTH))
    assert (
        "labels.csv:3: this row and labels.csv:2"
        in turnlab("count", write_rows("labels.csv", copied(table, 0))).refusal
    )


def test_dialogues_may_move_between_files_but_rows_may_not(turnlab, rows):
    for name, parity in {"a.csv": "024", "b.csv": "135"}.items():
        write_rows(name, [row for row in rows if row["dialogue"][-1] in parity])
    assert figures(list(read_dialogues([Path("b.csv"), Path("a.csv")]))) == RIGHT
    assert "name all of its files" in turnlab("count", "a.csv").refusal
    for name, is_audited in {"a.csv": True, "b.csv": False}.items():
        write_rows(name, [row for row in rows if bool(row["audit"]) == is_audited])
    assert "used twice" in turnlab("count", "a.csv", "b.csv").refusal


def test_two_audits_count_together_but_two_states_of_one_do_not():
    halves = [check(api.audit(DRAFTS[part], 30), TRUTH[part]) for part in (slice(3), slice(3, 6))]
    assert api.count(halves[0] + halves[1]).basis == "audit"
    larger = check(api.audit(DONE, 70), TRUTH)
    with pytest.raises(UserError, match="last enlarged"):
        api.count(DONE[:3] + larger[3:])


def test_dialogues_that_were_withdrawn_leave_an_audit_of_the_rest(turnlab, rows):
    write_rows(
        "fewer.csv", [row for row in rows if row["dialogue"] not in ("call-1", "call-3", "call-5")]
    )
    assert turnlab("corpus", "convert", "fewer.csv", "refit.csv", "--refit-audit").status == 0
    assert figures("refit.csv") == {key: value for key, value in RIGHT.items() if key[0] == "good"}
    write_rows("holed.csv", without(rows, find(rows)))
    convert = ("corpus", "convert", "holed.csv", "new.csv")
    assert "turn is missing" in turnlab(*convert, "--refit-audit").refusal
    assert turnlab(*convert, "--drop-audit").status == 0
    counts = api.count("new.csv", "quality")
    assert (counts.basis, counts.differences) == ("checked rows", [])


@pytest.mark.parametrize("edit", ["none", "deleted", "copied"])
def test_a_workbook_is_held_to_its_audit(edit):
    book = openpyxl.load_workbook(save("audit.xlsx", DRAWN))
    sheet = book["dialogues"]
    header, *body = ([cell.value for cell in row] for row in sheet.iter_rows())
    lines = [n for n, row in enumerate(body, start=2) if row[header.index("audit")]]
    for line in lines:
        sheet.cell(line, header.index("act") + 1, TRUE_ACTS[body[line - 2][header.index("text")]])
    if edit == "deleted":
        sheet.delete_rows(lines[3])
    if edit == "copied":
        sheet.append([cell.value for cell in sheet[sheet.max_row]])
    book.save("audit.xlsx")
    if edit == "none":
        assert figures("audit.xlsx") == RIGHT
    else:
        with pytest.raises(UserError, match=r"is missing|lost a row|count twice"):
            api.count("audit.xlsx")


@pytest.mark.parametrize("edit", ["respelled", "deleted", "copied", "undrawn"])
def test_a_dialogue_file_is_held_to_its_audit(edit):
    lines = list(map(json.loads, Path(save("audit.jsonl", DRAWN)).read_text("utf-8").splitlines()))
    audited = [(d, t) for d in lines for t in d["turns"] if "order" in t["audit_record"]]
    for _, turn in audited:
        for segment in turn["segments"]:
            segment["act"] = TRUE_ACTS[turn["text"][segment["start"] : segment["end"]]].upper()
    call, turn = audited[0]
    if edit == "deleted":
        call["turns"].remove(turn)
    if edit == "copied":
        call["turns"].insert(call["turns"].index(turn), turn)
    if edit == "undrawn":
        del turn["audit_record"]["order"]
    Path("audit.jsonl").write_text("\n".join(map(json.dumps, lines)), "utf-8")
    if edit == "respelled":
        assert figures("audit.jsonl") == RIGHT
    else:
        with pytest.raises(UserError, match=r"is missing|twice|was changed"):
            api.count("audit.jsonl")


def test_elan_files_are_held_to_their_audit():
    api.write(DONE, "elan", format="eaf")
    assert figures("elan") == RIGHT
    document = Eaf("elan/call-2.eaf")
    start, end, _ = sorted(document.get_annotation_data_for_tier("doctor"))[0]
    [key] = (k for k, a in document.tiers["doctor"][0].items() if document.timeslots[a[0]] == start)
    for _, references, *_ in document.tiers.values():
        for child in [child for child, (parent, *_) in references.items() if parent == key]:
            del references[child]
    document.remove_annotation("doctor", (start + end) // 2)
    document.to_file("call-2.eaf")
    Path("elan/call-2.eaf").unlink()
    with pytest.raises(UserError, match="the one after 'call-1'"):
        api.count("elan")
    shutil.copy("call-2.eaf", "elan")
    with pytest.raises(UserError, match=r"is missing|lost a row"):
        api.count("elan")


def test_label_studios_tasks_are_held_to_their_audit():
    """Its coder labels the audit's turns, and submits each task with all its other drafts."""
    truth, drafts = study(8, 20)
    drawn = api.audit(drafts, 120)
    tasks = json.loads(Path(save("tasks.json", drawn)).read_text("utf-8"))
    answers = json.loads(Path(save("done.json", check(drawn, truth))).read_text("utf-8"))
    for task, answer in zip(tasks, answers, strict=True):
        task["annotations"] = answer["predictions"]
    Path("export.json").write_text(json.dumps(tasks), "utf-8")
    assert figures("export.json") == figures(check(drawn, truth))
    assert "count as drafts" in api.count("export.json").notes[1]
    Path("export.json").write_text(json.dumps(tasks[1:]), "utf-8")
    with pytest.raises(UserError, match="lacks 1 of the 8 dialogues"):
        api.count("export.json")


@pytest.mark.filterwarnings("ignore:::mlflow")
def test_no_command_takes_a_damaged_audit(turnlab, store, rows):
    others = read_rows(save("others.csv", study(3, 5, seed=1)[0]))
    rows += [row | {"dialogue": f"other-{row['dialogue']}"} for row in others]
    write_rows("whole.csv", rows)
    write_rows("holed.csv", without(rows, find(rows)))
    run = ("run", "ngt", "--register", "m", "--again", "--data.corpus")
    assert [turnlab(*run, "whole.csv").status for _ in range(2)] == [0, 0]
    turnlab("promote", "m", "--version", 1)
    for command in (
        (*run, "holed.csv"),
        ("evaluate", "models:/m/1", "holed.csv"),
        ("promote", "m", "--version", 2, "--on", "holed.csv"),
        ("predict", "models:/m/1", "holed.csv", "--audit", 60, "-o", "larger.csv"),
        ("label", "holed.csv", "--model", "none"),
    ):
        assert "a turn is missing" in turnlab(*command).refusal


def test_the_page_may_take_an_audit_in_parts_and_rewrite_its_turns():
    with Work.open(Path("calls.turnlab"), "Ana", create=True) as work:
        prepare(work, DONE[:3], "none")
        with pytest.raises(UserError, match="lacks 3 of the 6"):
            api.count("calls.turnlab")
        prepare(work, DONE[3:], "none")
        assert figures("calls.turnlab") == RIGHT
        shown = next(t for t in work.call(3)["turns"] if t["audit"] and len(t["segments"]) > 1)
        work.save(
            [Edit(turn=shown["id"], version=shown["version"], segments=shown["segments"][:1])]
        )
    assert api.count(save("export.csv", load("calls.turnlab"))).basis == "audit"


EARLIER = Path(__file__).with_name("cases") / "audit_without_places.csv"


def test_a_sheet_of_the_first_release_counts_as_it_did_and_can_be_enlarged():
    """These are the figures that the release gave. An interval may now allow for more errors."""
    counts = api.count(EARLIER)
    released = [
        ("ask", 50, 29.78, 66.82),
        ("praise", 16.67, 6.99, 41),
        ("tell", 33.33, 19.72, 55.64),
        ("change", 0, 0, 25.39),
        ("neutral", 100, 74.61, 100),
    ]
    for found, (act, share, low, high) in zip(counts.shares, released, strict=True):
        assert (found.act, round(found.share, 2)) == (act, share)
        assert low - 8 < round(found.low, 2) <= low
        assert high <= round(found.high, 2) < high + 8
    assert "saw the drafts" in counts.notes[0]
    assert api.count(save("larger.csv", api.audit(EARLIER, 18))).shares == counts.shares


def test_a_sheet_of_the_first_release_shows_any_lost_or_copied_turn():
    table = read_rows(EARLIER)
    for turn in {(row["dialogue"], row["turn"]) for row in table if "rank" in row["audit_record"]}:
        own = [row for row in table if (row["dialogue"], row["turn"]) == turn]
        for edited in (
            [r for r in table if r not in own],
            table + [r | {"turn": "9"} for r in own],
        ):
            if edited[-len(own) - 1]["audit_record"] != own[0]["audit_record"]:
                with pytest.raises(UserError, match=r"lacks some|twice"):
                    api.count(write_rows("edited.csv", edited))
