"""Addresses of pages in MLflow's UI and Optuna's dashboard, for the links between them.

`turnlab ui` serves both on one port, so a link needs no host, unless the store is a server.
"""

from urllib.parse import quote

from turnlab.system.loopback import HOST
from turnlab.tracking.store import Store

RUNS_PAGE, STUDIES_PAGE = "/mlflow", "/dashboard"
RUNS_PORT, STUDIES_PORT = 5000, 8080


def experiment_page(experiment_id: str) -> str:
    """Return the link, as it is written on any page of MLflow's UI."""
    return f"#/experiments/{experiment_id}/runs"


def run_page(experiment_id: str, run_id: str) -> str:
    """Return the link, as it is written on any page of MLflow's UI."""
    return f"{experiment_page(experiment_id)}/{run_id}"


def version_page(name: str, version: str) -> str:
    """Return the link, as it is written on any page of MLflow's UI."""
    return f"#/models/{quote(name)}/versions/{version}"


def run_page_from_optuna(store: Store, experiment_id: str, run_id: str) -> str:
    home = f"{str(store).rstrip('/')}/" if store.is_server else RUNS_PAGE
    return home + run_page(experiment_id, run_id)


def study_page(store: Store, study_id: int, trial_number: int | None = None) -> str:
    """Return the link from MLflow's UI to a study in Optuna's dashboard, or to a trial."""
    host = f"http://{HOST}:{STUDIES_PORT}" if store.is_server else ""
    trial = "" if trial_number is None else f"/trials?numbers={trial_number}"
    return f"{host}{STUDIES_PAGE}/studies/{study_id}{trial}"
