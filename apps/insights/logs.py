"""Log lines as JSON, with whatever was given as `extra`, and without anything that looks like a secret."""

import logging
import re
from datetime import UTC, datetime

import msgspec

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime"}
_SECRETS = re.compile(
    r"""
    \b (?: cap_[0-9a-f]{12}_ | whsec_ | Bearer[ ] ) [\w.~+/=-]+   # keys and signing secrets
    | (?<=://) [^/\s@]+ (?=@)                                      # credentials in an address
    | (?<=password=) \S+
    """,
    re.VERBOSE | re.IGNORECASE,
)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": _masked(record.getMessage()),
        }
        for name, value in vars(record).items():
            if name not in _BUILT_IN and (plain := _plain(value)) is not None:
                line[name] = plain
        if record.exc_info:
            line["exception"] = _masked(self.formatException(record.exc_info))
        return msgspec.json.encode(line).decode()


def _plain(value: object) -> object:
    """Libraries attach whole requests and tasks' arguments, which are left out."""
    if isinstance(value, str):
        return _masked(value)
    if isinstance(value, list):
        return [_plain(each) for each in value]
    return value if isinstance(value, int | float | datetime) else None


def _masked(text: str) -> str:
    return _SECRETS.sub("[hidden]", text).encode(errors="replace").decode()
