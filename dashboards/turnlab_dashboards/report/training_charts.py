"""Progress on an audit, learning curves, dev scores by setting, and the turn map."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from turnlab.metrics.metric import Score
from turnlab.metrics.significance import Estimate
from turnlab_dashboards.report.charts import (
    COLOURS,
    GREY,
    Chart,
    Trace,
    axes,
    plain,
    score_axis,
    series,
    whole_ticks,
)
from turnlab_dashboards.report.leaderboard import Board
from turnlab_dashboards.report.systems import Parent, System
from turnlab_dashboards.report.wording import explained, metric_name, rounded

_MOST_LINES = 8

_Lines = dict[str, dict[float, list[float]]]
"""For each line's name, the scores at each value of a setting."""


def audit_progress(board: Board) -> Iterator[Chart]:
    """Yield a chart of the rounds of labelling that one audit has tested, if the board is one's."""
    rounds: dict[str, list[tuple[int, Estimate]]] = defaultdict(list)
    for row in board.rows:
        if audit := row.system.parent.audit:
            # Each round has a file of its own, which doesn't make it another system.
            settings = [s for s in row.system.command_settings if not s.startswith("corpus=")]
            name = " ".join([rounded(row.system.name), *settings])
            rounds[name].append((audit["checked_segments"], row.interval))
    traces = []
    for number, (name, points) in enumerate(list(rounds.items())[:_MOST_LINES]):
        points.sort(key=lambda point: point[0])
        scores = [score for _, score in points]
        trace = series(number, name, [labels for labels, _ in points], [s.value for s in scores])
        above, below = [s.high - s.value for s in scores], [s.value - s.low for s in scores]
        traces.append(trace | {"error_y": {"array": above, "arrayminus": below, "thickness": 1}})
    if traces:
        note = f"A point is a round of labelling, with its 95% interval. {explained(board.score)}"
        layout = axes(
            "checked segments to learn from",
            metric_name(board.part, board.score),
            yaxis=score_axis(board.score, traces),
        )
        yield Chart(f"Progress on the {board.split}", note, traces, layout | {"showlegend": True})


def learning_curves(parent: Parent) -> Iterator[Chart]:
    """Yield a chart for the dev score and each loss, with the curves of each system's best seed."""
    traces: dict[str, list[Trace]] = defaultdict(list)
    scores: dict[tuple[str, Score], list[Trace]] = defaultdict(list)
    client = parent.store.client
    best = [(system, system.best_runs[0]) for system in parent.systems if system.runs]
    trained = [
        (system, run) for system, run in best if any("train/" in key for key in run.data.metrics)
    ]
    for number, (system, run) in enumerate(trained[:_MOST_LINES]):
        for name in (key.removeprefix("train/") for key in run.data.metrics if "train/" in key):
            for part, dash in (("dev", "solid"), ("train", "dot")):
                history = client.get_metric_history(run.info.run_id, f"{part}/{name}")
                if values := [point.value for point in sorted(history, key=lambda p: p.step)]:
                    trace = series(number, system.variant_name, range(1, len(values) + 1), values)
                    trace["line"]["dash"] = dash
                    trace["mode"] = "lines" if len(values) > 1 else "markers"
                    is_first = all(drawn["name"] != trace["name"] for drawn in traces[name])
                    traces[name].append(trace | {"legendgroup": number, "showlegend": is_first})
        metric = system.summary.dev_metric
        # The last point is the stored model's score, and no epoch's.
        history = client.get_metric_history(run.info.run_id, metric)
        epochs = sorted(history, key=lambda p: p.step)[:-1]
        if values := [point.value for point in epochs]:
            scores[metric, system.summary.selected_score].append(
                series(number, system.variant_name, range(1, len(values) + 1), values)
            )
    for (metric, score), curves in scores.items():
        note = f"{parent.title}. The best seed's score. {explained(score)}"
        layout = _by_epoch(curves, name := metric_name(metric, score))
        layout["yaxis"] |= score_axis(score, curves)
        yield Chart(f"{name} by epoch", note, curves, layout)
    for name, curves in traces.items():
        note = (
            f"{parent.title}. The curves are the best seed's, on dev (solid) and in training "
            "(dotted)."
        )
        note += " A loss is what training makes small; lower is better." * name.endswith("loss")
        yield Chart("Learning curves", note, curves, _by_epoch(curves, name.replace("_", " ")))


