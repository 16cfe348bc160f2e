"""The names of runs, which say the recipe and what was changed, and of their experiment."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from mlflow.exceptions import MlflowException

from turnlab.corpora import NAMED, Corpus
from turnlab.text.fingerprints import fingerprint
from turnlab.tracking.provenance import is_secret
from turnlab.tracking.registry import versions_of
from turnlab.tracking.store import Store
from turnlab.training.plan import rounded

_LONGEST_VALUE, _LONGEST_SETTINGS = 30, 100
_UNNAMED = {
    # They say how a file is read or where a fit runs, and not what is learned.
    *(f"data.{key}" for key in ("corpus", "encoding", "columns", "roles", "format")),
    *(f"data.{key}" for key in ("codebook", "blanks", "takes", "layout")),
    *(f"trainer.{key}" for key in ("accelerator", "devices", "strategy", "num_nodes")),
    *(f"trainer.{key}" for key in ("logger", "enable_progress_bar")),
}


def with_settings(name: str, settings: Mapping[str, Any]) -> str:
    """Return a name such as `hmm states=3 weight=1.45`. What doesn't fit is counted and hashed."""
    words = [
        f"{_label(key)}={_value(value)}"
        for key, value in settings.items()
        if key not in _UNNAMED and not is_secret(key)
    ]
    shown = list(words)
    while len(" ".join(shown)) > _LONGEST_SETTINGS:
        shown.pop()
    if rest := words[len(shown) :]:
        shown.append(f"+{len(rest)} more #{fingerprint(rest)[:4]}")
    return " ".join([name[:100], *shown])


def experiment_name(store: Store, corpus: Corpus, register: str | None) -> str:
    """Return the corpus's title, except that a project's later rounds join its earlier ones.

    Each round of labelling is another file, but all register the same name.
    """
    if register is None or corpus.public:
        return corpus.title
    for version in versions_of(store, register):
        with suppress(MlflowException, KeyError):  # Removed for good, or not made by turnlab.
            experiment = store.client.get_experiment(version.tags["experiment_id"])
            is_benchmark = experiment.name.partition(" (")[0] in NAMED
            if experiment.lifecycle_stage == "active" and not is_benchmark:
                return str(experiment.name)
    return corpus.title


def _label(key: str) -> str:
    stage = "first_stage." if key.startswith("first_stage.") else ""
    return stage + key.rpartition(".")[2].replace("class_path", "model")


def _value(value: Any) -> str:
    if isinstance(value, list) and not any(isinstance(item, dict) for item in value):
        text = ",".join(map(_value, value)) or "[]"
    elif isinstance(value, list | dict):  # It may hold a secret.
        return f"#{fingerprint(repr(value))[:4]}"
    elif isinstance(value, str):
        with suppress(ValueError):  # The command line gives numbers as text.
            return value if value.lstrip("-").isdigit() else _value(float(value))
        if value.startswith("runs:/"):  # The report shows as much of a run's id.
            return value.removeprefix("runs:/")[:8]
        # Of a class, a file or an address, the last part. An address may begin with a login.
        is_class = value.rpartition(".")[2][:1].isupper() and "/" not in value
        text = value.rpartition(".")[2] if is_class else PurePath(value).name
        text = text.rpartition("@")[2].partition("?")[0]
    else:
        text = json.dumps(rounded(value), default=str).removesuffix(".0")
    if len(text) > _LONGEST_VALUE:
        return f"{text[: _LONGEST_VALUE - 6]}…#{fingerprint(text)[:4]}"
    return text
