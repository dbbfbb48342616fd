"""A data folder that is deleted afterwards, and an installation in one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capacity_platform.data_folder import DataFolder
from capacity_platform.installation import Installation
from capacity_platform.supervisor import Stopped


@contextmanager
def scratch_folder() -> Iterator[DataFolder]:
    folder = DataFolder(Path(tempfile.mkdtemp(prefix="capacity-")).resolve())
    try:
        yield folder
    finally:
        try:
            _delete(folder)
        except Stopped:  # Only the first signal raises, so this time it gets to the end.
            _delete(folder)
            raise


def _delete(folder: DataFolder) -> None:
    for path in (folder.sockets, folder.path):
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def scratch_installation(*, port: int = 0, web_workers: int = 1) -> Iterator[Installation]:
    with scratch_folder() as folder, Installation(folder.path, port=port, web_workers=web_workers) as site:
        yield site
