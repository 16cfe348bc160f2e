"""Pools jobs' counts over folds and seeds, for the terminal, MLflow, studies and the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, stdev
from typing import Any, Self

from turnlab.metrics.counts import add_up
from turnlab.metrics.metric import Score
from turnlab.metrics.scorer import Scorer, describe
from turnlab.tasks import Task, all_tasks


@dataclass(frozen=True)
class JobResult:
    """What one variant gave with one seed in one fold. Its run stores it as `outcome.json`."""

    variant: str
    seed: int
    fold: str | None
    tasks: Sequence[Task]
    chosen: dict[str, Any]
    """The decoding settings that were best on dev."""
    totals: dict[str, dict[str, float]]
    """The scorer's summed counts, by part such as `dev` and `test_asr`."""
    run_id: str

    def to_json(self) -> dict[str, Any]:
        """Return its fields as JSON values."""
        return vars(self) | {"tasks": [task.to_json() for task in self.tasks]}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        """Read what `to_json` returned."""
        stored = cls(**fields)
        return replace(stored, tasks=tuple(map(Task.from_json, fields["tasks"])))


def shared_tasks(groups: Sequence[Sequence[Task]]) -> tuple[Task, ...]:
    """Return the tasks that every group has."""
    return tuple(task for task in all_tasks(groups) if all(task in group for group in groups))


def pool(results: Sequence[JobResult], given_segments: bool) -> dict[str, float]:
    """Sum the counts of several folds, and return scores such as `test/segdaer`."""
    tasks = shared_tasks([result.tasks for result in results])
    pooled: dict[str, float] = {}
    for part in dict.fromkeys(part for result in results for part in result.totals):
        counts = add_up(result.totals.get(part, {}) for result in results)
        scores = Scorer(tasks, given_segments, recognised=part.endswith("_asr")).scores(counts)
        pooled |= {f"{part}/{name}": score for name, score in scores.items()}
    return pooled


