"""The registered models, with their aliases and scores."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from mlflow.utils.file_utils import local_file_uri_to_path

from turnlab.errors import unknown
from turnlab.tracking.registry import run_of
from turnlab.tracking.runs import all_pages
from turnlab.tracking.store import Store


@dataclass(frozen=True)
class Listed:
    """One registered version of a model, as `turnlab models` shows it."""

    name: str
    version: int
    aliases: list[str]
    registered: str
    recipe: str
    corpus: str
    select: str
    metrics: dict[str, float]
    """The scores of the run that trained it. With folds, that run has dev scores only."""
    signatures: dict[str, str]
    promotion: dict[str, str]
    files_missing: bool
    """Whether its files are gone. This is checked in a local store only."""


def list_versions(store: Store, name: str | None) -> list[Listed]:
    """List the versions of one model or of all, sorted by name and version."""
    store.require()
    client = store.client
    aliases = {model.name: model.aliases for model in all_pages(client.search_registered_models)}
    if name is not None and name not in aliases:
        raise unknown("model", name, aliases)
    listed = []
    for version in all_pages(partial(client.search_model_versions, max_results=1000)):
        if name not in (None, version.name):
            continue
        number = int(version.version)
        run = stored.data if (stored := run_of(store, version)) else None
        metrics, params, tags = (run.metrics, run.params, run.tags) if run else ({}, {}, {})
        listed.append(
            Listed(
                name=version.name,
                version=number,
                aliases=sorted(k for k, v in aliases[version.name].items() if int(v) == number),
                registered=f"{datetime.fromtimestamp(version.creation_timestamp / 1000, UTC):%F}",
                recipe=version.tags.get("recipe", ""),
                corpus=version.tags.get("corpus", ""),
                select=(params | version.tags).get("select", "").removeprefix("dev/"),
                metrics={k: v for k, v in metrics.items() if k.startswith(("dev", "test"))},
                signatures=_section(tags | version.tags, "signature."),
                promotion=_section(version.tags, "promotion."),
                files_missing=_lacks_files(version.source or ""),
            )
        )
    return sorted(listed, key=lambda entry: (entry.name, entry.version))


def _lacks_files(source: str) -> bool:
    return source.startswith("file:") and not Path(local_file_uri_to_path(source)).is_dir()


def _section(tags: dict[str, str], prefix: str) -> dict[str, str]:
    return {
        key.removeprefix(prefix): value for key, value in tags.items() if key.startswith(prefix)
    }
