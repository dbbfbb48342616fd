"""Pages, files, retention and logging."""

import os
from pathlib import Path

from capacity_platform.settings.environment import whole_number

_package = Path(__file__).resolve().parent.parent
# A wheel carries templates/ and static/ inside the package; a checkout has them beside it.
ASSETS_DIR = _package / "_data" if (_package / "_data").is_dir() else _package.parent

ROOT_URLCONF = "capacity_platform.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
ANONYMOUS_USER_NAME = None  # guardian would otherwise create an account for visitors

AUDIT_RETENTION_MONTHS = whole_number("CAPACITY_AUDIT_RETENTION_MONTHS", 13, least=1, most=1200)
# Unset, it is the installation's own default. The database refuses to remove a record of the last 28 days.
DETAIL_DAYS = (
    whole_number("CAPACITY_DETAIL_DAYS", 30, least=28, most=36_600)
    if os.environ.get("CAPACITY_DETAIL_DAYS", "").strip()
    else None
)

USE_TZ = True
TIME_ZONE = "UTC"
LANGUAGE_CODE = "en"

STATIC_URL = "/static/"
STATICFILES_DIRS = [ASSETS_DIR / "static"]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ASSETS_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.template.context_processors.i18n",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

_logs_admissions = whole_number("CAPACITY_LOG_ADMISSIONS", 0, least=0, most=1)
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"line": {"()": "apps.insights.logs.JsonFormatter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "capacity.admissions": {"level": "INFO" if _logs_admissions else "WARNING"},
        "django": {"handlers": [], "level": "WARNING"},
        "django.request": {"level": "ERROR"},  # a 4xx is the caller's business
    },
}
