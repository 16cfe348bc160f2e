"""The `turn-embeddings` study on sim-m, with and without pruning."""

from tempfile import TemporaryDirectory

import optuna

from measuring import report
from turnlab.executors.choice import Placement
from turnlab.experiments.runner import run_recipe
from turnlab.experiments.setting import Request
from turnlab.studies.storage import StudyStorage
from turnlab.studies.study_file import load_study
from turnlab.studies.tuner import Found, search
from turnlab.tracking.store import Store


def searched(request: Request, pruning: bool) -> tuple[Found, int]:
    """What the study found, and in how many epochs."""
    settings = {"data.corpus": "sim-m", "pruning": pruning, "name": f"pruning-{pruning}"}
    storage = StudyStorage.locate(None, request.store)
    found = search(*load_study("turn-embeddings", settings), request, storage)
    trials = optuna.load_study(study_name=found.name, storage=storage.open()).trials
    return found, sum(len(trial.intermediate_values) for trial in trials)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        alone = Request(Store.locate(folder), Placement())  # One worker draws the same trials.
        (pruned, few), (whole, many) = searched(alone, True), searched(alone, False)
        figure = f"{1 - few / many:.0%}, {few} against {many}"
        report("Epochs that pruning saves in 20 trials", figure, "40%", few <= 0.6 * many)
        seeds = run_recipe(whole.recipe.with_settings({"seeds": [0, 1, 2, 3, 4]}), alone)
        noise, gap = seeds.summary.metrics["dev/cver_std"], pruned.best_value - whole.best_value
        figure = f"{pruned.best_value:.2f} against {whole.best_value:.2f} without"
        target = f"within the standard deviation of 5 seeds, {noise:.2f}"
        report("The best dev/cver with pruning", figure, target, gap <= noise)
