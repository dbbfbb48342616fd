import csv
import io
from urllib.parse import quote


def exported(caller, query=""):
    reply = caller.get(f"/audit-records/export?{query}")
    assert (reply.status, reply.headers["Transfer-Encoding"]) == (200, "chunked")
    return list(csv.DictReader(io.StringIO(reply.content.decode("utf-8-sig"))))


def test_records_are_filtered_searched_and_exported(company):
    owner = company.owner
    change = owner.patch(f"/resources/{company.own}", {"name": "A", "reason": "=Migração, 100%"})["changeId"]
    [record] = owner.get(f"/audit-records?changeId={change}")["results"]
    at = quote(record["at"])
    for query in (
        f"q={quote('MIGRAÇÃO')}",
        "q=100%25",
        f"actorId=key:{owner.key_id}",
        "action=update",
        f"from={at}",
    ):
        assert owner.ids(f"/audit-records?{query}") == [record["id"]], query
        assert [each["reason"] for each in exported(owner, query)] == ["'=Migração, 100%"]
    earlier = owner.get(f"/audit-records?kind=resource&objectId={company.own}&to={at}")["results"]
    assert [each["action"] for each in earlier] == ["create"]
    assert owner.get(f"/audit-records/{record['id']}").json == record


def test_a_long_export_has_every_record_once(company):
    company.stack.sql(
        """
        INSERT INTO audit_auditrecord (actor_id, actor_name, action, kind, object_id, tenant, owner, reason)
        SELECT 'x', 'x', 'bulk', 'resource', n, %s, '', '' FROM generate_series(1, 4500) n
        """,
        [company.tenant],
    )
    assert [int(each["objectId"]) for each in exported(company.owner, "action=bulk")] == [*range(4500, 0, -1)]
