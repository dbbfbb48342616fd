"""Which tables are ours, going by the migrations applied. Others in the same database are left alone."""

from collections.abc import Iterable
from importlib.metadata import version
from typing import Any

import psycopg
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from psycopg import sql

from capacity_platform.errors import SetupError

Migrations = tuple[tuple[str, str], ...]

# Whatever the server's own settings: no time limit, and text that reads back as the same value.
_SESSION = """
SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0;
SET LOCAL lock_timeout = 0; SET LOCAL extra_float_digits = 1; SET LOCAL IntervalStyle = postgres
"""


def cursor() -> psycopg.Cursor[Any]:
    """In Django's open transaction."""
    opened: psycopg.Cursor[Any] = connection.connection.cursor()
    return opened.execute(_SESSION)


def applied_migrations() -> Migrations:
    return tuple(sorted(MigrationRecorder(connection).applied_migrations()))


def columns_after(migrations: Migrations, whose: str) -> dict[str, list[str]]:
    """Each table's columns, once those migrations have run."""
    loader, nodes = MigrationLoader(None), list(migrations)
    if unknown := [".".join(each) for each in nodes if each not in loader.graph.nodes]:
        raise SetupError(
            f"{whose} is from a later version than this one ({version('capacity-platform')}): "
            f"it has the migration {unknown[0]}."
        )
    models = loader.graph.make_state(nodes, real_apps=loader.unmigrated_apps).apps.get_models(True)
    return {
        model._meta.db_table: sorted(
            str(field.column) for field in model._meta.local_concrete_fields if not field.generated
        )
        for model in models
        if model._meta.managed and not model._meta.proxy
    }


def listed(names: Iterable[str]) -> sql.Composed:
    return sql.SQL(", ").join(map(sql.Identifier, names))


def sequences(cursor: psycopg.Cursor[Any], tables: Iterable[str]) -> dict[str, int | None]:
    """The last value of each sequence that those tables own."""
    query = """
        SELECT relname, pg_sequence_last_value(pg_class.oid)
        FROM pg_class JOIN pg_depend ON objid = pg_class.oid
        WHERE relkind = 'S' AND classid = 'pg_class'::regclass AND refobjid = ANY(%s::regclass[])
    """
    return dict(cursor.execute(query, [list(tables)]).fetchall())
