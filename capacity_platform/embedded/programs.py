"""Finds the machine's PostgreSQL and Redis, and gets what is missing from conda-forge."""

import glob
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import platformdirs

from capacity_platform.embedded.account import as_account
from capacity_platform.errors import SetupError
from capacity_platform.locks import locked

OLDEST_POSTGRESQL = 15

# Packagers keep these off PATH, in a folder for each version.
_POSTGRESQL_FOLDERS = (
    "/usr/lib/postgresql/*/bin",
    "/usr/pgsql-*/bin",
    "/opt/homebrew/opt/postgresql*/bin",
    "/usr/local/opt/postgresql*/bin",
)


def postgresql(major: int | None = None) -> Path:
    """The folder with `postgres` and `initdb`: of that major version, or any that is new enough."""

    def find() -> Path | None:
        for program in _candidates("postgres", *_POSTGRESQL_FOLDERS):
            found = _major_version(program)
            fits = found == major if major else found >= OLDEST_POSTGRESQL
            if fits and (program.parent / "initdb").exists():
                return program.parent
        return None

    if major:
        remedy = _remedy(debian=f"postgresql-{major}", homebrew=f"postgresql@{major}")
        return _provide(find, f"postgresql={major}", f"This data folder needs PostgreSQL {major}. {remedy}")
    remedy = _remedy(debian="postgresql", homebrew="postgresql@17")
    return _provide(find, "postgresql", f"PostgreSQL {OLDEST_POSTGRESQL} or later was not found. {remedy}")


def redis() -> Path:
    def find() -> Path | None:
        candidates = (*_candidates("redis-server"), *_candidates("valkey-server"))
        return next((program for program in candidates if _major_version(program)), None)

    remedy = _remedy(debian="redis-server", homebrew="valkey")
    return _provide(find, "valkey-server", f"Neither Redis nor Valkey was found. {remedy}")


def _downloads() -> Path:
    return Path("/var/cache/capacity" if os.geteuid() == 0 else platformdirs.user_cache_dir("capacity"))


def _candidates(name: str, *patterns: str) -> Iterator[Path]:
    folders = os.get_exec_path()
    for pattern in patterns:
        folders += sorted(glob.glob(pattern), reverse=True)
    folders += [str(done.parent / "bin") for done in _downloads().glob("*/.complete")]
    for folder in folders:
        if found := shutil.which(name, path=folder):
            # Not followed for Debian's redis-server, a link to a program that goes by the name it is called.
            yield Path(found).resolve() if name == "postgres" else Path(found).absolute()


def _major_version(program: Path) -> int:
    """0 if the servers' account cannot run it, as with a program under root's home."""
    try:
        said = subprocess.run([program, "--version"], capture_output=True, text=True, **as_account()).stdout
    except OSError:
        return 0
    match = re.search(r"\d+", said)
    return int(match.group()) if match else 0


def _provide(find: Callable[[], Path | None], package: str, complaint: str) -> Path:
    if found := find():
        return found
    download(package, _downloads() / package.replace("=", "-"), complaint)
    if found := find():
        return found
    raise SetupError(complaint)


def download(package: str, prefix: Path, complaint: str) -> None:
    """From conda-forge, unless it is there already."""
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer is None:
        raise SetupError(complaint)
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with locked(prefix.with_name(f"{prefix.name}.lock")):
        if (prefix / ".complete").exists():
            return
        print(f"Installing {package} from conda-forge into {prefix}", file=sys.stderr, flush=True)
        shutil.rmtree(prefix, ignore_errors=True)
        command = [installer, "create", "-qy", "-p", str(prefix), "--override-channels", "-c", "conda-forge"]
        done = subprocess.run([*command, package], capture_output=True, text=True, umask=0o022)
        if done.returncode:
            raise SetupError(f"{done.stderr.strip()}\n{complaint}")
        (prefix / ".complete").touch()


def _remedy(*, debian: str, homebrew: str) -> str:
    command = f"brew install {homebrew}" if sys.platform == "darwin" else f"sudo apt-get install {debian}"
    return f"Install it with: {command}"


if __name__ == "__main__":  # `make` asks whether it must install a system package
    try:
        postgresql() if sys.argv[1] == "postgresql" else redis()
    except SetupError as error:
        sys.exit(str(error))
