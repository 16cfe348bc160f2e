"""Keeps the pages of `label`, `chat` and `ui` from other sites and the machine's other users."""

import hmac
import html
import secrets
import sys
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_state_path
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turnlab.errors import UserError
from turnlab.serving.guard import check_access
from turnlab.system.atomic import staged
from turnlab.system.loopback import HOST, base_url
from turnlab.system.privacy import make_private
from turnlab.system.temporary import temporary_folder

_POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'"
)
_NO_TOKEN = "This page needs its token. Open the whole link that turnlab printed in the terminal."
_OTHER_TOKEN = (
    "This address now serves a different study or store. Open the link that turnlab printed in the "
    "terminal, or give the earlier command again."
)


class PageGuard:
    """An ASGI application that lets a request through to `app` only with the link's token.

    The token comes in the address, and from then on in a cookie. Scripts send it as a bearer token.
    It is the same whenever this user serves the same `subject`, such as a work file's path, so that
    an open tab can still save its edits after a restart.
    """

    def __init__(self, app: ASGIApp, port: int, subject: str) -> None:
        self._app, self._url = app, base_url(HOST, port)
        self._token = hmac.new(_user_secret(), ascii(subject).encode(), "sha256").hexdigest()[:40]
        self._cookie = f"turnlab-{port}"  # Browsers share a host's cookies among its ports.

    def link(self, path: str = "/", fragment: str = "") -> str:
        """Return the address of a page, with the token."""
        return f"{self._url}{path}?token={self._token}{fragment}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                cookie = f"{self._cookie}={self._token}; Path=/; HttpOnly; SameSite=Lax"
                MutableHeaders(scope=message).append("Set-Cookie", cookie)
            await send(message)

        request = HTTPConnection(scope)
        try:
            self._check(request)
        except HTTPException as refusal:
            await PlainTextResponse(refusal.detail, refusal.status_code)(scope, receive, send)
        else:
            await self._app(
                scope, receive, send_with_cookie if "token" in request.query_params else send
            )

    def _check(self, request: HTTPConnection) -> None:
        headers = request.headers
        check_access(headers, token=None)
        own = f"http://{headers['host']}"
        # Another site may link to a page, as it can't read what the new tab shows.
        is_link = request.scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("same-origin", "none")
        if headers.get("origin", own) != own or (is_foreign and not is_link):
            raise HTTPException(403, "This server answers only its own page.")
        cookie = request.cookies.get(self._cookie, "")
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = (request.query_params.get("token", ""), cookie, bearer)
        if not any(hmac.compare_digest(token.encode(), self._token.encode()) for token in given):
            raise HTTPException(401, _OTHER_TOKEN if cookie else _NO_TOKEN)


class PrivateHeaders:
    """Middleware that lets the page load nothing from outside, and no cache keep a transcript."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.setdefault("Content-Security-Policy", _POLICY)
                headers.update({"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"})
            await send(message)

        await self._app(scope, receive, send_with_headers)


@contextmanager
def in_browser(link: str, folder: Path) -> Iterator[None]:
    """Open a link in the user's browser, without showing its token to other users.

    On Linux they could read it in the browser's command line, so the browser gets a private file
    that leads on. That file lies below `folder`, as sandboxed browsers have a /tmp of their own.
    """
    if sys.platform in ("win32", "darwin"):
        webbrowser.open(link)
        yield
        return
    with temporary_folder(folder) as private:
        page = private / "open.html"
        page.write_text(
            f'<meta http-equiv="refresh" content="0; url={html.escape(link)}">', "utf-8"
        )
        webbrowser.open(page.as_uri())
        yield


def _user_secret() -> bytes:
    """Return this user's secret, from which all tokens are derived. It is made on first use."""
    file = user_state_path("turnlab", appauthor=False) / "page-secret"
    try:
        if not file.exists():
            with staged(file) as draft:
                draft.write_bytes(secrets.token_bytes())
                make_private(draft)
        secret = file.read_bytes()
    except (OSError, UserError):  # Without a home to write in, a token lasts for one command.
        secret = b""
    return secret or secrets.token_bytes()
