import sys
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import CommandError

from apps.configuration import files
from apps.configuration.sheets import exporting
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.tenancy.actor import operator
from apps.tenancy.commands import OperatorCommand

FORMATS = ("yaml", "json", "csv", "xlsx")
_KINDS = {kind.key: kind for kind in SHEET_KINDS}


class Command(OperatorCommand):
    help = "Print the configuration, in a form that applies back with no difference."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="write to this file")
        parser.add_argument("--format", choices=FORMATS, help="default: the file's ending, or yaml")
        parser.add_argument("--kind", choices=_KINDS, help="only these; a CSV needs it")

    def handle(self, *args: Any, **options: Any) -> None:
        output: Path | None = options["output"]
        ending = output.suffix.lower().lstrip(".") if output else ""
        file_format = options["format"] or (ending if ending in FORMATS else "yaml")
        content = _content(file_format, options["kind"])
        if output:
            try:
                output.write_bytes(content)
            except OSError as error:
                raise CommandError(f"Cannot write {output}: {error.strerror}.") from error
        elif file_format == "xlsx":
            sys.stdout.buffer.write(content)
        else:
            self.stdout.write(content.decode())


def _content(file_format: str, key: str | None) -> bytes:
    if file_format in ("yaml", "json"):
        data = files.exported()
        data = {key: data.get(key, [])} if key else data
        return (
            files.as_yaml(data).encode()
            if file_format == "yaml"
            else msgspec.json.format(msgspec.json.encode(data))
        )
    if key:
        return exporting.export(operator(), _KINDS[key], _KINDS[key].model.objects.all(), file_format)
    if file_format == "csv":
        raise CommandError("A CSV holds one kind: add --kind resources, quotas or budgets.")
    return exporting.workbook(operator())