def sweeps(parent: Parent) -> Iterator[Chart]:
    """Chart dev scores against each numeric setting that the grid varied or the jobs chose."""
    if not (systems := [s for s in parent.systems if s.runs and s.values(s.summary.dev_metric)]):
        return
    select, dev_metric = systems[0].select, systems[0].summary.dev_metric
    about = systems[0].summary.selected_score
    systems = [system for system in systems if system.select == select]
    found: dict[str, _Lines] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for system in systems:
        for key in (key for key, value in system.cell.items() if _is_number(value)):
            rest = [f"{k.rpartition('.')[2]}={v}" for k, v in system.cell.items() if k != key]
            line = found[key.rpartition(".")[2]][rounded(" ".join(rest)) or parent.name]
            line[system.cell[key]] += system.values(dev_metric)
    for system in systems[:_MOST_LINES]:
        for key, value, score in _choices(system):
            found[key][system.variant_name][value].append(score)
    for key, lines in found.items():
        traces = [
            series(n, name, sorted(line), [fmean(line[x]) for x in sorted(line)])
            for n, (name, line) in enumerate(list(lines.items())[:_MOST_LINES])
        ]
        ticks = {
            "tickvals": sorted({x for line in lines.values() for x in line}),
            "tickformat": ".3~r",
        }
        note = f"{parent.title}. Means over seeds and folds. {explained(about)}"
        metric = metric_name(dev_metric, about)
        layout = axes(key, metric, xaxis=ticks, yaxis=score_axis(about, traces))
        yield Chart(f"{metric} by {key}", note, traces, layout)


def turn_map(parent: Parent, with_text: bool) -> tuple[Chart, bool] | None:
    """Chart a run's turn embeddings, if it has any, and say if the chart holds transcripts."""
    if not (stored := parent.read_json("turn-embeddings.json")):
        return None
    points = stored["points"]
    has_text = with_text and any(point["text"] for point in points)
    named = [name for name, _ in Counter(p["label"] for p in points).most_common(len(COLOURS))]
    groups = [[p for p in points if p["label"] == name] for name in named]
    groups.append([point for point in points if point["label"] not in named])
    traces = []
    for number, (name, group) in enumerate(zip([*named, "other"], groups, strict=True)):
        trace = series(number, name, [p["x"] for p in group], [p["y"] for p in group], "markers")
        trace["marker"] |= {"size": 6, "opacity": 0.8} | (
            {"color": GREY} if group is groups[-1] else {}
        )
        hover = [plain(p["label"]) + (f"<br>{plain(p['text'])}" if has_text else "") for p in group]
        traces.append(trace | {"text": hover, "hoverinfo": "text"})
    hidden = {"visible": False}
    layout = {"xaxis": hidden, "yaxis": hidden, "height": 560, "hovermode": "closest"}
    note = f"t-SNE of {len(points):,} distinct test turns, as recognised. {stored['title']}."
    return Chart("Turn embeddings", note, traces, layout, is_wide=True), has_text


def _by_epoch(curves: list[Trace], y: str) -> dict[str, Any]:
    return axes("epoch", y, xaxis=whole_ticks([x for curve in curves for x in curve["x"]]))


def _choices(system: System) -> Iterator[tuple[str, float, float]]:
    for run in (run for folds in system.runs.values() for run in folds):
        tried: Sequence[dict[str, Any]] = system.parent.read_json("choices.json", run) or []
        for choice in tried if len(tried) > 1 else []:
            for key, value in choice["settings"].items():
                if _is_number(value):
                    yield key, value, choice["dev"][system.select]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)
