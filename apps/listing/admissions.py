"""The filters of admissions, plans and top-ups."""

import re
from typing import Any, Literal, get_args

from django.db.models import Q, QuerySet
from django.utils.translation import gettext_lazy as _

from apps.admission.ledger import marks
from apps.admission.queries import finding
from apps.admission.storage.ids import first_id_at, is_id
from apps.kernel.model.answers import PublicState
from apps.kernel.model.counter_names import value_meant
from apps.kernel.model.periods import to_ms
from apps.kernel.model.plans import PlanState
from apps.kernel.model.values import LABEL_PREFIX, Id, Labels
from apps.listing.filters import Filters, Narrow, Where, any_of, between, json_values, of_tenant, search

# Whether a waiter's resource is down is only known live: the queue shows it.
StoredState: Any = Literal[tuple(each for each in get_args(PublicState) if each != "WAITING_RESOURCE")]

_SHORT_ID = re.compile(r"(?:…|\.\.\.)?([0-9a-f]{8})")


def _named(*columns: str) -> Narrow:
    """By its id, the end of its id as pages show it, or one of these columns."""

    def narrow(rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        match = Q(*((column, text.strip()) for column in columns), _connector=Q.OR)
        if is_id(id_ := text.strip().lower()):
            match |= Q(id=id_)
        elif short := _SHORT_ID.fullmatch(id_):
            match |= Q(id__in=finding.ids_ending(rows, short[1]))
        return rows.filter(match)

    return narrow


def _in_states(rows: QuerySet[Any], states: tuple[str, ...]) -> QuerySet[Any]:
    """An uncollected offer reads as queued."""
    return rows.filter(state__in=[*states, *(["OFFERED"] if "QUEUED" in states else [])])


class AdmissionFilters(Filters):
    unindexed = ("resource_id", "labels")

    q = Where(
        _("Id, idempotency key or execution"),
        by=_named("idempotency_key", "execution_id"),
        about="Its id, the last 8 characters of its id, its idempotency key or its execution",
    )
    tenant = of_tenant()
    state = Where(_("State"), tuple[StoredState, ...], _in_states)
    resource_id = Where(_("Resource"), Id, finding.on_resource, about="One that it asked for or was given")
    user_id = Where(_("User"), about="The one that it ran for")
    execution_id = Where(_("Execution"))
    labels = Where(_("Labels"), Labels, marks.labelled)
    idempotency_key = Where(_("Idempotency key"))
    from_, to = between(
        lambda rows, at: rows.filter(id__gte=first_id_at(to_ms(at))),
        lambda rows, at: rows.filter(id__lt=first_id_at(to_ms(at))),
    )


class PlanFilters(Filters):
    q = Where(
        _("Id or idempotency key"),
        by=_named("idempotency_key"),
        about="Its id, the last 8 characters of its id, or its idempotency key",
    )
    tenant = of_tenant()
    state = any_of(_("State"), PlanState)
    is_at_risk = Where(_("At risk"), bool, about="Expected to miss its deadline")
    idempotency_key = Where(_("Idempotency key"))
    from_, to = between("created_at")


def _of_counters(rows: QuerySet[Any], values: dict[str, str], prefix: str = "") -> QuerySet[Any]:
    wanted = {prefix + name: value_meant(each) for name, each in values.items()}
    return rows.filter(selectors__contains=wanted)


def _selector(label: Any, name: str) -> Where:
    return Where(label, by=lambda rows, value: _of_counters(rows, {name: value}))


class TopUpFilters(Filters):
    q = search(
        _("Whom, author or reason"),
        "Part of whom it was for, its author's name, its reason or its idempotency key",
        *("whom", "actor", "reason", "idempotency_key"),
        whom=json_values("selectors", "$.*"),
    )
    tenant = of_tenant()
    user = _selector(_("User"), "user")
    agent = _selector(_("Agent"), "agent")
    workflow = _selector(_("Workflow"), "workflow")
    execution = _selector(_("Execution"), "execution")
    labels = Where(_("Labels"), Labels, lambda rows, labels: _of_counters(rows, labels, LABEL_PREFIX))
    idempotency_key = Where(_("Idempotency key"))
    from_, to = between("at")
