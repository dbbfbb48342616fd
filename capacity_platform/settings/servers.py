"""PostgreSQL, Redis and Celery: DATABASE_URL and REDIS_URL, or the data folder's own servers."""

import os
from typing import Any
from urllib.parse import parse_qsl, urlencode

import psycopg
from django.core.exceptions import ImproperlyConfigured

from capacity_platform.data_folder import DataFolder
from capacity_platform.pooling import PooledConnection
from capacity_platform.settings.environment import whole_number

_folder = DataFolder.from_environment()


def _database(url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured("DATABASE_URL must look like postgresql://user:password@host/database")
    try:
        given = psycopg.conninfo.conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # psycopg's message may quote the password.
        raise ImproperlyConfigured("DATABASE_URL is not a valid PostgreSQL URL") from None
    if "dbname" not in given:
        raise ImproperlyConfigured("DATABASE_URL names no database")
    return {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": given.pop("dbname"),
        **{name.upper(): given.pop(name, "") for name in ("user", "password", "host", "port")},
        "CONN_HEALTH_CHECKS": True,
        "OPTIONS": {"connect_timeout": 5, **given},
    }


DATABASES = {"default": _database(os.environ.get("DATABASE_URL") or _folder.database_url())}
DATABASE_FOLDER = None if os.environ.get("DATABASE_URL") else _folder.path

# Under ASGI every request has a thread of its own, and without a pool a connection of its own too.
if _pool_size := whole_number("CAPACITY_DATABASE_POOL_SIZE", 8, least=0, most=1000):
    DATABASES["default"]["OPTIONS"]["pool"] = {
        "connection_class": PooledConnection,
        "min_size": 0,
        "max_size": _pool_size,
        "timeout": 10,
        "reconnect_timeout": 2,  # the back-off doubles until then, and would outlast an outage
    }


def _verifying(url: str) -> str:
    """Celery checks no certificate unless the URL says so, nor when it cannot read what the URL says."""
    address, _, query = url.partition("?")
    options = dict(parse_qsl(query))
    demand = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if demand not in ("required", "optional", "none"):
        raise ImproperlyConfigured("In REDIS_URL, ssl_cert_reqs must be required or none")
    options["ssl_cert_reqs"] = "none" if demand == "none" else "required"
    options.setdefault("ssl_check_hostname", "false" if demand == "none" else "true")
    return f"{address}?{urlencode(options)}"


REDIS_URL = os.environ.get("REDIS_URL") or _folder.redis_url()
if not REDIS_URL.startswith(("redis://", "rediss://", "unix://")):
    raise ImproperlyConfigured("REDIS_URL must start with redis://, rediss:// or unix://")
if REDIS_URL.startswith("rediss://"):
    REDIS_URL = _verifying(REDIS_URL)

CELERY_BROKER_URL = REDIS_URL
if REDIS_URL.startswith("unix://"):
    CELERY_BROKER_URL = REDIS_URL.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
CELERY_BEAT_SCHEDULER = "capacity_platform.celery:Timetable"
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_BROKER_CONNECTION_RETRY_ON_STARTUP = True
# If Redis went away before a message was acknowledged, its worker would never fetch another. None has to be
# delivered twice: the database says what is due.
CELERY_BROKER_TRANSPORT_OPTIONS = {"ack_emulation": False}
CELERY_TASK_DEFAULT_QUEUE = "default"
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_CANCEL_LONG_RUNNING_TASKS_ON_CONNECTION_LOSS = True
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_WORKER_HIJACK_ROOT_LOGGER = False
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