@dataclass(frozen=True)
class Summary:
    """One variant's scores over its seeds.

    Each fold's dev dialogues are test dialogues of another fold. So whatever is chosen for a test
    figure is chosen within each fold, on that fold's dev part alone.
    """

    name: str
    select: str
    """The dev score that makes choices, such as `segdaer`."""
    given_segments: bool
    results: Mapping[int, Sequence[JobResult]]
    """By seed, a result for each fold. A seed that lacks a fold is left out."""
    is_baseline: bool = False
    """It is shown for comparison, and never wins."""
    dev_part: str = "dev"
    """Or `dev_asr`, if choices go by the recogniser's output."""
    repeated: tuple[Task, ...] = ()
    """The tasks that one first stage answers for all seeds, so that they have no deviation."""

    @property
    def dev_metric(self) -> str:
        """Such as `dev/segdaer`."""
        return f"{self.dev_part}/{self.select}"

    @cached_property
    def scorer(self) -> Scorer:
        """The scorer of its tasks, which also describes their scores."""
        jobs = (job for folds in self.results.values() for job in folds)
        return Scorer(shared_tasks([job.tasks for job in jobs]), self.given_segments)

    @cached_property
    def selected_score(self) -> Score:
        return describe(self.select, self.scorer.tasks)

    @cached_property
    def by_seed(self) -> dict[int, dict[str, float]]:
        """Each seed's scores, with the folds pooled."""
        return {seed: pool(folds, self.given_segments) for seed, folds in self.results.items()}

    @property
    def folds(self) -> int:
        return len(next(iter(self.results.values()), ()))

    def values(self, metric: str) -> list[float]:
        """Return a metric such as `test/cer` for each seed, or nothing if any seed lacks it.

        A mean of the other seeds would hide the one whose precision is 0 / 0.
        """
        values = [scores[metric] for scores in self.by_seed.values() if metric in scores]
        return values if len(values) == len(self.by_seed) else []

    def totals(self, part: str) -> Mapping[str, float]:
        """Return the first seed's counts on a part such as `test`. All seeds have its sizes."""
        return add_up(fold.totals.get(part, {}) for fold in next(iter(self.results.values())))

    def totals_by_seed(self, part: str) -> list[Mapping[str, float]]:
        """Return each seed's counts on a part, with the folds pooled."""
        return [add_up(f.totals.get(part, {}) for f in folds) for folds in self.results.values()]

    @cached_property
    def metrics(self) -> dict[str, float]:
        """Means over the seeds. `_std` is the deviation over seeds, `_fold_std` over folds."""
        names = list(filter(self.values, next(iter(self.by_seed.values()))))
        metrics = {name: fmean(self.values(name)) for name in names}
        by_fold = [[pool([r], self.given_segments) for r in rs] for rs in self.results.values()]
        for name in names:
            is_repeated = any(task.metric.find(name.partition("/")[2]) for task in self.repeated)
            if len(self.results) > 1 and not is_repeated:
                metrics[f"{name}_std"] = stdev(self.values(name))
            seeds = [[scores[name] for scores in folds if name in scores] for folds in by_fold]
            if min(map(len, seeds)) > 1:
                metrics[f"{name}_fold_std"] = fmean(map(stdev, seeds))
        return metrics

    @property
    def chosen(self) -> dict[str, list[Any]]:
        """For each setting chosen on dev, the values that any of the jobs chose."""
        values: dict[str, dict[str, Any]] = {}
        for result in (result for folds in self.results.values() for result in folds):
            for name, value in result.chosen.items():
                values.setdefault(name, {})[str(value)] = value
        return {name: sorted(distinct.values(), key=str) for name, distinct in values.items()}

    @property
    def best_seed(self) -> int:
        """The seed that is best on all dev dialogues: the one to ship, not to report on test."""
        return min(self.results, key=lambda seed: self.dev_loss(self.results[seed]))

    @property
    def best_of_each_fold(self) -> list[JobResult]:
        """In each fold, the result of the seed that is best on that fold's dev part."""
        by_fold = zip(*self.results.values(), strict=True)
        return [min(seeds, key=lambda result: self.dev_loss([result])) for seeds in by_fold]

    @property
    def best_seed_scores(self) -> dict[str, float]:
        """The pooled scores of each fold's best seed."""
        return pool(self.best_of_each_fold, self.given_segments)

    def dev_loss(self, folds: Sequence[JobResult]) -> float:
        """Return the `select` score on these folds' dev parts, signed so that lower is better.

        Without a dev part all are equal, and the first is taken.
        """
        return self.selected_score.as_loss(pool(folds, self.given_segments).get(self.dev_metric, 0))

    def mean_dev_loss(self, fold: int | None = None) -> float:
        """Return the mean `dev_loss` over the seeds, in the fold with this index or else in all."""
        return fmean(
            self.dev_loss(folds if fold is None else [folds[fold]])
            for folds in self.results.values()
        )


def winner(variants: Iterable[Summary], select: str, fold: int | None = None) -> Summary:
    """Return the variant with the best mean dev score, of those that are selected by it."""
    rivals = (variant for variant in variants if variant.select == select)
    return min(rivals, key=lambda variant: (variant.is_baseline, variant.mean_dev_loss(fold)))


def chosen_in_each_fold(variants: Sequence[Summary], select: str) -> Summary:
    """Summarise each fold's own winner, whose test dialogues had no part in any choice."""
    best = winner(variants, select)
    rivals = [variant for variant in variants if variant.results.keys() >= best.results.keys()]
    winners = [winner(rivals, select, fold) for fold in range(best.folds)]
    results = {s: [w.results[s][fold] for fold, w in enumerate(winners)] for s in best.results}
    return replace(best, name="chosen in each fold", results=results)


def headline_metrics(variants: Sequence[Summary], select: str) -> dict[str, float]:
    """Return the winner's dev scores, and test scores that no choice has seen."""
    tested = chosen_in_each_fold(variants, select).metrics
    return {
        name: tested[name] if name.startswith("test") else score
        for name, score in winner(variants, select).metrics.items()
        if name in tested or not name.startswith("test")
    }
