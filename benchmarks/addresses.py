"""What there is to read in the API and the admin, found from the product's own routes and links."""

import html
import os
import re
from collections import deque
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

import django
import httpx2
from django.urls import Resolver404, get_resolver, resolve, reverse

from benchmarks import workload
from benchmarks.load import WrongAnswer

NO_MATCH = "zzz"
"""A search that finds nothing reads the most."""
_FILTERS = {
    "q": NO_MATCH,
    "tenant": workload.TENANT,
    "objectId": NO_MATCH,
    "actorId": NO_MATCH,
    "executionId": "run-77",
    "idempotencyKey": NO_MATCH,
    "to": "2020-01-01T00:00:00Z",
    "from": "2020-01-01T00:00:00Z",
}
_IDS = re.compile(r"id$|^number$")


def of_api(client: httpx2.Client) -> Iterator[str]:
    """Every GET in the OpenAPI document, alone and with each filter. An id is its list's first."""
    for path, methods in client.get("/api/schema").json()["paths"].items():
        if "get" not in methods:
            continue
        if "{id}" in path:
            rows = client.get(path.partition("/{id}")[0], params={"limit": 1}).json().get("results")
            if not rows:
                continue
            path = path.format(id=rows[0].get("id") or rows[0]["admissionId"])
        yield path
        for parameter in methods["get"]["parameters"]:
            if parameter["in"] == "query" and (value := _value_for(parameter)):
                yield f"{path}?{urlencode({parameter['name']: value})}"


def _value_for(parameter: dict[str, Any]) -> str | None:
    schema = parameter["schema"]
    choices = schema.get("items", schema).get("enum")
    return choices[-1] if choices else _FILTERS.get(parameter["name"])


def sign_in(url: str, username: str, password: str) -> httpx2.Client:
    client = httpx2.Client(base_url=url, timeout=300, trust_env=False)
    client.get("/admin/login/")
    form = {"username": username, "password": password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    if not client.post("/admin/login/", data=form).is_redirect:
        raise WrongAnswer(f"{username} could not sign in.")
    return client


def admin_routes() -> dict[str, list[str]]:
    """The names of each route's parameters."""
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
    django.setup()
    patterns: list[Any] = get_resolver().namespace_dict["admin"][1].url_patterns
    return {
        each.name: list(each.pattern.regex.groupindex)
        for each in patterns
        if each.name not in ("login", "logout")
    }


def of_admin(client: httpx2.Client) -> dict[str, str]:
    """One address for each kind of page that opens, with its route's name.

    It starts from the routes that have no parameter, and follows links and search boxes to the others.
    """
    unvisited = deque(
        reverse(f"admin:{name}") for name, parameters in admin_routes().items() if not parameters
    )
    seen, found = set(), {}
    while unvisited:
        address = unvisited.popleft()
        if (kind := _kind_of_page(address)) is None or kind in seen:
            continue
        seen.add(kind)
        reply = client.get(address)
        if reply.is_server_error:
            raise WrongAnswer(f"{address} answered {reply.status_code}.")
        if reply.is_success:
            found[address] = kind[0]
        if reply.is_success and reply.headers["Content-Type"].startswith("text/html"):
            links = re.findall(r'="(/admin/[^"#]*|\?[^"#]+)"', reply.text)
            searches = [f"?q={NO_MATCH}"] if 'name="q"' in reply.text else []
            unvisited += (urljoin(address, html.unescape(link)) for link in (*links, *searches))
    return found


def _kind_of_page(address: str) -> tuple[str, ...] | None:
    """Two addresses that differ only in an id or in a parameter's value are one kind of page."""
    parts = urlsplit(address)
    try:
        match = resolve(parts.path)
    except Resolver404:
        return None
    if match.namespace != "admin" or match.url_name in (None, "login", "logout"):
        return None
    steps = [str(value) for name, value in match.kwargs.items() if not _IDS.search(name)]
    return str(match.url_name), *steps, *sorted(dict(parse_qsl(parts.query)))
