"""Keeps turnlab's servers reachable from this machine only."""

import socket

from turnlab.errors import UserError

HOST = "127.0.0.1"


def require_free(port: int) -> None:
    """Raise a user error unless a server can listen on this port."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise UserError(f"port {port} is taken or not allowed. Name another with --port.") from None


def is_own_host(header: str) -> bool:
    """Whether a Host header names this machine, which it doesn't under DNS rebinding."""
    return header.partition(":")[0] in (HOST, "localhost")
