"""`turnlab ui`: open the MLflow UI on the store, or Optuna's dashboard on the studies."""

from argparse import Namespace

from turnlab.cli import arguments
from turnlab.cli.arguments import Commands, Parser


def add_command(commands: "Commands[Parser]") -> None:
    """Add `turnlab ui` to the command line."""
    parser = commands.add_parser("ui", help="browse runs in the MLflow UI, or studies in Optuna's")
    parser.add_argument("--studies", action="store_true", help="open optuna-dashboard instead")
    parser.add_argument(
        "--port", type=int, help="on 127.0.0.1 (default: 5000, or 8080 for studies)"
    )
    arguments.add_store(parser)
    arguments.add_storage(parser)
    parser.set_defaults(execute=execute)


def execute(options: Namespace) -> None:
    """Serve the MLflow UI or Optuna's dashboard until it is stopped."""
    from turnlab.tracking.store import Store
    from turnlab.tracking.study_storage import StudyStorage
    from turnlab_dashboards import mlflow_ui, optuna_ui

    store = Store.locate(options.store)
    if options.studies or options.storage:
        optuna_ui.serve(StudyStorage.locate(options.storage, store), options.port or 8080)
    else:
        mlflow_ui.serve(store, options.port or 5000)
