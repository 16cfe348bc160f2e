"""A run's results as rows of text, for the terminal and for the parent run's page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnlab.data.datamodule import DialogueDataModule
from turnlab.experiments.plan import Plan
from turnlab.metrics.scorer import Scorer
from turnlab.metrics.summary import Summary, chosen_in_each_fold
from turnlab.tasks import Task


@dataclass(frozen=True)
class ResultsTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str
    metrics: list[str]
    """The ones that matter most, such as `test/segdaer`."""

    def to_markdown(self) -> str:
        """As a code block, since the MLflow UI runs the columns of a Markdown table together."""
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        block = "".join(f"    {'  '.join(map(str.rjust, line, widths))}\n" for line in lines)
        return f"{block}\n{self.caption}\n"


def results_table(
    data: DialogueDataModule,
    plan: Plan,
    summaries: list[Summary],
    best: Summary,
    failed: Sequence[str],
) -> ResultsTable:
    """A row for each variant or, where there is only one, for each score."""
    title, seeds = f"{plan.recipe.name} on {data.corpus.title}", len(plan.recipe.seeds)
    count = f"{'at most ' * bool(failed)}{seeds} seeds"
    caption = f"Mean ± standard deviation over {count}" if seeds > 1 else "1 seed"
    caption += f", {sum(len(part.test) for part in data.division.partitions):,} test dialogues"
    caption += f" in {best.folds} folds." if best.folds > 1 else "."
    caption += f" Failed, and left out with their seeds: {'; '.join(failed)}." if failed else ""
    names = Scorer(tuple(Task), best.given_segments).headline_names
    wanted = [f"dev/{summary.select}" for summary in summaries]
    wanted += [f"{part}/{name}" for part in ("test", "test_asr") for name in names]
    metrics = [m for m in dict.fromkeys(wanted) if any(m in s.metrics for s in summaries)]

    if len(plan.variants) == 1:
        for name in best.chosen:
            caption += f" Chosen on dev: {name} {_chosen(best, name)}."
        every = [metric.split("/") for metric in best.by_seed[best.best_seed]]
        parts, scores = (list(dict.fromkeys(side)) for side in zip(*every, strict=True))
        rows = [[score, *(_score(best, f"{part}/{score}") for part in parts)] for score in scores]
        return ResultsTable(title, ["score", *parts], rows, caption, metrics)

    keys = list(dict.fromkeys(key for variant in plan.variants for key in variant.cell))
    chosen = list(dict.fromkeys(name for summary in summaries for name in summary.chosen))
    blanks = [""] * (len(keys) + len(chosen) - 1)

    def lines(summary: Summary) -> Iterator[list[str]]:
        labels = [str(plan.variant(summary.name).cell.get(key, "")) for key in keys]
        labels[0] = ("→ " if summary.name == best.name else "  ") + labels[0]
        settings = [_chosen(summary, name) for name in chosen]
        yield [*labels, *settings, *(_score(summary, metric) for metric in metrics)]
        if any(summary.metrics.get(f"{metric}_std") for metric in metrics):
            scores = summary.best_seed_scores
            yield [
                "    best seed",
                *blanks,
                *(f"{scores[m]:.1f}" if m in scores else "" for m in metrics),
            ]

    rows = [line for summary in summaries for line in lines(summary)]
    caption += " The best on dev is marked."
    if best.folds > 1:
        fair = chosen_in_each_fold(summaries, best.select)
        rows.append(
            [
                fair.name,
                *blanks,
                *(_score(fair, m) if m.startswith("test") else "" for m in metrics),
            ]
        )
        caption += " The last row is the figure to report: each fold chose on its own dev part."
    header = [
        *(k.rpartition(".")[2] for k in keys),
        *chosen,
        *(m.replace("/", " ") for m in metrics),
    ]
    return ResultsTable(title, header, rows, caption, metrics)


def _chosen(summary: Summary, name: str) -> str:
    values = summary.chosen.get(name, [])
    if len(values) > 1 and all(isinstance(value, int | float) for value in values):
        return f"{min(values):g}–{max(values):g}"
    return ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)


def _score(summary: Summary, metric: str) -> str:
    if metric not in summary.metrics:
        return ""
    spread = summary.metrics.get(f"{metric}_std")
    return f"{summary.metrics[metric]:.1f}" + ("" if spread is None else f" ± {spread:.1f}")
