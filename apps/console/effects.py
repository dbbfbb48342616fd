"""What a change would do to the work that runs and waits now."""

from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from apps.admission import live
from apps.configuration import consequences
from apps.configuration.previews import Preview
from apps.console import balances, coverage, words
from apps.console.blocks import Block, Notice
from apps.console.sections import sections
from apps.console.vocabulary import label
from apps.kernel.model.figures import Figures
from apps.tenancy.actor import Actor

MOST_LIMITS_SHOWN = 10


def effect_of(actor: Actor, checked: Preview) -> list[Block | None]:
    added = (block for section in sections() for block in section.change_blocks(actor, checked))
    warnings = [Notice(each, "busy") for each in consequences.of(checked.steps)]
    return [coverage.table(checked), *warnings, *_on_open_work(actor, checked), *added]


def _on_open_work(actor: Actor, checked: Preview) -> list[Notice]:
    """Only of the objects in the change, which their editor may see whole."""
    changed = {(step.kind.name, step.id) for step in checked.steps}
    effect = live.effect(checked.configuration, checked.raises)
    over = [each for each in effect.over if actor.holds("viewer") or (each.kind.lower(), each.id) in changed]
    notices = [Notice(_above(each), "busy") for each in over[:MOST_LIMITS_SHOWN]]
    if more := len(over[MOST_LIMITS_SHOWN:]):
        notices.append(
            Notice(_("Further limits that would be exceeded: %(count)s.") % {"count": more}, "busy")
        )
    if rejected := effect.rejected.total():
        text = ngettext(
            "%(count)s waiter would be rejected.", "%(count)s waiters would be rejected.", rejected
        )
        notices.append(Notice(text % {"count": words.number(rejected)}, "bad"))
    return notices or [
        Notice(_("Nothing in use is above a new limit, and no waiter would be rejected."), "good")
    ]


def _above(figures: Figures) -> str:
    used = figures.consumed + figures.reserved
    names = {
        "limit": f"{figures.id} ({label(figures.field) if figures.field else balances.whose(figures)})",
        "over": words.amount(used - figures.limit, figures.currency),
        "new": words.amount(figures.limit, figures.currency),
    }
    if figures.consumed:
        return _("%(limit)s: use is already %(over)s above the new limit of %(new)s.") % names
    return _("%(limit)s: %(over)s running above the new limit of %(new)s. Running work is not ended.") % names
