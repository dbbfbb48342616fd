"""Webhooks behind a private authority and a real proxy."""

from ipaddress import ip_network

import pytest

from tests.attention.delivery.test_sending import outcomes
from tests.factories import EventFactory, WebhookFactory
from tests.support.programs import certificate, free_port, program, serving

LOOPBACK = [ip_network("127.0.0.1/32")]


@pytest.fixture
def proxy_log(tmp_path, monkeypatch):
    port, settings = free_port(), tmp_path / "tinyproxy.conf"
    settings.write_text(f"Listen 127.0.0.1\nPort {port}\nLogLevel Connect\nBasicAuth capacity hunter2\n")
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, f"http://capacity:hunter2@127.0.0.1:{port}")
    monkeypatch.setenv("no_proxy", "")
    with serving(port, program("tinyproxy"), "-d", "-c", settings) as log:
        yield log


@pytest.fixture
def secure(listen, tmp_path, monkeypatch):
    own = certificate(tmp_path, "localhost")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(own.path))
    return listen(certificate=own)


def sent(desk, url, **terms):
    webhook = WebhookFactory(url=url, **terms)
    EventFactory()
    desk.deliver()
    found = outcomes(webhook)
    webhook.delete()
    return found


def test_a_private_authority_is_trusted_once_it_is_named(desk, secure, monkeypatch):
    assert sent(desk, f"https://localhost:{secure.port}/") == ["HTTP 200"]
    assert sent(desk, f"https://127.0.0.1:{secure.port}/") == ["TLS_FAILED"]
    monkeypatch.delenv("REQUESTS_CA_BUNDLE")
    assert sent(desk, f"https://localhost:{secure.port}/") == ["TLS_FAILED"]


def test_a_proxy_is_given_the_address_that_was_checked(desk, secure, listen, proxy_log, settings):
    url, plain = f"https://localhost:{secure.port}/", listen()
    assert sent(desk, url, tenant="acme") == ["ADDRESS_NOT_ALLOWED"]
    assert sent(desk, f"http://localhost:{plain.port}/", tenant="acme") == ["ADDRESS_NOT_ALLOWED"]
    assert "Request" not in proxy_log()

    settings.WEBHOOK_NETWORKS = LOOPBACK
    assert sent(desk, url, tenant="acme") == ["HTTP 200"]
    assert sent(desk, f"http://localhost:{plain.port}/", tenant="acme") == ["HTTP 200"]
    assert f"CONNECT 127.0.0.1:{secure.port}" in proxy_log()
    assert f"POST {plain.url.removesuffix('hook')}" in proxy_log()
    assert "localhost:" not in proxy_log()
    assert secure.calls[0][0]["Host"] == f"localhost:{secure.port}"
    assert "Proxy-Authorization" not in secure.calls[0][0] | plain.calls[0][0]
    assert sent(desk, f"https://127.0.0.1:{secure.port}/", tenant="acme") == ["TLS_FAILED"]


def test_the_platforms_webhook_goes_by_name_unless_it_is_exempt(desk, secure, proxy_log, monkeypatch):
    url = f"https://localhost:{secure.port}/"
    assert sent(desk, url) == ["HTTP 200"]
    assert f"CONNECT localhost:{secure.port}" in proxy_log()
    monkeypatch.setenv("https_proxy", f"127.0.0.1:{free_port()}")
    assert sent(desk, url) == ["PROXY_FAILED"]
    monkeypatch.setenv("no_proxy", "localhost")
    assert sent(desk, url) == ["HTTP 200"]
