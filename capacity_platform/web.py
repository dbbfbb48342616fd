"""One web process, serving on a socket that it inherits: `python -m capacity_platform.web DESCRIPTOR`."""

import gc
import os
import socket
import sys

import uvicorn
from django.conf import settings


class Server(uvicorn.Server):
    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # What was imported lives for ever; without this, each full collection pauses to walk through it.
        gc.collect()
        gc.freeze()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        from capacity_platform.asgi import release_waiters

        release_waiters()
        await super().shutdown(sockets)


def serve(descriptor: int) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
    config = uvicorn.Config(
        "capacity_platform.asgi:application",
        loop="uvloop",
        http="httptools",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=bool(settings.TRUSTED_PROXIES),
        forwarded_allow_ips=settings.TRUSTED_PROXIES,
        timeout_keep_alive=75,  # longer than clients and proxies keep an idle connection, so they close first
        timeout_graceful_shutdown=2,
    )
    Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    serve(int(sys.argv[1]))
