"""A data folder that is deleted afterwards, and an installation in one."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from capacity_platform.data_folder import DataFolder
from capacity_platform.installation import Installation


@contextmanager
def scratch_folder() -> Iterator[DataFolder]:
    folder = DataFolder(Path(tempfile.mkdtemp(prefix="capacity-")).resolve())
    try:
        yield folder
    finally:
        for path in (folder.sockets, folder.path):
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def scratch_installation(*, port: int = 0, web_workers: int = 1) -> Iterator[Installation]:
    with scratch_folder() as folder, Installation(folder.path, port=port, web_workers=web_workers) as site:
        yield site
