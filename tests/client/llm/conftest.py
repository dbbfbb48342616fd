"""The real SDKs, a stand-in provider, and for each test a model of its own."""

import asyncio
from decimal import Decimal

import pytest

from benchmarks.provider import PRICES, Provider
from capacity_client import AsyncClient, Client
from tests.client.llm.styles import sdk_for


class Model:
    def __init__(self, site, provider):
        self.site = site
        self.name = site.resource
        self.provider = provider
        self.account = provider.accounts[self.name]
        self.configure()

    def configure(self, capacity=None, **others):
        self.site.configure(type="LLM", cost=PRICES, capacity=capacity or {}, **others)

    def sdk(self, style, client, max_retries=0, **options):
        return sdk_for(style, client, self.provider.url, max_retries, **options)

    def ask(self, style, is_async=False, url=None, options=(), max_retries=0, **request):
        """One call through a client of its own. Gives the reply's text."""
        address, request = (url or self.site.url, self.site.key), {"model": self.name, **request}

        async def ask_async():
            async with (
                AsyncClient(*address) as client,
                self.sdk(style, client, max_retries, **dict(options)) as sdk,
            ):
                return await style.ask_async(sdk, **request)

        if is_async:
            return asyncio.run(ask_async())
        with Client(*address) as client, self.sdk(style, client, max_retries, **dict(options)) as sdk:
            return style.ask(sdk, **request)

    def money(self):
        """Consumed, and reserved."""
        return tuple(map(Decimal, self.site.money()))

    def admissions(self):
        return self.site.api.get("/api/v1/admissions?limit=1000")["results"][::-1]

    def endings(self):
        return [(each["state"], each["outcome"]) for each in self.admissions()]

    def report(self):
        [line] = self.site.api_as("viewer").get("/api/v1/usage")["results"]
        return line


@pytest.fixture(scope="package")
def provider():
    with Provider().in_a_thread() as provider:
        yield provider


@pytest.fixture
def model(site, provider):
    provider.latency_s = 0
    return Model(site, provider)
