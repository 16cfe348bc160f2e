"""What a metric is: counts for each target, and scores that are computed from their sums."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from turnlab.codebook import Codebook
from turnlab.errors import UserError
from turnlab.metrics import formulas
from turnlab.metrics.counts import Counts

TARGETS = "n"
"""The name under which a formula finds the number of targets."""


@dataclass(frozen=True)
class Score:
    """One figure of a metric, with all that tables and charts need to know about it."""

    name: str
    meaning: str
    """One sentence without its full stop."""
    formula: str = ""
    """Arithmetic on the summed counts, such as `sqrt(squared_error / n)`."""
    higher_is_better: bool = False
    decimals: int = 2
    title: str = ""
    """The name as papers print it, if that differs."""
    lowest: float | None = None
    highest: float | None = None

    @property
    def direction(self) -> str:
        return f"{'higher' if self.higher_is_better else 'lower'} is better"

    @property
    def explanation(self) -> str:
        """A sentence that says what it measures and which way is better, if that is known."""
        return self.meaning and f"{self.meaning.rstrip('.')}; {self.direction}."

    def as_loss(self, value: float) -> float:
        """Negate a value if higher is better, so that lower is always better."""
        return -value if self.higher_is_better else value

    def format(self, value: float, sign: str = "") -> str:
        """Write a value with the decimals that suit this score. `sign` is "+" for a difference."""
        return f"{value:{sign}z.{self.decimals}f}"


def error_rate(name: str, meaning: str, title: str = "") -> Score:
    """Describe a score that counts errors per 100, and so can pass 100."""
    return Score(name, meaning, decimals=1, title=title or name.upper(), lowest=0)


def percentage(name: str, meaning: str, title: str = "") -> Score:
    """Describe a score from 0 to 100, of which higher is better."""
    return Score(name, meaning, "", True, 1, title or name.replace("_", " "), 0, 100)


class Metric:
    """Compares a task's answers with its labels.

    A subclass lists its `scores` and implements `count`. Counts are summed over the targets, the
    dialogues and the folds before any formula divides them, so that resampling them is cheap.
    """

    scores: Sequence[Score] = ()

    def count(self, label: Any, answer: Any) -> Mapping[str, float]:
        """Return the counts for one target, under the names that the formulas use."""
        raise UserError(f"{type(self).__name__} lacks the method count(self, label, answer)")

    def for_codebook(self, codebook: Codebook) -> Self:
        """Return the metric that counts by this scheme's rules, if they matter to it."""
        return self

    @property
    def selected_on(self) -> str:
        """The score by which models are chosen, unless a recipe names another."""
        return self.scores[0].name

    @property
    def ranked_by(self) -> str:
        """The score by which leaderboards rank systems, unless all were chosen by another."""
        return self.selected_on

    @property
    def headline(self) -> Sequence[str]:
        """The scores for a table that has room for only a few."""
        return [score.name for score in self.scores]

    @property
    def beside_baselines(self) -> Sequence[str]:
        """The scores for such a table if it has a trivial baseline, such as the majority class."""
        return self.headline

    @property
    def count_names(self) -> Sequence[str]:
        """The counts that every dialogue has."""
        names = (name for score in self.scores for name in formulas.names_in(score.formula))
        return list(dict.fromkeys([TARGETS, *names]))

    def count_all(self, pairs: Iterable[tuple[Any, Any]]) -> Counts:
        """Sum the counts of one dialogue's labels and answers."""
        names, total = self.count_names[1:], Counts()
        for label, answer in pairs:
            counted = self.count(label, answer)
            for name in names:
                if not (isinstance(counted, Mapping) and formulas.is_number(counted.get(name))):
                    raise UserError(
                        f"{type(self).__name__}.count must return a finite number for '{name}', "
                        "which a formula uses"
                    )
                total[name] += float(counted[name])  # type: ignore[assignment]
            total[TARGETS] += 1
        return total

    def compute(self, counts: Mapping[str, float]) -> dict[str, float]:
        """Turn summed counts into scores. One that is undefined, as for no targets, is left out."""
        if not counts.get(TARGETS):
            return {}
        values = {score.name: formulas.evaluate(score.formula, counts) for score in self.scores}
        return {name: value for name, value in values.items() if value is not None}

    def find(self, name: str) -> Score | None:
        """Return the score of this name, if it is one of this metric's."""
        return next((score for score in self.scores if score.name == name), None)

    def is_worth_showing(self, name: str) -> bool:
        """Tell whether a table of all scores should have this one."""
        return True

    def counts_behind(self, score: str, stored: Iterable[str]) -> Sequence[str]:
        """Name the counts that a score is computed from, given the names of all that are stored."""
        return self.count_names

    def in_words(self, scores: Mapping[str, float], counts: Mapping[str, float]) -> Iterator[str]:
        """Yield sentences with the scores that matter most."""
        for score in self.scores:
            if score.name in scores:
                yield f"{score.name} is {score.format(scores[score.name])}. {score.explanation}"
