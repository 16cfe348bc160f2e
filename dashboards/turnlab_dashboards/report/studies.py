"""A study's trials: their table, their history, and the score against each setting."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import accumulate
from typing import Any

import yaml

from turnlab.metrics.metric import Score
from turnlab.metrics.scorer import describe
from turnlab.tasks import SHIPPED
from turnlab.tracking.runs import read_artifact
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
from turnlab_dashboards.report.systems import Parent
from turnlab_dashboards.report.tables import Cell, Column, Table, score_cell, text_cell
from turnlab_dashboards.report.wording import explained, figure, metric_name, rounded

_STATES = {"complete": "complete", "pruned": "pruned", "fail": "failed"}

_Trial = dict[str, Any]
"""A trial's number, state, value and params."""


@dataclass(frozen=True)
class Study:
    """What a study's run holds in `study.json`."""

    parent: Parent
    objective: str
    trials: list[_Trial]
    best: _Trial
    importances: dict[str, float]
    score: Score

    @property
    def objective_name(self) -> str:
        return metric_name(self.objective, self.score)

    @property
    def settings(self) -> list[str]:
        return list(dict.fromkeys(key for trial in self.trials for key in trial["params"]))

    def scored(self, state: str) -> list[_Trial]:
        """Return the trials that ended in this state with a score."""
        return [t for t in self.trials if t["state"] == state and t["value"] is not None]


def read_study(parent: Parent) -> Study | None:
    """Read a run's study, or return None if it is no study."""
    if not (stored := parent.read_json("study.json")):
        return None
    best = next(trial for trial in stored["trials"] if trial["number"] == stored["best"])
    importances = stored.get("fanova_importances") or {}
    # The studies of earlier releases don't describe their score.
    described, objective = stored.get("score"), stored["objective"]
    score = Score(**described) if described else describe(objective, SHIPPED)
    return Study(parent, objective, stored["trials"], best, importances, score)


def trial_table(study: Study) -> Table:
    """Make the table of a study's trials, the best first."""
    settings = study.settings
    columns = [
        Column("trial"),
        Column(
            "state", "A pruned trial was stopped early, with the score it had then.", is_text=True
        ),
        Column(study.objective_name, study.score.explanation),
        *(Column(_short(key), csv_names=(key,)) for key in settings),
    ]
    ranked = sorted(
        study.trials,
        key=lambda t: (list(_STATES).index(t["state"]), study.score.as_loss(t["value"] or 0)),
    )
    rows = [
        [
            Cell(str(trial["number"]), (trial["number"],)),
            text_cell(_STATES[trial["state"]]),
            score_cell(study.score, trial["value"]),
            *(_setting_cell(trial["params"], key) for key in settings),
        ]
        for trial in ranked
    ]
    caption = f"{len(rows)} trials, scored on dev. The best is trial {study.best['number']}."
    return Table(f"Trials of {study.parent.title}", columns, rows, caption)


def study_charts(study: Study) -> Iterator[Chart]:
    """Yield a study's history, the settings' importances, and a chart for each setting."""
    yield _history(study)
    if study.importances:
        yield _importances(study)
    stored = read_artifact(study.parent.store, study.parent.run, "study.yaml")
    space = yaml.safe_load(stored or "{}").get("space", {})
    log_keys = [key for key, span in space.items() if isinstance(span, dict) and span.get("log")]
    for key in study.settings:
        yield _slice(study, key, is_log=any(fnmatchcase(key, pattern) for pattern in log_keys))


def _history(study: Study) -> Chart:
    complete, pruned = (
        _dots(state, trials := study.scored(state), [trial["number"] for trial in trials])
        for state in ("complete", "pruned")
    )
    so_far = accumulate(complete["y"], max if study.score.higher_is_better else min)
    best = series(1, "best so far", complete["x"], list(so_far), "lines")
    best["line"]["shape"] = "hv"
    note = (
        f"The best has {figure(study.score, study.best['value'])}, with "
        f"{', '.join(_settings(study.best))}. {explained(study.score)}"
    )
    layout = axes(
        "trial",
        study.objective_name,
        xaxis=whole_ticks(complete["x"]),
        yaxis=score_axis(study.score, [complete, pruned]),
    )
    return Chart("Study history", note, [complete, pruned, best | {"hoverinfo": "skip"}], layout)


def _importances(study: Study) -> Chart:
    bars = {"type": "bar", "orientation": "h", "marker": {"color": COLOURS[0]}}
    shares = study.importances
    points = {"x": list(shares.values()), "y": [plain(_short(key)) for key in shares]}
    layout = axes("share of the variance", "", yaxis={"autorange": "reversed"})
    note = (
        f"How much of the variance of {study.objective_name} each setting explains, "
        f"by fANOVA over the {len(study.scored('complete'))} complete trials."
    )
    return Chart("Importance (fANOVA)", note, [bars | points], layout | {"showlegend": False})


def _slice(study: Study, key: str, is_log: bool) -> Chart:
    values = [trial["params"][key] for trial in study.trials if key in trial["params"]]
    is_numeric = all(type(value) in (int, float) for value in values)
    traces = []
    groups = {state: study.scored(state) for state in ("pruned", "complete")}
    for name, group in (groups | {"best": [study.best]}).items():
        trials = [trial for trial in group if key in trial["params"]]
        chosen = [trial["params"][key] for trial in trials]
        traces.append(
            _dots(name, trials, chosen if is_numeric else [plain(_typed(v)) for v in chosen])
        )
    axis: dict[str, Any] = {"type": "category"}
    if is_numeric:
        axis = {"type": "log", "minorloglabels": "complete"} if is_log else whole_ticks(values)
    objective = study.objective_name
    layout = axes(_short(key), objective, xaxis=axis, yaxis=score_axis(study.score, traces))
    layout["height"] = 260
    note = "Each dot is a trial. The other settings vary too."
    return Chart(f"{objective} against {_short(key)}", note, traces, layout)


def _dots(name: str, trials: list[_Trial], x: list[Any]) -> Trace:
    dots = series(int(name == "best"), name, x, [trial["value"] for trial in trials], "markers")
    if name == "pruned":
        dots["marker"] |= {"color": GREY, "symbol": "x"}
    lines = ([f"trial {trial['number']}", *_settings(trial)] for trial in trials)
    return dots | {"text": ["<br>".join(map(plain, hover)) for hover in lines]}


def _setting_cell(params: dict[str, Any], key: str) -> Cell:
    if key not in params:
        return Cell()
    text = _typed(value := params[key])
    return Cell(text, (value if type(value) in (int, float) else text,))


def _settings(trial: _Trial) -> list[str]:
    return [f"{_short(key)} {_typed(value)}" for key, value in trial["params"].items()]


def _typed(value: object) -> str:
    """Return a setting's value as it is typed on the command line, but rounded."""
    return value if isinstance(value, str) else rounded(json.dumps(value, ensure_ascii=False))


def _short(key: str) -> str:
    return key.removeprefix("model.")
