"""Settings of the governance API."""

API_APPS = ["drf_spectacular_sidecar", "apps.api"]  # the first holds Swagger UI's files

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apps.api.authentication.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["apps.api.permissions.HasRole"],
    "DEFAULT_FILTER_BACKENDS": ["apps.api.filtering.VisibleRows", "apps.api.filtering.QueryFilters"],
    "DEFAULT_PAGINATION_CLASS": "apps.api.pagination.KeysetPagination",
    "DEFAULT_PARSER_CLASSES": [],  # DRF's would let an unknown or repeated key through: see api.signatures
    "DEFAULT_RENDERER_CLASSES": ["apps.api.formats.StructRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "apps.api.formats.OneRenderer",
    "EXCEPTION_HANDLER": "apps.api.errors.exception_handler",
    # No DEFAULT_SCHEMA_CLASS: the router would import it at every start. api.openapi sets its own.
}

SPECTACULAR_SETTINGS: dict[str, object] = {
    "OAS_VERSION": "3.1.0",
    "TITLE": "Capacity Platform",
    "DESCRIPTION": """\
Admission control and governance for AI-agent work. Press **Authorize** and paste a key to try a call.

Times are RFC 3339, durations are whole milliseconds, and money is a decimal string. An unknown key or \
parameter is an error. Errors are RFC 9457 problems with a `code`. Lack of capacity is a decision, not an \
error: it is a 200.""",
    "VERSION": None,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATION_PARAMETERS": False,
}
