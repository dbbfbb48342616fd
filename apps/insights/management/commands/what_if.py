import json
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec
from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from apps.configuration import applying, documents, files, previews, shapes
from apps.insights.what_if import answering, asking
from apps.insights.what_if.shapes import Altered, Answer, Results, Search, TraceTerms, Traffic, Unanswerable
from apps.kernel.model.periods import to_ms
from apps.tenancy.actor import operator
from apps.tenancy.commands import OperatorCommand

Moment = Annotated[datetime, msgspec.Meta(tz=True)]

_UNCUT = 1000
"""Columns, so that no figure is ever shortened to fit."""


class Command(OperatorCommand):
    help = "Replays recorded traffic under a configuration file's changes, or at a multiple. Changes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="objects to change, as for `apply`")
        parser.add_argument(
            "--from", dest="start", help="such as 2027-03-01T08:00:00Z (default: a day earlier)"
        )
        parser.add_argument("--to", help="default: now")
        parser.add_argument("--traffic", type=float, default=1.0, help="a multiple of what was recorded")
        parser.add_argument("--find", metavar="KIND/ID[/FIELD]", help="such as resource/llm/maxConcurrency")
        parser.add_argument("--target-wait-ms", type=int, help="for --find: the p95 wait to meet")
        trace = parser.add_argument_group("a trace, in place of recorded traffic")
        trace.add_argument("--trace", type=Path, metavar="CSV", help="a row for each request")
        trace.add_argument("--tenant", help="whose requests they are")
        trace.add_argument("--resource", help="what they ask for")
        trace.add_argument("--at", metavar="COLUMN", help="the time of each")
        trace.add_argument("--amount", action="append", metavar="UNIT=COLUMN", help="once for each unit")
        trace.add_argument("--lasts-ms", metavar="COLUMN", help="how long each lasted")
        trace.add_argument("--mean-ms", type=int, help="or how long all of them last (default: 1000)")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")

    def handle(self, *args: Any, **options: Any) -> None:
        start, end = (
            to_ms(shapes.read(options[name], Moment, flag)) if options[name] else None
            for name, flag in (("start", "--from"), ("to", "--to"))
        )
        traffic = shapes.read(options["traffic"], Traffic, "--traffic")
        question = asking.question(
            operator(), start, end, traffic, _altered(options["file"]), _search(options), _trace(options)
        )
        errors = Console(stderr=True)
        with Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress:
            task = progress.add_task("Replaying", total=1)
            try:
                answer = answering.answer(question, None, lambda part: progress.update(task, completed=part))
            except Unanswerable as why:
                raise CommandError(str(why)) from None
        if options["json"]:
            self.stdout.write(json.dumps(msgspec.to_builtins(answer), indent=2))
        else:
            self._print(answer, question.search)

    def _print(self, answer: Answer, search: Search | None) -> None:
        if not answer.before.requests:
            self.stdout.write("No work was recorded in that period.")
            return
        table = Table("Tenant", "", "Requests", "Turned away", "Missed deadlines", "p50 ms", "p95 ms", "Cost")
        pairs = [(each.tenant, each.before, each.after) for each in answer.tenants]
        for name, before, after in [("All", answer.before, answer.after), *pairs]:
            table.add_row(name, "before", *_cells(before))
            table.add_row("", "after", *_cells(after), end_section=True)
        Console(file=self.stdout._out, markup=False, highlight=False, width=_UNCUT).print(table)
        for name, results in (("Before", answer.before), ("After", answer.after)):
            for limit, count in results.turned_away_by.items():
                self.stdout.write(f"{name}: {count:,} turned away by {limit}")
            if results.plans:
                longest = (
                    f"; the longest took {results.longest_plan_ms:,} ms" if results.plans_finished else ""
                )
                self.stdout.write(
                    f"{name}: {results.plans_finished} of {results.plans} plan(s) finish{longest}"
                )
        if search:
            found = answer.smallest_limit
            self.stdout.write(
                f"Smallest {search.key}: {found}" if found else "No value of it meets the target."
            )
        if answer.agreement is not None:
            self.stdout.write(
                f"Today's configuration repeats {answer.agreement:.1%} of the recorded decisions."
            )
        self.stdout.write("\n".join(asking.CANNOT_KNOW))


def _cells(results: Results) -> list[str]:
    counts = (results.requests, results.turned_away, results.missed_deadlines)
    shown = [
        "-" if each is None else f"{each:,}" for each in (*counts, results.wait_p50_ms, results.wait_p95_ms)
    ]
    return [*shown, "\n".join(f"{amount} {currency}" for currency, amount in results.cost.items())]


def _altered(path: Path | None) -> list[Altered]:
    if path is None:
        return []
    document = documents.parse(documents.decode(documents.content_of(path)))
    with document.located():
        return asking.altered_by(
            previews.preview(operator(), applying.completed(files.read(document.data), ()))
        )


def _trace(options: dict[str, Any]) -> tuple[TraceTerms, str] | None:
    names = {
        "tenant": "tenant",
        "resource": "resource",
        "at": "at",
        "lastsMs": "lasts_ms",
        "meanMs": "mean_ms",
    }
    given = {key: options[name] for key, name in names.items() if options[name] is not None}
    if options["amount"]:
        given["amounts"] = dict(each.partition("=")[::2] for each in options["amount"])
    if options["trace"] is None:
        if given:
            raise CommandError("Give --trace with the options that describe it.")
        return None
    return shapes.read(given, TraceTerms, "--trace"), documents.decode(documents.content_of(options["trace"]))


def _search(options: dict[str, Any]) -> Search | None:
    if options["find"] is None and options["target_wait_ms"] is None:
        return None
    parts = (options["find"] or "").split("/")
    if len(parts) not in (2, 3) or options["target_wait_ms"] is None:
        raise CommandError("Give --find as KIND/ID or KIND/ID/FIELD, together with --target-wait-ms.")
    named = dict(zip(("kind", "id", "field"), parts, strict=False))
    return shapes.read({**named, "targetWaitMs": options["target_wait_ms"]}, Search, "--find")
