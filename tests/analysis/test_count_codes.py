"""Counting with several codes on a segment, and with several dimensions."""

import random
from collections import Counter
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.stats import chi2_contingency

import turnlab as api
from coding import SCHEME, check, coded_study, column, read_rows, recoded, write_rows
from samples import HOSTILE_ACT, dialogue, save
from turnlab.analysis.audit import Progress, units
from turnlab.analysis.estimation import Turns, estimate
from turnlab.codebook import Code, Codebook

TRUTH, DRAFTS = coded_study()
BELOW = {"money": {"price", "debt"}, "life": {"price", "debt", "family"}}


def rows_of(dialogues):
    return [(d.quality, t.role, s.codes) for d in dialogues for t in d.turns for s in t.segments]


def brute_force(dialogues):
    """Each code's percentage, by its group, role and dimension."""
    found = {}
    for name, dimension in SCHEME.dimensions.items():
        for group, role in {(group, role) for group, role, _ in rows_of(dialogues)}:
            cells = [
                c[name] for g, r, c in rows_of(dialogues) if (g, r) == (group, role) and name in c
            ]
            for code in [*dimension.codes_for(role), *(BELOW if name == "topic" else ())]:
                hits = sum(bool(BELOW.get(code, {code}) & set(cell)) for cell in cells)
                found[group, role, name, code] = 100 * hits / len(cells)
    return found


def count(dialogues, **options):
    return api.count(dialogues, "quality", codebook=SCHEME, **options)


def shares(counts, dimension=None):
    return {
        (s.group, s.role, s.dimension, s.act): s.share
        for s in counts.shares
        if dimension in (None, s.dimension)
    }


def without(name, which):
    return lambda turn, codes: {n: c for n, c in codes.items() if n != name or not which(turn)}


def test_shares_of_codes_and_parents_equal_a_count_by_hand():
    partly = recoded(TRUTH, without("topic", lambda turn: turn.text.split()[3] == "3"))
    for dialogues in (TRUTH, partly):
        assert shares(counts := count(dialogues)) == pytest.approx(brute_force(dialogues))
    assert [(d.name, d.takes) for d in counts.dimensions] == [
        ("move", "one"),
        ("kind", "optional"),
        ("topic", "several"),
    ]
    assert {(s.act, s.parent) for s in counts.shares if s.is_parent} == {
        ("money", "life"),
        ("life", None),
    }
    assert any(note.startswith("[topic] Unlabelled rows") for note in counts.notes)


def test_without_a_codebook_a_dimension_is_for_the_roles_that_have_its_codes(turnlab):
    found = turnlab("count", save("all.jsonl", TRUTH), "--by", "quality", "--json").json
    expected = {key: share for key, share in brute_force(TRUTH).items() if key[3] not in BELOW}
    assert {
        (s["group"], s["role"], s["dimension"], s["act"]): s["share"] for s in found["shares"]
    } == pytest.approx(expected)
    assert '{"' not in turnlab("count", "all.jsonl").out


def test_pairs_of_codes_equal_a_count_by_hand():
    expected, single, sizes = Counter(), Counter(), Counter()
    for group, role, codes in rows_of(TRUTH):
        given = [(name, code) for name in SCHEME.dimensions for code in codes[name]]
        expected.update((group, role, *pair) for pair in combinations(given, 2))
        single.update((group, role, code) for code in given)
        sizes[group, role] += 1
    found = {
        (p.group, p.role, (p.dimension, p.act), (p.other_dimension, p.other_act)): p
        for p in count(TRUTH).co_occurrences
    }
    assert {key: pair.count for key, pair in found.items() if pair.count} == expected
    for (*cell, one, other), pair in found.items():
        assert pair.share == pytest.approx(100 * pair.count / sizes[*cell])
        assert pair.expected == pytest.approx(
            single[*cell, one] * single[*cell, other] / sizes[*cell]
        )


def test_a_sequence_counts_pairs_of_segments_whatever_their_codes():
    rows = [pair for d in TRUTH for pair in pairwise(rows_of([d]))]
    rows = [(a[2], b[2]) for a, b in rows if (a[0], a[1], b[1]) == ("good", "doctor", "patient")]
    found = [p for p in count(TRUTH).sequences if p.group == "good" and p.role != p.next_role]
    found = [p for p in found if p.role == "doctor"]
    # The doctor's kind of question can only be followed into the patient's dimensions.
    assert {(p.dimension, p.next_dimension) for p in found} == {
        ("move", "move"),
        ("topic", "topic"),
        ("kind", "move"),
        ("kind", "topic"),
    }
    for pair in found:
        table = np.zeros((2, 2))
        for a, b in rows:
            table[
                int(pair.act in a[pair.dimension]), int(pair.next_act in b[pair.next_dimension])
            ] += 1
        test = chi2_contingency(table, correction=False)
        assert (pair.count, pair.expected) == pytest.approx((table[1, 1], test.expected_freq[1, 1]))
        if test.expected_freq.min() < 5:
            assert pair.residual is None
        else:
            assert pair.residual**2 == pytest.approx(test.statistic)


