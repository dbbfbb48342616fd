"""Every environment variable that an operator sets, for the manual's reference."""

VARIABLES = {
    "CAPACITY_DATA_DIR": (
        "The data folder. By default it is `~/.local/share/capacity`, or `/var/lib/capacity` for root."
    ),
    "DATABASE_URL": (
        "`postgresql://user:password@host/database`, for PostgreSQL 15 or later in place of the embedded "
        "one. libpq's parameters (`?sslmode=verify-full`) and variables (`PGPASSWORD`) apply."
    ),
    "REDIS_URL": (
        "A `redis://`, `rediss://` or `unix://` address of Redis or Valkey, in place of the embedded one. "
        "Give each installation its own database number. With `rediss://` the certificate and its name are "
        "checked, and `?ssl_ca_certs=FILE` names a private authority."
    ),
    "CAPACITY_PUBLIC_URL": (
        "Where people reach the admin, such as `https://capacity.example.com`. With `https`, the admin "
        "redirects plain HTTP there, cookies are secure and HSTS is sent."
    ),
    "CAPACITY_ALLOWED_HOSTS": (
        "More host names for the admin, separated by commas. Loopback, `--host` and the public URL's host "
        "are always allowed. Calls with a key work under any name."
    ),
    "CAPACITY_TRUSTED_PROXIES": (
        "The addresses or networks whose `X-Forwarded-For` and `X-Forwarded-Proto` are believed. By default "
        "there are none, or loopback if there is a public URL."
    ),
    "CAPACITY_WEBHOOK_NETWORKS": "Private networks that tenants' webhooks may reach, such as `10.1.0.0/16`.",
    "CAPACITY_SECRET_KEY": (
        "Signs sessions. By default one is generated in the data folder. It needs 32 characters, and `check "
        "--deploy` wants 50, as from `openssl rand -hex 32`."
    ),
    "CAPACITY_ADMIN_PASSWORD": (
        "The first admin's password, in place of a generated one. It is read only when that user is created."
    ),
    "CAPACITY_DATABASE_POOL_SIZE": (
        "The connections that a web process shares among pages and governance calls. The default is 8."
    ),
    "CAPACITY_DETAIL_DAYS": (
        "How long an admission keeps its steps and idempotency key: at least 28. The default is 30, or all "
        "of the retention if the installation began with 0.1.0."
    ),
    "CAPACITY_AUDIT_RETENTION_MONTHS": (
        "How long records and users' ids are kept. The default is 13. Older ones are removed daily, between "
        "03:00 and 04:00 UTC."
    ),
    "CAPACITY_LOG_ADMISSIONS": (
        "With 1, every step of every admission but a renewal is logged. The default is 0."
    ),
    "CAPACITY_UPSTREAMS": "The gateway's file of upstreams. Without it the gateway is off.",
    "CAPACITY_OIDC_ISSUER": (
        "For single sign-on, the issuer's URL, exactly as its `/.well-known/openid-configuration` gives it."
    ),
    "CAPACITY_OIDC_CLIENT_ID": "The id of the client that is registered with that issuer.",
    "CAPACITY_OIDC_CLIENT_SECRET": "That client's secret.",
    "CAPACITY_OIDC_NAME": "The name on the sign-in button. The default is `SSO`.",
    "CAPACITY_OIDC_GROUPS": "A file that maps the provider's groups to roles and teams.",
    "SSL_CERT_FILE": (
        "A file of authorities to trust in place of the machine's, for webhooks, channels and sign-in. "
        "`REQUESTS_CA_BUNDLE` works too."
    ),
    "HTTPS_PROXY": (
        "The proxy for webhooks, channels, sign-in and the gateway's upstreams. `HTTP_PROXY` is that for "
        "plain HTTP."
    ),
    "NO_PROXY": "The hosts to reach without the proxy. The gateway also reaches loopback directly.",
    "OTEL_EXPORTER_OTLP_ENDPOINT": (
        "Turns the gateway's tracing on, and sends spans there as OTLP over HTTP: such as "
        "`http://collector:4318`. OpenTelemetry's other variables apply too."
    ),
    "OTEL_EXPORTER_OTLP_PROTOCOL": (
        "With `grpc`, spans go over gRPC. That needs the package `opentelemetry-exporter-otlp-proto-grpc`."
    ),
    "OTEL_TRACES_EXPORTER": "Another exporter, such as `console`, or `none`.",
    "OTEL_SERVICE_NAME": "The service's name in traces. The default is `capacity-gateway`.",
}
