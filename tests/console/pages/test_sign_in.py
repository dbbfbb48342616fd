from datetime import timedelta

import pytest
from axes.models import AccessAttempt
from django.contrib.auth import get_user
from django.db.models import F

from tests.factories import UserFactory

PASSWORD = "a long enough password"


@pytest.fixture(autouse=True)
def person(db):
    return UserFactory(username="person", password=PASSWORD)


def sign_in(client, password, address="127.0.0.1", **more):
    return client.post(
        "/admin/login/", {"username": "person", "password": password, **more}, REMOTE_ADDR=address
    )


def test_five_wrong_passwords_lock_out_even_the_right_one_for_a_while(client):
    assert [sign_in(client, "wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    refused = sign_in(client, PASSWORD)
    assert "Try again in 15 min" in refused.text
    assert not get_user(client).is_authenticated
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert sign_in(client, PASSWORD).url == "/admin/"


def test_wrong_passwords_from_elsewhere_do_not_lock_the_person_out(client):
    for _ in range(5):
        sign_in(client, "wrong", "127.0.0.2")
    assert sign_in(client, PASSWORD).url == "/admin/"


def test_signing_in_never_leads_to_another_host(client):
    assert sign_in(client, PASSWORD, next="https://example.com/").url == "/admin/"


def test_a_changed_password_works_and_keeps_the_session(client, person):
    sign_in(client, PASSWORD)
    new = "another long password"
    client.post("/admin/password/", {"old_password": PASSWORD, "new_password1": new, "new_password2": new})
    assert get_user(client).check_password(new)
