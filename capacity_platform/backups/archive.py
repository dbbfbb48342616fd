"""The file: a ZIP archive of a manifest, and of each table in PostgreSQL's COPY text format."""

import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

import msgspec

from apps.audit import progress
from capacity_platform.errors import SetupError

MANIFEST = "capacity-backup.json"


class Table(msgspec.Struct, frozen=True):
    columns: list[str]
    rows: int


class Manifest(msgspec.Struct, frozen=True, rename="camel"):
    version: str
    made_at: datetime
    migrations: tuple[tuple[str, str], ...]
    tables: dict[str, Table]
    sequences: dict[str, int]
    partitions: dict[str, list[tuple[int, int]]] = {}
    """The spans of each series, in milliseconds since 1970."""

    def __str__(self) -> str:
        rows = sum(table.rows for table in self.tables.values())
        return f"{rows:,} rows in {len(self.tables)} tables, as of {self.made_at:%Y-%m-%d %H:%M:%S} UTC"


def member(table: str) -> str:
    return f"tables/{table}.tsv"


@contextmanager
def writing(path: Path) -> Iterator[ZipFile]:
    """The file appears whole or not at all, and only its owner can read it."""
    _require_absent(path)
    try:
        with (
            tempfile.TemporaryDirectory(prefix=f".{path.name}.", dir=path.parent) as drafts,
            Path(drafts, "draft").open("wb") as draft,
        ):
            os.fchmod(draft.fileno(), 0o600)
            with ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as archive:
                yield archive
            draft.flush()
            os.fsync(draft.fileno())
            _require_absent(path)
            os.rename(draft.name, path)
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    except OSError as error:
        raise SetupError(f"Cannot write {path}: {error.strerror}.") from None


def _require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise SetupError(f"{path} already exists. Name a new file.")


@contextmanager
def reading(path: Path) -> Iterator[tuple[ZipFile, Manifest]]:
    """Every byte has been checked against its checksum before the block begins."""
    try:
        archive = ZipFile(path)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except (BadZipFile, NotImplementedError, ValueError):
        raise SetupError(f"{path} is not a backup made by `capacity backup`, or is cut short.") from None
    with archive:
        yield archive, _checked_manifest(archive, path)


def _checked_manifest(archive: ZipFile, path: Path) -> Manifest:
    if MANIFEST not in archive.namelist():
        raise SetupError(f"{path} is not a backup made by `capacity backup`.")
    progress.begin("Checking the file")
    try:
        if damaged := archive.testzip():
            raise BadZipFile(f"{damaged} fails its checksum")
        manifest = msgspec.json.decode(archive.read(MANIFEST), type=Manifest)
        for table in manifest.tables:
            archive.getinfo(member(table))
    except (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error) as error:
        raise SetupError(f"{path} is damaged: {error}") from None
    return manifest
