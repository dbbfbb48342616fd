"""An OpenAPI document as one resource, and a capability for each operation.

Only the document itself is read. Its `servers` are not called, and no `$ref` is followed.
"""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml
from django.utils.text import slugify
from django.utils.translation import gettext as _

from apps.configuration import documents
from apps.configuration.discovery.found import Found, id_for, one_line
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Capability, Requirement, Resource, UpstreamRef

_IDEMPOTENT = ("get", "head", "options", "put", "delete")
_METHODS = (*_IDEMPOTENT, "post", "patch")
_DEPTH_READ, _MOST_DEPTH = 4, 100


def found_in(content: bytes, resource_id: str | None = None, upstream_id: str | None = None) -> Found:
    """The resource is named after the document's title, unless it is given an id."""
    document = _mapping(_outline(documents.decode(content)))
    if not (document.get("openapi") or document.get("swagger")):
        raise invalid("openapi", _("This is no OpenAPI document: it has no `openapi` key."))
    title = one_line(_mapping(document.get("info")).get("title"))
    if not (resource_id := resource_id or slugify(title or "").strip("_-")[:50]):
        raise invalid("resourceId", _("The document has no title to name the resource after. Give an id."))
    upstream = UpstreamRef(id=upstream_id) if upstream_id else None
    capabilities: dict[str, Capability] = {}
    for path, item in _mapping(document.get("paths")).items():
        for method in (each for each in _METHODS if each in _mapping(item)):
            operation, called = _mapping(item[method]), f"{method.upper()} {path}"
            named = id_for(f"{resource_id}.{one_line(operation.get('operationId')) or called}")
            id_ = id_for(f"{resource_id}.{called}") if named in capabilities else named
            capabilities[id_] = Capability(
                id=id_,
                name=one_line(operation.get("summary")) or one_line(called),
                resources=(Requirement(resource_id=resource_id),),
                idempotent=method in _IDEMPOTENT,
            )
    resource = Resource(id=resource_id, name=title, type="API", upstream=upstream)
    return Found((resource,), tuple(capabilities.values()))


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _outline(text: str) -> object:
    try:
        if re.match(r'\s*\{\s*"', text):
            return msgspec.json.decode(text)
        events = yaml.parse(text, yaml.CSafeLoader)
        return next((_value(each, events, 0) for each in events if isinstance(each, yaml.NodeEvent)), None)
    except (ValueError, msgspec.DecodeError, RecursionError, yaml.YAMLError) as error:
        detail = _("This is not valid YAML or JSON: %s.") % one_line(str(error))
        raise invalid("openapi", detail) from None


def _value(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> object:
    """Only the mappings down to an operation are kept, and no alias is expanded."""
    if not isinstance(event, yaml.CollectionStartEvent):
        return getattr(event, "value", None)
    if depth > _MOST_DEPTH:
        raise invalid("openapi", _("It is nested more than %d deep.") % _MOST_DEPTH)
    values = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        values.append(_value(inner, events, depth + 1))
    if isinstance(event, yaml.MappingStartEvent) and depth < _DEPTH_READ:
        return {
            key: value for key, value in zip(values[::2], values[1::2], strict=True) if isinstance(key, str)
        }
    return None
