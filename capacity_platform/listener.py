"""The port that web processes share. Its holder keeps it open, so calls wait out a process's restart."""

import socket
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException

from capacity_platform.errors import SetupError


def bind(host: str, port: int) -> socket.socket:
    """Bound but not listening: callers are refused until a web process is ready."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except (OSError, TypeError) as error:
        listener.close()
        raise SetupError(f"Cannot listen on {host} port {port}: {error}. See --host and --port.") from None
    return listener


def is_listening(listener: socket.socket) -> bool:
    with socket.socket(listener.family) as probe:
        probe.settimeout(1)
        return probe.connect_ex(listener.getsockname()) == 0


def is_ready(listener: socket.socket) -> bool:
    host, port = listener.getsockname()[:2]
    with closing(HTTPConnection(host, port, timeout=5)) as probe, suppress(OSError, HTTPException):
        probe.request("GET", "/readyz")
        return probe.getresponse().status == HTTPStatus.OK
    return False


def url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
