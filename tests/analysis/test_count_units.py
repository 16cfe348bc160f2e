"""Crossed groups, independent units, the adjustment for comparisons, and the CSV file."""

import random
from collections import Counter

import numpy as np
import pytest
from scipy.stats import t as student

import turnlab as api
from coding import SCHEME, check, coded_study, read_rows, study, write_rows
from samples import dialogue, save

TRUTH, DRAFTS = study()


def session(acts, name, **fields):
    return dialogue(*(f"Yes.={act}" for act in acts), id=str(name), **fields)


def test_a_pair_that_is_hardly_expected_has_no_residual(turnlab):
    calls = [session("ab" * 15 + "xy", 1)]
    pairs = {(pair.act, pair.next_act): pair for pair in api.count(calls).sequences}
    assert (pairs["x", "y"].count, pairs["x", "y"].residual) == (1, None)
    assert pairs["a", "b"].residual > 5
    listed = turnlab("count", save("calls.csv", calls)).out.partition("Sequences that occur")[2]
    assert "a" in listed.split()
    assert "x" not in listed.split()


def test_two_columns_are_crossed(turnlab):
    calls = [call.replace(site="NS"[n // 10]) for n, call in enumerate(TRUTH)]
    by = ("--by", "quality", "--by", "site")
    found = turnlab("count", save("all.csv", calls), *by, "-o", "r.csv", "--json").json
    expected = Counter(f"{d.quality} × {d.site}" for d in calls for act in d.acts() if act == "ask")
    assert {s["group"]: s["count"] for s in found["shares"] if s["act"] == "ask"} == expected
    # Six pairs of groups, with three acts of the doctor and two of the patient that add up.
    assert (found["by"], found["comparisons"]) == ("quality × site", 6 * (3 + 1))
    assert list(read_rows("r.csv")[11].values())[:3] == ["call-11", "poor", "S"]
    assert "no column 'age'" in turnlab("count", "all.csv", "--by", "age", *by).refusal
    drafts = [call.replace(site="NS"[n // 10]) for n, call in enumerate(DRAFTS)]
    drawn = api.audit(drafts, 40, ["quality", "site"])
    assert len({turn.audit_record.stratum for call in drawn for turn in call.turns}) == 8


def test_a_units_sessions_count_as_one_dialogue_would():
    people = ["aaab", "aaaa", "abbb", "aaab", "abbb", "bbbb", "aaab", "abbb"]
    whole = [session(acts * 10, n, arm="xy"[n // 4]) for n, acts in enumerate(people)]
    parts = [
        session(acts * 2, f"{n}-{k}", arm="xy"[n // 4], person=f"p{n}")
        for n, acts in enumerate(people)
        for k in range(5)
    ]
    counts = api.count(parts, "arm", unit="person")
    assert counts.shares == api.count(whole, "arm").shares
    assert "needs more units, not more audit rows" in counts.differences[0].verdict
    assert api.count(parts, "arm").differences[0].is_settled


def test_rows_without_a_unit_take_their_dialogues_or_form_their_own(turnlab):
    table = [
        {"dialogue": call, "speaker": "AB"[n % 2], "text": "Yes.", "act": "ab"[n % 2], "who": who}
        for call, names in {"1": ["Ana", ""], "2": ["", "ana "], "3": ["", ""]}.items()
        for n, who in enumerate(names)
    ]
    printed = turnlab("count", write_rows("calls.csv", table), "--unit", "who", "-o", "r.csv").out
    assert [(row["who"], row["n"]) for row in read_rows("r.csv")] == [("Ana", "4"), ("", "2")]
    assert "no who, and so each count as a unit: 1." in printed
    assert "no column 'age'" in turnlab("count", "calls.csv", "--unit", "age").refusal


def test_the_adjusted_interval_is_as_much_wider_as_bonferronis_t():
    chance = random.Random(0)
    calls = [session(chance.choices("abc", k=30), n, arm="xy"[n % 2]) for n in range(60)]
    counts, plain = api.count(calls, "arm"), api.count(calls, "arm", unadjusted=True)
    for gap, alone in zip(counts.differences, plain.differences, strict=True):
        widening = (gap.adjusted_high - gap.adjusted_low) / (gap.others_high - gap.others_low)
        assert widening == pytest.approx(student.isf(0.025 / 3, 29) / student.isf(0.025, 29), 0.01)
        assert (alone.adjusted_low, alone.adjusted_high) == (gap.others_low, gap.others_high)


def test_groups_that_do_not_differ_are_seldom_settled():
    chance, pool = random.Random(0), session("abcdef", 0).turns
    settled, plain = [], []
    for _ in range(60):
        calls = [
            dialogue(*chance.choices(pool, k=12), id=str(n), arm="xyz"[n % 3]) for n in range(30)
        ]
        gaps = api.count(calls, "arm").differences
        settled.append(any(gap.is_settled for gap in gaps))
        plain.append(any(gap.others_low > 0 or gap.others_high < 0 for gap in gaps))
    assert np.mean(settled) <= 0.07 < 0.25 < np.mean(plain)


@pytest.mark.parametrize("codebook", [None, SCHEME])
def test_the_table_is_in_bounds_and_exact_for_calls_that_were_labelled_in_full(codebook):
    truth, drafts = coded_study() if codebook else (TRUTH, DRAFTS)
    audit = check(api.audit(truth[:1] + drafts[1:], 60), truth)
    audit[1:2] = check(audit[1:2], truth[1:2], lambda turn: True)
    options = {"codebook": codebook} if codebook else {}
    api.count(truth, output="true.csv", **options)
    api.count(audit, "dialogue", output="found.csv", **options)
    true, found = read_rows("true.csv"), read_rows("found.csv")
    assert [{name: row[name] for name in true[0]} for row in found[:2]] == true[:2]
    drafted = [name for name in found[0] if name.startswith("drafts_")]
    assert [any(int(row[n]) for n in drafted) for row in found] == [False] * 2 + [True] * 18
    move = "_move" * bool(codebook)
    for row in found:
        assert all(0 <= float(row[name]) <= 100 for name in row if name[:2] in ("n_", "pc"))
        acts = [float(row[f"pct_doctor{move}_{act}"]) for act in ("ask", "tell", "praise")]
        assert sum(acts) == pytest.approx(100, abs=0.01)


def test_a_column_of_a_sheet_is_in_the_table_once():
    table = [{"dialogue": n, "text": "Yes.", "act": "a", "My Score": n} for n in "12"]
    api.count(write_rows("calls.csv", table), output="r.csv")
    assert [name for name in read_rows("r.csv")[0] if "score" in name.lower()] == ["My_Score"]


def test_the_table_has_every_unit_with_the_users_columns():
    calls = [
        call.replace(
            change=-n,
            note="=1+1",
            n_doctor="mine",
            turns=[turn.replace(line=place) for place, turn in enumerate(call.turns)],
        )
        for n, call in enumerate([TRUTH[0], DRAFTS[1], dialogue("Hello.", id="new")])
    ]
    api.count(calls, output="r.csv")
    table = read_rows("r.csv")
    assert [(row["dialogue"], row["quality"], row["change"]) for row in table] == [
        ("call-0", "good", "0"),
        ("call-1", "poor", "-1"),
        ("new", "", "-2"),
    ]
    assert (table[1]["note"], table[1]["n_doctor_2"], table[1]["n_doctor"]) == (
        "'=1+1",
        "mine",
        "0",
    )
    assert (table[1]["pct_doctor_ask"], "line" in table[0]) == ("", False)
