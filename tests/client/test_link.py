"""Reaching the service through a proxy, and over TLS."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from capacity_client import Client, Unreachable


def test_another_host_is_reached_through_the_environments_proxy(site, relay, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", relay.url)
    with Client("http://capacity.invalid", site.key) as client, client.admit(resource=site.resource):
        pass
    assert {path for path, _ in relay.calls} == {"http://capacity.invalid/api/v1/batch"}
    assert site.money() == ("0.01", "0.00")


def test_a_certificate_is_trusted_only_if_its_authority_is(site, tls_relay):
    relay, certificate = tls_relay
    with Client(relay.url, site.key, retry_for=0.1) as client, pytest.raises(Unreachable, match="ertificate"):
        client.snapshot()
    assert relay.calls == []
    with Client(relay.url, site.key, verify=ssl.create_default_context(cafile=certificate)) as client:
        assert client.snapshot().resources


@pytest.fixture
def tls_relay(relay, tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "relay")])
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    file = tmp_path / "relay.pem"
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    file.write_bytes(certificate.public_bytes(Encoding.PEM) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    relay.socket = context.wrap_socket(relay.socket, server_side=True)
    relay.url = relay.url.replace("http:", "https:")
    return relay, file
