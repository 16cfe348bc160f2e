"""Opens the page on which one talks to a model."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from turnlab.api.arguments import PathLike
from turnlab.api.prediction import ModelLike, load
from turnlab.assistant.database import Search
from turnlab.formats.reading import DEFAULT_ENCODING
from turnlab.inference.session import Fill
from turnlab.serving.page_guard import PageGuard, in_browser
from turnlab.speech.settings import Settings
from turnlab.system.loopback import HOST, first_free, require_free, run_server
from turnlab_dashboards.chat.server import make_app

_PORTS = range(8720, 8740)


def chat(
    model: ModelLike,
    *,
    database: PathLike | Search | None = None,
    encoding: str = DEFAULT_ENCODING,
    fill: Fill | None = None,
    language: str | None = None,
    port: int | None = None,
    open_browser: bool = False,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    announce: Callable[[str], None] = print,
) -> None:
    """Serve the page of `turnlab chat --browser` until Ctrl-C. For a call in Python, see `session`.

    `language` is the code of the language that is spoken, such as `en`. `announce` is called with a
    message that holds the page's link, once the server is ready.
    """
    require_free(port := first_free(_PORTS) if port is None else port)
    ready = load(
        model, store, trust_code=trust_code, device=device, database=database, encoding=encoding
    )
    title = os.fspath(model) if isinstance(model, str | os.PathLike) else "a model"
    app = make_app(ready, partial(ready.session, fill), title, Settings(language=language))
    page = PageGuard(app, port, f"chat {title}")
    with ExitStack() as stack:

        def on_start() -> None:
            announce(f"Talk to {title} at {page.link()}\nCtrl-C stops it.")
            if open_browser:
                stack.enter_context(in_browser(page.link(), Path.cwd()))

        run_server(page, HOST, port, on_start)
