"""As the admin uses them, with the text of an address. The API's tests give them typed values."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

import pytest
from django.http import QueryDict
from django.utils import timezone

from apps.admission.models import Admission
from apps.configuration.kinds import KINDS
from apps.listing.admissions import AdmissionFilters
from apps.listing.configuration import filters_of
from tests.support.governance import World, move


def read(query):
    return AdmissionFilters(QueryDict(query), Admission.objects.all()).form


def test_a_span_of_days_takes_in_the_whole_of_the_viewers_last():
    zone = ZoneInfo("America/Sao_Paulo")
    with timezone.override(zone):
        given = read("from=2030-01-01&to=2030-01-01")
        assert given.is_valid()
    day = datetime(2030, 1, 1)  # noqa: DTZ001
    assert [given.cleaned_data[each] for each in ("from", "to")] == [
        datetime.combine(day, each, zone) for each in (time.min, time.max)
    ]


def test_lists_labels_and_empty_inputs_are_read():
    form = read("state=queued,admitted&state=FAILED&state=&labels=project%3Dapollo&tenant=&to=")
    assert form.is_valid(), form.errors
    assert {name: value for name, value in form.cleaned_data.items() if value} == {
        "state": ("QUEUED", "ADMITTED", "FAILED"),
        "labels": {"project": "apollo"},
    }


@pytest.mark.parametrize(
    "query", ["state=nope", "from=soon", "to=0001-01-01", "labels=x", "q=%00", "tenant=a+b"]
)
def test_a_faulty_value_is_blamed_on_its_filter(query):
    assert list(read(query).errors) == [query.partition("=")[0]]


def test_retired_objects_are_left_out_unless_asked_for(db):
    move(World().admin, "resource", "acme-api", "RETIRED")
    kind = KINDS["resource"]

    def found(query):
        return [row.id for row in filters_of(kind)(QueryDict(query), kind.model.objects.all()).qs]

    assert (found("q=acme"), found("state=retired&type=api")) == (["acme-vault"], ["acme-api"])
