from argparse import ArgumentParser
from typing import Any

from apps.configuration import shapes
from apps.insights.erasure.erasing import ErasureRequest, erase
from apps.tenancy.actor import operator
from apps.tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Replace one end user's id with a random alias, everywhere. Sums stay as they are."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("user", help="the exact userId")
        parser.add_argument("--tenant", required=True, help="the user's tenant")
        parser.add_argument("--reason", default="", help="why, for the audit trail")

    def handle(self, *args: Any, **options: Any) -> None:
        request = shapes.read({name: options[name] for name in ("tenant", "user", "reason")}, ErasureRequest)
        erasure = erase(operator(), request)
        self.stdout.write(f"Erased from {erasure.admissions} admission(s). The alias is {erasure.alias}.")
