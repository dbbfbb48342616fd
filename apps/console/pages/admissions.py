"""One admission: why it went as it did."""

from collections import Counter

from django.http import HttpRequest, HttpResponse
from django.utils.text import capfirst
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.admission import live
from apps.admission.models import Admission
from apps.admission.queries import compacted
from apps.admission.queries.explanation import MOST_STEPS, TimelineEntry, explain
from apps.admission.queries.versions import ObjectVersion
from apps.audit import clock
from apps.configuration.kinds import KINDS
from apps.console import actors, checks, reasons, words
from apps.console.blocks import (
    Action,
    Facts,
    Live,
    Notice,
    Table,
    code,
    link,
    url,
    with_note,
)
from apps.console.cells import state, to_admission, to_object, when
from apps.console.page import show
from apps.console.pages import queue
from apps.console.pages.insights.wording import SOURCES
from apps.console.pages.ops import diagnosis
from apps.console.sections import sections
from apps.console.vocabulary import amounts_in_words, value_name
from apps.insights import corrections
from apps.kernel.model import admission as kernel
from apps.kernel.model.answers import as_stored
from apps.kernel.model.bookings import Booking
from apps.kernel.model.units import with_passed
from apps.kernel.queries.queue import needs_of_waiter
from apps.tenancy.actor import Actor

_STEPS = {
    "admit": gettext_lazy("Asked"),
    "schedule": gettext_lazy("Scheduled for later"),
    "due": gettext_lazy("Its time came"),
    "grant": gettext_lazy("Granted"),
    "collect": gettext_lazy("Collected"),
    "renew": gettext_lazy("Renewed"),
    "requeue": gettext_lazy("Queued again: its offer was not collected"),
    "grace": gettext_lazy("Extended after an outage"),
    "complete": gettext_lazy("Reported"),
    "correct": gettext_lazy("Corrected"),
    "confirm": gettext_lazy("Charge confirmed"),
    "reconcile": gettext_lazy("Reconciled"),
    "cancel": gettext_lazy("Cancelled"),
    "endLease": gettext_lazy("Ended the lease"),
    "reprioritise": gettext_lazy("Changed priority"),
    "expire": gettext_lazy("Expired"),
    "shed": gettext_lazy("Shed"),
    "move": gettext_lazy("Moved to another resource"),
    "refit": gettext_lazy("Fitted to the money that is left"),
    "overdue": gettext_lazy("Ran past its timeout"),
    "book": gettext_lazy("Booked"),
    "end": gettext_lazy("Ended"),
}


def read(request: HttpRequest, actor: Actor, admission_id: str) -> HttpResponse:
    row, is_compact = compacted.stored_or_found(actor, admission_id)
    if is_compact:
        return _read_compact(request, actor, row)
    admission, explained = row.decoded(), explain(row)
    is_waiting = admission.state == "QUEUED"
    verdict, limits = (
        _waiting(actor, admission) if is_waiting else _decided(actor, admission, explained.timeline)
    )
    blocks = [
        *verdict,
        Facts("", facts(admission)),
        limits,
        lines(admission) if admission.granted_at else None,
        *(block for section in sections() for block in section.admission_blocks(actor, row)),
        _timeline(actor, explained.timeline),
        _versions(explained.versions),
    ]
    correcting = Action(_("Correct the charge"), url("admission_correct", admission.id))
    return show(
        request,
        admission.id,
        *([Live(blocks)] if admission.state in kernel.OPEN else blocks),
        trail=[Action(_("Admissions"), url("admissions"))],
        actions=[correcting] if corrections.may_correct(actor, admission) else _controls(actor, admission),
    )


def _read_compact(request: HttpRequest, actor: Actor, row: Admission) -> HttpResponse:
    admission = row.decoded()
    return show(
        request,
        admission.id,
        Notice(_("Its steps have expired. This is what is kept for the rest of the retention.")),
        Facts("", [(_("Asked"), when(admission.created_at)), *facts(admission)]),
        lines(admission) if admission.granted_at else None,
        _timeline(actor, explain(row).timeline),
        trail=[Action(_("Admissions"), url("admissions"))],
    )


def _waiting(actor: Actor, admission: kernel.Admission) -> tuple[list[Notice], Table | None]:
    """What holds it back now, which may not be what did when it asked."""
    answer = live.read(live.caller_for(actor, "viewer"), admission.id)
    resources, checked, stoppage = live.look(needs_of_waiter(admission.id))
    notices = [reasons.verdict(actor, answer, checked, stoppage), *diagnosis.notices(actor, resources)]
    return notices, checks.as_they_stand(actor, checked, answer.limited_by)


def _decided(
    actor: Actor, admission: kernel.Admission, timeline: list[TimelineEntry]
) -> tuple[list[Notice], Table | None]:
    step = next((each for each in reversed(timeline) if each.limits), None)
    as_of = _("As they stood at %(time)s.") % {"time": words.moment(step.at)} if step else ""
    limits = checks.as_they_stood(actor, step.limits, as_of) if step else None
    if admission.verdict is None or admission.state in kernel.OPEN:
        return [], limits
    answer = as_stored(admission, int(clock.now().timestamp() * 1000))
    return [reasons.verdict(actor, answer, step.limits if step else (), admission.verdict.stoppage)], limits


