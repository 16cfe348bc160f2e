"""Divides dialogues into train, dev and test. Hashes decide, so no seed and no order has a part.

Unlabelled dialogues belong to no split, so they can be checked and scored on later.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import chain, pairwise

from turnlab.dialogue import SPLITS, Dialogue, Split
from turnlab.errors import UserError
from turnlab.text.fingerprints import fingerprint, words_fingerprint

FINAL = "final"
_CROSS_VALIDATE_BELOW = 100
_FEW_TURNS = 5000
"""A model that needs no dev part is cross-validated below this too, as a tenth would say little."""
_DEFAULT_FOLDS = 5
_TENTHS: list[Split] = ["test", "dev", *8 * [SPLITS[0]]]

_Parts = dict[Split, list[Dialogue]]


class DevUse(Enum):
    """When a dev part is held out of training."""

    ALWAYS = auto()
    TO_CHOOSE = auto()
    """Dev serves only to compare variants or trials, so the registered model learns from it."""
    NEVER = auto()


@dataclass(frozen=True)
class Partition:
    train: list[Dialogue]
    dev: list[Dialogue]
    test: list[Dialogue]


@dataclass
class Division:
    """All the ways in which a corpus's dialogues are divided."""

    scored: dict[str | None, Partition]
    """What a run tests on: under None for fixed splits, or else under "1", "2" and so on."""
    final: Partition | None = None
    """What a model to register is fitted on, unless that is the one scored partition."""
    notes: list[str] = field(default_factory=list)
    """What the user should know about how their dialogues were used."""
    tuning: dict[str, Partition] = field(default_factory=dict)
    """What a study's trials use. None has a test dialogue of the first scored partition."""
    audit_rows: int = 0
    """The size of the audit, if that is the test."""

    @property
    def partitions(self) -> list[Partition]:
        return list(self.scored.values())

    @property
    def by_fold(self) -> dict[str | None, Partition]:
        """Every partition, under the name by which a job asks for it."""
        others = self.tuning | ({FINAL: self.final} if self.final else {})
        return self.scored | {name: partition for name, partition in others.items()}  # noqa: C416

    def tune_on_dev_alone(self) -> None:
        """Give a study only the train and dev parts of the partition that will test its result."""
        tested = self.partitions[0]
        self.tuning = {"tuning": Partition(tested.train, tested.dev, [])}


def divide(
    dialogues: Sequence[Dialogue],
    folds: int | None = None,
    group: str | None = None,
    published: bool = False,
    test_fold: int | None = None,
    dev_use: DevUse = DevUse.ALWAYS,
) -> Division:
    """Divide by the corpus's own splits, or else by hashes.

    `published` splits are a benchmark's, and are used exactly as they are. With `test_fold`, only
    that fold is scored.
    """
    division = _divide(dialogues, folds, group, published, dev_use)
    tested = str(test_fold or 1)
    if test_fold is not None and tested not in division.scored:
        raise UserError(f"data.test_fold: the corpus has no fold {test_fold}. Set data.folds.")
    # A study cross-validates over the other folds, each of which is a dev part in turn.
    others = {fold: p.test for fold, p in division.scored.items() if fold not in (None, tested)}
    for fold, dev in others.items() if len(others) > 1 else ():
        train = [d for other, test in others.items() if other != fold for d in test]
        division.tuning[f"tuning-{fold}"] = Partition(train, dev, division.scored[tested].test)
    if test_fold is not None:
        division.scored = {tested: division.scored[tested]}
    if dev_use is not DevUse.ALWAYS:
        _train_on_dev(division, dialogues, dev_use)
    if not published:
        _leave_out_copies(division, dialogues)
    if not all(partition.train for partition in division.partitions):
        raise UserError("no labelled dialogue is left to train on, outside of dev and test")
    division.tuning = {name: replace(p, test=[]) for name, p in division.tuning.items()}
    if not division.tuning:
        division.tune_on_dev_alone()
    return division


