"""Safe on loopback with nothing set; CAPACITY_PUBLIC_URL says where a deployment is reached."""

import os
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from django.utils.functional import lazy

from capacity_platform.data_folder import DataFolder
from capacity_platform.settings.environment import names

DEBUG = False

# Lazy, so that the file is made when something is first signed and not by an import.
SECRET_KEY = os.environ.get("CAPACITY_SECRET_KEY") or lazy(DataFolder.from_environment().secret_key, str)()

PUBLIC_URL = os.environ.get("CAPACITY_PUBLIC_URL", "").rstrip("/")
_public = urlsplit(PUBLIC_URL)
if PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
    raise ImproperlyConfigured("CAPACITY_PUBLIC_URL must look like https://capacity.example.com")

ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", *names("CAPACITY_ALLOWED_HOSTS")]
if _public.hostname:
    ALLOWED_HOSTS.append(f"[{_public.hostname}]" if ":" in _public.hostname else _public.hostname)
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL.lower()]

# Whose X-Forwarded-For and X-Forwarded-Proto are believed.
TRUSTED_PROXIES = names("CAPACITY_TRUSTED_PROXIES") or (["127.0.0.1", "::1"] if PUBLIC_URL else [])

SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _public.scheme == "https"
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _public.scheme == "https" else 0

AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
]
