"""Finding stored admissions by what only their bodies say, and by the end of an id."""

import json
from typing import Any

import msgspec
from django.db.models import BooleanField, F, Func, Q, QuerySet, TextField
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Exact

from apps.kernel.model.admission import Admission

_AT = Admission.__struct_fields__.index


def id_ends_with(digits: str) -> Q:
    """The last eight, which are what pages show."""
    end = Func(F("id"), template="substring(uuid_send(%(expressions)s) FROM 13)", output_field=TextField())
    return Q(Exact(end, RawSQL("decode(%s, 'hex')", [digits])))


def on_resource(admissions: QuerySet[Any], resource: str) -> QuerySet[Any]:
    places = f"$[{_AT('lines')}][*][0]", f"$[{_AT('request')}].requirements[*].resourceId"
    return _saying(admissions, resource, *places)


def of_user(admissions: QuerySet[Any], user: str) -> QuerySet[Any]:
    return admissions.filter(user_id=user)


def _saying(admissions: QuerySet[Any], value: str, *places: str) -> QuerySet[Any]:
    """Only a body that holds the value somewhere is parsed."""
    found = """CASE WHEN strpos(admission_admission.body, %s) > 0
        THEN jsonb_path_match(admission_admission.body::jsonb, %s::jsonpath, %s::jsonb) END"""
    path = " || ".join(f"{place} == $value" for place in places)
    given = [msgspec.json.encode(value).decode(), path, json.dumps({"value": value})]
    return admissions.filter(RawSQL(found, given, BooleanField()))