def divide_for_audit(
    labelled: Sequence[Dialogue],
    picked: Sequence[Dialogue],
    audit: list[Dialogue],
    group: str | None,
    dev_use: DevUse,
) -> Division:
    """Test on the audit, whose dialogues may have other turns to learn from.

    Without one there is no test, and a dev part stands in. Dev has `picked` dialogues only if the
    others are too few.
    """
    fair, doubtful = ([d for d in part if d.split != "test"] for part in (labelled, picked))
    everything, dev = fair + doubtful, list[Dialogue]()
    if not everything:
        raise UserError(
            "only the audit's rows are checked, and no model learns from those. Check some other "
            "rows too."
        )
    if dev_use is not DevUse.NEVER or not audit:
        groups = _groups(everything, group)
        candidates = list(_groups(fair, group))
        candidates = candidates if len(candidates) > 1 else list(groups)
        if len(candidates) < 2:
            raise UserError(
                "holding out a dev part needs checked turns in at least two dialogues or groups"
            )
        dev = [d for key in candidates[: _tenth(candidates)] for d in groups[key]]
    held_out = set(map(id, dev))
    train = [dialogue for dialogue in everything if id(dialogue) not in held_out]
    division = Division({None: Partition(train, dev, audit)})
    if dev and dev_use is not DevUse.ALWAYS:
        division.final = Partition(list(everything), [], audit)
    division.tune_on_dev_alone()
    return division


def limit_training(division: Division, count: int) -> None:
    """Keep that many training dialogues. Those of a smaller count are among them."""
    for partition in division.by_fold.values():
        partition.train.sort(key=lambda dialogue: fingerprint(words_fingerprint(dialogue)))
        del partition.train[count:]


def add_to_training(division: Division, dialogues: Sequence[Dialogue], group: str | None) -> None:
    """Add dialogues that have nothing to score, wherever their split and their group allow."""
    by_key = _groups([dialogue for dialogue in dialogues if dialogue.split != "test"], group)
    tested = division.partitions[0].test
    for name, partition in division.by_fold.items() if by_key else ():
        tests = partition.test + (tested if name in division.tuning else [])
        held_out = _groups(partition.dev + ([] if division.audit_rows else tests), group)
        known = set(map(id, partition.train))  # Partitions may share their list.
        allowed = (d for key in by_key if key not in held_out for d in by_key[key])
        partition.train.extend(d for d in allowed if id(d) not in known)


def _divide(
    dialogues: Sequence[Dialogue],
    folds: int | None,
    group: str | None,
    published: bool,
    dev_use: DevUse,
) -> Division:
    if folds is not None:
        return _cross_validate(_groups(dialogues, group), folds, dev_use)
    if any(dialogue.split in ("dev", "test") for dialogue in dialogues):
        return _as_marked(dialogues, group, published, dev_use)
    groups = _groups(dialogues, group)
    parts: _Parts = {split: [] for split in SPLITS}
    for key, members in groups.items():
        parts[_TENTHS[int(key, 16) % 10]] += members
    is_small = len(dialogues) < _CROSS_VALIDATE_BELOW or (
        dev_use is not DevUse.ALWAYS and sum(len(d.turns) for d in dialogues) < _FEW_TURNS
    )
    if not is_small and all(parts.values()):
        shares = "90/10" if dev_use is DevUse.NEVER else "80/10/10"
        return _fixed(
            parts,
            [f"The corpus has no splits, so it is split by a hash of each dialogue, {shares}."],
        )
    least = 2 if dev_use is DevUse.NEVER else 3
    division = _cross_validate(groups, max(least, min(_DEFAULT_FOLDS, len(groups))), dev_use)
    division.notes.append("The corpus is small and has no splits, so it is cross-validated.")
    return division


def _train_on_dev(division: Division, dialogues: Sequence[Dialogue], dev_use: DevUse) -> None:
    """The model to register learns from all but a declared test split."""
    first = division.partitions[0]
    is_declared = None in division.scored and any(d.split == "test" for d in dialogues)
    if dev_use is DevUse.NEVER:
        division.scored = {
            fold: Partition(p.train + p.dev, [], p.test) for fold, p in division.scored.items()
        }
    if not is_declared:
        division.final = Partition(first.train + first.dev + first.test, [], [])
    elif dev_use is DevUse.TO_CHOOSE:
        division.final = Partition(first.train + first.dev, [], first.test)


