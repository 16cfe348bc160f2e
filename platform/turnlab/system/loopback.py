"""Keeps turnlab's servers on loopback, unless they are told otherwise, and runs them."""

import gc
import mimetypes
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from turnlab.errors import UserError

if TYPE_CHECKING:
    from starlette.types import ASGIApp

HOST = "127.0.0.1"


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach it. A name isn't looked up, as its address can change."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@lru_cache(maxsize=16)
def is_own_host(header: str) -> bool:
    """Whether a Host header names this machine, which it doesn't under DNS rebinding."""
    try:
        return "@" not in header and is_loopback(urlsplit(f"//{header}").hostname or "")
    except ValueError:
        return False


def require_free(port: int, host: str = HOST) -> None:
    """Raise a user error unless a server can listen there."""
    if not _can_listen(host, 0):
        raise UserError(f"--host {host} is not an address of this machine")
    if port == 0 or not _can_listen(host, port):
        raise UserError(f"port {port} is taken or not allowed. Name another with --port.")


def first_free(ports: Sequence[int]) -> int:
    """Return the first of these ports on which a server can listen, or else the first."""
    return next((port for port in ports if _can_listen(HOST, port)), ports[0])


def base_url(host: str, port: int) -> str:
    """Return the address at which this machine reaches a server of its own."""
    host = {"0.0.0.0": HOST, "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _set_web_types() -> None:
    """Set the media types of a page's files, as Windows' registry may call scripts text/plain."""
    types = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
    for ending, media_type in (types | {".svg": "image/svg+xml"}).items():
        mimetypes.add_type(media_type, ending)


def run_server(app: "ASGIApp", host: str, port: int, on_ready: Callable[[], None]) -> None:
    """Answer requests until Ctrl-C or SIGTERM. `on_ready` is called once the server answers."""
    import uvicorn

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            await super().startup(sockets)
            on_ready()

    _set_web_types()
    config = uvicorn.Config(
        app,
        host,
        port,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        lifespan="off",
        ws="none",
    )
    # Waiting requests hold many objects, which Python's collector would scan again and again.
    usual = gc.get_threshold()
    gc.freeze()
    gc.set_threshold(20_000)
    try:
        with suppress(KeyboardInterrupt):
            Server(config).run()
    finally:
        gc.set_threshold(*usual)
        gc.unfreeze()


def _can_listen(host: str, port: int) -> bool:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except (OSError, OverflowError, TypeError):
        return False
    return True
