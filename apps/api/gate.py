"""Stands in front of Django for everything under /api, so that every refusal there is a problem."""

from http import HTTPStatus
from typing import Any

from starlette.types import Message, Receive, Scope, Send

from apps.api.planner.http import read_body, send_problem
from apps.kernel.problems import Problem, invalid

PROBLEM_TYPE = "application/problem+json"

# The API reads neither, and Django fails on some values of each before any view runs.
_UNREAD_HEADERS = (b"content-type", b"cookie")


def failure() -> Problem:
    return Problem(500, "INTERNAL_ERROR", "This call failed. The cause is in the server's log.")


class Gate:
    def __init__(self, django: Any) -> None:
        self._django = django

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not f"{scope['path']}/".startswith("/api/"):
            await self._django(scope, receive, send)
            return
        try:
            # Django would spool a body of any size to disk before it looked at the key.
            body = await read_body(dict(scope["headers"]), receive)
        except Problem as problem:
            await send_problem(send, problem)
            return
        unread: list[Message] = [{"type": "http.request", "body": body}]
        is_replaced = False

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        async def forward(message: Message) -> None:
            nonlocal is_replaced
            if problem := _in_place_of(message):
                is_replaced = True
                await send_problem(send, problem)
            elif not is_replaced:
                await send(message)

        headers = [each for each in scope["headers"] if each[0] not in _UNREAD_HEADERS]
        await self._django({**scope, "headers": headers}, replay, forward)


def _in_place_of(message: Message) -> Problem | None:
    """Django's own error pages come from before or after a view."""
    status = message.get("status", HTTPStatus.OK)
    if status < HTTPStatus.BAD_REQUEST or any(PROBLEM_TYPE.encode() in each for each in message["headers"]):
        return None
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return failure()
    return invalid(None, "The address is malformed, or its host is not in CAPACITY_ALLOWED_HOSTS.")
