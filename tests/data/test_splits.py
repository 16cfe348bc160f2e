import pytest

from samples import dialogue
from turnlab.data.datamodule import DialogueDataModule
from turnlab.data.splits import divide
from turnlab.errors import UserError
from turnlab.tasks import Task


def corpus(count, start=0, **fields):
    return [dialogue(f"call {n}=a", id=f"d{n}", **fields) for n in range(start, start + count)]


def places(partition):
    return {d.id: split for split in ("train", "dev", "test") for d in getattr(partition, split)}


def sizes(partition):
    return len(partition.train), len(partition.dev), len(partition.test)


def test_a_hash_assigns_80_10_10_and_added_dialogues_move_nothing():
    [before] = divide(corpus(2000)).partitions
    [after] = divide(corpus(2500)[::-1]).partitions
    assert sizes(before) == pytest.approx((1600, 200, 200), abs=40)
    assert places(before).items() <= places(after).items()


@pytest.mark.parametrize("folds", [None, 4])
def test_copies_and_groups_stay_together(folds):
    copies = [dialogue(f"CALL  {n}!=b", id=f"copy{n}") for n in range(150)]
    for where in map(places, divide(corpus(150) + copies, folds).partitions):
        assert all(where[f"d{n}"] == where[f"copy{n}"] for n in range(150))
    grouped = [d.replace(customer=n // 3) for n, d in enumerate(corpus(300))]
    for where in map(places, divide(grouped, folds, group="customer").partitions):
        assert all(where[f"d{n}"] == where[f"d{n - n % 3}"] for n in range(300))


def test_folds_test_each_dialogue_once_and_have_their_own_dev_parts():
    division = divide(corpus(55, split="train") + corpus(55, 55, split="test"), folds=11)
    assert [sizes(fold) for fold in division.partitions] == [(90, 10, 10)] * 11
    assert all(len(places(fold)) == 110 for fold in division.partitions)
    for part in ("dev", "test"):
        assert len({d.id for fold in division.partitions for d in getattr(fold, part)}) == 110
    assert sizes(division.final) == (99, 11, 0)


@pytest.mark.parametrize(("count", "folds"), [(3, 3), (4, 4), (99, 5), (100, 1)])
def test_a_small_corpus_is_cross_validated(count, folds):
    partitions = divide(corpus(count)).partitions
    assert len(partitions) == folds
    assert all(min(sizes(partition)) > 0 for partition in partitions)


def test_a_users_copy_of_a_test_dialogue_leaves_train_but_a_benchmarks_stays():
    dialogues = corpus(5, split="train") + corpus(1, 9, split="dev") + corpus(1, split="test")
    divided = divide(dialogues)
    assert sizes(divided.partitions[0]) == (4, 1, 1)
    assert divided.notes == [
        "Left out of train, as dev or test has a dialogue with the same words: 'd0'."
    ]
    assert sizes(divide(dialogues, published=True).partitions[0]) == (5, 1, 1)


def test_a_missing_dev_split_comes_out_of_train_and_test_is_untouched():
    test = corpus(3, 50, split="test")
    [partition] = divide(corpus(10, split="train") + corpus(10, 10) + test).partitions
    assert (sizes(partition), partition.test) == ((18, 2, 3), test)


@pytest.mark.parametrize(
    ("dialogues", "settings", "cause"),
    [
        (corpus(2), {}, "2 distinct labelled dialogues"),
        (corpus(3), {"folds": 2}, "need 4"),
        (corpus(5), {"folds": 6}, "need 6"),
        (corpus(5, split="test"), {}, "left to train on"),
        (
            corpus(5, split="train", site="x") + corpus(1, 9, split="test", site="x"),
            {"group": "site"},
            "splits divide 1 of the groups",
        ),
        (corpus(5), {"group": "customer"}, "'d0' has no single value of 'customer'"),
    ],
)
def test_what_cannot_be_divided(dialogues, settings, cause):
    with pytest.raises(UserError, match=cause):
        divide(dialogues, **settings)


def test_fewer_training_dialogues_are_among_more_and_leave_dev_and_test_alone():
    def ids(count):
        data = DialogueDataModule("helpdesk", train_dialogues=count)
        data.load([Task.ACTS])
        return [{call.id for call in part} for part in vars(data.partition).values()]

    few, more, every = map(ids, (5, 20, None))
    assert (len(few[0]), len(more[0])) == (5, 20)
    assert few[0] < more[0] < every[0]
    assert few[1:] == every[1:]
