"""Finding stored admissions by their resources, and by the end of an id. Neither has an index."""

import json
from typing import Any
from uuid import UUID

from django.db.models import BinaryField, BooleanField, Func, QuerySet
from django.db.models.expressions import RawSQL

from apps.kernel.model.admission import Admission

_AT = Admission.__struct_fields__.index
_HAS_RESOURCE = f"$[{_AT('lines')}][*][0] == $id || $[{_AT('request')}].requirements[*].resourceId == $id"


def ids_ending(rows: QuerySet[Any], digits: str) -> list[UUID]:
    """In those eight, which are what pages show. Asked alone, this needs only an index with the ids."""
    end = Func("id", template="substring(uuid_send(%(expressions)s) FROM 13)", output_field=BinaryField())
    every = rows.order_by().alias(end=end)
    return list(every.filter(end=bytes.fromhex(digits)).values_list("id", flat=True))


def on_resource(admissions: QuerySet[Any], resource: str) -> QuerySet[Any]:
    """Only a body that holds the id somewhere is parsed."""
    found = """CASE WHEN strpos(admission_admission.body, %s) > 0
        THEN jsonb_path_match(admission_admission.body::jsonb, %s::jsonpath, %s::jsonb) END"""
    given = [json.dumps(resource), _HAS_RESOURCE, json.dumps({"id": resource})]
    return admissions.filter(RawSQL(found, given, BooleanField()))
