import random
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import binomtest, chi2_contingency

import turnlab as api
from coding import check, read_rows, study, write_rows
from samples import HOSTILE_ACT, HOSTILE_NAME, dialogue, save

TRUTH, DRAFTS = study()


def true_shares(dialogues):
    counts = Counter(
        (d.quality, t.role, s.act) for d in dialogues for t in d.turns for s in t.segments
    )
    totals = Counter((d.quality, t.role) for d in dialogues for t in d.turns for _ in t.segments)
    return {key: 100 * count / totals[key[:2]] for key, count in counts.items()}


def shares(counts):
    return {(share.group, share.role, share.act): share.share for share in counts.shares}


def done(rows=150, seed=0, drafts=DRAFTS):
    return check(api.audit(drafts, rows, "quality", seed=seed), TRUTH)


def test_labels_give_exact_shares(turnlab):
    found = turnlab("count", save("all.csv", TRUTH), "--by", "Quality", "--json").json["shares"]
    assert {(s["group"], s["role"], s["act"]): s["share"] for s in found} == pytest.approx(
        true_shares(TRUTH)
    )
    assert all(
        s["others_low"] < s["low"] == s["share"] == s["high"] < s["others_high"] for s in found
    )


def test_audits_take_the_models_bias_out_and_their_intervals_hold():
    true, errors, held = true_shares(TRUTH), [], []
    assert true_shares(DRAFTS)["poor", "patient", "change"] > true["poor", "patient", "change"] + 20
    for seed in range(60):
        found = api.count(done(seed=seed), "quality").shares
        errors.append([s.share - true[s.group, s.role, s.act] for s in found])
        held += [s.low <= true[s.group, s.role, s.act] <= s.high for s in found]
        assert sum(share.share for share in found) == pytest.approx(400)
    assert np.abs(np.mean(errors, axis=0)).max() < 2
    assert 0.93 <= np.mean(held) < 0.995


def test_with_useless_drafts_the_interval_is_wilsons():
    acts = random.Random(0).choices("ab", [3, 7], k=3000)
    truth = [dialogue(*(f"Yes.={act}" for act in acts))]
    same = [
        t.replace(draft=True, segments=[t.segments[0].replace(act="a")]) for t in truth[0].turns
    ]
    sample = check(api.audit([truth[0].replace(turns=same)], 60), truth)
    hits = sum(turn.label == "a" for turn in sample[0].turns if turn.is_audited)
    found, wilson = api.count(sample).shares[0], binomtest(hits, 60).proportion_ci(method="wilson")
    assert found.share == pytest.approx(100 * hits / 60)
    assert (found.low, found.high) == pytest.approx((100 * wilson.low, 100 * wilson.high), abs=0.5)


def test_correcting_and_redrafting_other_rows_changes_nothing_until_all_are_checked():
    audit = done()
    expected = shares(api.count(audit, "quality"))
    corrected = check(audit, TRUTH, lambda turn: turn.label == "change")
    assert shares(api.count(corrected, "quality")) == expected != true_shares(TRUTH)
    finished = check(audit, TRUTH, lambda turn: True)
    assert shares(api.count(finished, "quality")) == pytest.approx(true_shares(TRUTH))


def test_added_files_wait_for_a_draw_of_their_own():
    first = done(80, drafts=DRAFTS[:10])
    added = first + check(DRAFTS[10:], TRUTH[10:], lambda turn: turn.label == "change")
    assert shares(counts := api.count(added, "quality")) == shares(api.count(first, "quality"))
    assert "after the audit was drawn" in counts.notes[1]
    assert counts.notes[0] == api.count(first, "quality").notes[0]
    drawn = api.audit(added, 160, "quality")
    assert shares(api.count(drawn, "quality")) == shares(counts)
    whole = api.count(check(drawn, TRUTH), "quality")
    rows = sum(len(turn.segments) for dialogue in TRUTH for turn in dialogue.turns)
    assert sum(share.count for share in whole.shares) == pytest.approx(rows, rel=0.02)


