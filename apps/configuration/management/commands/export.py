from typing import Any

from apps.configuration import files
from apps.tenancy.commands import OperatorCommand


class Command(OperatorCommand):
    help = "Print the configuration, in a form that applies back with no difference."

    def handle(self, *args: Any, **options: Any) -> None:
        self.stdout.write(files.as_yaml(files.exported()))
