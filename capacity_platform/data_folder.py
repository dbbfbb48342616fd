"""Where an installation keeps its files."""

import contextlib
import hashlib
import os
import re
import secrets
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote

import platformdirs

from capacity_platform.errors import SetupError

# A socket's whole path ends at 103 bytes on macOS and 107 on Linux, and commas, spaces and the like
# mean something in the servers' settings and in URLs.
_FIT_FOR_SOCKETS = re.compile(r"[A-Za-z0-9_./-]{1,85}")
_CHOOSE_ANOTHER = "CAPACITY_DATA_DIR chooses another folder."


@dataclass(frozen=True)
class DataFolder:
    path: Path

    @classmethod
    def from_environment(cls) -> Self:
        default = "/var/lib/capacity" if os.geteuid() == 0 else platformdirs.user_data_dir("capacity")
        return cls(Path(os.environ.get("CAPACITY_DATA_DIR") or default).expanduser().resolve())

    @property
    def sockets(self) -> Path:
        inside = self.path / "sockets"
        if _FIT_FOR_SOCKETS.fullmatch(str(inside)):
            return inside
        # Not TMPDIR: every process must arrive at the same place, whatever its environment.
        return Path("/tmp") / f"capacity-{hashlib.sha256(bytes(self.path)).hexdigest()[:20]}"

    def database_url(self, name: str = "capacity") -> str:
        return f"postgresql://capacity@{quote(str(self.sockets), safe='')}:5432/{name}"

    def redis_url(self) -> str:
        return f"unix://{self.sockets}/redis.sock"

    def file(self, name: str) -> Path:
        """The path of a file such as `run/up.lock`, whose folders then exist and are private."""
        path = self.path / name
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise SetupError(
                f"Cannot keep data in {self.path}: {error.strerror}. {_CHOOSE_ANOTHER}"
            ) from None
        # Even root must stay out: the owner could not open the files that root made.
        if path.parent != self.path and path.parent.stat().st_uid != os.geteuid():
            raise SetupError(f"{self.path} is another user's. Run this as that user. {_CHOOSE_ANOTHER}")
        return path

    def secret_key(self) -> str:
        path = self.file("secret-key")
        if not path.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.path) as draft:
                draft.write(secrets.token_urlsafe(50))
                draft.flush()
                os.fsync(draft.fileno())
                with contextlib.suppress(FileExistsError):  # another process was first: its key stands
                    os.link(draft.name, path)
        return path.read_text().strip()
