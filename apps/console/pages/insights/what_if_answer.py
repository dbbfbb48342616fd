"""What a replay found, before and after."""

from collections.abc import Iterator
from heapq import nlargest

from django.utils.html import format_html
from django.utils.translation import gettext as _

from apps.configuration.kinds import KINDS
from apps.console import reasons, words
from apps.console.blocks import (
    Action,
    Block,
    Notice,
    Table,
    url,
)
from apps.console.pages.insights import wording
from apps.console.vocabulary import label
from apps.insights.what_if import asking
from apps.insights.what_if.shapes import Answer, Question, Results, Search
from apps.kernel.model.money import to_nanos
from apps.kernel.model.values import SECOND_MS
from apps.tenancy import access
from apps.tenancy.actor import Actor

TENANTS_SHOWN = 50
CAUSES_SHOWN = 10

_LOW_AGREEMENT = 0.9


def blocks(actor: Actor, question: Question, answer: Answer) -> Iterator[Block]:
    if search := question.search:
        yield _found(actor, search, answer.smallest_limit)
    if answer.agreement is None and not question.trace:
        yield Notice(_("No work that you can see was recorded in that period."))
        return
    if answer.before == answer.after and not search:
        is_same_question = not question.altered and question.traffic == 1
        same = _("Nothing differs: neither a limit nor the traffic was changed.")
        yield Notice(
            same if is_same_question else _("Nothing differs: this work would have gone the same way.")
        )
    pairs = [(each.tenant, each.before, each.after) for each in answer.tenants[:TENANTS_SHOWN]]
    if len(pairs) > 1:
        pairs.insert(0, (_("Everyone together"), answer.before, answer.after))
    rows = [[name, *map(_change, _cells(before), _cells(after))] for name, before, after in pairs]
    columns = [_("Tenant"), _("Requests"), _("Turned away"), _("Missed deadlines")]
    columns += [_("Median wait"), _("19 in 20 start within"), _("Cost")]
    note = _("“Before” is today's configuration.")
    if answer.agreement is not None:
        note = _("“Before” is today's configuration, which repeats %(share)s of the recorded decisions.")
        note %= {"share": wording.percent(answer.agreement)}
    yield Table(_("Before and after"), columns, rows, note=note)
    yield from filter(None, (_plans(pairs), _causes(answer)))
    if answer.agreement is not None and answer.agreement < _LOW_AGREEMENT:
        text = _(
            "“Before” differs much from what happened. The configuration has changed since, a resource was "
            "paused, or long work had begun before the period."
        )
        yield Notice(text, "busy")
    doubts = [_(each) for each in asking.CANNOT_KNOW]
    if answer.guessed_durations:
        guessed = _("Requests that never ran, and were given the duration of a similar one: %(count)s.")
        doubts.append(guessed % {"count": words.number(answer.guessed_durations)})
    yield Table(_("What a replay cannot know"), [], [[each] for each in doubts])


def _plans(pairs: list[tuple[str, Results, Results]]) -> Table | None:
    def cells(results: Results) -> list[str]:
        longest = _lasting(results.longest_plan_ms)
        return [words.number(results.plans), words.number(results.plans_finished), longest]

    rows = [
        [name, *map(_change, cells(before), cells(after))]
        for name, before, after in pairs
        if before.plans or after.plans
    ]
    columns = [_("Tenant"), _("Plans"), _("Finished"), _("The longest takes")]
    return Table(_("Plans"), columns, rows) if rows else None


def _causes(answer: Answer) -> Table | None:
    before, after = answer.before.turned_away_by, answer.after.turned_away_by
    rows = [
        [
            reasons.limit_named(*name.split("/")[:3]) if "/" in name else reasons.why(name),
            _change(words.number(before.get(name, 0)), words.number(after.get(name, 0))),
        ]
        for name in nlargest(
            CAUSES_SHOWN, after | before, key=lambda each: before.get(each, 0) + after.get(each, 0)
        )
    ]
    return Table(_("What turned work away"), [_("Limit"), _("Requests")], rows) if rows else None


def _found(actor: Actor, search: Search, smallest: int | None) -> Notice:
    if smallest is None:
        return Notice(
            _("No value of this limit meets the target: something else holds the work back."), "bad"
        )
    text = _("%(field)s: %(limit)s is the smallest that meets the target.")
    row = access.visible(actor, KINDS[search.kind].model, "owner").filter(id=search.id).first()
    edit = [Action(_("Edit"), url("object_edit", KINDS[search.kind], search.id), "small")] if row else []
    return Notice(text % {"field": label(search.key), "limit": words.number(smallest)}, "good", edit)


def _cells(results: Results) -> list[str]:
    waits = (results.wait_p50_ms, results.wait_p95_ms)
    cost = [wording.money_in(currency)(to_nanos(each)) for currency, each in results.cost.items()]
    return [
        *map(words.number, (results.requests, results.turned_away, results.missed_deadlines)),
        *map(_lasting, waits),
        " + ".join(cost) or "—",
    ]


def _lasting(ms: int | None) -> str:
    """Whole seconds would hide the difference between two short waits."""
    if ms is not None and SECOND_MS <= ms < 10 * SECOND_MS:
        return f"{words.number(f'{ms / SECOND_MS:.1f}')} s"
    return "—" if ms is None else words.rough_duration(ms)


def _change(before: str, after: str) -> str:
    return before if before == after else format_html("{} → <b>{}</b>", before, after)