def test_without_an_audit_only_checked_rows_count(turnlab):
    picked = check(DRAFTS, TRUTH, lambda turn: turn.label == "change")
    counts = api.count(picked, "quality")
    assert (counts.basis, counts.differences, counts.sequences) == ("checked rows", [], [])
    checked = [d.replace(turns=[t for t in d.turns if not t.draft]) for d in picked]
    assert shares(counts) == pytest.approx(true_shares(checked))
    untouched = turnlab("count", save("drafts.csv", DRAFTS), "--json")
    assert untouched.json["shares"] == []
    assert "--audit 200" in untouched.err


def test_an_unfinished_audit_counts_up_to_its_first_unchecked_turn():
    drawn = api.audit(DRAFTS, 150, "quality")

    def counted(orders):
        done = check(drawn, TRUTH, lambda turn: turn.audit_record.order in orders)
        return api.count(done, "quality")

    first, skipped = counted(range(50)), counted({*range(200)} - {50})
    assert shares(first) == shares(skipped) != shares(api.count(done(), "quality"))
    assert "Continue at number 50" in skipped.notes[1]


def test_a_sorted_sheet_with_rows_cut_and_merged_counts_the_same(turnlab):
    table = read_rows(save("audit.csv", done()))
    expected = turnlab("count", "audit.csv", "--by", "quality", "--json").json["shares"]

    def with_second_row(first, second):
        return first["audit"] and (first["position"], second["position"]) == ("1", "2")

    # The model had left a turn whole, and the user inserts a bare row for its second part.
    n = next(n for n in range(len(table) - 1) if with_second_row(*table[n : n + 2]))
    second = table.pop(n + 1)
    table[n]["text_length"] = int(table[n]["text_length"]) + int(second["text_length"])
    cut = dict.fromkeys(second, "") | {name: second[name] for name in ("text", "act", "checked")}
    edited = sorted(table, key=lambda row: (row["audit_order"], row["act"]))
    edited.insert(edited.index(table[n]) + 1, cut)
    found = turnlab("count", write_rows("edited.csv", edited), "--by", "quality", "--json").json
    assert found["shares"] == [pytest.approx(share) for share in expected]

    table[n]["text"] += f" {second['text']}"
    merged = turnlab("count", write_rows("merged.csv", table), "--by", "quality", "--json").json
    assert (merged["basis"], len(merged["notes"])) == ("audit", 1)

    write_rows("filtered.csv", [row for row in table if row["audit"]])
    assert "only the audit's own rows" in turnlab("count", "filtered.csv").refusal


def test_verdicts_and_the_rows_that_would_settle_a_difference():
    truth, drafts = study(60)

    def gap(rows, seed):
        found = api.count(check(api.audit(drafts, rows, "quality", seed=seed), truth), "quality")
        return next(gap for gap in found.differences if gap.act == "change")

    assert gap(500, 0).verdict == "Significant: higher in 'good'."
    small = next(g for g in (gap(100, seed) for seed in range(30)) if g.more_rows)
    assert f"about {small.more_rows:,} more audit rows" in small.verdict
    assert (
        "too small to estimate"
        in next(g for g in (gap(12, s) for s in range(9)) if not g.is_settled).verdict
    )
    same = next(gap for gap in api.count(truth, "quality").differences if gap.act == "tell")
    assert (same.is_settled, same.more_rows) == (False, None)
    assert "more dialogues" in same.verdict


