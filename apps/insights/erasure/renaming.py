"""Where a user's id stands in stored JSON, and the same JSON with an alias there."""

import re
from typing import Any, NamedTuple

import msgspec

from apps.admission.ledger.retention import DISTINCTIVE
from apps.kernel.model import counter_names
from apps.kernel.model.admission import Admission
from apps.kernel.model.bookings import Booking
from apps.kernel.model.counters import SEPARATOR
from apps.kernel.model.limits import EACH, abridged
from apps.kernel.model.plans import Item, ItemStep
from apps.kernel.model.selectors import Selectors
from apps.kernel.model.values import LABEL_PREFIX

_USER_KEYS = ("user", "userId", "defaultUserId")
_PROSE_KEYS = ("reason", "note")
_USER_PLACE = Admission.__struct_fields__.index("user")
_STEPS_PLACE = Item.__struct_fields__.index("steps")
_REASON_PLACE = ItemStep.__struct_fields__.index("reason")


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _is_booking(references: Any) -> bool:
    """A booking is stored as its own references. Its amounts are text too, and must stay."""
    try:
        msgspec.convert(references["booking"], Booking)
    except (KeyError, TypeError, msgspec.ValidationError):
        return False
    return len(references) == 1


class Renaming(NamedTuple):
    tenant: str
    user: str
    alias: str
    own_labels: frozenset[str] = frozenset()
    """The names of those that have the id as their value on the user's work, and on nobody else's."""
    is_own: bool = False
    """Whether what is being renamed is known to be the user's."""

    @property
    def is_distinctive(self) -> bool:
        return bool(re.search(DISTINCTIVE, self.user))

    @property
    def own(self) -> "Renaming":
        return self._replace(is_own=True)

    @property
    def traces(self) -> list[str]:
        """Text that names the user holds one of these: the id, plain or in JSON, or in a counter's name."""
        forms = (self.user, self._in_a_name, abridged(self.user))
        return list({self.user, *(_json(each)[1:-1] for each in forms)})

    @property
    def _in_a_name(self) -> str:
        return counter_names.name_of(["", self.user]).partition("/")[2]

    def in_prose(self, text: str) -> str:
        """Not as a part of a longer word or address."""
        if not (self.is_own or self.is_distinctive):
            return text
        return re.sub(rf"(?<![\w+-])(?<!\w\.){re.escape(self.user)}(?![\w@]|[.-]\w)", self.alias, text)

    def in_label(self, name: str, value: str) -> str:
        """The same on everyone's work, since a limit may count by it."""
        if self.is_distinctive:
            return self.alias if value == abridged(self.user) else self.in_prose(value)
        return self.alias if value == self.user and name in self.own_labels else value

    def in_selectors(self, whose: Selectors) -> Selectors:
        if whose.tenant != self.tenant:
            return whose
        return whose._replace(
            user=self.alias if self._is_user(whose.user) else whose.user,
            labels=tuple((name, self.in_label(name, value)) for name, value in whose.labels),
        )

    def in_text(self, text: str) -> str:
        """A stored document, such as a plan. If it does not name the user, every byte is kept."""
        is_theirs = any(f'"{key}":{_json(self.user)}' in text for key in _USER_KEYS[1:])
        old = msgspec.json.decode(text)
        new = (self.own if is_theirs else self).in_document(old)
        return text if new == old else _json(new)

    def in_admission(self, body: str) -> str:
        old = msgspec.json.decode(body)
        is_theirs = old[_USER_PLACE : _USER_PLACE + 1] == [self.user]
        new = (self.own if is_theirs else self).in_document(old)
        if is_theirs:
            new[_USER_PLACE] = self.alias
        return body if new == old else _json(new)

    def in_item(self, body: str) -> str:
        """Of a plan. Each of its steps keeps the reason that it was reported with."""
        item = msgspec.json.decode(body)
        for step in item[_STEPS_PLACE]:
            if len(step) > _REASON_PLACE and step[_REASON_PLACE]:
                step[_REASON_PLACE] = self.in_prose(step[_REASON_PLACE])
        return body if item == msgspec.json.decode(body) else _json(item)

    def in_document(self, value: Any) -> Any:
        """A request, an event, an item's evidence, an audit entry or an object of the configuration."""
        if isinstance(value, list):
            return list(map(self.in_document, value))
        if not isinstance(value, dict) or value.get("tenant") not in (None, "", EACH, self.tenant):
            return value
        return {key: self._in_field(key, each, value) for key, each in value.items()}

    def _in_field(self, key: str, value: Any, document: dict[str, Any]) -> Any:
        if isinstance(value, str):
            if key in _USER_KEYS and self._is_user(value):
                return self.alias
            if key.startswith(LABEL_PREFIX):
                return self.in_label(key.removeprefix(LABEL_PREFIX), value)
            if key in ("value", "counter"):
                return self.in_counter_name(value)
            return self.in_prose(value) if key in _PROSE_KEYS else value
        if key == "labels" and isinstance(value, dict):
            return {name: self.in_label(name, each) for name, each in value.items()}
        if key == "overrides" and isinstance(value, dict) and self._may_count_by_user(document):
            return {self.in_counter_name(name): limit for name, limit in value.items()}
        if key == "references" and not _is_booking(value):
            return self._in_references(value)
        return self.in_document(value)

    def _in_references(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self.in_prose(key): self.alias
                if key in _USER_KEYS and each == self.user
                else self._in_references(each)
                for key, each in value.items()
            }
        if isinstance(value, list):
            return list(map(self._in_references, value))
        return self.in_prose(value) if isinstance(value, str) else value

    def _may_count_by_user(self, limit: dict[str, Any]) -> bool:
        """One with no id is only a part of a limit, and does not say."""
        labels = (name for name, each in (limit.get("labels") or {}).items() if each == EACH)
        return limit.get("user", None if "id" in limit else EACH) == EACH or any(
            self.in_label(name, self.user) != self.user for name in labels
        )

    def _is_user(self, value: str | None) -> bool:
        return value in (self.user, abridged(self.user))

    def in_counter_name(self, name: str) -> str:
        """The user comes first, or right after the tenant."""
        if name == self.user:
            return self.alias
        parts = name.split("/")
        place = int(len(parts) > 1 and parts[0] == self.tenant)
        if len(parts) > 1 and parts[place] == self._in_a_name:
            parts[place] = self.alias
        return "/".join(parts)

    def in_cell(self, value: Any, *, is_tenants: bool) -> Any:
        """What the kernel keeps of recent callers, for health, turns and pacing.

        It has a user's id joined to the tenant's, or alone in what is kept under the tenant's.
        """
        if isinstance(value, dict):
            return {
                self.in_cell(key, is_tenants=is_tenants): self.in_cell(
                    each, is_tenants=is_tenants or key == self.tenant
                )
                for key, each in value.items()
            }
        if value == [self.tenant, self.user]:
            return [self.tenant, self.alias]
        if isinstance(value, list):
            return [self.in_cell(each, is_tenants=is_tenants) for each in value]
        if not isinstance(value, str):
            return value
        for separator, place in ((SEPARATOR, 1), ("\n", 2)):
            parts = value.split(separator)
            if parts[0] == self.tenant and parts[place : place + 1] == [self.user]:
                return separator.join([*parts[:place], self.alias, *parts[place + 1 :]])
        return self.alias if is_tenants and value == self.user else value
