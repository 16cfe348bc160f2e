"""What a registered version keeps apart from its run, so that it outlives the run."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import LoggedModel, Run

TEST_TAG = "tested_on"
"""`audit`, or `none` for a run that had only picked rows. Other runs lack it."""
_TAGS = ("recipe", "tasks", "corpus", "code.", "signature.", "training_text", TEST_TAG)
_PARAMETERS = ("select", "data.levels", "data.given_segments")


def log_model(client: "MlflowClient", run: "Run", pyfunc_folder: Path) -> "LoggedModel":
    """Store a run's model as a logged model, which `mlflow gc` spares while a version uses it."""
    model = client.create_logged_model(
        run.info.experiment_id, "model", run.info.run_id, params=run.data.params
    )
    client.log_model_artifacts(model.model_id, str(pyfunc_folder))
    return client.finalize_logged_model(model.model_id, "READY")


def link_model(client: "MlflowClient", run: "Run", model_id: str) -> None:
    """Make a logged model its run's output, and give it the run's scores."""
    from mlflow.entities import LoggedModelOutput, Metric

    # Each is the run's own last point again, so the run's curves gain nothing.
    scores = [
        Metric(point.key, point.value, point.timestamp, point.step, model_id=model_id)
        for point in run.data._metric_objs
        if point.key.startswith(("dev", "test"))
    ]
    client.log_batch(run.info.run_id, metrics=scores)
    client.log_outputs(run.info.run_id, [LoggedModelOutput(model_id, step=0)])


def version_tags(run: "Run") -> dict[str, str]:
    """All that `turnlab promote` must know of a version's training."""
    tags = {key: value for key, value in run.data.tags.items() if key.startswith(_TAGS)}
    tags |= {key: run.data.params[key] for key in _PARAMETERS if key in run.data.params}
    return tags | {"experiment_id": run.info.experiment_id}
