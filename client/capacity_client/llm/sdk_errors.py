"""Lets our errors through an SDK as they are.

The `anthropic` SDK turns any error of its HTTP client into a connection error and retries it, unless it is
one of its own. So the error is given the SDKs' base classes as well.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from capacity_client.errors import CapacityError

_BASES = {"anthropic": "AnthropicError", "openai": "OpenAIError"}


@contextmanager
def passing_through_sdks() -> Iterator[None]:
    try:
        yield
    except CapacityError as error:
        loaded = (getattr(sys.modules.get(module), name, None) for module, name in _BASES.items())
        if bases := tuple(each for each in loaded if each and not isinstance(error, each)):
            kind: type = type(error)
            raise _with_bases(kind, bases)(*error.args).with_traceback(error.__traceback__) from None
        raise


@cache
def _with_bases(kind: type[CapacityError], bases: tuple[type, ...]) -> type[CapacityError]:
    def as_plain(error: CapacityError) -> tuple[Any, ...]:
        return kind, error.args

    return type(kind.__name__, (kind, *bases), {"__module__": kind.__module__, "__reduce__": as_plain})
