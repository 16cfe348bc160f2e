import numpy as np
import pytest
from scipy import stats

from turnlab.metrics import significance
from turnlab.metrics.scorer import Scorer
from turnlab.metrics.significance import Bootstrap, holm
from turnlab.tasks import Task

CONCEPTS = Scorer((Task.CONCEPTS,))
DIALOGUES = 40


def seeds(random, hardness, count, luck, worse_by=0.0):
    """Each seed has its own luck, and each dialogue of 50 concepts its hardness for all."""
    rates = hardness + worse_by + random.normal(0, luck, (count, 1))
    errors = random.binomial(50, rates.clip(0, 1))
    return [{d: {"cer": n, "concepts": 50} for d, n in enumerate(row)} for row in errors]


def rejections(count, luck, worse_by=0.0, tries=300):
    random, bootstrap, rejected = (
        np.random.default_rng(1),
        Bootstrap(CONCEPTS, "cer", range(DIALOGUES)),
        0,
    )
    for _ in range(tries):
        hardness = random.uniform(0.15, 0.5, DIALOGUES)
        one, other = (seeds(random, hardness, count, luck, shift) for shift in (0, worse_by))
        rejected += bootstrap.difference(bootstrap.sample(one), bootstrap.sample(other)).p < 0.05
    return rejected / tries


def test_an_interval_holds_only_possible_scores():
    bootstrap = Bootstrap(CONCEPTS, "f1", range(2))
    far_apart = [{d: {"f1": n, "concepts_of_both": 100} for d in (0, 1)} for n in (30, 70)]
    interval = bootstrap.interval(bootstrap.sample(far_apart))
    assert (interval.low, interval.value, interval.high) == (0, 50, 100)


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 100)


@pytest.mark.parametrize(("count", "luck"), [(3, 0.0), (3, 0.04), (5, 0.01)])
def test_two_sets_of_seeds_of_one_system_rarely_differ(quick, count, luck):
    assert rejections(count, luck) <= 0.05


def test_a_real_difference_is_found_though_dialogues_vary_far_more(quick):
    assert rejections(3, 0.005, worse_by=0.05, tries=50) >= 0.9


def test_with_equal_dialogues_it_is_welchs_test_of_the_seeds():
    errors, bootstrap = ([10, 12, 17], [15, 19, 18, 24]), Bootstrap(CONCEPTS, "cer", "ab")
    samples = [
        bootstrap.sample(dict.fromkeys("ab", {"cer": n, "concepts": 100}) for n in by_seed)  # noqa: RUF024
        for by_seed in errors
    ]
    found, expected = bootstrap.difference(*samples), stats.ttest_ind(*errors, equal_var=False)
    assert (found.p, found.low, found.high) == pytest.approx(
        (expected.pvalue, *expected.confidence_interval())
    )


def test_with_one_seed_it_is_close_to_the_paired_t_test_of_the_dialogues():
    random, bootstrap = np.random.default_rng(0), Bootstrap(CONCEPTS, "cer", range(DIALOGUES))
    hardness = random.uniform(0.1, 0.6, DIALOGUES)
    sides = [seeds(random, hardness, 1, 0) for _ in range(2)]
    found = bootstrap.difference(*map(bootstrap.sample, sides))
    rates = [[2 * counts["cer"] for counts in side[0].values()] for side in sides]
    expected = stats.ttest_rel(*rates).confidence_interval()
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.15)


def test_one_dialogue_proves_nothing():
    bootstrap = Bootstrap(CONCEPTS, "cer", "a")
    good, bad = (bootstrap.sample([{"a": {"cer": n, "concepts": 9}}]) for n in (0, 9))
    assert bootstrap.difference(good, bad).includes_zero


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([]) == []
