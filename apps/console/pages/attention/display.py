"""How an item reads, wherever it is shown."""

from datetime import datetime
from decimal import Decimal
from typing import Any

from django.utils.translation import gettext as _

from apps.attention import wording
from apps.attention.models import Item, Severity
from apps.console import words
from apps.console.blocks import Action, Tone, badge, together, url
from apps.kernel.model.money import to_nanos

REFRESH_MS = 2000

TONES: dict[int, Tone] = {Severity.CRITICAL: "bad", Severity.WARNING: "busy", Severity.INFO: "plain"}


def in_words(unit: wording.Unit, value: Any, currency: str) -> str:
    if unit == "time":
        return words.moment(datetime.fromisoformat(value))
    if unit == "duration":
        return words.rough_duration(int(value))
    if unit == "amount" and currency:
        return words.money(to_nanos(f"{Decimal(str(value)):f}"), currency)
    return words.number(value) if unit == "amount" or type(value) in (int, float) else str(value)


def say(item: Item, message: str) -> str:
    return wording.say(item, message, in_words)


def severity(item: Item) -> str:
    return badge(Severity(item.severity).label, "plain" if item.is_resolved else TONES[item.severity])


def standing(item: Item) -> str:
    status = badge(Item.Status(item.status).label, "good" if item.is_resolved else "plain")
    return together(
        status, item.escalated_at and item.status == Item.Status.OPEN and badge(_("Escalated"), "bad")
    )


def trail_to(item: Item | None = None) -> list[Action]:
    center = Action(_("Attention"), url("attention"))
    return [center, Action(str(item), url("attention_item", item.pk))] if item else [center]
