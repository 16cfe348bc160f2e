"""The Markdown at the top of a run's and a version's page in MLflow."""

import re
from collections.abc import Iterable, Mapping, Sequence

from mlflow.entities import Run as StoredRun

from turnlab.metrics.metric import Score
from turnlab.metrics.scorer import describe
from turnlab.tasks import Task
from turnlab.tracking.links import run_page
from turnlab.tracking.provenance import is_secret
from turnlab.training.summary import Summary

_LONGEST_VERSION = 3000
"""MLflow allows 5,000 characters, and this leaves room for the version's promotions."""


def link(text: str, page: str) -> str:
    return f"[{_escaped(text)}]({page})"


def score_meanings(tasks: Iterable[Task], given_segments: bool) -> str:
    """Write a line on each score of these tasks."""
    scores = [score for task in tasks for score in task.metric_for(given_segments).scores]
    parts = "Choices are made on `dev/`, and never on `test/`."
    parts += " Scores with `_asr` are on the recogniser's output, where the corpus has any."
    lines = (f"- `{s.name}`: {_escaped(s.explanation)}" for s in [*scores, describe("wer", ())])
    return f"**Scores.** {parts}\n\n" + "\n".join(lines)


def of_version(
    run: StoredRun, best: Summary, summaries: Sequence[Summary], reported: Mapping[str, float]
) -> str:
    """Describe where a version came from, what it beat, its scores and its settings.

    `reported` are the command's scores, which stand in where the run was fitted on all folds.
    """
    page = link(run.info.run_name, run_page(run.info.experiment_id, run.info.run_id))
    is_tested = f"test/{best.select}" in run.data.metrics
    scores = run.data.metrics if is_tested else reported
    lines = [
        f"- `{score.name}` {', '.join(figures)}. {_escaped(score.explanation)}"
        for score in map(
            best.scorer.score, dict.fromkeys([best.select, *best.scorer.headline_names])
        )
        if (figures := _by_part(score, scores))
    ]
    settings = [
        f"    {key}: {' '.join(value.split())[:80]}"
        for key, value in sorted(run.data.params.items())
        if key.startswith(("model.", "trainer.", "seed")) and not is_secret(key)
    ]
    paragraphs = [
        f"Trained in the run {page}, on {_escaped(run.data.tags['corpus'])}.",
        _rivals(best, summaries),
        "**Scores**" + ("" if is_tested else " of these settings, by cross-validation"),
        "\n".join(lines),
        "**Settings**",
        "\n".join(settings),
    ]
    return "\n\n".join(filter(None, paragraphs))[:_LONGEST_VERSION]


def _by_part(score: Score, scores: Mapping[str, float]) -> list[str]:
    name = score.name
    parts = [part for part in ("dev", "dev_asr", "test", "test_asr") if f"{part}/{name}" in scores]
    return [f"{part} **{score.format(scores[f'{part}/{name}'])}**" for part in parts]


def _rivals(best: Summary, summaries: Sequence[Summary]) -> str:
    """Say how the winner stood against the nearest of its recipe's other variants."""
    dev, about = best.dev_metric, best.selected_score
    metric = dev if dev in best.metrics else f"test/{best.select}"
    losses = {
        summary.name: about.as_loss(summary.metrics[metric])
        for summary in summaries
        if metric in summary.metrics
    }
    if len(losses) < 2:
        return ""
    own = losses.pop(best.name)
    outcomes: dict[str, list[str]] = {}
    for name in sorted(losses, key=losses.__getitem__)[:6]:
        verb = "beat" if own < losses[name] else "tied with" if own == losses[name] else "lost to"
        score = about.format(about.as_loss(losses[name]))
        outcomes.setdefault(verb, []).append(f"{_escaped(name)} ({score})")
    said = " and ".join(f"{verb} {', '.join(names)}" for verb, names in outcomes.items())
    score = about.format(best.metrics[metric])
    return f"With a mean `{metric}` of {score}, where {about.direction}, it {said}."


def _escaped(text: str) -> str:
    """Users name their variants and files, and such a name is no markup."""
    return re.sub(r"[\\`*_\[\]<>&]", lambda mark: f"&#{ord(mark[0])};", text)
