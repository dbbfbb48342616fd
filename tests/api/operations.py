"""Every method of every address on the router."""

import re
from functools import cache
from typing import NamedTuple

from apps.api import urls


class Operation(NamedTuple):
    """`action` is as in `Keys.rotate`."""

    method: str
    path: str
    action: str


def path_of_pattern(pattern):
    return re.sub("<.*?>", "{id}", f"/{pattern.pattern}")


@cache
def all_routes():
    return [
        Operation(method.upper(), path_of_pattern(each), f"{each.callback.cls.__name__}.{action}")
        for each in urls.router.urls
        for method, action in each.callback.actions.items()
        if method != "head"
    ]
