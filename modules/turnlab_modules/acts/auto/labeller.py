"""Chooses each segment's act, with a blend for each set of roles that has acts of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse.csgraph import connected_components

from turnlab_modules.acts.arrays import Floats, Ints
from turnlab_modules.acts.auto.blend import Blend, Block, Candidates
from turnlab_modules.acts.auto.features import NGRAMS

SHIFT = 1.0


class Scheme(NamedTuple):
    """Roles that share acts, such as all of a meeting's, or a therapist alone."""

    roles: list[str | None]
    acts: list[int]
    """Their numbers among all acts."""
    handicaps: list[float]
    """Taken off each act's probability before the likeliest is chosen."""


@dataclass(frozen=True)
class Labeller:
    """Act probabilities for segments, from the features of `segment_features`."""

    acts: list[str]
    schemes: list[Scheme]
    blends: list[Blend]
    """One for each scheme, and a last one that guesses the scheme where the role is unknown."""

    @classmethod
    def fit(
        cls,
        candidates: Candidates,
        labels: Sequence[str],
        roles: Sequence[str | None],
        folds: Ints,
        regularisation: float,
    ) -> tuple[Self, Floats]:
        """Also returns the highest probability that each held-out segment got."""
        acts, numbers = np.unique(labels, return_inverse=True)
        scheme_of_act = _schemes(numbers, roles)
        schemes, blends, highest = [], [], []
        for scheme in range(scheme_of_act.max() + 1):
            rows = np.flatnonzero(scheme_of_act[numbers] == scheme)
            members, classes = np.unique(numbers[rows], return_inverse=True)
            blend, held_out, tested = Blend.fit(
                _rows(candidates, rows), classes, folds[rows], regularisation
            )
            handicaps = _handicaps(classes, held_out, tested).tolist()
            its_roles = list(dict.fromkeys(roles[row] for row in rows.tolist()))
            schemes.append(Scheme(its_roles, members.tolist(), handicaps))
            blends.append(blend)
            highest.append(held_out.max(axis=1))
        blends.append(Blend.fit(_wording(candidates), scheme_of_act[numbers], folds)[0])
        return cls(acts.tolist(), schemes, blends), np.concatenate(highest)

    @property
    def candidates(self) -> set[str]:
        """Those whose features it needs."""
        return {name for blend in self.blends for name in blend.weights}

    def label(self, candidates: Candidates, roles: Sequence[str | None]) -> tuple[Floats, Ints]:
        """The probabilities [segment, act], and each segment's act."""
        shares = self.blends[-1].probabilities(_wording(candidates), len(roles))
        in_scheme = np.array([[role in scheme.roles for scheme in self.schemes] for role in roles])
        shares = np.where(in_scheme.any(axis=1, keepdims=True), in_scheme, shares)
        probabilities, handicaps = np.zeros((len(roles), len(self.acts))), np.zeros(len(self.acts))
        for scheme, blend, share in zip(self.schemes, self.blends, shares.T, strict=False):
            within = blend.probabilities(candidates, len(roles))
            probabilities[:, scheme.acts] = share[:, None] * within
            handicaps[scheme.acts] = scheme.handicaps
        chosen = np.where(probabilities > 0, probabilities - handicaps, -1).argmax(axis=1)
        return probabilities, chosen

    def tables(self) -> dict[str, Any]:
        return {"acts": self.acts, "schemes": [scheme._asdict() for scheme in self.schemes]}

    @classmethod
    def from_tables(cls, tables: dict[str, Any], blends: list[Blend]) -> Self:
        return cls(tables["acts"], [Scheme(**scheme) for scheme in tables["schemes"]], blends)


def _schemes(acts: Ints, roles: Sequence[str | None]) -> Ints:
    """Number the groups of acts that no role connects."""
    numbers = {role: number for number, role in enumerate(dict.fromkeys(roles))}
    has = np.zeros((len(numbers), acts.max() + 1))
    has[[numbers[role] for role in roles], acts] = 1
    return np.asarray(connected_components(has.T @ has)[1], np.int64)


def _handicaps(classes: Ints, held_out: Floats, tested: Ints) -> Floats:
    """Kappa is highest if each act loses its share of the labels, times one minus that kappa.

    The likeliest act alone would starve the rare ones, the more so the less the model knows.
    """
    shares = np.bincount(classes) / len(classes)
    if len(tested) == 0 or len(shares) == 1:
        return np.zeros(len(shares))
    found = held_out.argmax(axis=1)
    kappa = 1 - (found != classes[tested]).mean() / (1 - shares[found].mean())
    return SHIFT * shares * float(np.clip(1 - kappa, 0, 1))


def _rows(candidates: Candidates, rows: Ints) -> Candidates:
    return {
        n: [Block(b.values[rows], b.weight) for b in blocks] for n, blocks in candidates.items()
    }


def _wording(candidates: Candidates) -> Candidates:
    """A segment's own words, which say nothing of its role outright."""
    return {NGRAMS: candidates[NGRAMS][:1]}
