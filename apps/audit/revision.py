"""The number that tells every process that configuration or keys have changed."""

from apps.audit.models import Revision


def current() -> int:
    return Revision.objects.get().number


def lock() -> int:
    """Makes this transaction the only writer, and gives the revision that it starts from."""
    return Revision.objects.select_for_update().get().number


def advance() -> int:
    number = lock() + 1
    Revision.objects.update(number=number)
    return number
