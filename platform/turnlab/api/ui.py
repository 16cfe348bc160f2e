"""Serves MLflow's UI on a store, and Optuna's dashboard on its studies."""

from collections.abc import Callable

from turnlab.api.arguments import PathLike
from turnlab.serving.page_guard import PageGuard
from turnlab.system.loopback import HOST, require_free, run_server
from turnlab.tracking.links import RUNS_PAGE, RUNS_PORT, STUDIES_PAGE, STUDIES_PORT, experiment_page
from turnlab.tracking.store import Store
from turnlab.tracking.study_storage import StudyStorage
from turnlab_dashboards import optuna_ui


def ui(
    *,
    studies: bool = False,
    port: int | None = None,
    store: PathLike | None = None,
    storage: str | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve MLflow's UI and Optuna's dashboard until Ctrl-C.

    With `studies` or a `storage`, the printed link opens the dashboard.

    `announce` is called with a message that holds the links, once the server is ready.
    """
    runs, on_studies = Store.locate(store), studies or bool(storage)
    trials = StudyStorage.locate(storage, runs)
    port = port or (STUDIES_PORT if on_studies else RUNS_PORT)
    if not on_studies and runs.is_server:
        announce(f"The store is a server with a UI of its own: {runs}")
        return
    if on_studies and not (runs.is_local and runs.database.is_file() and trials.exists):
        optuna_ui.serve(trials, port)
        return
    runs.require()
    require_free(port)
    if on_studies:
        trials.open()

    from turnlab.tracking.ui import make_app  # MLflow's server takes long to import.

    pages = PageGuard(make_app(runs, trials, on_studies), port, str(runs))
    lines = [f"Serving {trials if on_studies else runs} at {pages.link()}"]
    for experiment in runs.client.search_experiments():
        if experiment.name != "Default":
            page = experiment_page(experiment.experiment_id)
            lines.append(
                f"  {experiment.name}: {pages.link(RUNS_PAGE if on_studies else '/', page)}"
            )
    if trials.exists:
        lines.append(f"  The studies: {pages.link(STUDIES_PAGE)}")
    run_server(pages, HOST, port, lambda: announce("\n".join([*lines, "Ctrl-C stops it."])))
