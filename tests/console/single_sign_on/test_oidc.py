"""Sign-in against an OpenID Connect provider that the test serves on loopback."""

import base64
import hashlib
import json
import runpy
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.core.exceptions import ImproperlyConfigured

from apps.tenancy import identities
from capacity_platform.settings import console
from tests.console.browsing import Page
from tests.factories import UserFactory

KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)
START, CALLBACK = "/admin/oidc/sso/login/", "/admin/oidc/sso/callback/"


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        issuer = self.server.issuer
        discovery = {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "userinfo_endpoint": f"{issuer}/userinfo",
            "jwks_uri": f"{issuer}/keys",
        }
        self.answer(200, self.server.claims if self.path == "/userinfo" else discovery)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        expected = ("good-code", "client-secret", self.server.challenge)
        if (form["code"], form["client_secret"], challenge.rstrip(b"=").decode()) != expected:
            return self.answer(400, {"error": "invalid_grant"})
        claims = {"iss": self.server.issuer, "aud": "capacity", "exp": time.time() + 60} | self.server.claims
        return self.answer(200, {"access_token": "token", "id_token": jwt.encode(claims, KEY, "RS256")})

    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_details):
        pass


@pytest.fixture
def provider(db, settings, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer = f"http://127.0.0.1:{server.server_port}"
        server.claims = {"sub": "17", "preferred_username": "newcomer", "email": "admin@example.com"}
        environment = {"ISSUER": server.issuer, "CLIENT_ID": "capacity", "CLIENT_SECRET": "client-secret"}
        for name, value in environment.items():
            monkeypatch.setenv(f"CAPACITY_OIDC_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = console_settings()["SOCIALACCOUNT_PROVIDERS"]
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def console_settings():
    return runpy.run_path(console.__file__, run_name=console.__name__)


def sign_in(client, provider, **returned):
    sent_to = client.post(START, {"next": "/admin/preferences/"}).url
    assert sent_to.startswith(f"{provider.issuer}/authorize?")
    asked = dict(parse_qsl(urlsplit(sent_to).query))
    provider.challenge = asked["code_challenge"]
    return client.get(CALLBACK, {"code": "good-code", "state": asked["state"]} | returned, follow=True)


def test_a_new_person_is_signed_in_with_no_rights(client, provider):
    assert "Sign in with SSO" in Page(client.get("/admin/login/").text).text
    assert sign_in(client, provider).redirect_chain[-1][0] == "/admin/preferences/"
    user = get_user(client)
    assert user.username == "newcomer"
    assert not user.has_usable_password()
    assert not identities.of_user(user).holds_anywhere("planner")
    assert "no role yet" in client.get("/admin/").text


def test_a_matching_name_and_address_do_not_take_over_an_account(client, provider):
    admin = UserFactory(username="admin", email="admin@example.com", superuser=True)
    provider.claims |= {"preferred_username": "admin", "email_verified": True}
    sign_in(client, provider)
    assert get_user(client).is_authenticated
    assert get_user(client) != admin


def test_the_same_subject_is_the_same_person_until_deactivated(client, provider):
    sign_in(client, provider)
    client.logout()
    provider.claims["preferred_username"] = "renamed"
    sign_in(client, provider)
    assert get_user(client).username == "newcomer"
    client.logout()
    User.objects.update(is_active=False)
    assert "deactivated" in sign_in(client, provider).text
    assert not get_user(client).is_authenticated


@pytest.mark.parametrize(
    ("returned", "claims"),
    [
        ({"code": "other"}, {}),
        ({"state": "other"}, {}),
        ({"error": "access_denied"}, {}),
        ({}, {"aud": "another-client"}),
        ({}, {"exp": 1}),
    ],
)
def test_a_failed_exchange_signs_nobody_in_and_says_so(client, provider, returned, claims):
    provider.claims |= claims
    assert "did not sign you in" in sign_in(client, provider, **returned).text
    assert not User.objects.exists()


def test_a_provider_that_answers_with_errors_is_a_message_and_not_a_crash(client, provider, monkeypatch):
    monkeypatch.setattr(Provider, "do_GET", lambda handler: handler.answer(503, {}))
    assert "did not sign you in" in client.post(START, follow=True).text


def test_without_a_provider_there_is_no_such_sign_in(client, db):
    assert "Sign in with" not in client.get("/admin/login/").text
    assert client.post(START).status_code == 404


def test_half_a_configuration_stops_the_start(monkeypatch):
    monkeypatch.setenv("CAPACITY_OIDC_CLIENT_ID", "capacity")
    with pytest.raises(ImproperlyConfigured):
        console_settings()


def test_a_provider_that_calls_itself_by_another_name_signs_nobody_in(client, provider, settings):
    [app] = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    app["settings"]["server_url"] += "/realms/other"
    assert "did not sign you in" in sign_in(client, provider).text
    assert not User.objects.exists()
