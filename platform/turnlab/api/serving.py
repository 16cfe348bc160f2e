"""Serves a model over HTTP."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from turnlab.api.arguments import PathLike
from turnlab.api.prediction import load
from turnlab.assistant.database import Search
from turnlab.codebook import Codebook
from turnlab.errors import UserError
from turnlab.formats.reading import DEFAULT_ENCODING
from turnlab.serving.guard import read_token
from turnlab.serving.server import make_app
from turnlab.system.loopback import HOST, base_url, is_loopback, require_free, run_server
from turnlab.tasks import Task
from turnlab.tracking.model_address import pin, version_name
from turnlab.tracking.store import Store


def serve(
    model: PathLike,
    *,
    host: str = HOST,
    port: int = 5001,
    token_file: PathLike | None = None,
    store: PathLike | None = None,
    trust_code: bool = False,
    device: str | None = None,
    database: PathLike | Search | None = None,
    encoding: str = DEFAULT_ENCODING,
    codebook: PathLike | Codebook | None = None,
    llm_url: str | None = None,
    llm_options: Mapping[str, Any] | None = None,
    send_text: bool = False,
    announce: Callable[[str], None] = print,
) -> None:
    """Answer HTTP requests with a model until Ctrl-C (docs/serving.md).

    `announce` is called with a message that holds the server's address, once it is ready.
    """
    token = read_token(host, Path(token_file) if token_file else None)
    require_free(port, host)
    pinned = pin(named := os.fspath(model), Store.locate(store))
    ready = load(
        pinned,
        store,
        trust_code=trust_code,
        device=device,
        database=database,
        encoding=encoding,
        codebook=codebook,
        llm_url=llm_url,
        llm_options=llm_options,
        send_text=send_text,
    )
    if (workload := ready.workload([])) and workload.needs_consent:
        raise UserError(
            f"the text of every request would go to {workload.address}. To let it leave this "
            "machine, name that address with --llm-url, and add --send-text."
        )
    version = version_name(pinned)

    url, headers = base_url(host, port), "-H 'Content-Type: application/json'"
    headers += ' -H "Authorization: Bearer $TURNLAB_TOKEN"' if token else ""
    named = version if version == named else f"{named}, which is {version},"
    body = """-d '{"text": "Hello. Can you help?"}'"""
    examples = [f"  curl {url}/predict {headers} {body}"]
    if Task.RESPONSE in ready.tasks:
        examples = [
            f"  curl -X POST {url}/sessions {headers}",
            "That starts a call. To send a turn, replace ID with the session in its answer:",
            f"  curl {url}/sessions/ID {headers} {body}",
        ]
    lines = [
        f"Serving {named} on {host}, port {port}. Ctrl-C stops it. Try:",
        *examples,
        f"{url}/openapi.json describes the API.",
    ]
    if not is_loopback(host):
        lines.append("The token and the transcripts travel unencrypted. Put a TLS proxy in front.")
    run_server(make_app(ready, version, token), host, port, lambda: announce("\n".join(lines)))
