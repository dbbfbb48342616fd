"""The Python client's public names, from their signatures and docstrings."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any

import capacity_client
from scripts.reference.markdown import joined, page

_FIRST = ("Client", "Lease", "Step", "Run", "Worker")


def client() -> str:
    names = dict.fromkeys([*_FIRST, *capacity_client.__all__])
    public = {name: getattr(capacity_client, name) for name in names if not name.startswith("Async")}
    return page(
        "Python client",
        "These are the names in `capacity_client`, which [a guide](../how-to/admit-from-python.md) shows in "
        "use. `AsyncClient`, `AsyncBlock` and `AsyncWorker` have the same calls, to be awaited, with "
        "`aclose` for `close`. Every field of an answer is an attribute in snake_case, whether or not it is "
        "listed here.",
        *(joined(f"## {name}", *_about(name, each)) for name, each in public.items() if _is_ours(each)),
    )


def _is_ours(value: Any) -> bool:
    return value.__module__.startswith("capacity_client")


def _about(name: str, value: Any) -> Iterator[str]:
    if not inspect.isclass(value):
        yield from (_signature(name, value), inspect.getdoc(value) or "")
        return
    if name in ("Client", "StandIn"):  # the classes that a program makes itself
        yield _signature(name, value)
    yield inspect.cleandoc(value.__doc__ or "")
    if name == "Client":
        yield inspect.getdoc(value.__init__) or ""
    bases = [each for each in value.__mro__[1:] if each.__name__ in capacity_client.__all__]
    if bases:
        yield f"It is a kind of [`{bases[0].__name__}`](#{bases[0].__name__.lower()})."
    if fields := [f"`{each}`" for each in inspect.get_annotations(value) if not each.startswith("_")]:
        yield f"It has {', '.join(fields)}."
    for key, member in inspect.getmembers(value):
        if key.startswith("_") or name == "StandIn" or any(hasattr(each, key) for each in bases):
            continue
        if inspect.isfunction(member):
            yield from (f"### {name}.{key}", _signature(key, member), inspect.getdoc(member) or "")
        elif isinstance(member, property):
            yield from (f"### {name}.{key}", inspect.getdoc(member) or "")


def _signature(name: str, function: Callable[..., Any]) -> str:
    parameters = inspect.signature(function).parameters.values()
    plain = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"```text\n{name}{inspect.Signature(plain)}\n```"
