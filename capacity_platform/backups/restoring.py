"""Makes the tables as they were, fills them and migrates them, all in one transaction."""

import uuid
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import psycopg
from django.core.management import call_command
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from psycopg import sql

from apps.admission.ledger import retention
from apps.admission.models import Head
from apps.admission.storage import partitions
from apps.audit import progress, trail
from apps.tenancy.actor import operator
from capacity_platform import database
from capacity_platform.backups import archive, tables
from capacity_platform.errors import SetupError
from capacity_platform.processes import wait_until

_WAIT_FOR_OTHERS_SECONDS = 30
# Whatever anyone does here leaves a row in one of these.
_SIGNS_OF_USE = {"auth_user", "audit_auditrecord", "admission_record"}


def restore(file: ZipFile, manifest: archive.Manifest, *, replace: bool) -> None:
    columns = tables.columns_after(manifest.migrations, "The backup")
    if columns != {name: table.columns for name, table in manifest.tables.items()}:
        raise SetupError("The backup's tables are not those that its migrations make in this version.")
    with database.migration_lock(), transaction.atomic(), tables.cursor() as cursor:
        applied = tables.applied_migrations()
        names = _take_over(cursor, applied, replace=replace) if applied else []
        if applied != manifest.migrations:
            _make_tables(cursor, manifest.migrations, instead_of=names)
        _fill(cursor, file, manifest)
        call_command("migrate", verbosity=0, interactive=False)
        retention.add_partitions()
        Head.objects.update(epoch=uuid.uuid4())  # so that every running process drops what it remembers
        name = Path(str(file.filename)).name.encode(errors="replace").decode()
        trail.record(operator(), "restore", "backup", name, reason=f"{manifest.made_at:%Y-%m-%dT%H:%M:%SZ}")


def _take_over(cursor: psycopg.Cursor[Any], applied: tables.Migrations, *, replace: bool) -> list[str]:
    """Locks the tables that are there, and gives their names."""
    try:
        names = [*tables.columns_after(applied, "This database"), "django_migrations"]
    except SetupError as error:
        raise SetupError(f"{error} Restore into an empty database, or a new data folder.") from None
    if not replace:
        _require_unused(cursor, names)  # without holding anyone up
    if not wait_until(lambda: _lock(cursor, names), _WAIT_FOR_OTHERS_SECONDS, every=0.3):
        raise SetupError("A long transaction, perhaps a backup, is using the tables. Nothing was changed.")
    if not replace:
        _require_unused(cursor, names)
    return names


def _require_unused(cursor: psycopg.Cursor[Any], names: list[str]) -> None:
    for name in _SIGNS_OF_USE.intersection(names):
        if cursor.execute(sql.SQL("SELECT FROM {} LIMIT 1").format(sql.Identifier(name))).rowcount:
            raise SetupError(
                "This installation already holds data, so nothing was changed. To overwrite all of it, "
                "add --replace; `capacity backup` keeps a copy first."
            )


def _lock(cursor: psycopg.Cursor[Any], names: list[str]) -> bool:
    """Others lock these in any order. Letting go soon, and trying again, gets past a deadlock."""
    head_first = sorted(names, key=lambda name: name != Head._meta.db_table)
    try:
        with cursor.connection.transaction():
            cursor.execute("SET LOCAL lock_timeout = '300ms'")
            cursor.execute(sql.SQL("LOCK {}; SET LOCAL lock_timeout = 0").format(tables.listed(head_first)))
    except (psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected):
        return False
    return True


def _make_tables(cursor: psycopg.Cursor[Any], migrations: tables.Migrations, instead_of: list[str]) -> None:
    if instead_of:
        cursor.execute(sql.SQL("DROP TABLE {}").format(tables.listed(instead_of)))
    executor = MigrationExecutor(connection)
    in_order = executor.migration_plan(executor.loader.graph.leaf_nodes())
    executor.migrate(None, [step for step in in_order if (step[0].app_label, step[0].name) in migrations])


def _fill(cursor: psycopg.Cursor[Any], file: ZipFile, manifest: archive.Manifest) -> None:
    """Our triggers would refuse to remove the rows that migrations made, and would add rows of their own."""
    _for_each_table(cursor, manifest, "ALTER TABLE {} DISABLE TRIGGER USER")
    # A restarted sequence is a new file, so a rollback undoes the `setval` below too.
    cursor.execute(sql.SQL("TRUNCATE {} RESTART IDENTITY").format(tables.listed(manifest.tables)))
    for series in partitions.ALL:  # Only now, since a stray would keep its span from being made.
        partitions.replace(series, map(partitions.Span._make, manifest.partitions.get(series.name, ())))
    for name, table in manifest.tables.items():
        statement = sql.SQL("COPY {} ({}) FROM STDIN").format(
            sql.Identifier(name), tables.listed(table.columns)
        )
        progress.begin(f"Restoring {name}", file.getinfo(archive.member(name)).file_size)
        with file.open(archive.member(name)) as member, cursor.copy(statement) as rows:
            while part := member.read(2**16):
                rows.write(part)
                progress.advance(len(part))
        if cursor.rowcount != table.rows:
            raise SetupError(f"The backup is damaged: {name} has {cursor.rowcount} rows, not {table.rows}.")
    for name in tables.sequences(cursor, manifest.tables).keys() & manifest.sequences.keys():
        cursor.execute("SELECT setval(%s, %s)", [name, manifest.sequences[name]])
    progress.begin("Checking the tables")
    connection.check_constraints()
    _for_each_table(cursor, manifest, "ALTER TABLE {0} ENABLE TRIGGER USER; ANALYZE {0}")


def _for_each_table(cursor: psycopg.Cursor[Any], manifest: archive.Manifest, statement: str) -> None:
    for name in manifest.tables:
        cursor.execute(sql.SQL(statement).format(sql.Identifier(name)))