def test_dialogues_are_the_unit_for_others():
    """Each dialogue keeps to one act, so 800 rows are worth no more than 8."""
    calls = [
        dialogue(*[f"Yes.={act}"] * 100, id=str(n), quality="xy"[n // 4])
        for n, act in enumerate("aaababbb")
    ]
    gap = api.count(calls, "quality").differences[0]
    assert (gap.difference, gap.low, gap.is_settled) == (50, 50, False)


def test_an_act_that_the_audit_never_met_has_an_interval_from_0():
    audit = done()
    turns = audit[0].turns
    n = next(n for n, turn in enumerate(turns) if turn.draft)
    turns[n] = turns[n].replace(segments=[s.replace(act="rare") for s in turns[n].segments])
    rare = next(share for share in api.count(audit).shares if share.act == "rare")
    assert (rare.share, rare.low) == (0, 0)
    assert 2 < rare.high < 8


def test_empty_groups_are_named(turnlab):
    unlabelled = dialogue("Hello.", id="new", quality="unseen")
    counts = api.count([*TRUTH, unlabelled, TRUTH[0].replace(id="x", quality="")], "quality")
    assert {share.group for share in counts.shares} == {"good", "poor", "(empty)"}
    assert "none of their rows can be counted: all speakers in 'unseen'" in counts.notes[-1]
    assert "the audit has too few" in api.count(done(30), "dialogue").notes[1]
    assert "no column 'age'" in turnlab("count", save("all.csv", TRUTH), "--by", "age").refusal
    assert "no row has an act" in turnlab("count", save("none.csv", [unlabelled])).refusal


def test_recoding_merges_and_drops_acts_of_an_audit_too(turnlab):
    save("audit.csv", done())
    found = turnlab("count", "audit.csv", "--recode", "praise=tell,neutral=", "--json").json
    by_act = {share["act"]: share["share"] for share in found["shares"]}
    assert (found["basis"], by_act.keys(), by_act["change"]) == (
        "audit",
        {"ask", "tell", "change"},
        100,
    )


def test_sequences_match_scipys_table():
    pairs = [
        p for p in api.count(TRUTH).sequences if (p.role, p.next_role) == ("doctor", "patient")
    ]
    seen = Counter(
        (first.segments[-1].act, second.segments[0].act)
        for call in TRUTH
        for first, second in zip(call.turns[::2], call.turns[1::2], strict=True)
    )
    assert {(pair.act, pair.next_act): pair.count for pair in pairs} == seen
    test = chi2_contingency(np.reshape([pair.count for pair in pairs], (3, 2)))
    assert [pair.expected for pair in pairs] == pytest.approx(test.expected_freq.ravel())
    # An adjusted residual's square is the chi-square of its cell against all the rest.
    counts = np.reshape([pair.count for pair in pairs], (3, 2))
    collapsed = chi2_contingency([counts[0], counts[1:].sum(0)], correction=False)
    assert pairs[0].residual ** 2 == pytest.approx(collapsed.statistic)
    assert not api.count(DRAFTS).sequences
    assert api.count(DRAFTS, drafts=True).sequences


def test_the_table_has_a_row_a_dialogue_and_adds_up_to_the_shares(turnlab):
    audit = done()
    audit[0] = audit[0].replace(id=HOSTILE_NAME)
    found = turnlab("count", save("audit.jsonl", audit), "-o", "r.csv", "--json")
    table = read_rows("r.csv")
    assert [row["dialogue"] for row in table] == [f"'{HOSTILE_NAME}", *(d.id for d in audit[1:])]
    change, total = (sum(float(row[n]) for row in table) for n in ("n_patient_change", "n_patient"))
    [share] = [s for s in found.json["shares"] if s["act"] == "change"]
    assert 100 * change / total == pytest.approx(share["share"], abs=0.001)
    assert "--overwrite" in turnlab("count", "audit.jsonl", "-o", "r.csv").refusal
    assert ".docx, .html or .csv" in turnlab("count", "audit.jsonl", "-o", "r.pdf").refusal


@pytest.mark.slow
def test_the_page_draws_its_charts_and_keeps_names_as_text(turnlab, browser):
    save("audit.jsonl", done(drafts=TRUTH[:4] + DRAFTS[4:]))
    recode = ("--recode", f"ask={HOSTILE_ACT.replace('=', ' ')}")
    printed = turnlab("count", "audit.jsonl", "--by", "quality", *recode, "-o", "counts.html").out
    assert "Difference (good − poor), patient" in printed
    with browser(Path("counts.html").resolve().as_uri()) as (page, errors, asked):
        assert HOSTILE_ACT.replace("=", " ") in page.locator(".picture").first.text_content()
        with page.expect_download() as saved:
            page.get_by_role("button", name="SVG").first.click()
        assert "praise" in "".join(ElementTree.parse(saved.value.path()).getroot().itertext())
        assert (errors, page.locator("img").count(), len(asked)) == ([], 0, 1)
