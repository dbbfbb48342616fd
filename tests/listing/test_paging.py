from datetime import UTC, datetime
from itertools import pairwise

import pytest
from django.contrib.auth.models import User

from apps.listing.paging import page
from tests.support.governance import refused


@pytest.fixture
def people(db):
    days = [None, 2, 1, None, 2, 2, 3, None]
    return User.objects.bulk_create(
        User(username=f"person-{place}", last_login=day and datetime(2030, 1, day, tzinfo=UTC))
        for place, day in enumerate(days)
    )


@pytest.mark.parametrize("order", ["id", "-id", "last_login id", "-last_login id", "-last_login -username"])
@pytest.mark.parametrize("size", [1, 3, 8])
def test_pages_cover_a_list_once_in_both_directions_despite_ties_and_nulls(people, order, size):
    rows, order = User.objects.filter(username__startswith="person-"), order.split()
    pages = [page(rows, order, size)]
    while pages[-1].next:
        pages.append(page(rows, order, size, pages[-1].next))
    assert [row for each in pages for row in each.rows] == list(rows.order_by(*order))
    assert pages[0].previous is None
    for earlier, later in pairwise(pages):
        assert page(rows, order, size, later.previous, backwards=True) == earlier


@pytest.mark.parametrize(
    "cursor", ["x", "7", "[1, 2]", '["soon", "1"]', "[null, null]", "[" * 5000, '["\\u0000"]']
)
def test_a_made_up_cursor_is_refused(people, cursor):
    with refused(400, "cursor"):
        page(User.objects.all(), ["last_login", "id"], 3, cursor)
