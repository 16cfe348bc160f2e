"""`count --outcome`: the slope of a number on each code's share."""

import random

import numpy as np
import pytest
from scipy.stats import linregress
from scipy.stats import t as student

import turnlab as api
from coding import SCHEME, check, coded_study, study
from samples import HOSTILE_NAME, save


def percentages(calls, role, has):
    rows = ([s for t in call.turns if t.role == role for s in t.segments] for call in calls)
    return np.array([100 * np.mean(list(map(has, segments))) for segments in rows])


def scored(calls, scores):
    return [call.replace(score=float(score)) for call, score in zip(calls, scores, strict=True)]


def of_change(counts):
    return next(found for found in counts.slopes if found.act == "change")


TRUTH, DRAFTS = study(40)
CHANGE = percentages(TRUTH, "patient", lambda segment: segment.act == "change")
SCORES = 0.1 * CHANGE + np.random.default_rng(0).normal(size=40)
TRUTH, DRAFTS = scored(TRUTH, SCORES), scored(DRAFTS, SCORES)


def test_labels_give_least_squares_with_robust_errors(turnlab):
    found = turnlab("count", save("all.csv", TRUTH), "--outcome", "score", "--json").json["slopes"]
    design = np.c_[np.ones(40), CHANGE]
    inverse = np.linalg.pinv(design)
    residuals = (SCORES - design @ inverse @ SCORES) / (1 - np.diag(design @ inverse))
    slope, margin = (
        inverse[1] @ SCORES,
        student.isf(0.025, 38) * np.hypot.reduce(inverse[1] * residuals),
    )
    expected = {"role": "patient", "dimension": "act", "act": "change", "units": 40}
    assert found[3] == pytest.approx(
        expected | {"slope": slope, "low": slope - margin, "high": slope + margin}
    )


def test_dimensions_and_parents_have_slopes_and_the_page_keeps_names_as_text(tmp_path):
    calls = [call.replace(**{HOSTILE_NAME: n % 7}) for n, call in enumerate(coded_study()[0])]
    page = tmp_path / "counts.html"
    counts = api.count(calls, "quality", outcome=HOSTILE_NAME, codebook=SCHEME, output=page)
    [money] = [s for s in counts.slopes if (s.role, s.act) == ("doctor", "money")]
    shares = percentages(calls, "doctor", lambda s: bool({"price", "debt"} & {*s.codes["topic"]}))
    assert money.slope == pytest.approx(linregress(shares, np.arange(20) % 7).slope)
    assert "on each code&#39;s percentage" in page.read_text("utf-8")
    assert "<img" not in page.read_text("utf-8").partition("<main")[2].partition("</main")[0]


@pytest.mark.parametrize("is_cut", [True, False])
def test_an_audit_corrects_drafts_whose_errors_go_with_the_outcome(is_cut):
    def uncut(turn):
        return turn.replace(segments=[turn.segments[0].replace(end=len(turn.text))])

    def of_patient(call):
        return call.replace(turns=call.turns[1::2])

    def swayed(call):
        """The model misses the change talk in four turns of each call with a high score."""
        turns = [
            turn.replace(segments=[s.replace(act="neutral") for s in turn.segments])
            for turn in call.turns[: 4 * (call.score > SCORES.mean())]
        ]
        return call.replace(turns=turns + call.turns[len(turns) :])

    truth, drafts = list(map(of_patient, TRUTH)), list(map(swayed, map(of_patient, DRAFTS)))
    drafts = drafts if is_cut else [d.replace(turns=list(map(uncut, d.turns))) for d in drafts]
    audits = (check(api.audit(drafts, 160, seed=seed), truth) for seed in range(20))
    found = [of_change(api.count(audit, outcome="score")) for audit in audits]
    true = linregress(CHANGE, SCORES).slope
    raw = linregress(percentages(drafts, "patient", lambda s: s.act == "change"), SCORES).slope
    assert np.median([one.slope for one in found]) == pytest.approx(true, rel=0.12)
    assert raw < 0.6 * true
    assert sum(one.low <= true <= one.high for one in found) >= 18
    assert sum(one.low > 0 for one in found) >= 18


def test_a_unit_has_one_outcome_for_all_of_its_sessions(turnlab):
    people = [call.replace(person=n // 2, score=n // 2 % 5) for n, call in enumerate(TRUTH)]
    joined = [
        a.replace(turns=a.turns + b.turns) for a, b in zip(people[::2], people[1::2], strict=True)
    ]
    found = api.count(people, unit="person", outcome="score").slopes
    assert found == api.count(joined, outcome="score").slopes
    people[1] = people[1].replace(score=9)
    refusal = turnlab(
        "count", save("a.csv", people), "--unit", "person", "--outcome", "score"
    ).refusal
    assert "is 0 in dialogue 'call-0' and 9 in 'call-1'" in refusal


def test_an_outcome_may_have_a_decimal_comma_unless_that_may_mark_thousands():
    def slope(scores):
        calls = [call.replace(score=score) for call, score in zip(TRUTH, scores, strict=True)]
        return of_change(api.count(calls, outcome="score")).slope

    written = [f"{n % 7 + 1}.{n + 101}" for n in range(len(TRUTH) - 1)]
    commas = [score.replace(".", ",") for score in written]
    assert slope([*commas, "7,5"]) == slope([*written, "7.5"])
    with pytest.raises(api.UserError, match="'1,101' in the outcome 'score' may mark decimals or"):
        slope([*commas, "7"])


def test_what_gives_no_slope_is_named(turnlab):
    gaps = [
        call.replace(score=random.Random(n).choice(["", "NA"])) for n, call in enumerate(TRUTH[:5])
    ]
    counts = api.count(gaps + TRUTH[5:], outcome="score")
    assert of_change(counts).slope == pytest.approx(linregress(CHANGE[5:], SCORES[5:]).slope)
    assert "no score: 5 dialogues" in counts.notes[-1]
    for calls, reason in (
        (TRUTH[:9], "need 10 units"),
        (TRUTH[:20] + DRAFTS[20:], "the drafts have no audit"),
        (check(api.audit(DRAFTS, 30), TRUTH), "two audited turns each"),
    ):
        counts = api.count(calls, outcome="score")
        assert (counts.slopes, reason in counts.notes[-1]) == ([], True)
    count = ("count", save("all.csv", TRUTH[:3]), "--outcome")
    assert "must be a number such as 3.5, not 'good'" in turnlab(*count, "quality").refusal
    assert "no column 'age'" in turnlab(*count, "age").refusal
    assert "one column" in turnlab(*count, "score", "--outcome", "age").refusal
