from argparse import ArgumentParser, ArgumentTypeError
from datetime import timedelta
from typing import Any

import msgspec

from apps.admission import leases
from apps.kernel.model.problems import invalid
from apps.kernel.model.validation import explain
from apps.kernel.model.values import RANK
from apps.tenancy import issuing
from apps.tenancy.actor import ALL, ROLES, operator
from apps.tenancy.commands import OperatorCommand
from apps.tenancy.models import ApiKey


class Command(OperatorCommand):
    help = "Create, list, limit, rotate and revoke API keys."

    def add_arguments(self, parser: ArgumentParser) -> None:
        verbs = parser.add_subparsers(dest="verb", required=True)
        create = verbs.add_parser("create", help="print a new key, once")
        create.add_argument(
            "--tenant",
            action="append",
            dest="tenants",
            metavar="ID",
            help="may repeat, or be '*' (default: all; a planner's key needs it)",
        )
        create.add_argument(
            "--role", type=str.lower, choices=ROLES, default="planner", help="default: %(default)s"
        )
        create.add_argument(
            "--max-priority",
            type=str.upper,
            choices=RANK,
            default="HIGH",
            help="the highest that it may ask for (default: %(default)s)",
        )
        create.add_argument("--name", help="what the key is for")
        create.add_argument(
            "--resource", action="append", dest="resources", metavar="ID", help="only this; may repeat"
        )
        create.add_argument(
            "--capability", action="append", dest="capabilities", metavar="ID", help="only this; may repeat"
        )
        create.add_argument("--user", metavar="ID", help="all its work is this user's")
        create.add_argument("--agent", metavar="ID", help="all its work is this agent's")
        create.add_argument(
            "--label",
            action="append",
            type=_label,
            dest="labels",
            metavar="NAME=VALUE",
            help="all its work has this label; may repeat",
        )
        create.add_argument("--expires-at", metavar="TIME", help="such as 2027-06-30T00:00:00Z")
        limit = verbs.add_parser("limit", help="set a key's call rate, or take it away")
        rate = limit.add_mutually_exclusive_group(required=True)
        for where in (create, rate):
            where.add_argument("--calls-per-second", type=int, metavar="N", help="in each web process")
        rate.add_argument("--none", action="store_true", help="take the call rate away")
        verbs.add_parser("list", help="show every key's id, terms and status")
        rotate = verbs.add_parser("rotate", help="print a key's replacement")
        rotate.add_argument(
            "--overlap-minutes",
            type=int,
            default=24 * 60,
            help="how long the old key still works: a day by default, and 30 at most",
        )
        revoke = verbs.add_parser("revoke", help="end a key at once")
        revoke.add_argument("--end-leases", action="store_true", help="also end the leases that it holds")
        for verb in (limit, rotate, revoke):
            verb.add_argument("id", help="the key's id, or the key itself")
        for verb in (create, limit, rotate, revoke):
            verb.add_argument("--reason", default="", help="why, for the audit trail")

    def handle(self, *args: Any, **options: Any) -> None:
        match options["verb"]:
            case "create":
                self.stdout.write(issuing.create(operator(), _terms(options), reason=options["reason"])[1])
            case "limit":
                rate = _terms(options).calls_per_second
                key = issuing.limit(operator(), _id(options), calls_per_second=rate, reason=options["reason"])
                self.stdout.write(
                    f"{key} has {f'a call rate of {rate} a second' if rate else 'no call rate'}."
                )
            case "rotate":
                overlap = timedelta(minutes=max(-1, min(options["overlap_minutes"], 10**9)))
                rotated = issuing.rotate(operator(), _id(options), overlap=overlap, reason=options["reason"])
                self.stdout.write(rotated[1])
            case "revoke":
                key = issuing.revoke(operator(), _id(options), reason=options["reason"])
                self.stdout.write(f"Revoked {key}.")
                if options["end_leases"]:
                    self.stdout.write(
                        f"Leases ended: {leases.end_keys(operator(), key, reason=options['reason'])}."
                    )
                elif running := len(leases.of_key(key)):
                    self.stdout.write(
                        f"Leases still running: {running}. Repeat with --end-leases to end them."
                    )
            case "list":
                for key in ApiKey.objects.all():
                    tenants = ",".join(key.tenants or [ALL])
                    columns = (key.id, f"{key.status:7}", f"{key.role:8}", tenants, key.name, _bound(key))
                    self.stdout.write("  ".join(filter(None, columns)))


def _bound(key: ApiKey) -> str:
    labels = {f"label.{name}": value for name, value in (key.labels or {}).items()}
    values = {"user": key.user, "agent": key.agent, **labels}
    return " ".join(f"{name}={value}" for name, value in values.items() if value)


def _label(written: str) -> tuple[str, str]:
    name, equals, value = written.partition("=")
    if not equals:
        raise ArgumentTypeError("expected NAME=VALUE, such as project=apollo")
    return name, value


def _terms(options: dict[str, Any]) -> issuing.KeyTerms:
    given = {
        field.encode_name: options[field.name]
        for field in msgspec.structs.fields(issuing.KeyTerms)
        if options.get(field.name) is not None
    }
    if pairs := given.get("labels"):
        given["labels"] = dict(pairs)
        if len(given["labels"]) < len(set(pairs)):
            raise invalid("labels", "A label is given twice, with different values.")
    try:
        return msgspec.convert(given, issuing.KeyTerms)
    except msgspec.ValidationError as error:
        raise explain(error, issuing.KeyTerms) from error


def _id(options: dict[str, Any]) -> str:
    return str(options["id"]).removeprefix("cap_").partition("_")[0]
