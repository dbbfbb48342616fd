"""The lock that is held for a turn, or to keep turns out.

An advisory lock goes to whoever has waited longest. A busy process would win the row's own again and again.
"""

LOCK_HEAD = "SELECT pg_advisory_xact_lock(1953854062) FROM admission_head WHERE id = 1 FOR UPDATE"
