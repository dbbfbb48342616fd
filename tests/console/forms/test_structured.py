from typing import Annotated, Literal

import msgspec
import pytest
from django.http import QueryDict
from django.template.loader import render_to_string
from django.utils import translation
from msgspec import inspect

from apps.configuration.shapes import as_data, bare, is_unit
from apps.console.blocks import Form
from apps.console.forms.outline import outline
from apps.console.forms.structured import StructForm
from apps.console.forms.summary import differences, settings
from apps.kernel.model import schema, values
from apps.kernel.model.problems import invalid
from tests.console.browsing import Page

pytestmark = pytest.mark.django_db  # The units to choose from are stored.

ENTITIES = [
    field.type.item_type.cls
    for field in inspect.type_info(schema.Configuration).fields
    if isinstance(field.type, inspect.CollectionType)
]
TEXTS = {
    values.MONEY.pattern: "1234.000000056",
    values.UNIT.pattern: "images",
    values.CURRENCY.pattern: "BRL",
    values.CLOCK_TIME.pattern: "09:30",
    values.ZONE.pattern: "America/Sao_Paulo",
    values.TEXT.pattern: '<b>"São" & Paulo</b>',
}


def unusual(type_, default=None):
    """A value for every field of a type, none of them its default. Written apart from the forms."""
    match type_:
        case inspect.Metadata():
            return unusual(type_.type, default)
        case inspect.UnionType():
            return unusual(
                next(each for each in type_.types if not isinstance(each, inspect.NoneType)), default
            )
        case inspect.StructType():
            return {field.encode_name: unusual(field.type, field.default) for field in type_.fields}
        case inspect.DictType() if is_unit(bare(type_.key_type)):
            return {"images": unusual(type_.value_type), "searches": unusual(type_.value_type)}
        case inspect.DictType():
            is_text = type_.key_type.type.pattern == values.TEXT.pattern
            return dict.fromkeys(["first", "a.b[0]" if is_text else "a.b"], unusual(type_.value_type))
        case inspect.CollectionType(item_type=inspect.LiteralType()):
            return list(type_.item_type.values[:1])
        case inspect.CollectionType():
            return [unusual(type_.item_type)] * 2
        case inspect.LiteralType():
            return next(value for value in type_.values if value != default)
        case inspect.BoolType():
            return default is not True
        case inspect.IntType():
            return min(93_784_005, type_.le - 1)
        case inspect.FloatType():
            return (type_.ge or 0) + 0.125
        case inspect.DateType():
            return "2027-12-25"
    return TEXTS.get(type_.pattern, "some-id")


def sent(form, **typed):
    data = QueryDict(mutable=True)
    page = Page(render_to_string(Form.template, {"each": Form([form], [])}))
    for name, value in (page.fields | typed).items():
        data.setlist(name, value if isinstance(value, list) else [value])
    return data


def submit(struct, value=None, **typed):
    part = outline(struct)
    return StructForm(part, value, sent(StructForm(part, value), **typed))


class Later(schema.Shape, frozen=True, kw_only=True):
    """Shapes that the schema may come to have."""

    class Health(schema.Shape, frozen=True, kw_only=True):
        open_ms: values.DurationMs = 30_000
        probes: tuple[schema.Requirement, ...] = ()

    id: values.Id
    health: Health | None = None
    steps: tuple[Health, ...] = ()
    spill_over: bool | None = None
    ratio: Annotated[float, msgspec.Meta(ge=0, le=1)] | None = None
    when: Literal["UNAVAILABLE", "SATURATED"] = "UNAVAILABLE"


@pytest.mark.parametrize("language", ["en", "pt-br"])
@pytest.mark.parametrize("struct", [*ENTITIES, Later])
def test_every_field_survives_being_shown_and_read_back(struct, language):
    value = unusual(inspect.type_info(struct))
    with translation.override(language):
        # Read by a form that does not know the value, so that each input is really parsed.
        form = StructForm(outline(struct), None, sent(StructForm(outline(struct), value)))
        assert form.is_valid(), form.errors
    assert msgspec.convert(form.value, struct) == msgspec.convert(value, struct)


@pytest.mark.parametrize(
    "value",
    [
        {},
        {"cost": {}},
        {"workingHours": {}},
        {"capacity": {"maxConcurrency": 0}, "queue": {"maxDepth": 0, "maxWaitMs": 0}},
        {"name": " padded ", "cost": {"perRequest": "0.10"}},
    ],
)
def test_saving_an_untouched_form_changes_nothing(value):
    value = {"id": "a", "type": "API"} | value
    form = submit(schema.Resource, value)
    assert form.is_valid()
    assert form.value == value


