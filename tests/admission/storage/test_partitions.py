import psycopg
from django.db import connection

from apps.admission.ledger import retention, sums
from apps.admission.ledger.verification import verify
from apps.admission.models import Admission, Head
from apps.admission.storage import partitions, tidying
from apps.admission.storage.partitions import DETAIL, SETTLED, STEPS
from apps.insights.rollups import keeper
from apps.kernel.model.values import DAY_MS
from tests.admission.site import asking


def one(query):
    with connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetchone()[0]


def test_a_new_installation_keeps_30_days_of_detail_and_has_partitions_for_a_week(site):
    assert not Head.objects.get().keeps_all_detail
    site.run("api")
    assert [one(f"SELECT count(*) FROM {each.name}_strays") for each in DETAIL] == [0, 0, 0]
    assert all(each.spans()[-1].end > sums.database_now() + 6 * DAY_MS for each in DETAIL)


def test_with_no_partition_calls_go_on_and_later_days_get_one(site):
    for series in DETAIL:
        partitions.replace(series, [])
    site.run("api")
    retention.add_partitions()
    site.run("api")
    now = sums.database_now()
    assert (one("SELECT count(*) FROM admission_steps_strays"), site.spent()) == (4, {"acme": "0.50"})
    assert now < STEPS.spans()[0].start <= now + DAY_MS
    assert verify().differences == []


def test_expiry_drops_the_partition_and_returns_its_space(site):
    now = sums.database_now()
    partitions.cover(STEPS, now - 63 * DAY_MS, now - 58 * DAY_MS, 8)
    old = STEPS.spans()[0]
    site.together([asking("scarce", concurrency=3) for _ in range(500)])
    running = site.ask("api")
    site.age_records(2)
    assert one(f"SELECT pg_total_relation_size('{STEPS.table(old)}')") > 100_000
    assert keeper.catch_up(30)
    assert retention.prune() == 500
    assert one(f"SELECT to_regclass('{STEPS.table(old)}')") is None
    assert site.complete(running).state == "COMPLETED"
    assert verify(full=True).differences == []


def test_what_is_left_in_a_dropped_partition_joins_the_strays(site):
    kept, first = site.run("api"), SETTLED.spans()[0]
    partitions.drop_before(SETTLED, first.end)
    assert first not in SETTLED.spans()
    assert str(Admission.objects.get().id) == kept.admission_id


def test_a_long_reader_puts_a_drop_off_and_holds_up_no_call(site, monkeypatch):
    monkeypatch.setattr(partitions, "_ATTEMPTS", 1)
    spans = STEPS.spans()
    with psycopg.connect(**connection.get_connection_params()) as backup:
        backup.execute("LOCK admission_record IN ACCESS SHARE MODE")
        partitions.drop_before(STEPS, spans[0].end)
        assert (STEPS.spans(), site.run("api").state) == (spans, "COMPLETED")


def test_work_that_has_ended_leaves_no_room_behind(site, monkeypatch):
    monkeypatch.setattr(tidying, "_FEWEST_RECORDS", 1)
    monkeypatch.setattr(tidying, "_tidied_at_number", 0)
    for _ in range(20):
        site.run("api")
    assert one("SELECT pg_relation_size('admission_unsettled')") > 0
    tidying.tidy()
    assert one("SELECT pg_relation_size('admission_unsettled')") == 0
