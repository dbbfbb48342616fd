import pytest

from tests.support.waiting import all_at_once, eventually

STYLES = "/static/admin/css/base.css"
TLS = {"X-Forwarded-Proto": "https"}
# Looking up this session makes the page use the database.
VISITOR = TLS | {"Cookie": "sessionid=" + "a" * 32}


@pytest.fixture(scope="module")
def stack(stacks):
    with stacks(environment={"CAPACITY_PUBLIC_URL": "https://capacity.example.com"}) as stack:
        yield stack


def test_static_files_are_served_and_revalidated(stack):
    reply = stack.caller().get(STYLES)
    assert (reply.status, reply.headers["Content-Type"]) == (200, "text/css")
    assert stack.caller().get(STYLES, {"If-None-Match": reply.headers["ETag"]}).status == 304


@pytest.mark.parametrize(
    "path", ["/static/../pyproject.toml", "/static/admin", "/static/%00", "/static/no.css"]
)
def test_nothing_else_is_a_static_file(stack, path):
    assert stack.caller().get(path).status == 404


def test_pages_answer_only_to_known_host_names(stack):
    assert stack.caller().get("/admin/login/", TLS | {"Host": "capacity.example.com"}).status == 200
    refused = stack.caller().get("/admin/login/", TLS | {"Host": "other.example.com"})
    assert (refused.status, b"CAPACITY_ALLOWED_HOSTS" in refused.content) == (400, True)


def test_a_local_proxy_is_believed_about_tls(stack):
    reply = stack.caller().get("/admin/login/", TLS)
    assert "Strict-Transport-Security" in reply.headers
    assert "Secure" in reply.headers["Set-Cookie"]


def test_the_admin_is_never_served_in_the_clear_but_programs_may_go_round_the_proxy(stack):
    reply = stack.caller().get("/admin/login/?next=/admin/")
    assert reply.headers["Location"] == "https://capacity.example.com/admin/login/?next=/admin/"
    assert [stack.caller().get(path).status for path in ("/api/v1/tenants", "/metrics")] == [401, 401]


def test_many_pages_at_once_share_a_few_connections(stack):
    sessions = "SELECT sessions FROM pg_stat_database WHERE datname = current_database()"
    [(before,)] = stack.sql(sessions)
    assert set(all_at_once(60, lambda _: stack.caller().get("/admin/", VISITOR).status)) == {302}
    assert 0 < stack.sql(sessions)[0][0] - before < 20


def test_visitors_who_hang_up_take_no_connections_with_them(stack):
    with stack.connect() as blocker, blocker.transaction():
        blocker.execute("LOCK django_session")
        visits = [stack.caller().send("GET", "/admin/", headers=VISITOR) for _ in range(12)]
        waiting = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'relation'"
        eventually(lambda: stack.sql(waiting) == [(8,)])
        for visit in visits:
            visit.close()
        assert stack.caller().get("/healthz").status == 200
    assert stack.caller().get("/admin/", VISITOR).status == 302


def test_pages_work_again_as_soon_as_postgresql_is_back(stack):
    assert set(all_at_once(16, lambda _: stack.caller().get("/admin/", VISITOR).status)) == {302}
    stack.postgresql.start()
    assert stack.caller().get("/admin/", VISITOR).status == 302


@pytest.mark.parametrize("host", ["capacity.internal:8000", "capacity_web_1", "10.1.2.3", "[fd00::1]:80"])
def test_calls_with_a_key_work_under_any_name_and_nothing_else_does(stack, host):
    stack.apply({"tenants": [{"id": "acme"}, {"id": "globex"}]})
    named, admin = {"Host": host}, stack.caller(stack.key(role="admin"))
    assert b"capacity_up 1" in admin.get("/metrics", named).content
    assert admin.get("/api/v1/tenants?limit=1", named)["next"].startswith(f"http://{host}/api/v1/tenants?")
    assert stack.caller().get("/api/v1/tenants", named | VISITOR).status == 401
    for path in ("/admin/login/", "/api/docs", "/api/v1/../../admin/login/", "/metrics/../admin/login/"):
        assert admin.get(path, named | TLS).status in (400, 404)
    assert admin.get("/api/v1/tenants", {"Host": f"{host}/@elsewhere"}).status == 400
