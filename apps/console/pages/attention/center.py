"""The list of what needs a person."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from apps.attention import working
from apps.attention.causes import unknown_outcomes
from apps.attention.models import Item, Severity
from apps.configuration.kinds import kind_of
from apps.console import words
from apps.console.blocks import Action, Block, Live, Notice, link, url, with_note
from apps.console.forms.plain import ReasonForm
from apps.console.lists import acting
from apps.console.lists.base import Column, ListAdmin, Toolbar
from apps.console.pages.attention import display, quiet_workers
from apps.console.pages.attention.item import AssignForm, SnoozeForm
from apps.console.paging import few
from apps.kernel.model.problems import Problem
from apps.listing.attention import ItemFilters
from apps.tenancy.actor import Actor
from apps.tenancy.governed import Governed

MOST_ON_AN_OBJECT = 3


def active(actor: Actor) -> QuerySet[Item]:
    return working.unresolved(actor).exclude(status=Item.Status.SNOOZED).select_related("assignee")


def unanswered(actor: Actor) -> str:
    return few(working.unresolved(actor).filter(status=Item.Status.OPEN))


class Items(ListAdmin[Item]):
    model, filterset_class = Item, ItemFilters
    title = gettext_lazy("Attention")
    advice = gettext_lazy(
        "Nothing needs a person. Outages, limits running out and approvals will appear here."
    )
    list_filter = ("severity", "status", "whose", "assignee", "tenant", "owner", "object_id", "from", "to")
    ordering, sortable_by = ("place",), ("place", "tenant", "since")
    actions, acted_on_by = ("acknowledge", "assign", "snooze", "resolve"), "reviewer"
    exported = ("id", "severity", "status", "kind", "title", "object_id", "tenant", "assignee", "since")

    def columns(self, rows: Sequence[Item]) -> list[Column[Item]]:
        """`rows` must have their assignees loaded."""
        return [
            Column(_("Severity"), display.severity, "place"),
            Column(_("What"), _what),
            Column(_("Tenant"), lambda row: row.tenant, "tenant"),
            Column(_("With"), lambda row: row.assignee or row.owner),
            Column(_("Began"), lambda row: _("%(time)s ago") % {"time": words.ago(row.since)}, "since"),
            Column(_("State"), display.standing),
        ]

    def records(self, rows: Sequence[Item]) -> list[list[Any]]:
        return [
            [
                *(row.pk, Severity(row.severity).name, row.status, row.alert, display.say(row, row.title)),
                *(row.object_id, row.tenant, str(row.assignee or ""), row.since),
            ]
            for row in rows
        ]

    def filtered(self, query: QueryDict) -> tuple[forms.Form, QuerySet[Item]]:
        """Bookmarks name a severity by its number."""
        query, names = query.copy(), {str(each.value): each.name for each in Severity}
        query.setlist("severity", [names.get(each, each) for each in query.getlist("severity")])
        return super().filtered(query)

    def narrow(self, rows: QuerySet[Item], given: Mapping[str, Any]) -> QuerySet[Item]:
        return rows.select_related("assignee") if given["status"] else active(self.actor) & rows

    def worded(self) -> Mapping[str, Mapping[str, object]]:
        return {
            "severity": {each.name: each.label for each in Severity},
            "status": dict(Item.Status.choices),
            "whose": {"": _("Anyone"), "mine": _("Me or my team")},
        }

    def blocks(self, results: Block) -> list[Block]:
        return [Toolbar(), Live([quiet_workers.notice(self.actor), results], display.REFRESH_MS)]

    def buttons(self, request: HttpRequest) -> list[Action | None]:
        snoozed = few(working.unresolved(self.actor).filter(status=Item.Status.SNOOZED))
        return [
            Action(_("Snoozed (%(count)s)") % {"count": snoozed}, url("attention", status="SNOOZED"))
            if snoozed
            else None,
            Action(_("Channels"), url("channels")) if self.actor.holds("admin") else None,
            Action(_("Thresholds"), url("settings")) if self.actor.holds("admin") else None,
        ]

    def to_act_on(self, rows: QuerySet[Item]) -> QuerySet[Item]:
        return super().to_act_on(rows).exclude(status=Item.Status.RESOLVED)

    @admin.action(description=gettext_lazy("Acknowledge"))
    def acknowledge(self, request: HttpRequest, ticked: QuerySet[Item]) -> HttpResponse | None:
        return self._work(request, ticked, working.acknowledge, forms.Form({}))

    @admin.action(description=gettext_lazy("Assign"))
    def assign(self, request: HttpRequest, ticked: QuerySet[Item]) -> HttpResponse | None:
        form = AssignForm(acting.answered(request), initial={"assignee": self.actor.name})
        return self._work(request, ticked, working.assign, form)

    @admin.action(description=gettext_lazy("Snooze"))
    def snooze(self, request: HttpRequest, ticked: QuerySet[Item]) -> HttpResponse | None:
        return self._work(request, ticked, working.snooze, SnoozeForm(acting.answered(request)))

    @admin.action(description=gettext_lazy("Resolve"))
    def resolve(self, request: HttpRequest, ticked: QuerySet[Item]) -> HttpResponse | None:
        accepts = ticked.filter(alert=unknown_outcomes.ALERT).exists()
        warning = _("Resolving an item of unknown outcomes keeps their estimated charges.") if accepts else ""
        return self._work(request, ticked, working.resolve, ReasonForm(acting.answered(request)), warning)

    def _work(
        self,
        request: HttpRequest,
        ticked: QuerySet[Item],
        step: Callable[..., Item],
        form: forms.Form,
        warning: str = "",
    ) -> HttpResponse | None:
        rows = acting.chosen(ticked)

        def each() -> Mapping[Any, Problem]:
            return working.each(
                self.actor, [row.pk for row in rows], partial(step, **form.cleaned_data)
            ).refused

        return acting.confirm(self, request, rows, form, each, warning)


def on_object(request: HttpRequest, actor: Actor, row: Governed) -> list[Block]:
    about = active(actor).filter(kind=kind_of(row).name, object_id=row.id)
    return [
        Notice(
            display.say(item, item.title),
            display.TONES[item.severity],
            [Action(_("See the item"), url("attention_item", item.pk), "small")],
        )
        for item in about[:MOST_ON_AN_OBJECT]
    ]


def _what(item: Item) -> str:
    title = link(display.say(item, item.title), url("attention_item", item.pk))
    return with_note(title, display.say(item, item.summary))
