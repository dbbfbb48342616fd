"""The official MCP client, through the gateway, to the official server."""

import asyncio
import signal
import socket
import threading
from decimal import Decimal

import httpx2
import pytest
import uvicorn
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.mcpserver import Context, MCPServer

from capacity_platform import listener
from tests.gateway.site import SECRETS, Site, environment_for
from tests.support.http import Caller
from tests.support.waiting import eventually

TOOLS = "/gateway/mcp/tools"
ACCEPT = {"Accept": "application/json, text/event-stream"}
calls = []


def server_of_tools():
    server = MCPServer("permits")

    @server.tool()
    async def look_up(permit: int, context: Context) -> str:
        calls.append(context.request_context.request.headers["authorization"])
        await context.report_progress(1, 2)
        return f"Permit {permit} is valid."

    @server.tool()
    def search(words: str) -> str:
        calls.append(words)
        return "Found."

    @server.tool()
    def fail() -> str:
        raise ValueError("No such permit.")

    return server


@pytest.fixture(scope="module")
def gateway(stacks, tmp_path_factory):
    application = server_of_tools().streamable_http_app()
    server = uvicorn.Server(uvicorn.Config(application, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as bound, listener.bind("127.0.0.1", 0) as not_listening:
        upstreams = [
            {"id": "tools", "api": "MCP", "url": f"{listener.url(bound)}/mcp", "secretEnv": "TOOLS_SECRET"},
            {"id": "dead", "api": "MCP", "url": listener.url(not_listening)},
        ]
        thread = threading.Thread(target=server.run, args=([bound],))
        thread.start()
        try:
            with stacks(
                environment=environment_for(tmp_path_factory.mktemp("mcp") / "file", upstreams)
            ) as stack:
                yield stack
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def site(gateway, services):
    gateway.reset()
    calls.clear()
    site = Site(gateway, services)
    site.configure(
        resources=[
            {"id": "tools", "type": "API", "upstream": {"id": "tools"}, "cost": {"perRequest": "0.01"}},
            {"id": "down", "type": "API", "upstream": {"id": "dead"}},
            {
                "id": "searching",
                "type": "API",
                "upstream": {"id": "tools", "tool": "search"},
                "cost": {"perRequest": "0.50"},
                "capacity": {"dailyLimit": 1},
            },
        ]
    )
    return site


def in_a_session(site, work, mode, key=None):
    async def run():
        async with httpx2.AsyncClient(
            headers={"Authorization": f"Bearer {key or site.key}"}, timeout=30
        ) as http:
            transport = streamable_http_client(site.url + TOOLS, http_client=http)
            async with Client(transport, mode=mode) as client:
                return await work(client)

    return asyncio.run(run())


def calling(name, **arguments):
    return {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "tools/call",
        "params": {"name": name, "arguments": arguments},
    }


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_call_to_a_tool_is_admitted_and_nothing_else_is(site, mode):
    progress = []

    async def note(*figures):
        progress.append(figures[:2])

    async def work(client):
        names = [each.name for each in (await client.list_tools()).tools]
        return (
            names,
            await client.call_tool("look_up", {"permit": 7}, progress_callback=note),
            await client.call_tool("fail"),
        )

    names, found, failed = in_a_session(site, work, mode)
    assert (names, found.content[0].text, progress) == (
        ["look_up", "search", "fail"],
        "Permit 7 is valid.",
        [(1, 2)],
    )
    assert failed.is_error
    assert calls == [f"Bearer {SECRETS['tools']}"]
    assert site.endings() == [("COMPLETED", "SUCCESS"), ("COMPLETED", "DECLINED")]
    assert site.money() == (Decimal("0.02"), 0)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_tool_has_its_own_price_and_limit_and_a_refusal_is_a_result_that_a_model_can_read(site, mode):
    async def work(client):
        results = [await client.call_tool("search", {"words": words}) for words in ("crane", "hoist")]
        return [*results, await client.call_tool("look_up", {"permit": 7})]

    limited = site.stack.command("key", "create", "--tenant=acme", "--resource=tools")
    first, refused, other = in_a_session(site, work, mode, limited)
    assert [each.is_error for each in (first, refused, other)] == [False, True, False]
    assert "(resource searching). Nothing was sent. Try again in" in refused.content[0].text
    assert refused.meta["capacity"]["retryAfterMs"] > 0
    assert "hoist" not in calls
    assert site.money() == (Decimal("0.52"), 0)


def test_a_server_that_is_down_is_a_tool_error_too(site):
    result = site.api.post("/gateway/mcp/down", calling("search"), ACCEPT)["result"]
    assert (result["isError"], result["_meta"]["capacity"]["reason"]) == (True, "UPSTREAM_UNREACHABLE")
    assert site.endings() == [("FAILED", "FAILURE")]


def open_session(site):
    params = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "a", "version": "1"},
    }
    opened = site.api.post(
        TOOLS, {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params}, ACCEPT
    )
    return opened.headers["Mcp-Session-Id"]


def test_a_session_is_only_for_the_tenant_that_opened_it(site):
    session = open_session(site)
    other = Caller(site.url, site.stack.key("globex"))
    for named in (session, session.rpartition(":")[0]):
        headers = ACCEPT | {"Mcp-Session-Id": named}
        assert other.post(TOOLS, calling("search", words="a"), headers).status == 404
        assert other.request("DELETE", TOOLS, None, headers).status == 404
    assert site.api.request("DELETE", TOOLS, None, ACCEPT | {"Mcp-Session-Id": session}).status == 200


def test_no_call_to_a_tool_gets_past_unadmitted(site):
    search = calling("search", words="a")
    for message in (
        [search],
        {"jsonrpc": "2.0", "id": 1, "method": "ping", "Method": "tools/call", "params": search["params"]},
        search | {"params": {"name": "look_up", "Name": "search"}},
        search | {"params": {"name": ["search"]}},
        b"{",
    ):
        reply = site.api.post(TOOLS, message, ACCEPT)
        assert (reply.status, reply.json["error"]["data"]["reason"]) == (400, "INVALID_INPUT")
    assert site.api.post("/gateway/mcp/searching", search, ACCEPT).status == 404
    assert site.api.post(f"{TOOLS}/other", search, ACCEPT).status == 404
    assert calls == []


def test_a_client_that_only_listens_does_not_keep_the_gateway_from_stopping(site):
    headers = ACCEPT | {"Mcp-Session-Id": open_session(site)}
    listening = site.api.send("GET", TOOLS, None, headers).getresponse()
    assert listening.status == 200
    site.stack.web[0].send(signal.SIGTERM)
    listening.read()
    eventually(lambda: not site.stack.web[0].is_running(), 15)


def test_a_servers_tools_are_discovered(site):
    owner = site.stack.caller(site.stack.key(role="admin"))
    found = owner.get("/gateway/discoveries/tools")["resources"]
    assert {each["id"]: each["upstream"].get("tool") for each in found} == {
        "tools": None,
        "tools:look_up": "look_up",
        "tools:search": "search",
        "tools:fail": "fail",
    }