def _versions(versions: list[ObjectVersion]) -> Table | None:
    rows = [[capfirst(KINDS[each.kind].label), each.id, each.version] for each in versions]
    return Table(_("Decided under"), [_("Kind"), _("Id"), _("Version")], rows) if rows else None


def facts(admission: kernel.Admission) -> list[tuple[str, object]]:
    asked, observed = admission.request, admission.observed
    report = admission.reconciliation or admission.report
    ran_ms = admission.started_at and admission.ended_at and admission.ended_at - admission.started_at
    return [
        (_("State"), state(admission.state)),
        (_("Booked"), booked_as(admission)),
        (_("Outcome"), report and reasons.why(report.outcome)),
        (_("Tenant"), admission.tenant),
        (_("Priority"), value_name(admission.priority)),
        (_("Class of work"), admission.work_class),
        (_("Least trust"), asked.min_trust and value_name(asked.min_trust)),
        (_("Capability"), asked.capability and to_object("capability", asked.capability)),
        (_("Asks for"), words.some_of(asked_for(admission))),
        (_("Idempotency key"), asked.idempotency_key and code(asked.idempotency_key)),
        (
            _("Execution"),
            asked.execution_id and link(asked.execution_id, url("admissions", q=asked.execution_id)),
        ),
        (_("Workflow"), asked.workflow_id),
        (_("User"), admission.user),
        (_("Agent"), asked.agent_id),
        (_("Labels"), words.labels(asked.labels)),
        (_("Trace"), asked.trace_id and code(asked.trace_id)),
        (_("Parent"), admission.ancestors and to_admission(admission.ancestors[-1])),
        (_("Deadline"), when(admission.deadline)),
        (
            _("Waited"),
            admission.granted_at and words.rough_duration(admission.granted_at - admission.decided_at),
        ),
        (_("Ran for"), ran_ms and words.rough_duration(ran_ms)),
        (_("Expires"), admission.state in kernel.OPEN and when(admission.expires_at)),
        (_("Cost"), cost_of(admission.used) if admission.granted_at else None),
        (_("Reduced mode"), admission.mode and f"{admission.mode.id}: {admission.mode.minimum}"),
        (_("Left out"), ", ".join(admission.omitted)),
        (_("If enforced"), observed and with_note(reasons.why_held(observed), observed.limit)),
        (_("Revision"), admission.revision or None),
    ]


def lines(admission: kernel.Admission) -> Table:
    rows = [
        [
            line.resource and to_object("resource", line.resource),
            *map(words.number, (line.quantity, line.slots)),
            amounts_in_words(with_passed(line.amounts)) or None,
            words.money(line.money, line.currency) if line.currency else None,
        ]
        for line in admission.used
    ]
    columns = [_("Resource"), _("Requests"), _("Slots"), _("Use"), _("Cost")]
    return Table(
        _("Reserved") if admission.state in kernel.OPEN else _("Charged"), columns, rows, _("Nothing.")
    )


def _timeline(actor: Actor, steps: list[TimelineEntry]) -> Table:
    names = actors.names(actor, [step.actor for step in steps])
    rows = [
        [
            when(step.at),
            with_note(_STEPS.get(step.action, step.action), step.note),
            with_note(state(step.state), reasons.why(step.reason)),
            names[step.actor],
        ]
        for step in steps
    ]
    note = _("Steps in the middle are left out.") if len(rows) == MOST_STEPS else ""
    return Table(_("Timeline"), [_("Time"), _("What"), _("State"), _("Who")], rows, _("Nothing."), note=note)


def booked_as(admission: kernel.Admission) -> str | None:
    if (booking := Booking.of(admission)) is None:
        return None
    return str(SOURCES[booking.kind])


def asked_for(admission: kernel.Admission) -> list[str]:
    named = [each.resource_id or each.pool_id for each in admission.request.requirements or ()]
    return list(
        dict.fromkeys(filter(None, named or (line.resource for line in admission.lines if line.asked)))
    )


def cost_of(used: kernel.Lines) -> str | None:
    return " + ".join(words.money(nanos, currency) for currency, nanos in totals(used).items()) or None


def totals(used: kernel.Lines) -> dict[str, int]:
    """By currency."""
    sums: Counter[str] = Counter()
    for line in used:
        sums[line.currency] += line.money
    return {currency: nanos for currency, nanos in sums.items() if currency}


def _controls(actor: Actor, admission: kernel.Admission) -> list[Action]:
    if (
        admission.state == "ADMITTED"
        and actor.holds("owner", admission.tenant)
        and admission.holder != kernel.GATEWAY
    ):
        return [Action(_("End the lease"), url("admission_end_lease", admission.id), "danger")]
    return queue.controls(actor, admission.tenant, admission.id) if admission.state == "QUEUED" else []
