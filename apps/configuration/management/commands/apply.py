import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from apps.audit import progress
from apps.configuration import applying, consequences, documents, files, previews
from apps.configuration.kinds import LISTED, Kind
from apps.configuration.sheets.columns import SHEET_KINDS
from apps.configuration.steps import Edit, ObjectChange
from apps.tenancy.actor import operator
from apps.tenancy.commands import OperatorCommand

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_KINDS = {kind.key: kind for kind in SHEET_KINDS}


class Command(OperatorCommand):
    help = "Validate a configuration file or sheet, print the difference, and make it active: all or nothing."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "file", type=Path, help="YAML, JSON, CSV or XLSX; - reads YAML or JSON from standard input"
        )
        parser.add_argument("--dry-run", action="store_true", help="print the difference and change nothing")
        parser.add_argument(
            "--prune",
            action="store_true",
            help="retire or reset all that the file omits; a sheet prunes only its own kinds",
        )
        parser.add_argument(
            "--force", action="store_true", help="undo edits made elsewhere since the last apply"
        )
        parser.add_argument("--kind", choices=_KINDS, help="what a sheet holds, if its headings do not say")
        parser.add_argument("--reason", default="", help="why, for the audit trail")

    def handle(self, *args: Any, **options: Any) -> None:
        path: Path = options["file"]
        progress.begin("Reading the file")
        if path.suffix.lower() in SHEET_SUFFIXES:
            from apps.configuration.sheets import importing  # Slow to import.

            content, kind = documents.content_of(path), _KINDS.get(options["kind"])
            sheet = importing.read(operator(), content, path.name, kind, overwrites=options["force"])
            with sheet.located():
                self._apply(sheet.edits, tuple(sheet.kinds), options)
        else:
            document = documents.parse(documents.decode(documents.content_of(path)))
            with document.located():
                self._apply(files.read(document.data, whole=options["prune"]), LISTED, options)

    def _apply(self, written: list[Edit], kinds: tuple[Kind, ...], options: dict[str, Any]) -> None:
        edits = applying.completed(written, kinds if options["prune"] else ())
        progress.begin("Working out the difference")
        preview = previews.preview(operator(), edits)
        for step in preview.steps:
            self.stdout.write(_described(step))
        for warning in consequences.of(preview.steps):
            self.stdout.write(f"! {warning}")
        if not options["force"]:
            applying.check_nothing_is_undone(preview)
        if not options["dry_run"]:
            progress.begin("Applying, and counting the history of any new limit")
            applying.apply(
                operator(), edits, preview, reason=options["reason"] or f"Applied {options['file'].name!r}"
            )
        self.stdout.write(_summary(len(preview.steps), dry_run=options["dry_run"]))


def _described(step: ObjectChange) -> str:
    mark = {"create": "+", "retire": "-"}.get(step.action, "~")
    lines = [f"{mark} {step.kind.name} {step.id}"]
    for field, before, after in step.differences:
        if step.before:
            lines.append(f"    {field}: {_value(before)} -> {_value(after)}")
        elif field != "state":
            lines.append(f"    {field}: {_value(after)}")
    return "\n".join(lines)


def _value(value: Any) -> str:
    return "none" if value is None else json.dumps(value, ensure_ascii=False)


def _summary(count: int, *, dry_run: bool) -> str:
    if not count:
        return "No changes."
    objects = f"{count} object{'s' if count > 1 else ''}"
    return f"Dry run: {objects} would change." if dry_run else f"Applied: {objects} changed."
