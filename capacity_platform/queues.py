"""Celery's queues. Each has a worker of its own, so that one kind of work cannot hold up another."""

from typing import NamedTuple


class Queue(NamedTuple):
    name: str
    pool: str
    concurrency: int
    niceness: int
    kept_connections: int = 0
    """With none, each task connects afresh, which costs PostgreSQL more than a short task does."""


QUEUES = (
    Queue("turns", "solo", 1, 0, kept_connections=2),  # one process, so one cache to keep up to date
    Queue("default", "threads", 4, 5, kept_connections=4),
    Queue("deliveries", "threads", 8, 5),  # waits for other people's servers
    Queue("slow", "prefork", 2, 15),  # computes for minutes
)
