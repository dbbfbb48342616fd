"""What a discovery has found, and the drafts that it makes."""

import re
from hashlib import blake2s

from apps.configuration import edits, previews
from apps.configuration.kinds import KINDS
from apps.configuration.steps import Edit
from apps.kernel.model.problems import invalid
from apps.kernel.model.schema import Capability, Resource, Shape
from apps.tenancy.governed import State

_LONGEST_ID = 100


class Found(Shape, frozen=True):
    resources: tuple[Resource, ...] = ()
    capabilities: tuple[Capability, ...] = ()


def drafts_of(found: Found) -> list[Edit]:
    """Of those that are not known yet, so that a discovery can be repeated. They serve nothing."""
    drafts = [
        Edit(KINDS[kind], each.id, each, State.DRAFT, version=0, path=f"{field}[{index}]")
        for kind, field in (("resource", "resources"), ("capability", "capabilities"))
        for index, each in enumerate(getattr(found, field))
    ]
    if len(drafts) > edits.MAX_BULK:
        raise invalid(None, f"It would make more than {edits.MAX_BULK} drafts.")
    known = previews.stored_rows(draft.key for draft in drafts)
    return [draft for draft in drafts if draft.key not in known]


def id_for(name: str) -> str:
    """A name that has to change ends in a digest, so that two names never get one id."""
    plain = re.sub(r"[^A-Za-z0-9._:@-]+", "-", name).lstrip("._:@-")
    if plain == name and 0 < len(name) <= _LONGEST_ID:
        return name
    digest = blake2s(name.encode(errors="replace"), digest_size=3).hexdigest()
    return f"{plain[: _LONGEST_ID - 7].rstrip('-')}-{digest}".lstrip("-")


def one_line(text: object) -> str | None:
    words = (
        "".join(each if each.isprintable() else " " for each in text[:1000]) if isinstance(text, str) else ""
    )
    return " ".join(words.split())[:255] or None
