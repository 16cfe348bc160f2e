"""The `turn-embeddings` study on sim-m, with and without pruning."""

from tempfile import TemporaryDirectory

import optuna

from measuring import report
from turnlab.experiments.context import RunOptions
from turnlab.experiments.runner import run_recipe
from turnlab.studies.study_file import load_study
from turnlab.studies.tuner import StudyResult, search
from turnlab.tracking.store import Store
from turnlab.tracking.study_storage import StudyStorage


def searched(options: RunOptions, pruning: bool) -> tuple[StudyResult, int]:
    """What the study found, and in how many epochs."""
    settings = {"data.corpus": "sim-m", "pruning": pruning, "name": f"pruning-{pruning}"}
    storage = StudyStorage.locate(None, options.store)
    found = search(*load_study("turn-embeddings", settings), options, storage)
    trials = optuna.load_study(study_name=found.name, storage=storage.open()).trials
    return found, sum(len(trial.intermediate_values) for trial in trials)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        alone = RunOptions(Store.locate(folder))  # One worker draws the same trials.
        (pruned, few), (whole, many) = searched(alone, True), searched(alone, False)
        figure = f"{1 - few / many:.0%}, {few} against {many}"
        report("Epochs that pruning saves in 20 trials", figure, "40%", few <= 0.6 * many)
        seeds = run_recipe(whole.recipe.with_settings({"seeds": [0, 1, 2, 3, 4]}), alone)
        noise, gap = seeds.metrics["dev/cver_std"], pruned.best_value - whole.best_value
        figure = f"{pruned.best_value:.2f} against {whole.best_value:.2f} without"
        target = f"within the standard deviation of 5 seeds, {noise:.2f}"
        report("The best dev/cver with pruning", figure, target, gap <= noise)
