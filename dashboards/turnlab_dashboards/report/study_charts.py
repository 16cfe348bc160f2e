"""A study's history, and the importance of its parameters."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from turnlab_dashboards.report.charts import COLOURS, GREY, Chart, axes, plain, series
from turnlab_dashboards.report.systems import Parent
from turnlab_dashboards.report.wording import metric_name


def study_charts(parent: Parent) -> Iterator[Chart]:
    """Yield a study's charts, or nothing if the run is no study."""
    if not (study := parent.read_json("study.json")):
        return
    trials, objective = study["trials"], metric_name(study["objective"])
    complete, pruned = (_dots(trials, state) for state in ("complete", "pruned"))
    pruned["marker"] |= {"color": GREY, "symbol": "x"}
    so_far = accumulate(complete["y"], min if study["direction"] == "minimize" else max)
    best = series(1, "best so far", complete["x"], list(so_far), "lines")
    best["line"]["shape"] = "hv"
    winner = next(trial for trial in trials if trial["number"] == study["best"])
    failed = sum(trial["state"] == "fail" for trial in trials)
    note = f"{parent.title}. {len(trials)} trials{f', {failed} failed' if failed else ''}. "
    note += f"The best has {winner['value']:.2f}, with {', '.join(_settings(winner))}."
    traces = [complete, pruned, best | {"hoverinfo": "skip"}]
    yield Chart("Study history", note, traces, axes("trial", objective))
    if shares := study.get("fanova_importances"):
        bars = {"type": "bar", "orientation": "h", "marker": {"color": COLOURS[0]}}
        points = {"x": list(shares.values()), "y": list(map(plain, shares))}
        layout = axes("share of the variance", "", yaxis={"autorange": "reversed"}) | {
            "showlegend": False
        }
        note = f"{parent.title}. How much of the variance of {objective} each setting explains, "
        note += f"by fANOVA over the {len(complete['x'])} complete trials."
        yield Chart("Importance (fANOVA)", note, [bars | points], layout)


def _dots(trials: list[dict[str, Any]], state: str) -> dict[str, Any]:
    shown = [trial for trial in trials if trial["state"] == state and trial["value"] is not None]
    dots = series(0, state, [t["number"] for t in shown], [t["value"] for t in shown], "markers")
    return dots | {"text": ["<br>".join(map(plain, _settings(trial))) for trial in shown]}


def _settings(trial: dict[str, Any]) -> list[str]:
    return [
        f"{key.removeprefix('model.')} {f'{value:.3g}' if isinstance(value, float) else value}"
        for key, value in trial["params"].items()
    ]
