"""Stops a stack's clock where a test says. Every process takes the time from the database."""

from datetime import datetime, timedelta

_SHADOW_THE_CLOCK = """
CREATE TABLE stopped_clock AS SELECT now() AS at;
CREATE FUNCTION public.clock_timestamp() RETURNS timestamptz LANGUAGE sql AS 'SELECT at FROM stopped_clock';
ALTER DATABASE {database} SET search_path = public, pg_catalog;
"""
_RECONNECT = """
SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
WHERE datname = current_database() AND pid <> pg_backend_pid()
"""


class StoppedClock:
    """Start it in the future: time never runs backwards."""

    def __init__(self, stack, at="2090-06-15T12:00:00Z"):
        self._stack = stack
        stack.sql(_SHADOW_THE_CLOCK.format(database=stack.database))
        self.set(at)
        stack.sql(_RECONNECT)
        stack.await_ready()

    def set(self, at):
        self.now = datetime.fromisoformat(at) if isinstance(at, str) else at
        self._stack.sql("UPDATE stopped_clock SET at = %s", [self.now])

    def advance(self, **duration):
        self.set(self.now + timedelta(**duration))
