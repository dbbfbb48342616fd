"""What the bodies and answers of the governance routes are built on."""

from typing import Annotated

from msgspec import Meta, Struct

from apps.audit.trail import MAX_REASON_CHARACTERS
from apps.kernel.model.schema import Shape

Reason = Annotated[str, Meta(max_length=MAX_REASON_CHARACTERS, description="Why; kept in the audit trail")]


class Reasoned(Shape, frozen=True, kw_only=True):
    reason: Reason = ""


class View(Struct, rename="camel", kw_only=True):
    """Anything that the API answers with."""
