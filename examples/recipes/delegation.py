"""An agent that hands every question on to three more. The first one's `max_cost` bounds them all."""

import asyncio
import os

from capacity_client import AsyncClient, NotAdmitted


async def research(capacity: AsyncClient, question: str, **terms: str) -> int:
    """Gives the number of agents that ran. Only `parent_id` need reach an agent in another process."""
    try:
        async with capacity.admit(resource="research-agent", **terms) as lease:
            parts = (research(capacity, f"{question}.{n}", parent_id=lease.admission_id) for n in (1, 2, 3))
            return 1 + sum(await asyncio.gather(*parts))
    except NotAdmitted as refusal:
        print(f"Question {question} was not handed on: {refusal.reason}")
        return 0


async def main() -> None:
    async with AsyncClient(os.environ["CAPACITY_URL"], os.environ["CAPACITY_KEY"]) as capacity:
        print(f"{await research(capacity, '1', max_cost='1.00')} agents ran")


asyncio.run(main())
