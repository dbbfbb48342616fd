import pytest
from django.utils import translation

from apps.console.forms import refusals
from tests.console.scene import Visitor
from tests.support.governance import serving

ADD = "/admin/resources/_add/"


@pytest.mark.parametrize("language", ["en", "pt-BR"])
def test_a_refusal_names_other_inputs_by_their_labels(world, language):
    with translation.override("en"):
        admin = Visitor("admin", accept_language=language).open(ADD)
        labels = admin.text
        admin.press("preview", id="new", type="API", adaptive="on")
    said = admin.response.text.partition('id="id_adaptive_error">')[2].partition("<")[0]
    quoted = [each.partition("”")[0] for each in said.split("“")[1:]]
    assert [each in labels for each in quoted] == [True, True]
    assert "max" not in said


@pytest.mark.parametrize(
    ("detail", "said"),
    [
        ("It is required when tenantScope is TENANT.", "It is required when “Open to” is “One tenant”."),
        ("It needs: owner, securityLevel, sla.", "It needs: “Owner”, “Security level”, “SLA”."),
        ("'maxWaitMs' of my-API, myApi and USD has no owner.",) * 2,
    ],
)
def test_only_the_schemas_own_words_are_replaced(detail, said):
    assert refusals.in_labels(detail) == said


def test_prices_and_hours_are_accepted_as_people_type_them_in_the_forms_currency(world):
    typed = {"cost": "on", "cost.perRequest": "$0.25", "cost.perSearch": ".25"}
    typed |= {"id": "desk", "type": "HUMAN", "workingHours": "on", "workingHours.from": "9:00"}
    admin = Visitor("admin").open(ADD)
    assert "must be in BRL" in admin.press("preview", typed | {"cost.currency": "brl"}).text
    admin.save(ADD, typed)
    desk = serving("resource", "desk")
    assert (desk.cost.per_request, desk.cost.per_search, desk.working_hours.start) == (
        "0.25",
        "0.25",
        "09:00",
    )
    assert "950" in admin.open("/admin/budgets/cap/raise/").press("preview", limit="$950").text
    assert "previewed" in admin.page.fields