def test_one_audit_takes_the_bias_out_of_every_dimension_and_pair():
    def pairs(counts):
        return {(p.group, p.role, p.act, p.other_act): p for p in counts.co_occurrences}

    true, errors, held = brute_force(TRUTH), [], []
    true_pairs, pairs_held = pairs(count(TRUTH)), []
    assert max(abs(share - true[key]) for key, share in brute_force(DRAFTS).items()) > 15
    for seed in range(20):
        counts = count(check(api.audit(DRAFTS, 200, "quality", seed=seed), TRUTH))
        found = {(s.group, s.role, s.dimension, s.act): s for s in counts.shares}
        errors.append([found[key].share - share for key, share in true.items()])
        held += [found[key].low <= share <= found[key].high for key, share in true.items()]
        pairs_held += [
            pair.low <= true_pairs[key].share <= pair.high
            for key, pair in pairs(counts).items()
            if key in true_pairs
        ]
    assert np.abs(np.mean(errors, axis=0)).max() < 4
    assert min(np.mean(held), np.mean(pairs_held)) >= 0.94


def test_a_sheets_audit_is_typed_in_and_notices_a_lost_row(turnlab):
    drawn = api.audit(DRAFTS[:8], 80, "quality")
    api.write(drawn, "audit.csv", codebook=SCHEME)
    table = read_rows("audit.csv")
    for row, (_, role, codes) in zip(table, rows_of(TRUTH[:8]), strict=True):
        for name in SCHEME.dimensions if row["audit"] else ():
            assert not row[column(row, name)]
            if SCHEME.dimensions[name].codes_for(role):
                row[column(row, name)] = "; ".join(reversed(codes[name])) or "none"
    table.sort(key=lambda row: row["audit_order"])
    found = count(write_rows("typed.csv", table))
    assert (found.basis, found.shares) == ("audit", count(check(drawn, TRUTH)).shares)
    assert (
        "copy back what is missing" in turnlab("count", write_rows("lost.csv", table[:-1])).refusal
    )


def test_recoding_drops_a_row_only_where_a_dimension_takes_one_code():
    done = check(api.audit(DRAFTS, 150, "quality"), TRUTH)
    save("audit.jsonl", done)
    counts = api.count("audit.jsonl", "quality", recode={"neutral": "", "debt": ""})
    assert (counts.basis, shares(counts)["good", "patient", "move", "change"]) == ("audit", 100)
    assert {share.act for share in counts.shares if share.dimension == "topic"} == {
        "price",
        "family",
    }
    key = "good", "patient", "topic", "price"
    assert shares(counts)[key] == pytest.approx(shares(count(done))[key], abs=2)


def test_a_dimension_counts_up_to_the_first_audit_row_that_lacks_it():
    drawn = api.audit(DRAFTS, 150, "quality")
    whole = check(drawn, TRUTH)
    gap = recoded(whole, without("topic", lambda turn: turn.audit_record.order == 50))
    stopped = check(drawn, TRUTH, lambda turn: (turn.audit_record.order or 50) < 50)
    counts = count(gap)
    assert shares(counts, "move") == shares(count(whole), "move")
    assert (
        shares(counts, "topic") == shares(count(stopped), "topic") != shares(count(whole), "topic")
    )
    assert any(
        note.startswith("[topic]") and "Continue at number 50" in note for note in counts.notes
    )
    assert "Type none" in counts.notes[-1]

    progress, drawn_units = Progress(), [(d, u) for d in gap for u in units(d) if u.record.order]
    for call, unit in drawn_units:
        progress.add(call, unit)
    for _, unit in drawn_units:
        [turn] = progress.counted(unit)
        assert ("topic" in turn.segments[0].codes) == (unit.record.order < 50)


def test_an_audit_may_skip_a_dimension_and_needs_no_cell_where_one_does_not_apply():
    whole = check(api.audit(DRAFTS, 150, "quality"), TRUTH)
    sparse = recoded(whole, without("kind", lambda t: t.is_audited and t.role == "patient"))
    assert shares(api.count(sparse, "quality"), "kind") == shares(count(whole), "kind")
    counts = count(recoded(whole, without("topic", lambda turn: turn.is_audited)))
    assert [d.basis for d in counts.dimensions] == ["audit", "audit", "checked rows"]
    assert not shares(counts, "topic")


