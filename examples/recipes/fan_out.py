"""Asks a model about 50 permits at once. The service decides how many calls are in flight."""

import asyncio
import os

from openai import AsyncOpenAI

from capacity_client import AsyncClient, NotAdmitted, call_fields


async def summarise(llm: AsyncOpenAI, permit: str) -> str:
    try:
        with call_fields(execution_id=permit):
            reply = await llm.responses.create(
                model="gpt-4o-mini", input=f"Write one line on {permit}.", max_output_tokens=100
            )
    except NotAdmitted as refusal:
        return f"{permit}: not done ({refusal})"
    return f"{permit}: {reply.output_text}"


async def main() -> None:
    async with (
        AsyncClient(os.environ["CAPACITY_URL"], os.environ["CAPACITY_KEY"]) as capacity,
        AsyncOpenAI(http_client=capacity.http_client(agent_id="summariser")) as llm,
    ):
        print(*await asyncio.gather(*(summarise(llm, f"permit-{n}") for n in range(50))), sep="\n")
        balance = await capacity.budget_balance("recipes-a-month")
        print(f"Spent ${balance.consumed} of ${balance.limit}")


asyncio.run(main())
