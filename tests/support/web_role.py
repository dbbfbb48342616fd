"""`capacity web`, on a test's own database."""

import os
import re
from contextlib import contextmanager
from types import SimpleNamespace

from tests.support.installations import command
from tests.support.waiting import eventually


@contextmanager
def web(stack, *options):
    site = SimpleNamespace(environment=os.environ | stack.environment)
    with command(site, "web", *options) as process:
        process.port = int(re.search(r":(\d+) ", process.stdout.readline())[1])
        yield process


def await_serving(stack, count):
    serving = "SELECT FROM pg_stat_activity WHERE application_name = 'capacity-turn' AND datname = %s"
    eventually(lambda: len(stack.sql(serving, [stack.database])) == count, 60)
