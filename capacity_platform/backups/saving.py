"""Copies one snapshot of every table into a new file. It holds up no decision and no edit."""

from datetime import UTC
from importlib.metadata import version
from io import BufferedWriter
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import msgspec
import psycopg
from django.db import transaction
from psycopg import sql

from apps.admission.storage import partitions
from apps.audit import progress
from capacity_platform.backups import archive, tables
from capacity_platform.errors import SetupError

_ROWS_AT_ONCE = 200
_ROWS = """
SELECT coalesce(sum(greatest(reltuples, 0)), 0)::bigint FROM pg_class
WHERE relkind = 'r' AND coalesce(pg_partition_root(oid), oid) = %(table)s::regclass
"""


def save(path: Path) -> archive.Manifest:
    migrations = tables.applied_migrations()
    if not migrations:
        raise SetupError("There is nothing here to back up. Check CAPACITY_DATA_DIR or DATABASE_URL.")
    columns = tables.columns_after(migrations, "This database")
    with archive.writing(path) as file, transaction.atomic(), tables.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
        # Before the snapshot is taken: tables that a restore made after it would look empty.
        cursor.execute(sql.SQL("LOCK {} IN ACCESS SHARE MODE").format(tables.listed(columns)))
        [(now,)] = cursor.execute("SELECT clock_timestamp()").fetchall()
        if tables.applied_migrations() != migrations:
            raise SetupError("The database is being migrated. Try again when that has ended.")
        manifest = archive.Manifest(
            version("capacity-platform"),
            now.astimezone(UTC),
            migrations,
            {name: _copy(cursor, name, columns[name], file) for name in sorted(columns)},
            {name: last for name, last in tables.sequences(cursor, columns).items() if last is not None},
            {each.name: [*spans] for each in partitions.ALL if (spans := each.spans())},
        )
        file.writestr(archive.MANIFEST, msgspec.json.format(msgspec.json.encode(manifest)))
    return manifest


def _copy(cursor: psycopg.Cursor[Any], table: str, columns: list[str], file: ZipFile) -> archive.Table:
    query = sql.SQL("SELECT {} FROM {}").format(tables.listed(columns), sql.Identifier(table))
    statement = sql.SQL("COPY ({}) TO STDOUT").format(query)
    member: Any = file.open(archive.member(table), "w", force_zip64=True)
    progress.begin(f"Saving {table}", cursor.execute(_ROWS, {"table": table}).fetchall()[0][0])
    with BufferedWriter(member, 2**20) as buffered, cursor.copy(statement) as copy:
        rows = iter(copy)
        while part := list(islice(rows, _ROWS_AT_ONCE)):
            buffered.writelines(part)
            progress.advance(len(part))
    return archive.Table(columns, cursor.rowcount)
