"""Calls to the stand-in provider through the real SDKs, plain or governed."""

import asyncio
import json
import random
import time
from collections.abc import Callable
from typing import Any

import anthropic
import openai

from benchmarks.harness import Stack
from benchmarks.load import Load
from benchmarks.provider import PRICES
from capacity_client import AsyncClient, Client

MODEL = "bench-model"


def new_request() -> dict[str, Any]:
    """Lengths differ, as real ones do: the service works out each shape of request only once."""
    prompt = "Follow the safety rules of the site. " * 50 + "." * random.randrange(100)
    return {"messages": [{"role": "user", "content": prompt}], "max_tokens": random.randrange(60, 140)}


def add_model(stack: Stack, name: str, capacity: dict[str, int]) -> None:
    file = stack.installation.folder.file("model.json")
    file.write_text(
        json.dumps({"resources": [{"id": name, "type": "LLM", "cost": PRICES, "capacity": capacity}]})
    )
    stack.installation.run("apply", file)


def openai_replies(provider_url: str, client: Client | None) -> Callable[[float], Load]:
    def measure(seconds: float) -> Load:
        load, http = Load(), client.http_client() if client else None
        with openai.OpenAI(base_url=f"{provider_url}/v1", api_key="none", http_client=http) as sdk:
            sdk.chat.completions.create(model=MODEL, **new_request())  # It connects, and may import.
            started = time.perf_counter()
            while (entered := time.perf_counter()) - started < seconds:
                sdk.chat.completions.create(model=MODEL, **new_request())
                load.latencies_s.append(time.perf_counter() - entered)
        return load

    return measure


def anthropic_streams(provider_url: str, client: AsyncClient | None) -> Callable[[float], Load]:
    async def measure(seconds: float) -> Load:
        load, http = Load(), client.http_client() if client else None
        async with anthropic.AsyncAnthropic(base_url=provider_url, api_key="none", http_client=http) as sdk:

            async def step() -> int:
                entered = time.perf_counter()
                async with sdk.messages.stream(model=MODEL, **new_request()) as stream:
                    await stream.until_done()
                load.latencies_s.append(time.perf_counter() - entered)
                return 1

            await load.repeat([step], seconds)
        return load

    return lambda seconds: asyncio.run(measure(seconds))
