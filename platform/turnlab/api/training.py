"""Trains recipes and tunes studies."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from turnlab.api.arguments import PathLike, as_source
from turnlab.errors import UserError, WorkFailed
from turnlab.system.progress import ProgressCallback, reporting_to
from turnlab.tracking.store import Store
from turnlab.tracking.study_storage import StudyStorage
from turnlab.training.context import RunOptions
from turnlab.training.recipe import load_recipe
from turnlab.training.runner import Result, run_recipe
from turnlab.training.studies.study_file import load_study

if TYPE_CHECKING:
    from turnlab.training.studies.tuner import Tuned


def train(
    recipe: PathLike,
    corpus: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    register: str | None = None,
    store: PathLike | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> Result:
    """Train and test a shipped recipe or a recipe file, as `turnlab run` does.

    Args:
        recipe: A shipped recipe's name, or a YAML file.
        corpus: A named corpus, a file or a folder. By default, the recipe's own.
        settings: Any keys of the recipe, such as `{"model.states": 3, "seeds": [0, 1]}`.
        register: Keep the best model as the next version of this name.
        store: The store's folder or address.
        progress: Called with a `Progress` after each step of a fit, and after each job.
        options: `workers`, `ray`, `again`, `upload_text`, `upload_code`, `trust_code` or
            `send_text`.
    """
    loaded = load_recipe(os.fspath(recipe), _with_corpus(settings, corpus))
    run_options = _run_options(store, register, options)
    try:
        with reporting_to(progress):
            result = run_recipe(loaded, run_options)
    except WorkFailed as failed:
        _attach_reports(run_options.store, failed.result)
        raise
    _attach_reports(run_options.store, result)
    return result


def tune(
    study: PathLike,
    corpus: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    trials: int | None = None,
    register: str | None = None,
    store: PathLike | None = None,
    storage: str | None = None,
    progress: ProgressCallback | None = None,
    **options: Any,
) -> "Tuned":
    """Search a study's space on dev, then train and test the best, as `turnlab tune` does.

    `settings` takes the keys of the study and of its recipe, and `storage` is Optuna's. The other
    arguments are those of `train`.
    """
    from turnlab.training.studies import tuner  # `train` needn't wait for Optuna.

    overrides = _with_corpus(settings, corpus) | ({} if trials is None else {"trials": trials})
    run_options = _run_options(store, register, options)
    studies = StudyStorage.locate(storage, run_options.store)
    try:
        with reporting_to(progress):
            tuned = tuner.tune(*load_study(os.fspath(study), overrides), run_options, studies)
    except WorkFailed as failed:
        _attach_reports(run_options.store, failed.result)
        raise
    _attach_reports(run_options.store, tuned)
    return tuned


def _attach_reports(store: Store, result: Any) -> None:
    """Give each run that compares variants or trials its report, which MLflow's UI shows."""
    if result is None or not result.reported_runs:
        return
    from turnlab_dashboards.report.page import attach  # Most runs compare nothing.

    for run_ids in result.reported_runs:
        attach(store, run_ids)


def _with_corpus(settings: Mapping[str, Any] | None, corpus: PathLike | None) -> dict[str, Any]:
    if not isinstance(corpus, str | os.PathLike | None):
        raise UserError("training takes a corpus's name or path. turnlab.write saves dialogues.")
    given = dict(settings or {}) | ({} if corpus is None else {"data.corpus": as_source(corpus)})
    return {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}


def _run_options(
    store: PathLike | None, register: str | None, options: dict[str, Any]
) -> RunOptions:
    for name in options.keys() - {field.name for field in fields(RunOptions)}:
        raise UserError(
            f"'{name}' is not an argument of this function. A key of the recipe goes in `settings`."
        )
    return RunOptions(Store.locate(store), register=register, **options)
