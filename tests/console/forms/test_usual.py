"""A form asks for little, and folds the rest."""

import msgspec
import pytest
from django.http import QueryDict

from apps.configuration.kinds import LISTED
from apps.console.forms.outline import outline
from apps.console.forms.structured import Group, StructForm
from apps.kernel.model import schema

pytestmark = pytest.mark.django_db


def unfolded(group):
    nodes = (each.node for each in group.placed if each.is_shown)
    return [path for node in nodes for path in (unfolded(node) if isinstance(node, Group) else [node.path])]


@pytest.mark.parametrize("kind", LISTED, ids=lambda kind: kind.name)
def test_a_first_form_is_short(kind):
    assert len(unfolded(StructForm(outline(kind.shape)).root)) <= 7


def test_a_resource_asks_for_what_its_type_needs():
    model, people = (
        set(unfolded(StructForm(outline(schema.Resource), {"type": each}).root)) for each in ("LLM", "HUMAN")
    )
    assert {"capacity.tokensPerMinute", "cost.perMillionInputTokens"} <= model - people
    assert {"workingHours.from", "cost.perRequest"} <= people - model


def test_a_new_optional_field_is_folded_and_a_required_one_is_not():
    fields = [("needed", int), ("novel", int | None, None)]
    grown = msgspec.defstruct("Tenant", fields, bases=(schema.Tenant,), kw_only=True, frozen=True)
    assert unfolded(StructForm(outline(grown)).root) == ["id", "name", "weight", "needed"]


def test_what_has_a_value_or_an_error_is_never_folded():
    shown = unfolded(StructForm(outline(schema.Resource), {"sla": "Gold", "queue": {"maxDepth": 3}}).root)
    assert {"sla", "queue.maxDepth"} <= set(shown)
    form = StructForm(outline(schema.Resource), None, QueryDict("id=a&type=API"))
    assert form.is_valid()
    assert "tenant" not in unfolded(StructForm(outline(schema.Resource), None, form.data).root)
    form.add_error("tenant", "It is required.")
    assert "tenant" in unfolded(form.root)
