"""Which member of a pool, or which fallback, serves a requirement."""
