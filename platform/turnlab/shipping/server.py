"""MLflow's scoring server for one model, on loopback and behind a guard."""

import json
import logging

import uvicorn
from mlflow.models import Model
from mlflow.pyfunc import PyFuncModel, scoring_server
from starlette.middleware.base import RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnlab.loopback import HOST, is_own_host
from turnlab.model import Annotator
from turnlab.tracking.pyfunc import EXAMPLE, SIGNATURE, FramePredictor

MOST_BYTES = 4_000_000
_TYPES = ("application/json", "text/csv")


def serve(annotator: Annotator, address: str, port: int) -> None:
    """Answer requests until Ctrl-C. `address` names the model in the first line printed."""
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    description = Model(
        signature=SIGNATURE, flavors={"python_function": {"loader_module": "turnlab"}}
    )
    app = scoring_server.init(PyFuncModel(description, FramePredictor(annotator)))
    app.middleware("http")(_refuse_unreadable)
    example = json.dumps({"dataframe_records": [{"dialogue": EXAMPLE.to_line()}]})
    print(f"Serving {address}. Ctrl-C stops it. Try:")
    where = f"http://{HOST}:{port}/invocations"
    print(f"  curl {where} -H 'Content-Type: application/json' -d '{example}'", flush=True)
    uvicorn.run(_Guard(app), host=HOST, port=port, log_level="warning", lifespan="off")


class _Guard:
    """MLflow's server reads a body of any size, from any web page."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, body = Request(scope, receive), bytearray()
        try:
            refusal = _check_headers(request) or await _read(request, body)
        except ClientDisconnect:
            return None
        if refusal:
            return await refusal(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


async def _refuse_unreadable(request: Request, answer: RequestResponseEndpoint) -> Response:
    """MLflow catches a model's errors itself, so what escapes it comes from reading the request."""
    try:
        return await answer(request)
    except Exception as error:
        form = '{"dataframe_records": [{"dialogue": "..."}]} or its dataframe_split'
        return _refusal(400, f"the request isn't JSON such as {form}: {str(error)[:200]}")


def _check_headers(request: Request) -> Response | None:
    if not is_own_host(request.headers.get("host", "")):
        return _refusal(403, f"this server answers only as {HOST} or localhost")
    kind = request.headers.get("content-type", "").partition(";")[0].strip()
    if request.method == "POST" and kind not in _TYPES:
        return _refusal(415, f"the Content-Type must be {' or '.join(_TYPES)}")
    return None


async def _read(request: Request, body: bytearray) -> Response | None:
    size = 0
    async for chunk in request.stream():
        # The excess is dropped but still read, or most clients would never see the answer.
        if (size := size + len(chunk)) <= MOST_BYTES:
            body += chunk
        elif size > 100 * MOST_BYTES:
            break
    if size > MOST_BYTES:
        return _refusal(413, f"a request is at most {MOST_BYTES:,} bytes. Send fewer dialogues.")
    return None


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error_code": "BAD_REQUEST", "message": message}, status)
