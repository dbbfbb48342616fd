"""The `capacity` command."""

import argparse
import os
import signal
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured

from capacity_platform import django_commands, roles
from capacity_platform.backups.commands import backup, restore
from capacity_platform.doctor.command import doctor
from capacity_platform.errors import SetupError
from capacity_platform.supervisor import exit_on_signals

_OWN_COMMANDS = (
    "up",
    "web",
    "gateway",
    "worker",
    "beat",
    "doctor",
    "backup",
    "restore",
    "-h",
    "--help",
    "--version",
)
_OTHER_COMMANDS = """\
also:
    apply           validate a configuration file, show the difference and make it active
    export          print the configuration
    draft           print LLM resources with their list prices, for apply
    import-litellm  print resources, pools and upstreams for a LiteLLM configuration
    key             create an API key
    verify          check every balance against the records
    erase-user      replace one end user's id with an alias, everywhere
    simulate        run a workload against a configuration, on a virtual clock
    what_if         replay recorded traffic under a changed configuration

Django's own commands work too; `capacity help` lists them all.
Data is kept in CAPACITY_DATA_DIR, unless DATABASE_URL and REDIS_URL name other servers."""


def main(argv: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if argv is None else argv)
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "capacity_platform.settings")
    try:
        _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `capacity export | head`; Python would flush once more on its way out
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(128 + signal.SIGPIPE)
    except (SetupError, ImproperlyConfigured) as error:
        sys.exit(f"capacity: {error}")


def _dispatch(arguments: list[str]) -> None:
    if arguments[:1] == ["demo"]:
        from capacity_platform import demo

        sys.exit(demo.main(arguments[1:]))
    exit_on_signals()
    if arguments and arguments[0] not in _OWN_COMMANDS:
        django_commands.run(arguments)
        return
    options = vars(parser().parse_args(arguments or ["--help"]))
    options.pop("role")(**options)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="capacity",
        description="Admission control and governance for AI-agent work.",
        epilog=_OTHER_COMMANDS,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    top.add_argument("--version", action="version", version=version("capacity-platform"))
    commands = top.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def add(role: Callable[..., None], summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(role.__name__, help=summary, description=summary)
        command.set_defaults(role=role)
        return command

    up = add(roles.up, "start PostgreSQL and Redis, migrate, and run every role in the foreground")
    commands.add_parser("demo", help="run the Work Permit batch in a data folder of its own")
    web = add(roles.web, "run only the API and the admin")
    gateway = add(roles.gateway, "run only the gateway, for the upstreams in CAPACITY_UPSTREAMS")
    for command in (up, web, gateway):
        command.add_argument("--host", default="127.0.0.1", help="where to listen (default: %(default)s)")
        command.add_argument(
            "--port", type=_between(0, 65535), default=8000, help="0 picks a free one (default: %(default)s)"
        )
        command.add_argument(
            "--web-workers",
            type=_between(1, 16),
            default=1,
            help="processes on that port (default: %(default)s)",
        )
    add(roles.worker, "run only the Celery workers")
    add(roles.beat, "run only Celery's timetable")
    add(doctor, "check the installation, and say what to do about each finding")
    add(backup, "save everything in a new file, even under load").add_argument(
        "file", type=Path, help="the file to write"
    )
    restoring = add(restore, "load a backup, all or nothing")
    restoring.add_argument("file", type=Path, help="a backup of this version or an earlier one")
    restoring.add_argument("--replace", action="store_true", help="overwrite the data that is there")
    return top


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return int(text)

    return number
