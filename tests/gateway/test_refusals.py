import anthropic
import openai
import pytest

from tests.gateway.site import HELLO, model


def test_a_used_up_budget_is_429_in_each_sdks_own_shape_and_is_not_retried(site, services):
    site.configure(quotas=[{"id": "calls", "tenant": "*", "limit": 1, "period": "MONTH"}])
    assert site.chat().status == 200
    with pytest.raises(
        openai.RateLimitError, match=r"quota does not cover this call \(quota calls\)"
    ) as raised:
        site.openai(max_retries=3).chat.completions.create(model="gpt", messages=HELLO)
    assert (raised.value.type, raised.value.code) == ("insufficient_quota", "quota_exceeded")
    with pytest.raises(anthropic.RateLimitError) as raised:
        site.anthropic(max_retries=3).messages.create(model="claude", messages=HELLO, max_tokens=5)
    headers = raised.value.response.headers
    assert (raised.value.body["type"], raised.value.body["error"]["type"]) == ("error", "rate_limit_error")
    assert (headers["capacity-reason"], headers["x-should-retry"]) == ("QUOTA_EXCEEDED", "false")
    assert [state for state, _ in site.endings()] == ["COMPLETED", "DEFERRED", "DEFERRED"]
    assert len(services.seen) == 1


def test_an_sdk_retries_a_short_deferral_by_itself(site):
    site.configure(resources=[model("gpt", capacity={"requestsPerSecond": 1})])
    sdk = site.openai(max_retries=2, default_headers={"Capacity-Max-Wait-Ms": "0"})
    for _ in range(2):
        sdk.chat.completions.create(model="gpt", messages=HELLO)
    assert [state for state, _ in site.endings()].count("COMPLETED") == 2


def test_a_call_that_can_never_fit_is_400(site):
    site.configure(resources=[model("gpt", capacity={"tokensPerMinute": 100})])
    reply = site.chat()
    assert (reply.status, reply.headers["Capacity-Reason"]) == (400, "EXCEEDS_CAPACITY")
    assert (reply.headers["x-should-retry"], reply.headers["Retry-After"]) == ("false", None)


def test_bad_calls_are_told_what_is_wrong_and_nothing_is_sent(site, services):
    site.configure(
        resources=[
            model("theirs", tenantScope="TENANT", tenant="globex"),
            model("anas", tenantScope="USER", tenant="acme", user="ana"),
            model("astray", "nowhere"),
            {"id": "asked-directly", "type": "LLM"},
        ]
    )
    chats = "/gateway/v1/chat/completions"
    for reply, status, words in [
        (site.chat(key="sk-wrong"), 401, "valid key"),
        (site.chat(key=site.key[:-1]), 401, "valid key"),
        (site.chat(key=site.stack.key("acme", role="viewer")), 403, "role planner"),
        (site.chat({"Capacity-Priority": "URGENT"}), 400, "Capacity-Priority: Expected one of"),
        (site.chat({"Capacity-Max-Wait-Ms": "-5"}), 400, "Capacity-Max-Wait-Ms: Expected a whole number"),
        (site.chat({"Capacity-Min-Trust": "high"}), 400, "not trusted enough"),
        (site.chat({"Capacity-Min-Reliability-Percent": "nan"}), 400, "Percent: Expected a number"),
        (site.chat({"Capacity-Labels": "apollo"}), 400, "Capacity-Labels: Expected pairs"),
        (site.chat({"Capacity-Labels": "a b=1"}), 400, "Capacity-Labels: "),
        (site.chat({"Capacity-Parent": "none"}), 404, "Capacity-Parent: There is no admission"),
        (site.chat({"Capacity-Users": "ana"}), 400, "Capacity-Users: There is no such header"),
        (site.chat(max_tokens=10**30), 400, "too large"),
        *(
            (site.chat(model=each), 404, f"no model '{each}'")
            for each in ("theirs", "anas", "asked-directly", "a b")
        ),
        (site.chat(model="astray"), 502, "not in this gateway's upstreams file"),
        (site.chat(model=7), 400, "model: Name a model"),
        (site.api.post(chats, b'{"model": "gpt",'), 400, "not valid JSON"),
        (site.api.post(chats, b"[" * 100_000), 400, "not valid JSON"),
        (site.api.post(chats, b"[]"), 400, "must be a JSON object"),
        (site.api.post("/gateway/chat/completions"), 404, "base URL ends in /gateway/v1"),
        (site.api.post("/gateway/v1/v1/messages"), 404, "with no /v1"),
        (site.api.get("/gateway/v1/organization/costs"), 404, "does not serve"),
    ]:
        assert (reply.status, reply.headers["x-should-retry"]) == (status, "false"), reply
        assert words in reply.json["error"]["message"]
    assert services.seen == []
