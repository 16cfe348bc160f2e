"""A run's results as rows of text, for the terminal and for the parent run's page."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnlab.data.datamodule import DialogueDataModule
from turnlab.inference.column_drafts import DraftColumn
from turnlab.tasks import Task, all_tasks
from turnlab.training.plan import Plan, rounded
from turnlab.training.summary import Summary, chosen_in_each_fold, winner

_WITHOUT_LABELS = (
    "There is no score, since nothing is labelled. To get one, draft with `turnlab predict MODEL "
    "INPUT --audit 200 -o drafts.xlsx`, code the audit's rows, and run `turnlab evaluate MODEL "
    "drafts.xlsx`. Check other rows too, and the next `turnlab run` on that sheet learns from "
    "them."
)


@dataclass(frozen=True)
class ResultsTable:
    title: str
    header: list[str]
    rows: list[list[str]]
    caption: str
    in_words: list[str]
    """Lines that say how the winner did on test."""

    def to_markdown(self) -> str:
        """Write it as a code block, since MLflow's UI runs a Markdown table's columns together."""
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
    """Return a row for each variant or, where there is only one, for each score."""
    title, seeds = f"{plan.recipe.name} on {data.corpus.title}", len(plan.recipe.seeds)
    if data.has_only_codebook and not data.division.audit_rows:
        return ResultsTable(title, [], [], _WITHOUT_LABELS, [])
    count = f"{'at most ' * bool(failed)}{seeds} seeds"
    caption = f"Mean ± standard deviation over {count}" if seeds > 1 else "1 seed"
    tested, audited = sum(len(p.test) for p in data.division.partitions), data.division.audit_rows
    caption += f", an audit of {audited:,} rows" if audited else f", {tested:,} test dialogues"
    caption += f" in {best.folds} folds." if best.folds > 1 else "."
    caption += f" Failed, and left out with their seeds: {'; '.join(failed)}." if failed else ""
    read = all_tasks(variant.given for variant in plan.variants)
    if given := [task for task in read if not isinstance(task, DraftColumn)]:
        caption += (
            f" The model read the corpus's own {' and '.join(given)}. In a chain it gets those of "
            "another model, so evaluate the chain too."
        )
    if repeated := all_tasks(summary.repeated for summary in summaries):
        caption += (
            f" The scores of {' and '.join(repeated)} come from one seed of the first stage, so "
            "report those of its own run."
        )
    if len(contests := _separate_contests(plan, summaries)) > 1:
        return _table_of_contests(title, caption, contests)
    tasks = all_tasks(summary.scorer.tasks for summary in summaries)
    has_baseline = any(summary.is_baseline for summary in summaries)
    names = [
        name
        for metric in (task.metric_for(best.given_segments) for task in tasks)
        for name in (metric.beside_baselines if has_baseline else metric.headline)
    ]
    fair = chosen_in_each_fold(summaries, best.select)
    words = ["On dialogues that had no part in training:", *_test_in_words(fair)]
    if audited:
        words[0] = "On the audit, whose rows had no part in training:"
    elif not tested:
        words = [
            "There is no test score. These are dev rows that were picked as doubtful, so they are "
            "probably harder than most."
        ]
    wanted = [summary.dev_metric for summary in summaries]
    wanted += [f"{part}/{name}" for part in ("test", "test_asr") for name in names]
    metrics = [m for m in dict.fromkeys(wanted) if any(m in s.metrics for s in summaries)]

    if len(plan.variants) == 1:
        for name in best.chosen:
            caption += f" Chosen on dev: {name} {_chosen(best, name)}."
        every = [metric.split("/") for scores in best.by_seed.values() for metric in scores]
        parts, scores = (list(dict.fromkeys(side)) for side in zip(*every, strict=True))
        rows = [
            [score, *(_score(best, f"{part}/{score}") for part in parts)]
            for score in best.scorer.worth_showing(scores)
        ]
        return ResultsTable(title, ["score", *parts], rows, caption, words)

    keys = list(dict.fromkeys(key for variant in plan.variants for key in variant.cell))
    keys.sort(key=lambda key: key != "variant")
    chosen = list(dict.fromkeys(name for summary in summaries for name in summary.chosen))
    blanks = [""] * (len(keys) + len(chosen) - 1)

    def lines(summary: Summary) -> Iterator[list[str]]:
        cell = {"variant": plan.recipe.name} | plan.variant(summary.name).cell
        labels = [str(rounded(cell.get(key, ""))) for key in keys]
        labels[0] = ("→ " if summary.name == best.name else "  ") + labels[0]
        settings = [_chosen(summary, name) for name in chosen]
        yield [*labels, *settings, *(_score(summary, metric) for metric in metrics)]
        if summary.totals("dev") and any(summary.metrics.get(f"{m}_std") for m in metrics):
            scores = summary.best_seed_scores
            yield [
                "    best seed",
                *blanks,
                *(
                    summary.scorer.score(m).format(scores[m]) if m in scores else ""
                    for m in metrics
                ),
            ]

    rows = [line for summary in summaries for line in lines(summary)]
    has_choice = len(plan.contenders) > 1
    caption += " The arrow marks the best on dev." if has_choice else ""
    if has_choice and best.folds > 1:
        rows.append(
            [
                fair.name,
                *blanks,
                *(_score(fair, m) if m.startswith("test") else "" for m in metrics),
            ]
        )
        caption += (
            " Report the last row, for which each fold chose the variant on its own dev part."
        )
    header = [
        *(k.rpartition(".")[2] for k in keys),
        *chosen,
        *(m.replace("/", " ") for m in metrics),
    ]
    return ResultsTable(title, header, rows, caption, words)


def _separate_contests(plan: Plan, summaries: list[Summary]) -> list[list[Summary]]:
    """Group the variants by their tasks if no two groups share one, and else all as one."""
    by_tasks: dict[tuple[Task, ...], list[Summary]] = {}
    for summary in summaries:
        by_tasks.setdefault(plan.variant(summary.name).tasks, []).append(summary)
    are_separate = sum(map(len, by_tasks)) == len(all_tasks(by_tasks))
    # With folds, the full table has the row that is fair to report.
    has_folds = any(summary.folds > 1 for summary in summaries)
    return list(by_tasks.values()) if are_separate and not has_folds else [summaries]


def _table_of_contests(title: str, caption: str, contests: list[list[Summary]]) -> ResultsTable:
    """Show each variant with its own score alone, as most cells would otherwise be empty."""
    is_heard = any(summary.totals("test_asr") for rivals in contests for summary in rivals)
    parts = [*sorted({rivals[0].dev_part for rivals in contests}), "test", *["test_asr"] * is_heard]
    rows = []
    words = ["On dialogues that had no part in training:"]
    for rivals in contests:
        best = winner(rivals, rivals[0].select)
        words += [f"{best.name}:", *(f"  {line}" for line in _test_in_words(best))]
        for summary in rivals:
            name, score = ("→ " if summary is best else "  ") + summary.name, summary.select
            arrow = "↑" if summary.selected_score.higher_is_better else "↓"
            rows.append(
                [name, f"{score} {arrow}", *(_score(summary, f"{p}/{score}") for p in parts)]
            )
    caption += " Each task's best on dev is marked, and an arrow shows which way is better."
    caption += " test_asr is the score on a speech recogniser's output." if is_heard else ""
    return ResultsTable(title, ["variant", "score", *parts], rows, caption, words)


def _test_in_words(summary: Summary) -> list[str]:
    names = filter(summary.values, summary.by_seed[summary.best_seed])
    scores = {n.removeprefix("test/"): summary.metrics[n] for n in names if n.startswith("test/")}
    if Task.SIMULATION in summary.scorer.tasks:
        # An assistant's finished replies are scored against templates, which says little.
        scores = {name: s for name, s in scores.items() if not Task.RESPONSE.metric.find(name)}
    return list(summary.scorer.in_words(scores, summary.totals("test")))


def _chosen(summary: Summary, name: str) -> str:
    values = summary.chosen.get(name, [])
    if len(values) > 1 and all(isinstance(value, int | float) for value in values):
        return f"{min(values):g}–{max(values):g}"
    return ", ".join(f"{value:g}" if isinstance(value, float) else str(value) for value in values)


def _score(summary: Summary, metric: str) -> str:
    if metric not in summary.metrics:
        is_partial = any(metric in scores for scores in summary.by_seed.values())
        return "undefined in a seed" if is_partial else ""
    spread = summary.metrics.get(f"{metric}_std")
    mean = (score := summary.scorer.score(metric)).format(summary.metrics[metric])
    return mean if spread is None else f"{mean} ± {score.format(spread)}"