def test_codes_that_a_draft_completed_count_as_a_persons():
    def completed(draft, true):
        segments = [
            s.replace(codes=s.codes | (given := {"move": t.codes["move"]}), checked_codes=given)
            for s, t in zip(draft.segments, true.segments, strict=True)
        ]
        return draft.replace(segments=segments)

    drafts = [
        draft.replace(turns=list(map(completed, draft.turns, true.turns)))
        for draft, true in zip(DRAFTS, TRUTH, strict=True)
    ]
    audited = check(api.audit(drafts, 100), TRUTH)
    for dialogues, basis in ((drafts, "checked rows"), (audited, "audit")):
        counts = count(dialogues)
        assert [d.basis for d in counts.dimensions] == ["labels", basis, basis]
        assert shares(counts, "move") == shares(count(TRUTH), "move")
        assert {pair.dimension for pair in counts.sequences} == {"move"}


def test_a_code_that_is_renamed_after_the_draw_keeps_its_shares():
    def renamed(turn, codes):
        return codes | {"topic": [code.replace("debt", "loans") for code in codes["topic"]]}

    done = check(api.audit(DRAFTS, 150, "quality"), TRUTH)
    before, after = (shares(api.count(d, "quality")) for d in (done, recoded(done, renamed)))
    assert {(*key[:3], key[3].replace("loans", "debt")): v for key, v in after.items()} == (
        pytest.approx(before)
    )


def test_a_parent_that_is_also_a_code_holds_its_children_in_a_scheme_with_one_act():
    scheme = Codebook([Code(code="ask"), Code(code="why", parent="ask"), Code(code="tell")])
    found = api.count([dialogue("A?=ask", "B?=why", "C?=why", "D.=tell")], codebook=scheme)
    assert {share.act: share.share for share in found.shares} == {"ask": 75, "why": 50, "tell": 25}


@pytest.mark.parametrize(("share", "wrong"), [(0.01, 0.015), (0.03, 0.02), (0.97, 0.02)])
def test_intervals_hold_where_the_audit_often_meets_no_wrong_draft(share, wrong):
    place, generator = np.arange(4000) / 4000, np.random.default_rng(0)
    true, said = (place < limit for limit in (share, share + (wrong if share < 0.5 else -wrong)))
    matrices = [csr_array(np.column_stack([yes, ~yes]) * 1.0) for yes in (true, said)]
    held = []
    for _ in range(200):
        chances = (generator.permutation(4000) < 100) / 40
        low, high = estimate(Turns(np.zeros(4000, int), *matrices, place < 0, chances)).these
        held.append(low[0] <= true.mean() <= high[0])
    assert np.mean(held) >= 0.94


def test_500_codes_in_10_dimensions_with_20_on_a_segment():
    chance, names = random.Random(0), [f"d{n}" for n in range(10)]

    def codes(turn, old):
        return {name: [f"c{n}" for n in chance.sample(range(50), 2)] for name in names}

    dialogues = recoded(TRUTH[:6], codes)
    counts, doctors = api.count(dialogues), [c for _, r, c in rows_of(dialogues) if r == "doctor"]
    for share in (share for share in counts.shares if share.role == "doctor"):
        assert share.count == sum(share.act in given[share.dimension] for given in doctors)
    assert len(counts.co_occurrences) <= 2 * 5000
    assert "commonest pairs" in counts.notes[-1]


def test_the_table_has_each_dimensions_own_total(turnlab):
    partly = recoded(TRUTH, without("topic", lambda turn: turn.text.split()[3] == "2"))
    count(partly, output="r.csv")
    row, doctors = read_rows("r.csv")[0], [c for _, r, c in rows_of(partly[:1]) if r == "doctor"]
    topics = [set(codes["topic"]) for codes in doctors if "topic" in codes]
    assert (int(row["n_doctor_move"]), int(row["n_doctor_topic"])) == (len(doctors), len(topics))
    money = 100 * sum(bool(codes & BELOW["money"]) for codes in topics) / len(topics)
    assert float(row["pct_doctor_topic_money"]) == pytest.approx(money, abs=0.001)
    assert "n_patient_kind" not in row


@pytest.mark.slow
def test_the_page_shows_dimensions_and_pairs_and_keeps_names_as_text(browser):
    def hostile(turn, codes):
        return codes | {"topic": [code.replace("debt", HOSTILE_ACT) for code in codes["topic"]]}

    api.count(recoded(TRUTH, hostile), output="counts.html")
    with browser(Path("counts.html").resolve().as_uri()) as (page, errors, asked):
        page.wait_for_selector(".picture svg")
        text = page.locator("main").text_content()
        assert "Frequencies of codes in topic" in text
        assert "Co-occurrence of codes" in text
        assert f"{HOSTILE_ACT} (topic)" in text
        assert (errors, page.locator("img").count(), len(asked)) == ([], 0, 1)
