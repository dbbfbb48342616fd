"""A limit as a subtraction: limit − consumed − reserved, and whether to wait or give up."""

from django.utils.translation import gettext as _

from apps.console import words
from apps.console.blocks import badge, meter, together, with_note
from apps.console.cells import amount, when
from apps.console.vocabulary import label
from apps.kernel.model.figures import Figures


def columns(*, is_prepaid: bool = False) -> list[str]:
    return [
        _("Limit"),
        "− " + _("Consumed"),
        "− " + _("Reserved"),
        "= " + _("Available"),
        _("Expires") if is_prepaid else _("Reopens"),
        _("Now"),
    ]


def cells(figures: Figures, *, with_use: bool = True) -> list[object]:
    """Without the use, for a limit that other tenants use too."""
    use = figures.consumed, figures.reserved, figures.available
    return [
        amount(figures.limit, figures.currency),
        *(amount(each, figures.currency) if with_use else None for each in use),
        _expiring(figures) if figures.expires_at and with_use else when(figures.resets_at),
        standing(figures),
    ]


def in_brief(figures: Figures) -> str:
    if figures.topped_to is not None:
        left = _("%(amount)s left") % {"amount": _rounded(figures.available, figures)}
        return together(
            meter(round(1000 * max(0, figures.fullness)), 1000, "plain" if figures.fits else "bad"), left
        )
    used = figures.consumed + figures.reserved
    amounts = {
        "used": _rounded(used, figures),
        "limit": _rounded(figures.limit, figures),
    }
    return together(
        meter(used, figures.limit, "plain" if figures.fits else "bad"), _("%(used)s of %(limit)s") % amounts
    )


def standing(figures: Figures) -> str:
    """Room that open work holds, or a rate's window, comes back by itself. What is consumed does not."""
    if figures.fits:
        return badge(_("Has room"), "good")
    if not figures.enforced:
        return badge(_("Over, only observed"), "plain")
    if figures.topped_to is not None and figures.consumed + (figures.asked or 1) > figures.limit:
        return badge(_("Needs a top-up"), "bad")
    if not figures.limit:
        return badge(_("Closed"), "bad")
    if figures.asked > figures.limit:
        return badge(_("Too small"), "bad")
    is_rate = figures.kind == "RESOURCE" and not figures.resets_at
    if is_rate or figures.consumed + (figures.asked or 1) <= figures.limit:
        return badge(_("Full: wait"), "busy")
    return badge(_("Used up"), "bad")


def whose(figures: Figures) -> str:
    return named(figures.whose.named())


def named(selectors: dict[str, str]) -> str:
    said = [f"{label(key)}: " + (value or _("none named")) for key, value in selectors.items()]
    return "; ".join(said) or _("Everyone together")


def _expiring(figures: Figures) -> str:
    expiring = _rounded(figures.expiring, figures)
    return with_note(when(figures.expires_at), _("%(amount)s expires") % {"amount": expiring})


def _rounded(value: int, figures: Figures) -> str:
    return words.cents(value, figures.currency) if figures.currency else words.number(value)
