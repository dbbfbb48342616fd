import os
import sys
import warnings


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
    os.environ["CAPACITY_DATABASE_POOL_SIZE"] = "0"
    warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
    from django.core.management import execute_from_command_line

    execute_from_command_line(sys.argv)
