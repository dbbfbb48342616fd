"""Asking a what-if, and running it in Celery. PostgreSQL holds it, so a lost message only delays it."""

import logging
import uuid
from contextlib import suppress
from datetime import timedelta
from time import monotonic

import msgspec
from celery import current_app
from django.db.models import F
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop
from kombu.exceptions import OperationalError

from apps.admission import orders
from apps.admission.ledger import sums
from apps.admission.queries import compacted
from apps.admission.storage.ids import new_id
from apps.configuration import limits, published
from apps.configuration.kinds import KINDS
from apps.configuration.previews import Preview
from apps.insights.models import WhatIf
from apps.insights.reports.spans import checked_span
from apps.insights.what_if import answering, recording, traces
from apps.insights.what_if.shapes import Altered, Answer, Question, Search, TraceTerms, Unanswerable
from apps.kernel.model.problems import Problem, conflict, invalid
from apps.kernel.model.values import DAY_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor

logger = logging.getLogger(__name__)

DECIDING_KINDS = (
    "resource",
    "pool",
    "capability",
    "quota",
    "budget",
    "tenant",
    "sheddingpolicy",
    "workclass",
)
MOST_OPEN_EACH = 3
LONGEST_SECONDS = 20 * 60
KEPT = timedelta(days=30)
CANNOT_KNOW = (
    gettext_noop(
        "Callers are taken to ask at the same moments, however much sooner or later they are served."
    ),
    gettext_noop("Work is taken to last as long, and to end as it did, however many run at once."),
    gettext_noop("A plan is played for the items that it began, and has a worker for every step granted."),
    gettext_noop("Pauses, refused plans, and work begun over five minutes before the period are left out."),
)

_UNFINISHED = (WhatIf.Status.PENDING, WhatIf.Status.RUNNING)
_SILENT_WHEN_DEAD = timedelta(minutes=3)
_MOST_ATTEMPTS = 2
_FAILED = gettext_noop("The replay failed. The cause is in the server's log.")
_TOO_LONG = gettext_noop("The replay took too long. Choose a shorter period.")


def altered_by(preview: Preview) -> list[Altered]:
    """A preview has checked that its actor may make the change."""
    return [
        Altered(step.kind.name, step.id, step.before.as_data() if step.before else None, step.after.as_data())
        for step in preview.steps
        if step.kind.name in DECIDING_KINDS
    ]


def question(
    actor: Actor,
    start: int | None,
    end: int | None,
    traffic: float = 1,
    altered: list[Altered] | None = None,
    search: Search | None = None,
    trace: tuple[TraceTerms, str] | None = None,
) -> Question:
    """By default, of the last 24 hours. A `trace` has the text of its file, and is played from now."""
    if trace and (start or end):
        raise invalid("from", _("A trace has its own times. Leave out the period."))
    now = sums.database_now()
    end = now if end is None else min(end, now)
    span = checked_span(end - DAY_MS if start is None else start, end)
    if search:
        row = access.get(actor, KINDS[search.kind].model, search.id, "owner")
        orders.require_in_service(row)
        keys = dict.fromkeys([*limits.CAPACITY_LIMITS, *limits.of_resource(row.entity)])
        if search.kind == "resource" and search.key not in keys:
            raise invalid("find.field", _("Name one of %(keys)s.") % {"keys": ", ".join(keys)})
    if trace:
        proposed = answering.with_changes(published.current(), altered or [])
        _check_may_play(actor, trace[0], altered or [])
        packed = traces.packed(*trace, traffic, proposed, now)
        end = now + packed.length_ms
        return Question(
            start=now, end=end, traffic=traffic, altered=altered or [], search=search, trace=packed
        )
    if compacted.any_between(*span):
        raise invalid("from", _("A replay needs every step, and some of that period's have expired."))
    if recording.is_too_much(span, traffic, actor.tenants()):
        raise invalid(None, _("That is more traffic than one replay takes. Choose a shorter period."))
    return Question(start=span.start, end=span.end, traffic=traffic, altered=altered or [], search=search)


def _check_may_play(actor: Actor, terms: TraceTerms, altered: list[Altered]) -> None:
    """The change may be what adds the tenant or the resource."""
    added = {(each.kind, each.id) for each in altered}
    for kind, id_ in (("tenant", terms.tenant), ("resource", terms.resource)):
        try:
            if (kind, id_) not in added:
                access.get(actor, KINDS[kind].model, id_)
        except Problem as problem:
            raise Problem(problem.status, problem.code, problem.detail, f"trace.{kind}") from None


def ask(actor: Actor, asked: Question) -> WhatIf:
    if WhatIf.objects.filter(actor_id=actor.id, status__in=_UNFINISHED).count() >= MOST_OPEN_EACH:
        raise conflict("TOO_MANY_WHAT_IFS", _("Wait for one of your what-ifs to finish."))
    tenants = actor.tenants()
    row = WhatIf.objects.create(
        id=uuid.UUID(new_id(sums.database_now())),
        actor_id=actor.id,
        tenants=None if tenants is None else sorted(tenants),
        question=msgspec.to_builtins(asked),
    )
    _send(row.id)
    return row


def question_of(row: WhatIf) -> Question:
    return msgspec.convert(row.question, Question)


def answer_of(row: WhatIf) -> Answer | None:
    return msgspec.convert(row.answer, Answer) if row.answer else None


def run(what_if_id: str) -> None:
    rows = WhatIf.objects.filter(id=what_if_id)
    pending = rows.filter(status=WhatIf.Status.PENDING)
    if not pending.update(status=WhatIf.Status.RUNNING, attempts=F("attempts") + 1, touched_at=Now()):
        return
    row, began = rows.get(), monotonic()
    told_at = began

    def tell(progress: float) -> None:
        nonlocal told_at
        if monotonic() > began + LONGEST_SECONDS:
            raise Unanswerable(_TOO_LONG)
        if monotonic() > told_at + 1:
            told_at = monotonic()
            rows.update(progress=progress, touched_at=Now())

    try:
        answer = answering.answer(
            question_of(row), None if row.tenants is None else frozenset(row.tenants), tell
        )
        rows.update(status=WhatIf.Status.DONE, progress=1, answer=msgspec.to_builtins(answer))
    except Unanswerable as why:
        rows.update(status=WhatIf.Status.FAILED, failure=str(why))
    except Exception:
        logger.exception("A what-if failed.", extra={"whatIfId": what_if_id})
        rows.update(status=WhatIf.Status.FAILED, failure=_FAILED)


def revive() -> None:
    """Those whose message was lost, or whose worker died."""
    dead = WhatIf.objects.filter(status=WhatIf.Status.RUNNING, touched_at__lt=Now() - _SILENT_WHEN_DEAD)
    dead.filter(attempts__gte=_MOST_ATTEMPTS).update(status=WhatIf.Status.FAILED, failure=_FAILED)
    dead.update(status=WhatIf.Status.PENDING, progress=0)
    for what_if_id in WhatIf.objects.filter(status=WhatIf.Status.PENDING).values_list("id", flat=True):
        _send(what_if_id)


def forget_old() -> None:
    WhatIf.objects.filter(created_at__lt=Now() - KEPT).delete()


def _send(what_if_id: uuid.UUID) -> None:
    with suppress(OperationalError):
        current_app.send_task("apps.insights.tasks.run_what_if", [str(what_if_id)], queue="slow", retry=False)
