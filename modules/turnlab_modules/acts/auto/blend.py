"""Linear classifiers on unlike features, blended by how well each does on held-out folds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from turnlab_modules.acts.arrays import Floats, Ints

_ENOUGH_HELD_OUT = 5000
"""Further folds would hardly change a handful of weights."""
_LEAST_SHARE = 0.03
"""A candidate with less of the total weight is dropped, which saves its time and its room."""

Arrays = dict[str, np.ndarray]


class Block(NamedTuple):
    """One kind of feature, with a row for each example: sparse counts, or a dense vector."""

    values: Any
    weight: float = 1.0


Candidates = Mapping[str, Sequence[Block]]
"""By a candidate's name, its blocks: either all sparse or all dense."""


@dataclass(frozen=True)
class Blend:
    """The softmax of a weighted sum of each candidate's scores and the classes' log priors."""

    weights: dict[str, float]
    heads: dict[str, Arrays]
    bias: Floats

    @classmethod
    def fit(
        cls, candidates: Candidates, classes: Ints, folds: Ints, regularisation: float = 1.0
    ) -> tuple[Self, Floats, Ints]:
        """Fit to classes 0, 1 and so on. Also returns held-out probabilities, and their rows.

        The weights are those under which held-out examples are likeliest, so they calibrate too.
        """
        count = int(classes.max()) + 1
        if count == 1:
            return cls({}, {}, np.zeros(1)), np.ones((len(classes), 1)), np.arange(len(classes))
        heads = {name: _scaling(blocks) for name, blocks in candidates.items()}
        inputs = {name: _scaled(blocks, heads[name]) for name, blocks in candidates.items()}
        scores: list[Floats] = []
        rows: list[Ints] = []
        for fold in np.unique(folds):
            train, held_out = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
            if len(train) == 0 or sum(map(len, rows)) >= _ENOUGH_HELD_OUT:
                continue
            by_candidate = [
                _scores(x[held_out], _classifier(x[train], classes[train], count, regularisation))
                for x in inputs.values()
            ]
            prior = np.broadcast_to(_log_prior(classes[train], count), by_candidate[0].shape)
            scores.append(np.stack([*by_candidate, prior]))
            rows.append(held_out)
        stacked = np.concatenate(scores or [np.zeros((len(inputs) + 1, 0, count))], axis=1)
        tested = np.concatenate(rows or [np.zeros(0, int)])
        fitted = _weights(stacked, classes[tested])
        weights = {name: float(w) for name, w in zip(inputs, fitted, strict=False) if w > 0}
        for name in weights:
            heads[name] |= _classifier(inputs[name], classes, count, regularisation)
        blend = cls(
            weights, {n: heads[n] for n in weights}, fitted[-1] * _log_prior(classes, count)
        )
        return blend, np.exp(log_softmax(np.tensordot(fitted, stacked, 1), axis=1)), tested

    def probabilities(self, candidates: Candidates, examples: int) -> Floats:
        """[example, class]. Only the candidates in `weights` are needed."""
        total = np.tile(self.bias, (examples, 1))
        for name, head in self.heads.items():
            total += self.weights[name] * _scores(_scaled(candidates[name], head), head)
        probabilities: Floats = np.exp(log_softmax(total, axis=1))
        return probabilities

    def to_arrays(self) -> Arrays:
        """All but `weights`, by flat names."""
        flat = {
            f"{n}/{key}": array for n, head in self.heads.items() for key, array in head.items()
        }
        return flat | {"bias": self.bias}

    @classmethod
    def from_arrays(cls, weights: dict[str, float], arrays: Arrays) -> Self:
        heads: dict[str, Arrays] = {name: {} for name in weights}
        for name, _, key in (path.rpartition("/") for path in arrays if path != "bias"):
            heads[name][key] = arrays[f"{name}/{key}"]
        return cls(weights, heads, arrays["bias"])


def _scaling(blocks: Sequence[Block]) -> Arrays:
    """For counts, the columns that occur and their inverse frequencies. Else a mean and a scale."""
    head: Arrays = {}
    for n, (values, _) in enumerate(blocks):
        if sparse.issparse(values):
            columns, uses = np.unique(values.indices, return_counts=True)
            # In a large corpus, what occurs once is most of the model and none of its skill.
            kept = uses > (values.shape[0] > _ENOUGH_HELD_OUT)
            rarity = 1 + np.log((1 + values.shape[0]) / (1 + uses[kept]))
            head |= {f"columns{n}": columns[kept], f"scale{n}": rarity.astype(np.float32)}
        else:
            spread = np.sqrt(values.var(axis=0).sum())
            scale = np.array([1 / spread if spread > 1e-4 else 0], np.float32)
            head |= {f"mean{n}": values.mean(axis=0), f"scale{n}": scale}
    return head


