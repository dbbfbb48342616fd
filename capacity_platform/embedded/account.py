"""Who the servers run as. PostgreSQL refuses to run as root, and Redis should not."""

import os
import pwd
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from capacity_platform.errors import SetupError


def _unprivileged() -> pwd.struct_passwd:
    for name in ("postgres", "daemon", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise SetupError("There is no account to run PostgreSQL as. Create one named postgres.")


def as_account(owner_of: Path | None = None) -> dict[str, Any]:
    """Arguments for `subprocess`. Under root, an existing folder keeps the account that it has."""
    if os.geteuid() != 0:
        return {"cwd": "/"}
    if owner_of and owner_of.exists() and (status := owner_of.stat()).st_uid != 0:
        user, group = status.st_uid, status.st_gid
    else:
        account = _unprivileged()
        user, group = account.pw_uid, account.pw_gid
    return {"cwd": "/", "user": user, "group": group, "extra_groups": []}


@contextmanager
def private_folder(path: Path, account: dict[str, Any]) -> Iterator[tuple[str, int]]:
    """Makes a folder that only the account can enter. Gives a name for it, and a descriptor to pass on.

    Root's data folder is closed to the account, so on Linux the name goes through the descriptor.
    """
    path.mkdir(mode=0o700, exist_ok=True)
    user = account.get("user", os.geteuid())
    if path.lstat().st_uid not in (user, os.geteuid()):
        raise SetupError(f"{path} belongs to another user. Run this as that user, or remove it.")
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fchmod(descriptor, 0o700)
        if "user" in account:
            os.fchown(descriptor, user, account["group"])
        through_descriptor = "user" in account and sys.platform == "linux"
        yield (f"/proc/self/fd/{descriptor}" if through_descriptor else str(path)), descriptor
    finally:
        os.close(descriptor)
