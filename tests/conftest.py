import json
import os
import shutil
import sqlite3
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from sqlalchemy import Engine, event

from turnlab.cli.main import main
from turnlab.tracking.store import Store

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# As in a job. Threads that spin on busy cores make tiny models many times slower.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ["TURNLAB_LABEL_ENCODER"] = "none"  # Or the page's drafts would change as it arrives.
REAL_DATA = os.environ.get("TURNLAB_DATA") and Path(os.environ["TURNLAB_DATA"]).resolve()


@event.listens_for(Engine, "connect")
def skip_flushing(connection, _):
    """A test's store needn't survive a power cut, and flushing takes an eighth of a small run."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


@pytest.fixture(autouse=True)
def own_folders(tmp_path, tmp_path_factory, monkeypatch):
    """No test sees the user's store, corpora or cache."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNLAB_DATA", str(tmp_path / "data"))
    for name in ("MLFLOW_TRACKING_URI", "TURNLAB_STUDIES", "TURNLAB_LLM_KEY"):
        monkeypatch.delenv(name, raising=False)
    caches = "corpora.cache", "corpora.fetching", "speech.cache", "inference.language_model.cache"
    for module in caches:
        monkeypatch.setattr(f"turnlab.{module}.user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.getbasetemp() / "state"))


@pytest.fixture
def real_corpus(monkeypatch):
    def require(name):
        if not REAL_DATA or not (REAL_DATA / name).is_dir():
            pytest.skip(f"TURNLAB_DATA has no {name}")
        monkeypatch.setenv("TURNLAB_DATA", str(REAL_DATA))

    return require


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    store = Store.locate(str(tmp_path_factory.mktemp("template")))
    store.experiment("unused")
    return store.database


@pytest.fixture
def store(empty_database, own_folders):
    """The default store, copied from a template because creating the schema takes seconds."""
    store = Store.locate()
    store.database.parent.mkdir()
    shutil.copy(empty_database, store.database)
    return store


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)

    @property
    def partial_json(self):
        return json.loads(self.out)

    @property
    def refusal(self):
        """The one message of a command that ended on a user's mistake."""
        assert (self.status, self.out) == (2, "")
        assert "Traceback" not in self.err
        message = self.err.splitlines()[-1]
        assert message.startswith("error: ")
        return message


@pytest.fixture
def turnlab(capsys):
    def run(*words):
        return Finished(main([str(word) for word in words]), *capsys.readouterr())

    return run


@pytest.fixture
def browser():
    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH: apt-get install chromium")

    @contextmanager
    def opened(address, flags=(), script=""):
        """A page, with its errors and the addresses that it asked for. The script runs first."""
        with sync_playwright() as playwright:
            quiet = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
            chromium = playwright.chromium.launch(executable_path=program, args=[*quiet, *flags])
            page = chromium.new_page(viewport={"width": 1280, "height": 768})
            page.set_default_timeout(60_000)
            errors, asked = [], []
            page.on("console", lambda line: line.type == "error" and errors.append(line.text))
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.on("request", lambda request: asked.append(request.url))
            page.add_init_script(script)
            page.goto(address)
            yield page, errors, asked
            chromium.close()

    return opened