def _scaled(blocks: Sequence[Block], head: Arrays) -> Any:
    """The blocks side by side, in which a row of each has about the length of its weight."""
    if not sparse.issparse(blocks[0].values):
        return np.hstack(
            [(v - head[f"mean{n}"]) * (w * head[f"scale{n}"]) for n, (v, w) in enumerate(blocks)]
        )
    parts = []
    for n, (values, weight) in enumerate(blocks):
        part = values[:, head[f"columns{n}"]]
        part.data = (1 + np.log(part.data)) * head[f"scale{n}"][part.indices]
        lengths = np.sqrt(np.asarray(part.power(2).sum(axis=1)).ravel())
        part.data *= weight / np.repeat(lengths, np.diff(part.indptr))
        parts.append(part)
    return sparse.hstack(parts, format="csr")


def _classifier(inputs: Any, classes: Ints, count: int, regularisation: float) -> Arrays:
    # These are slow to import, and `predict` needs none of them.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    present = np.unique(classes)
    coefficients = np.zeros((inputs.shape[1], count), np.float32)
    intercepts = np.full(count, -2, np.float32)  # An act that this fold lacks is unlikely.
    intercepts[present] = 0
    if len(present) > 1 and inputs.shape[1]:
        classifier = (
            LinearSVC(C=SVC_C / regularisation, dual=True, tol=0.05, max_iter=100, random_state=0)
            if sparse.issparse(inputs)
            else LogisticRegression(C=LR_C / regularisation, tol=3e-4, max_iter=60)
        )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)
            warnings.filterwarnings("ignore", "The number of unique classes is greater")
            classifier.fit(inputs, classes)
        # For two classes there is one row, which speaks for the second.
        signs = np.array([[-0.5], [0.5]]) if len(present) == 2 else 1
        scale = 4 if sparse.issparse(inputs) else 1  # Margins are about a quarter of log odds.
        coefficients[:, present] = (scale * signs * classifier.coef_).T
        intercepts[present] = (scale * signs * classifier.intercept_[:, None])[:, 0]
        intercepts[np.setdiff1d(np.arange(count), present)] += np.median(intercepts[present])
    return {"coefficients": coefficients, "intercepts": intercepts}


SVC_C, LR_C = 0.5, 5.0


def _scores(inputs: Any, head: Arrays) -> Floats:
    scores: Floats = np.asarray(inputs @ head["coefficients"] + head["intercepts"], float)
    return scores


def _log_prior(classes: Ints, count: int) -> Floats:
    prior: Floats = np.log((np.bincount(classes, minlength=count) + 0.5) / len(classes))
    return prior


def _weights(scores: Floats, classes: Ints) -> Floats:
    """The weights with the least log loss, for scores [candidate or prior, example, class]."""
    from scipy.optimize import minimize

    candidates, rows = len(scores) - 1, np.arange(len(classes))
    even = np.r_[np.full(candidates, 1 / candidates), 0]
    true_scores = scores[:, rows, classes].sum(axis=1)

    def loss(weights: Floats) -> tuple[float, Floats]:
        log_probabilities = log_softmax(np.tensordot(weights, scores, 1), axis=1)
        gradient = np.tensordot(scores, np.exp(log_probabilities), 2) - true_scores
        # The pull towards even weights decides only where there are very few labels.
        pull = 5 * (weights - even)
        return pull @ (weights - even) - log_probabilities[rows, classes].sum(), gradient + 2 * pull

    def best(is_used: Sequence[bool]) -> Floats:
        bounds = [*((0, None if used else 0) for used in is_used), (-1, 1)]
        found: Floats = minimize(loss, even * [*is_used, 0], jac=True, bounds=bounds).x
        return found

    weights = best([True] * candidates)
    is_used = (weights[:-1] > _LEAST_SHARE * weights[:-1].sum()).tolist()
    return weights if all(is_used) else best(is_used)
