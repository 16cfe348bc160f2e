"""What an audit takes from the drafts beside their codes."""

import random
from pathlib import Path

import numpy as np
import pytest

import turnlab as api
from coding import SCHEME, audited, check, coded_study, read_rows
from samples import dialogue, load, save
from turnlab.labelling.work import Work
from work_files import prepare

CHANCE = random.Random(0)
ODDS = [CHANCE.choice([0.02, 0.45, 0.55, 0.98]) for _ in range(500)]
TRUTH = [dialogue(*(f"Yes.={'a' if CHANCE.random() < odds else 'b'}" for odds in ODDS))]


def drafts(confidence, has_others=True):
    """`confidence` is given the true probability of the likelier act."""

    def draft(turn, odds):
        act, other = "ab" if odds > 0.5 else "ba"
        sure = confidence(max(odds, 1 - odds))
        others = {other: round(1 - sure, 2)} if sure and has_others else None
        segment = turn.segments[0].replace(act=act, confidence=sure, next_acts=others)
        return turn.replace(segments=[segment], draft=True)

    return [TRUTH[0].replace(turns=list(map(draft, TRUTH[0].turns, ODDS)))]


def test_probabilities_narrow_the_intervals_and_misleading_ones_cost_nothing():
    true = api.count(TRUTH).shares[0].share

    def width(calls):
        found = [
            api.count(check(api.audit(calls, 120, seed=n), TRUTH)).shares[0] for n in range(12)
        ]
        assert sum(share.low <= true <= share.high for share in found) >= 10
        return np.mean([share.high - share.low for share in found])

    plain = width(drafts(lambda sure: None))
    assert width(drafts(lambda sure: sure)) < 0.9 * plain
    assert width(drafts(lambda sure: sure, has_others=False)) < 0.96 * plain
    assert width(drafts(lambda sure: 1.5 - sure)) == pytest.approx(plain, rel=0.01)


def test_a_sheet_hides_the_probabilities_and_keeps_them_through_renaming():
    drawn = api.audit(drafts(lambda sure: sure), 120)
    rows = [row for row in read_rows(save("audit.csv", drawn)) if row["audit"]]
    assert not any(row["confidence"] or "expected" in row["audit_record"] for row in rows)
    assert len({len(row["audit_record"].partition('"sealed"')[2]) for row in rows}) == 1
    assert audited(load("audit.csv")) == audited(drawn)

    def limits(*corpus, **reading):
        return [(s.share, s.low, s.high) for s in api.count(*corpus, **reading).shares]

    done = check(drawn, TRUTH)
    assert np.allclose(limits(save("done.csv", done), recode={"a": "A new"}), limits(done))
    with Work.open(Path("calls.turnlab"), "Ana", create=True) as work:
        prepare(work, done, "none")
    assert np.allclose(limits("calls.turnlab"), limits(done))


def test_a_dimension_that_was_coded_before_the_draw_counts_as_it_is():
    truth, made = coded_study()

    def completed(true, draft):
        segments = [
            s.replace(codes=s.codes | given, checked_codes=given)
            for s, own in zip(draft.segments, true.segments, strict=True)
            for given in [{"topic": own.codes["topic"]}]
        ]
        return draft.replace(segments=segments)

    calls = [
        draft.replace(turns=list(map(completed, true.turns, draft.turns)))
        for true, draft in zip(truth[:12], made[:12], strict=True)
    ] + made[12:]
    done = check(api.audit(calls, 160), truth)
    unrecorded = [
        call.replace(
            turns=[t.replace(audit_record=t.audit_record.replace(given={})) for t in call.turns]
        )
        for call in done
    ]
    exact, found, before = (
        [share for share in api.count(side, codebook=SCHEME).shares if share.dimension == "topic"]
        for side in (truth, save("done.csv", done), unrecorded)
    )
    assert all(s.low <= true.share <= s.high for s, true in zip(found, exact, strict=True))
    assert sum(s.high - s.low for s in found) < 0.9 * sum(s.high - s.low for s in before)
