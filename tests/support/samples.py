"""An object of each kind with every field set, made from the schema so that a new field is in it too."""

from msgspec import inspect

from apps.configuration import references, shapes
from apps.kernel.model import values

_BY_PATTERN = {
    values.MONEY.pattern: "123456789012345.123456789",
    values.CURRENCY.pattern: "BRL",
    values.ZONE.pattern: "America/Sao_Paulo",
    values.TEXT.pattern: '=São "Paulo"; +1, #N/A',
}
_BY_KEY = {
    "from": "09:00",
    "to": "17:30",
    "tenantScope": "USER",
    "unit": "other-unit",
    "perUnit": {"other-unit": "0.0015", "images": "0.04"},
    "perMillion": {"audioInputTokens": "40.00"},
    "amounts": {"other-unit": 40},
    "resourceType": "API",
    "priority": "LOW",
    "maxPriority": "HIGH",
    "critical": False,
    "requiresDeadline": False,
    "overrides": None,
    "floorPercent": {"other-tenant": 30},
    "labels": {"project": '"a"; b=1,5', "n": "007", "spaced": " x "},
    "startsOnDay": 15,
    "period": "QUARTER",
    "strategy": "WEIGHTED",
    "weights": {"other-resource": 3},
    "hysteresisPercent": 5,
    "attentionAtPercent": 40,
    "restrictionAtPercent": 60,
    "protectionAtPercent": 80,
}
_SUPPORT = {
    "owners": [{"id": "other-owner"}],
    "classifications": [{"id": "other-classification"}],
    "tenants": [{"id": "other-tenant"}],
    "resources": [{"id": "other-resource", "type": "API"}],
    "pools": [{"id": "other-pool", "resources": ["other-resource"]}],
    "units": [{"id": "other-unit"}],
    "sheddingPolicies": [{"id": "other-sheddingpolicy"}],
    "capabilities": [{"id": "other-capability", "resources": [{"resourceId": "other-resource"}]}],
    "workClasses": [{"id": "other-workclass", "rules": [{"tenant": "other-tenant"}]}],
}


def configuration(kinds):
    """The data of a file that holds `full-<kind>` for each kind, and what those refer to."""
    data = {"timeZone": "Asia/Tokyo"}
    for kind in kinds:
        full = _struct(shapes.type_of(kind.shape)) | {"id": f"full-{kind.name}"}
        if "overrides" in full:
            full |= {"agent": "*", "overrides": {"a=b; c": 1234, "007": 5}}
        for window in full.get("windows", ()):
            del window["workClass"]  # It names that or a priority.
        if kind.name == "capability":
            for way in (full, *full["reducedModes"]):
                [both] = way["resources"]
                way["resources"] = [
                    {key: both[key] for key in both if key != other} for other in ("poolId", "resourceId")
                ]
        data[kind.key] = [*_SUPPORT.get(kind.key, ()), full]
    return data


def _struct(struct):
    links = {link.key: link.kind for link in references.links(struct.cls)}
    return {
        field.encode_name: _BY_KEY[field.encode_name]
        if field.encode_name in _BY_KEY
        else _value(shapes.bare(field.type), field.default, links.get(field.encode_name))
        for field in struct.fields
    }


def _value(type_, default, kind):
    match type_:
        case inspect.StructType():
            return _struct(type_)
        case inspect.CollectionType():
            return [_value(shapes.bare(type_.item_type), None, kind)]
        case inspect.StrType():
            return f"other-{kind.name}" if kind else _BY_PATTERN.get(type_.pattern, "an-id")
        case inspect.LiteralType():
            return next(each for each in type_.values if each != default)
        case inspect.BoolType():
            return not default
        case inspect.IntType():
            return min(1234, type_.le or 1234)
        case inspect.FloatType():
            return 0.125
        case inspect.DateType():
            return "2027-12-25"
    raise NotImplementedError(type_)
