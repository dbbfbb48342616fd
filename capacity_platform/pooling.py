from typing import Any

import psycopg
from django.db import connections


class PooledConnection(psycopg.Connection[Any]):
    """When the pool's check finds one connection dead, the pool drops the others too.

    It would otherwise try them one by one, with a doubling pause, and time out after PostgreSQL restarts.
    """

    def execute(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().execute(*arguments, **options)
        except psycopg.OperationalError:
            if self.broken:
                connections["default"].pool.drain()  # type: ignore[attr-defined]
            raise