def test_a_new_field_gets_a_label_from_its_name():
    page = Page(render_to_string(Form.template, {"each": Form([StructForm(outline(Later))], [])}))
    assert "Spill over" in page.text


def test_a_switched_off_group_is_dropped_whatever_it_holds():
    form = submit(
        schema.Resource, {"id": "a", "type": "API", "cost": {}}, cost=[], **{"cost.perRequest": "x"}
    )
    assert form.is_valid()
    assert "cost" not in form.value


@pytest.mark.parametrize(
    ("name", "typed", "message"),
    [
        ("id", "", "required"),
        ("id", "two words", "Use letters"),
        ("id", "a" * 101, "at most 100"),
        ("name", "a\x00b", "one line"),
        ("type", "", "required"),
        ("capacity.maxConcurrency", "-1", "not negative"),
        ("capacity.maxConcurrency", "1.5", "whole"),
        ("capacity.maxConcurrency", "NaN", "not negative"),
        ("capacity.maxConcurrency", "9" * 16, "at most"),
        ("queue.claimWithinMs", "50 ms", "at least 100 ms"),
        ("queue.maxWaitMs", "300", "unit"),
    ],
)
def test_bad_input_is_marked_on_its_field(name, typed, message):
    form = submit(schema.Resource, {"id": "a", "type": "API"}, **{name: typed})
    assert list(form.errors) == [name]
    assert message in form.errors[name][0]


def test_blank_rows_are_ignored_and_half_filled_ones_refused():
    rows = {"overrides[0].key": "", "overrides[0].value": "", "overrides[4].key": "acme"}
    quota = {"id": "q", "limit": 1}
    assert list(submit(schema.Quota, quota, **rows, **{"overrides[4].value": ""}).errors) == [
        "overrides[4].value"
    ]
    form = submit(schema.Quota, quota, **rows, **{"overrides[4].value": "0"})
    assert form.is_valid()
    assert form.value["overrides"] == {"acme": 0}


def test_an_exception_listed_twice_is_refused_rather_than_overwritten():
    quota = {"id": "q", "limit": 1, "overrides": {"a": 1, "b": 2}}
    assert submit(schema.Quota, quota, **{"overrides[1].key": "a"}).errors == {
        "overrides[1].key": ["This is listed twice."]
    }


def test_a_long_list_of_exceptions_is_edited_as_lines():
    overrides = {f" user = {number}": "1.50" for number in range(51)}
    budget = {"id": "b", "limit": "1", "overrides": overrides}
    [shown] = sent(StructForm(outline(schema.Budget), budget)).getlist("overrides")
    form = submit(schema.Budget, budget, overrides=shown.replace("\n", "\r\n") + "\r\n\r\nnew=2,000")
    assert form.is_valid()
    assert form.value["overrides"] == overrides | {"new": "2000"}
    for line in ("new 5", "new = lots", "a = 1\na = 2"):
        assert line.splitlines()[-1] in submit(schema.Budget, budget, overrides=line).errors["overrides"][0]


def test_a_refusal_marks_the_row_it_is_about_after_others_were_removed():
    capability = {"id": "c", "resources": [{"resourceId": "a"}, {"resourceId": "b"}]}
    form = submit(schema.Capability, capability, **{"resources[0].resourceId": ""})
    assert form.is_valid()
    form.blame(invalid("resources[0].resourceId", "No such resource."))
    assert form.errors == {"resources[1].resourceId": ["No such resource."]}


@pytest.mark.parametrize("struct", ENTITIES)
def test_a_change_to_any_field_shows_in_the_difference(struct):
    value = as_data(msgspec.convert(unusual(inspect.type_info(struct)), struct))
    for key in value:
        assert differences(outline(struct), value, {each: value[each] for each in value if each != key}), key


def test_differences_and_settings_are_in_words():
    part = outline(schema.Resource)
    before = {"id": "a", "type": "LLM", "capacity": {"maxConcurrency": 1500}}
    after = {"id": "a", "type": "LLM", "queue": {"agingMs": 90_000}}
    assert differences(part, before, after) == [
        ("Limits › Calls at once", "1,500", None),
        ("Queue › Raise a waiter's priority every", "30 s", "1 min 30 s"),
    ]
    assert ("Type", "Language model") in settings(part, before)
