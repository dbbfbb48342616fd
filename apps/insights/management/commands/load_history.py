from typing import Any

from django.core.management.base import CommandParser

from apps.insights.history import company
from apps.tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = (
        "Adds three simulated tenants with weeks of history. Records are permanent: use a trial installation."
    )

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--weeks",
            type=int,
            choices=range(1, 9),
            default=4,
            help="how much history (default: %(default)s)",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        stored = company.load(options["weeks"])
        self.stdout.write(f"Loaded {stored:,} simulated admissions, over {options['weeks']} weeks.")