def _groups(dialogues: Sequence[Dialogue], group: str | None) -> dict[str, list[Dialogue]]:
    """Dialogues that must stay together, in the order of their hashes."""
    groups = defaultdict(list)
    for dialogue in dialogues:
        if group is None:
            groups[words_fingerprint(dialogue)].append(dialogue)
        elif (value := (dialogue.model_extra or {}).get(group)) not in (None, ""):
            groups[fingerprint(str(value))].append(dialogue)
        else:
            raise UserError(
                f"data.group: dialogue '{dialogue.id}' has no single value of '{group}'"
            )
    return {key: sorted(groups[key], key=lambda d: d.id) for key in sorted(groups)}


def _cross_validate(by_key: dict[str, list[Dialogue]], folds: int, dev_use: DevUse) -> Division:
    groups, has_dev = list(by_key.values()), dev_use is not DevUse.NEVER
    if len(groups) < (needed := 4 if folds == 2 and has_dev else folds):
        reason = (
            f"{folds} folds with a dev part each need {needed}"
            if has_dev
            else f"testing a model on dialogues that it hasn't learned from needs {needed}"
        )
        raise UserError(
            f"the corpus has {len(groups)} distinct labelled dialogues or groups, and {reason}. "
            "Label a few more."
        )
    edges = [len(groups) * fold // folds for fold in range(folds + 1)]
    # Each dev part follows its own test part, so the folds have different ones.
    partitions: dict[str | None, Partition] = {
        str(number): _hold_out(groups[stop:] + groups[:start], groups[start:stop])
        for number, (start, stop) in enumerate(pairwise(edges), start=1)
    }
    return Division(partitions, final=_hold_out(groups, []))


def _hold_out(groups: list[list[Dialogue]], test_groups: list[list[Dialogue]]) -> Partition:
    size = _tenth(groups)
    return Partition(*(list(chain(*part)) for part in (groups[size:], groups[:size], test_groups)))


def _as_marked(
    dialogues: Sequence[Dialogue], group: str | None, published: bool, dev_use: DevUse
) -> Division:
    parts: _Parts = {split: [d for d in dialogues if d.split == split] for split in SPLITS}
    notes = []
    if group is not None:
        groups_by_key = _groups(dialogues, group)
        if torn := sum(
            len({d.split for d in members} - {None}) > 1 for members in groups_by_key.values()
        ):
            raise UserError(
                f"data.group: the corpus's own splits divide {torn} of the groups. Remove the "
                "splits, or set data.folds."
            )
    if unmarked := [dialogue for dialogue in dialogues if dialogue.split is None]:
        parts["train"] += [] if published else unmarked
        notes.append(
            f"Dialogues in no split, {'left out' if published else 'used for training'}: "
            f"{len(unmarked)}."
        )
    if dev_use is DevUse.NEVER:
        parts["train"], parts["dev"] = parts["train"] + parts["dev"], []
    for split in ("test", "dev"):
        if not parts[split] and (split, dev_use) != ("dev", DevUse.NEVER):
            groups = list(_groups(parts["train"], group).values())
            size = _tenth(groups)
            parts[split], parts["train"] = list(chain(*groups[:size])), list(chain(*groups[size:]))
            notes.append(
                f"The corpus has no {split} split, so a tenth of train is held out for it."
            )
    return _fixed(parts, notes)


def _fixed(parts: _Parts, notes: list[str]) -> Division:
    return Division({None: Partition(parts["train"], parts["dev"], parts["test"])}, notes=notes)


def _leave_out_copies(division: Division, dialogues: Sequence[Dialogue]) -> None:
    words = {id(dialogue): words_fingerprint(dialogue) for dialogue in dialogues}
    copies = set()
    for partition in division.by_fold.values():
        held_out = {words[id(dialogue)] for dialogue in partition.dev + partition.test}
        copies |= {id(d) for d in partition.train if words[id(d)] in held_out}
        partition.train[:] = [d for d in partition.train if words[id(d)] not in held_out]
    if copies:
        named = [f"'{d.id}'" for d in dialogues if id(d) in copies]
        more = f" and {len(named) - 5:,} more" if len(named) > 5 else ""
        division.notes.append(
            "Left out of train, as dev or test has a dialogue with the same words: "
            f"{', '.join(named[:5])}{more}."
        )


def _tenth(groups: Sequence[object]) -> int:
    return max(1, round(len(groups) / 10))
