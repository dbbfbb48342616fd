"""`capacity backup` and `capacity restore`.

A backup holds rows, and the names of the migrations that made their tables. It holds no SQL, needs none of
PostgreSQL's client programs, and goes into any version of PostgreSQL.
"""
