"""The `capacity` command, from its parsers."""

import argparse
from collections.abc import Iterator

from django.core.management import BaseCommand, get_commands, load_command_class

from capacity_platform import cli
from capacity_platform.demo import command as demo
from scripts.reference.markdown import joined, page, table

_DJANGOS = {each.dest for each in BaseCommand().create_parser("", "")._actions}


def commands() -> str:
    parsers = {name: each for name, each, _ in _verbs(cli.parser())} | {"demo": demo.parser()}
    for name, app in sorted(get_commands().items()):
        if app.startswith("apps.") and name != "migrate":
            parsers[name.replace("_", "-")] = load_command_class(app, name).create_parser("capacity", name)
    return page(
        "Commands",
        "Every command works whether or not `capacity up` is running. Without it, the first command "
        "starts the "
        "embedded servers and the last to finish stops them. A name may have `_` in place of `-`. "
        "Django's own "
        "commands work too, such as `migrate`, `createsuperuser`, `changepassword` and `dbshell`, and "
        "`capacity help` lists them.",
        *(_section(f"capacity {name}", each, each.description) for name, each in parsers.items()),
    )


def _section(name: str, parser: argparse.ArgumentParser, summary: str | None) -> str:
    rows = (
        (_written(each), (each.help or "") % vars(each))
        for each in parser._actions
        if each.dest not in _DJANGOS and not isinstance(each, argparse._SubParsersAction)
    )
    return joined(
        f"## {name}",
        summary and f"{summary[0].upper()}{summary[1:].removesuffix('.')}.",
        table(["Argument", "Meaning"], rows),
        *(_section(f"{name} {verb}", each, about) for verb, each, about in _verbs(parser)),
    )


def _verbs(parser: argparse.ArgumentParser) -> Iterator[tuple[str, argparse.ArgumentParser, str | None]]:
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for each in action._choices_actions:
                yield each.dest, action.choices[each.dest], each.help


def _written(action: argparse.Action) -> str:
    value = action.metavar or action.dest.upper()
    if not action.option_strings:
        return f"`{value}`"
    flags = ", ".join(action.option_strings)
    if action.choices:
        return f"`{flags}` with " + " or ".join(f"`{each}`" for each in action.choices)
    return f"`{flags}`" if action.nargs == 0 else f"`{flags} {value}`"
